// The sizes and checks of windows over [batch, depth, height, width, channels].
#pragma once

#include <cstdint>
#include <limits>
#include <string>

#include "tensorlab/ops/window.hpp"

namespace tensorlab {

/// A value for each of depth (time), height and width. A single number stands for all three.
struct Size3 {
  std::int64_t depth;
  std::int64_t height;
  std::int64_t width;

  template <detail::Number N>
  constexpr Size3(N all) : depth(Integer(all)), height(depth), width(depth) {}
  constexpr Size3(Integer along_depth, Integer along_height, Integer along_width)
      : depth(along_depth), height(along_height), width(along_width) {}

  /// The height and the width.
  [[nodiscard]] constexpr Size2 plane() const { return {height, width}; }
  [[nodiscard]] std::string string() const { return detail::message('(', depth, ", ", height, ", ", width, ')'); }
};

namespace detail {

inline void check_is_volume(const char* op, const Shape& input) {
  if (input.rank() != 5) fail<ShapeError>(op, ": input ", input, " is not [batch, depth, height, width, channels]");
}

inline void check_volume_range(const char* op, const char* name, Size3 value, std::int64_t least) {
  for (const std::int64_t size : {value.depth, value.height, value.width}) {
    if (size < least || size > std::numeric_limits<std::int32_t>::max()) {
      fail<ShapeError>(op, ": ", name, ' ', value, " must be at least ", least, " and below 2^31");
    }
  }
}

struct VolumeWindow {
  Window deep;
  Window down;
  Window across;

  VolumeWindow(const char* op, Size3 kernel, Size3 stride, Size3 padding, Size3 dilation)
      : deep{kernel.depth, stride.depth, padding.depth, dilation.depth},
        down{kernel.height, stride.height, padding.height, dilation.height},
        across{kernel.width, stride.width, padding.width, dilation.width} {
    check_volume_range(op, "kernel", kernel, 1);
    check_volume_range(op, "stride", stride, 1);
    check_volume_range(op, "padding", padding, 0);
    check_volume_range(op, "dilation", dilation, 1);
  }

  /// Throws unless the window fits `input`. A Padded batch may be too short for it, and then gives no frames.
  void check_fits(const char* op, const Shape& input, bool is_padded, bool ceil_mode = false) const {
    const Size3 padding(deep.padding, down.padding, across.padding);
    check_volume_range(op, "the padded size",
                       {input[1] + 2 * padding.depth, input[2] + 2 * padding.height, input[3] + 2 * padding.width}, 0);
    if ((deep.counted(ceil_mode).places(input[1]) == 0 && !is_padded) ||
        down.counted(ceil_mode).places(input[2]) == 0 || across.counted(ceil_mode).places(input[3]) == 0) {
      fail<ShapeError>(op, ": input ", input, " with padding ", padding, " is smaller than the window ",
                       Size3(deep.span(), down.span(), across.span()));
    }
  }
};

}  // namespace detail
}  // namespace tensorlab
