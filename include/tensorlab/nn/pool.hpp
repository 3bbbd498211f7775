// The max pooling layer.
#pragma once

#include "tensorlab/nn/module.hpp"
#include "tensorlab/ops/pool.hpp"

namespace tensorlab::nn {

/// `max_pool2d` as a layer: nn::MaxPool2d{.kernel = 3, .stride = 2}.
struct MaxPool2d {
  Size2 kernel;
  std::optional<Size2> stride = std::nullopt;
  Size2 padding = 0;
  Size2 dilation = 1;
  TENSORLAB_MEMBERS()

  template <Operand X>
  Like<X> operator()(const X& x) const {
    return max_pool2d(x, kernel, {stride, padding, dilation});
  }
};

}  // namespace tensorlab::nn
