// Pools of [batch, depth, height, width, channels]: each frame is pooled, and then the depth. For a Padded, the depth
// is time, and each utterance is pooled over its own frames.
#pragma once

#include <optional>

#include "tensorlab/ops/average_pool.hpp"
#include "tensorlab/ops/pool.hpp"
#include "tensorlab/ops/window3d.hpp"

namespace tensorlab {

struct MaxPool3dOptions {
  std::optional<Size3> stride = std::nullopt;  ///< The kernel's size by default.
  Size3 padding = 0;
  Size3 dilation = 1;
  bool ceil_mode = false;  ///< Keeps a last window that passes the end, if it starts inside the input.
};

struct AvgPool3dOptions {
  std::optional<Size3> stride = std::nullopt;  ///< The kernel's size by default.
  Size3 padding = 0;
  bool count_include_pad = true;
  bool ceil_mode = false;  ///< Keeps a last window that passes the end, if it starts inside the input.
};

/// The largest value in each window of x [batch, depth, height, width, channels].
template <Operand X>
Like<X> max_pool3d(const X& x, Size3 kernel, const MaxPool3dOptions& options = {}) {
  if constexpr (gate<op::MaxPool, DtypeOf<X>, DeviceOf<X>>()) {
    constexpr const char* name = "max_pool3d";
    const auto& [given_stride, padding, dilation, ceil_mode] = options;
    const Size3 stride = given_stride.value_or(kernel);
    detail::check_is_volume(name, x.shape());
    const detail::VolumeWindow window(name, kernel, stride, padding, dilation);
    window.check_fits(name, x.shape(), PaddedOperand<X>, ceil_mode);
    if (2 * padding.depth > kernel.depth || 2 * padding.height > kernel.height || 2 * padding.width > kernel.width) {
      detail::fail<ShapeError>(name, ": padding ", padding, " is more than half the kernel ", kernel);
    }
    // In this order, of equal values the first in row-major order wins. The second pool reads no padding.
    const auto frames = max_pool2d(detail::values_of(x).flatten(0, 1), kernel.plane(),
                                   {stride.plane(), padding.plane(), dilation.plane(), ceil_mode});
    const Shape rows{x.size(0), x.size(1), frames.size(1) * frames.size(2), x.size(4)};
    const auto result = max_pool2d(detail::rewrap<X>(frames.reshape(rows), detail::lengths_of(x)), {kernel.depth, 1},
                                   {Size2(stride.depth, 1), {padding.depth, 0}, {dilation.depth, 1}, ceil_mode});
    return result.reshape({x.size(0), result.size(1), frames.size(1), frames.size(2), x.size(4)});
  }
  return {};
}

/// The mean of each window of x [batch, depth, height, width, channels].
template <Operand X>
Like<X> avg_pool3d(const X& x, Size3 kernel, const AvgPool3dOptions& options = {}) {
  if constexpr (gate<op::Resample, DtypeOf<X>, DeviceOf<X>>()) {
    constexpr const char* name = "avg_pool3d";
    detail::check_is_volume(name, x.shape());
    const detail::VolumeWindow window(name, kernel, options.stride.value_or(kernel), options.padding, 1);
    window.check_fits(name, x.shape(), PaddedOperand<X>, options.ceil_mode);
    const auto rule = [&](const detail::Window& along) {
      return detail::averaging(name, along.kernel, along.stride, along.padding, options.count_include_pad,
                               options.ceil_mode);
    };
    const auto across = rule(window.across);
    return detail::resample(name, detail::resample(name, x, 2, rule(window.down), &across), 1, rule(window.deep));
  }
  return {};
}

/// Pools x [batch, depth, height, width, channels] to `size`, by the mean.
template <Operand X>
Like<X> adaptive_avg_pool3d(const X& x, Size3 size) {
  if constexpr (gate<op::Resample, DtypeOf<X>, DeviceOf<X>>()) {
    constexpr const char* name = "adaptive_avg_pool3d";
    detail::check_is_volume(name, x.shape());
    const auto across = detail::adaptive(name, size.width);
    const auto frames = detail::resample(name, x, 2, detail::adaptive(name, size.height), &across);
    return detail::resample(name, frames, 1, detail::adaptive(name, size.depth));
  }
  return {};
}

/// `adaptive_avg_pool3d`, by the largest value.
template <Operand X>
Like<X> adaptive_max_pool3d(const X& x, Size3 size) {
  if constexpr (gate<op::SpanArgmax, DtypeOf<X>, DeviceOf<X>>()) {
    constexpr const char* name = "adaptive_max_pool3d";
    detail::check_is_volume(name, x.shape());
    const auto frames = detail::adaptive_max(name, detail::adaptive_max(name, x, 3, size.width), 2, size.height);
    return detail::adaptive_max(name, frames, 1, size.depth);
  }
  return {};
}

}  // namespace tensorlab
