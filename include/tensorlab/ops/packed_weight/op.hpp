// The tags that make packed weights, and what such a weight is asked to compute.
#pragma once

#include <cstdint>
#include <memory>

#include "tensorlab/base/built_in_ops.hpp"
#include "tensorlab/core/packed_weight.hpp"
#include "tensorlab/ops/window.hpp"

namespace tensorlab {
namespace op {
struct PackWeight {
  static constexpr auto numbers = detail::Numbers::single;
  static constexpr bool cpu_only = true;
};

struct Quantize {
  static constexpr auto numbers = detail::Numbers::single;
  static constexpr bool cpu_only = true;
};
}  // namespace op

namespace detail {

enum class FusedActivation : std::uint8_t { none, relu, gelu, silu, glu };

/// output = residual + scale * activation(sums + bias)
struct Fusion {
  FusedActivation activation = FusedActivation::none;
  const float* residual = nullptr;  ///< Laid out as the output. Without it, `scale` is not used.
  float scale = 1;
};

/// A convolution, or with windows of 1 a linear map. It leaves the output's padding unwritten.
struct PackedProduct {
  Sliding geometry;
  float* output = nullptr;
  const float* input = nullptr;
  const float* bias = nullptr;  ///< Of the rows that are used.
  /// The first of the weight's rows that is used. It is 0 if there are groups.
  std::int64_t first_row = 0;
  Fusion fusion{};
  /// A loop that reads the weight again and again alternates this, to start with the part that is still in cache.
  bool starts_at_end = false;

  /// How many rows of the weight are used.
  [[nodiscard]] std::int64_t rows() const {
    return geometry.output.channels * (fusion.activation == FusedActivation::glu ? 2 : 1);
  }
};

/// Both ops take a layout, and make a weight whose values are yet to be set.
using PackCall = void(WeightLayout, std::shared_ptr<PackedWeight>*);

template <class T>
struct KernelCalls<op::PackWeight, T> : Calls<PackCall> {};
template <class T>
struct KernelCalls<op::Quantize, T> : Calls<PackCall> {};

}  // namespace detail
}  // namespace tensorlab
