// The layers that pool and resize.
#pragma once

#include "tensorlab/nn/module.hpp"
#include "tensorlab/ops/average_pool.hpp"
#include "tensorlab/ops/interpolate.hpp"
#include "tensorlab/ops/pool.hpp"

namespace tensorlab::nn {

/// `max_pool2d` as a layer: nn::MaxPool2d{.kernel = 3, .stride = 2}.
struct MaxPool2d {
  KernelSize<Size2> kernel;
  std::optional<Size2> stride = std::nullopt;
  Size2 padding = 0;
  Size2 dilation = 1;
  bool ceil_mode = false;
  TENSORLAB_MEMBERS()

  template <Operand X>
  Like<X> operator()(const X& x) const {
    return max_pool2d(x, kernel, {stride, padding, dilation, ceil_mode});
  }
};

/// `max_pool1d` as a layer.
struct MaxPool1d {
  KernelSize<Integer> kernel;
  OptionalInteger stride = std::nullopt;
  std::int64_t padding = 0;
  std::int64_t dilation = 1;
  bool ceil_mode = false;
  TENSORLAB_MEMBERS()

  template <Operand X>
  Like<X> operator()(const X& x) const {
    return max_pool1d(x, kernel, {stride, padding, dilation, ceil_mode});
  }
};

/// `avg_pool1d` as a layer.
struct AvgPool1d {
  KernelSize<Integer> kernel;
  OptionalInteger stride = std::nullopt;
  std::int64_t padding = 0;
  bool count_include_pad = true;
  bool ceil_mode = false;
  TENSORLAB_MEMBERS()

  template <Operand X>
  Like<X> operator()(const X& x) const {
    return avg_pool1d(x, kernel, {stride, padding, count_include_pad, ceil_mode});
  }
};

/// `avg_pool2d` as a layer.
struct AvgPool2d {
  KernelSize<Size2> kernel;
  std::optional<Size2> stride = std::nullopt;
  Size2 padding = 0;
  bool count_include_pad = true;
  bool ceil_mode = false;
  TENSORLAB_MEMBERS()

  template <Operand X>
  Like<X> operator()(const X& x) const {
    return avg_pool2d(x, kernel, {stride, padding, count_include_pad, ceil_mode});
  }
};

/// `adaptive_avg_pool1d` as a layer.
struct AdaptiveAvgPool1d {
  std::int64_t output_size = 1;
  TENSORLAB_MEMBERS()

  template <Operand X>
  Like<X> operator()(const X& x) const {
    return adaptive_avg_pool1d(x, output_size);
  }
};

/// `adaptive_avg_pool2d` as a layer.
struct AdaptiveAvgPool2d {
  Size2 output_size = 1;
  TENSORLAB_MEMBERS()

  template <Operand X>
  Like<X> operator()(const X& x) const {
    return adaptive_avg_pool2d(x, output_size);
  }
};

/// `adaptive_max_pool1d` as a layer.
struct AdaptiveMaxPool1d {
  std::int64_t output_size = 1;
  TENSORLAB_MEMBERS()

  template <Operand X>
  Like<X> operator()(const X& x) const {
    return adaptive_max_pool1d(x, output_size);
  }
};

/// `adaptive_max_pool2d` as a layer.
struct AdaptiveMaxPool2d {
  Size2 output_size = 1;
  TENSORLAB_MEMBERS()

  template <Operand X>
  Like<X> operator()(const X& x) const {
    return adaptive_max_pool2d(x, output_size);
  }
};

/// `interpolate` as a layer.
struct Upsample {
  PerAxis<std::int64_t> size = {};
  PerAxis<double> scale_factor = {};
  InterpolateMode mode = InterpolateMode::nearest;
  bool align_corners = false;
  TENSORLAB_MEMBERS()

  template <Operand X>
  Like<X> operator()(const X& x) const {
    return interpolate(x, {size, scale_factor, mode, align_corners});
  }
};

}  // namespace tensorlab::nn
