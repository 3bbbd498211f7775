// Average and adaptive pools of [batch, time, channels] and [batch, height, width, channels]. For a Padded, axis 1 is
// time, and each utterance is pooled over its own frames.
#pragma once

#include <cstdint>
#include <optional>

#include "tensorlab/ops/gather/picks.hpp"
#include "tensorlab/ops/resample/along.hpp"
#include "tensorlab/ops/window.hpp"

namespace tensorlab {

struct AvgPool1dOptions {
  OptionalInteger stride = std::nullopt;  ///< The kernel's size by default.
  std::int64_t padding = 0;
  bool count_include_pad = true;
  bool ceil_mode = false;  ///< Keeps a last window that passes the end, if it starts inside the input.
};

struct AvgPool2dOptions {
  std::optional<Size2> stride = std::nullopt;
  Size2 padding = 0;
  bool count_include_pad = true;
  bool ceil_mode = false;  ///< Keeps a last window that passes the end, if it starts inside the input.
};

namespace detail {

inline Resampling averaging(const char* op, std::int64_t kernel, std::int64_t stride, std::int64_t padding,
                            bool count_padding, bool ceil_mode) {
  if (std::min(kernel, stride) < 1 || std::max(kernel, stride) > std::numeric_limits<std::int32_t>::max() ||
      padding < 0 || padding > kernel / 2) {
    fail<ShapeError>(op, ": kernel ", kernel, " and stride ", stride, " must be from 1 to below 2^31, and padding ",
                     padding, " from 0 to half the kernel");
  }
  Resampling rule{Resampling::Kind::window, kernel, stride, padding, padding, count_padding};
  if (ceil_mode) rule.overhang = ceil_overhang(kernel, stride, padding);
  return rule;
}

inline Resampling adaptive(const char* op, std::int64_t size) {
  if (size < 1) fail<ShapeError>(op, ": the output size must be at least 1, not ", size);
  return {Resampling::Kind::adaptive, size};
}

template <Operand X>
Like<X> adaptive_max(const char* op, const X& x, int axis, std::int64_t size) {
  const ResampleGeometry geometry = resample_geometry(op, x, axis, adaptive(op, size));
  Shape shape = x.shape();
  shape[axis] = geometry.places;
  const auto winners = allocate<std::int64_t, DeviceOf<X>>(shape);
  launch<op::SpanArgmax, DtypeOf<X>, DeviceOf<X>>(
      winners.numel(), SpanArgmax<DtypeOf<X>>{winners.data(), packed(values_of(x)).data(), geometry});
  return rewrap<X>(Picks<DeviceOf<X>>({op}, x.shape(), axis, winners).take(values_of(x)),
                   axis == 1 ? mapped_lengths(lengths_of(x), geometry.rule) : lengths_of(x));
}

}  // namespace detail

/// The mean of each window over the time of x [batch, time, channels].
template <Operand X>
Like<X> avg_pool1d(const X& x, Integer kernel, const AvgPool1dOptions& options = {}) {
  if constexpr (gate<op::Resample, DtypeOf<X>, DeviceOf<X>>()) {
    constexpr const char* name = "avg_pool1d";
    detail::check_is_sequence(name, x.shape());
    return detail::resample(name, x, 1,
                            detail::averaging(name, kernel, options.stride.value_or(kernel), options.padding,
                                              options.count_include_pad, options.ceil_mode));
  }
  return {};
}

/// The mean of each window of x [batch, height, width, channels].
template <Operand X>
Like<X> avg_pool2d(const X& x, Size2 kernel, const AvgPool2dOptions& options = {}) {
  if constexpr (gate<op::Resample, DtypeOf<X>, DeviceOf<X>>()) {
    constexpr const char* name = "avg_pool2d";
    detail::check_is_image(name, x.shape());
    const Size2 stride = options.stride.value_or(kernel);
    const bool counts = options.count_include_pad;
    const auto across =
        detail::averaging(name, kernel.width, stride.width, options.padding.width, counts, options.ceil_mode);
    const auto down =
        detail::averaging(name, kernel.height, stride.height, options.padding.height, counts, options.ceil_mode);
    return detail::resample(name, x, 1, down, &across);
  }
  return {};
}

/// Pools to `size` frames, whatever the input's length. An empty utterance stays empty.
template <Operand X>
Like<X> adaptive_avg_pool1d(const X& x, Integer size) {
  if constexpr (gate<op::Resample, DtypeOf<X>, DeviceOf<X>>()) {
    constexpr const char* name = "adaptive_avg_pool1d";
    detail::check_is_sequence(name, x.shape());
    return detail::resample(name, x, 1, detail::adaptive(name, size));
  }
  return {};
}

/// Pools x [batch, height, width, channels] to `size`, by the mean.
template <Operand X>
Like<X> adaptive_avg_pool2d(const X& x, Size2 size) {
  if constexpr (gate<op::Resample, DtypeOf<X>, DeviceOf<X>>()) {
    constexpr const char* name = "adaptive_avg_pool2d";
    detail::check_is_image(name, x.shape());
    const auto across = detail::adaptive(name, size.width);
    return detail::resample(name, x, 1, detail::adaptive(name, size.height), &across);
  }
  return {};
}

/// `adaptive_avg_pool1d`, by the largest value.
template <Operand X>
Like<X> adaptive_max_pool1d(const X& x, Integer size) {
  if constexpr (gate<op::SpanArgmax, DtypeOf<X>, DeviceOf<X>>()) {
    detail::check_is_sequence("adaptive_max_pool1d", x.shape());
    return detail::adaptive_max("adaptive_max_pool1d", x, 1, size);
  }
  return {};
}

/// `adaptive_avg_pool2d`, by the largest value.
template <Operand X>
Like<X> adaptive_max_pool2d(const X& x, Size2 size) {
  if constexpr (gate<op::SpanArgmax, DtypeOf<X>, DeviceOf<X>>()) {
    constexpr const char* name = "adaptive_max_pool2d";
    detail::check_is_image(name, x.shape());
    // Across first, so that of equal values the first in row-major order wins.
    return detail::adaptive_max(name, detail::adaptive_max(name, x, 2, size.width), 1, size.height);
  }
  return {};
}

}  // namespace tensorlab
