// The layers that pool volumes.
#pragma once

#include "tensorlab/nn/module.hpp"
#include "tensorlab/ops/pool3d.hpp"

namespace tensorlab::nn {

/// `max_pool3d` as a layer.
struct MaxPool3d {
  KernelSize<Size3> kernel;
  std::optional<Size3> stride = std::nullopt;
  Size3 padding = 0;
  Size3 dilation = 1;
  bool ceil_mode = false;
  TENSORLAB_MEMBERS()

  template <Operand X>
  Like<X> operator()(const X& x) const {
    return max_pool3d(x, kernel, {stride, padding, dilation, ceil_mode});
  }
};

/// `avg_pool3d` as a layer.
struct AvgPool3d {
  KernelSize<Size3> kernel;
  std::optional<Size3> stride = std::nullopt;
  Size3 padding = 0;
  bool count_include_pad = true;
  bool ceil_mode = false;
  TENSORLAB_MEMBERS()

  template <Operand X>
  Like<X> operator()(const X& x) const {
    return avg_pool3d(x, kernel, {stride, padding, count_include_pad, ceil_mode});
  }
};

/// `adaptive_avg_pool3d` as a layer.
struct AdaptiveAvgPool3d {
  Size3 output_size = 1;
  TENSORLAB_MEMBERS()

  template <Operand X>
  Like<X> operator()(const X& x) const {
    return adaptive_avg_pool3d(x, output_size);
  }
};

/// `adaptive_max_pool3d` as a layer.
struct AdaptiveMaxPool3d {
  Size3 output_size = 1;
  TENSORLAB_MEMBERS()

  template <Operand X>
  Like<X> operator()(const X& x) const {
    return adaptive_max_pool3d(x, output_size);
  }
};

}  // namespace tensorlab::nn
