// The sliding window of convolutions and pools, and its rule for sizes and lengths.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <type_traits>

#include "tensorlab/core/operand.hpp"

namespace tensorlab {

/// A value for the height (time) and one for the width. A single number stands for both.
struct Size2 {
  std::int64_t height;
  std::int64_t width;

  template <detail::Number N>
  constexpr Size2(N both) : height(Integer(both)), width(height) {}
  constexpr Size2(Integer along_height, Integer along_width) : height(along_height), width(along_width) {}

  [[nodiscard]] std::string string() const { return detail::message('(', height, ", ", width, ')'); }
};

/// The `kernel` of a layer, which cannot be left out. It is written and read as a `Size`.
template <class Size>
struct KernelSize : Size {
  using Size::Size;
  constexpr KernelSize(const Size& size) : Size(size) {}

  template <class Never = void>
  KernelSize() : Size(1) {
    constexpr bool given = !std::is_void_v<Never>;
    static_assert(given,
                  "tensorlab: the size of the kernel is missing; start the options with it, as in {.kernel = 3}");
  }
};

namespace detail {

/// For the constructor of a convolution layer that gets these numbers, or nothing, in place of its options.
template <class... Numbers>
void refuse_without_options() {
  constexpr bool given = std::is_void_v<void(Numbers...)>;
  static_assert(given, "tensorlab: a convolution takes its kernel by name: {inputs, outputs, {.kernel = 3}}");
}

/// With `ceil_mode`, a last window may pass the padding by this much, and still starts inside the input.
TENSORLAB_HOST_DEVICE inline std::int64_t ceil_overhang(std::int64_t span, std::int64_t stride, std::int64_t padding) {
  return math::larger<std::int64_t>(math::smaller(stride, span - padding) - 1, 0);
}

/// Along one axis.
struct Window {
  std::int64_t kernel = 1;
  std::int64_t stride = 1;
  std::int64_t padding = 0;
  std::int64_t dilation = 1;

  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t span() const { return (kernel - 1) * dilation + 1; }
  /// How many places the window takes in an input of `size`.
  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t places(std::int64_t size) const {
    return size == 0 || size + 2 * padding < span() ? 0 : (size + 2 * padding - span()) / stride + 1;
  }
  /// A window that takes as many places as this one does if it may pass the end of the padding by `overhang`.
  [[nodiscard]] Window shortened(std::int64_t overhang) const { return {span() - overhang, stride, padding}; }
  /// A window whose `places` are those of this one under `ceil_mode`.
  [[nodiscard]] Window counted(bool ceil_mode) const {
    return ceil_mode ? shortened(ceil_overhang(span(), stride, padding)) : *this;
  }
  /// The input position under `tap` at `place`; it may lie in the padding.
  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t position(std::int64_t place, std::int64_t tap) const {
    return place * stride - padding + tap * dilation;
  }
  /// The place at which `tap` lies on `position`, or -1 if there is none below `count`.
  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t place_of(std::int64_t position, std::int64_t tap,
                                                            std::int64_t count) const {
    const std::int64_t start = position + padding - tap * dilation;
    if (start < 0 || start >= count * stride) return -1;
    // Sizes are checked to fit, and 32-bit division is several times faster on a GPU.
    const std::uint32_t place = static_cast<std::uint32_t>(start) / static_cast<std::uint32_t>(stride);
    return place * stride == start ? std::int64_t{place} : -1;
  }
};

/// A window over a contiguous [batch, height, width, channels] input.
struct Sliding {
  Frames input;
  Frames output;
  Window down;
  Window across;
};

/// Undefined if `lengths` is.
template <class Device>
Lengths<Device> windowed_lengths(const Lengths<Device>& lengths, const Window& window) {
  return window.stride == 1 && window.span() == 2 * window.padding + 1 ? lengths : mapped_lengths(lengths, window);
}

struct WindowSettings {
  Size2 kernel;
  Size2 stride;
  Size2 padding;
  Size2 dilation;
  bool ceil_mode = false;
};

inline void check_window_range(const char* op, const char* name, Size2 value, std::int64_t least) {
  constexpr std::int64_t largest = std::numeric_limits<std::int32_t>::max();
  if (std::min(value.height, value.width) < least || std::max(value.height, value.width) > largest) {
    fail<ShapeError>(op, ": ", name, ' ', value, " must be at least ", least, " and below 2^31");
  }
}

inline void check_window(const char* op, const WindowSettings& settings) {
  check_window_range(op, "kernel", settings.kernel, 1);
  check_window_range(op, "stride", settings.stride, 1);
  check_window_range(op, "padding", settings.padding, 0);
  check_window_range(op, "dilation", settings.dilation, 1);
}

/// Checks the settings against `input`, and fills `output_lengths` if the input has lengths. A Padded batch that is
/// too short for the window gives no frames, as each of its utterances would in a longer batch.
template <class Device>
Sliding slide(const char* op, const Shape& input, const Lengths<Device>& lengths, const WindowSettings& settings,
              std::int64_t output_channels, Lengths<Device>& output_lengths) {
  check_window(op, settings);
  const auto& [kernel, stride, padding, dilation, ceil_mode] = settings;
  check_window_range(op, "the padded size", {input[1] + 2 * padding.height, input[2] + 2 * padding.width}, 0);

  const Window down{kernel.height, stride.height, padding.height, dilation.height};
  const Window across{kernel.width, stride.width, padding.width, dilation.width};
  const std::int64_t height = down.counted(ceil_mode).places(input[1]);
  const std::int64_t width = across.counted(ceil_mode).places(input[2]);
  if (width == 0 || (height == 0 && !lengths.defined())) {
    fail<ShapeError>(op, ": input ", input, " with padding ", padding, " is smaller than the window ",
                     Size2(down.span(), across.span()));
  }
  output_lengths = windowed_lengths(lengths, down.counted(ceil_mode));
  return {{input[0], input[1], input[2], input[3], lengths.data()},
          {input[0], height, width, output_channels, output_lengths.data()},
          down,
          across};
}

inline Shape shape_of(const Frames& frames) { return {frames.batch, frames.time, frames.width, frames.channels}; }

inline void check_is_sequence(const char* op, const Shape& input) {
  if (input.rank() != 3) fail<ShapeError>(op, ": input ", input, " is not [batch, time, channels]");
}

inline void check_is_image(const char* op, const Shape& input) {
  if (input.rank() != 4) fail<ShapeError>(op, ": input ", input, " is not [batch, height, width, channels]");
}

}  // namespace detail
}  // namespace tensorlab
