// What the kernels of linear layers and of convolutions are asked to do.
#pragma once

#include "tensorlab/ops/activation/op.hpp"

namespace tensorlab::detail {

template <class Geometry, class T>
struct WeightedForward {
  Geometry geometry;
  T* output;
  const T* input;
  const T* weight;
  const T* bias;  ///< May be null.
  Activation activation;

  [[nodiscard]] double flops() const { return geometry.flops(); }
};

/// Either gradient may be null, and with it the operand that only it needs.
template <class Geometry, class T, class Weight = T>
struct WeightedBackward {
  Geometry geometry;
  T* grad_input;
  Weight* grad_weight;
  const T* grad_output;
  const T* input;
  const T* weight;

  [[nodiscard]] double flops() const {
    return (grad_input != nullptr && grad_weight != nullptr ? 2 : 1) * geometry.flops();
  }
};

}  // namespace tensorlab::detail
