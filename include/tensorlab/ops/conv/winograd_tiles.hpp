// Moves blocks of tiles, and filters, in and out of the Winograd domain, where a convolution is 36 matrix products.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "tensorlab/backend/cpu/gemm.hpp"
#include "tensorlab/base/view.hpp"
#include "tensorlab/ops/conv/winograd_transforms.hpp"
#include "tensorlab/ops/window.hpp"

namespace tensorlab::detail::cpu {
inline namespace TENSORLAB_ISA {
namespace winograd {

/// A tile's utterance and first pixel.
struct Corner {
  std::int64_t b;
  std::int64_t row;
  std::int64_t column;
};

/// The tiles that cover the real frames of a batch, numbered in memory order.
class Tiling {
 public:
  explicit Tiling(const Frames& frames) : across_(ceil_div(frames.width, tile)) {
    for (std::int64_t b = 0; b < frames.batch; ++b) {
      starts_.push_back(starts_.back() + ceil_div(frames.length(b), tile) * across_);
    }
  }

  [[nodiscard]] std::int64_t count() const { return starts_.back(); }
  [[nodiscard]] Corner operator[](std::int64_t index) const {
    const std::int64_t utterance = std::ranges::upper_bound(starts_, index) - starts_.begin() - 1;
    index -= starts_[utterance];
    return {utterance, index / across_ * tile, index % across_ * tile};
  }

 private:
  std::int64_t across_;
  std::vector<std::int64_t> starts_{0};
};

/// The pixels of the square at `corner` less `margin`. Those outside the image are `outside`, so edges need no code.
template <int Size, class T>
TENSORLAB_INLINE std::array<T*, Size * Size> pixels_at(T* data, const Frames& frames, Corner corner, Size2 margin,
                                                       T* outside) {
  const std::int64_t top = corner.row - margin.height;
  const std::int64_t left = corner.column - margin.width;
  const std::int64_t length = frames.length(corner.b);
  const bool inside = top >= 0 && left >= 0 && top + Size <= length && left + Size <= frames.width;
  const std::int64_t first = ((corner.b * frames.time + top) * frames.width + left) * frames.channels;
  const std::int64_t row_stride = frames.frame_size();
  const std::int64_t column_stride = frames.channels;
  std::array<T*, Size * Size> pixels;
  for (int i = 0; i < Size; ++i) {
    if (inside) {
      unroll<Size>([&](auto j) TENSORLAB_INLINE_LAMBDA {
        pixels[i * Size + j] = data + first + i * row_stride + j * column_stride;
      });
      continue;
    }
    for (int j = 0; j < Size; ++j) {
      const bool real = top + i >= 0 && top + i < length && left + j >= 0 && left + j < frames.width;
      pixels[i * Size + j] = real ? data + (first + i * row_stride + j * column_stride) : outside;
    }
  }
  return pixels;
}

/// 36 matrices of `size` elements each. They are an odd number of cache lines apart, or they would evict each other.
template <class T>
class Planes {
 public:
  explicit Planes(std::int64_t size)
      : stride_((ceil_div(size, line) | 1) * line), data_(scratch<T>(size > 0 ? points * stride_ : 0)) {}

  [[nodiscard]] T* operator[](int point) const { return data_.data() + point * stride_; }
  [[nodiscard]] std::int64_t stride() const { return stride_; }

 private:
  static constexpr std::int64_t line = 64 / sizeof(T);
  std::int64_t stride_;
  Scratch<T> data_;
};

/// Fills `planes` [tile, channel] from the squares at `corners`. `zeros` is one pixel.
template <class Transform, class T>
[[gnu::noinline]] void transform_tiles(const Planes<T>& planes, const T* data, const Frames& frames,
                                       std::span<const Corner> corners, Size2 margin, const T* zeros) {
  const std::int64_t channels = frames.channels;
  const std::int64_t stride = planes.stride();
  T* out = planes[0];
  for (const Corner& corner : corners) {
    const auto pixels = pixels_at<Transform::inputs>(data, frames, corner, margin, zeros);
    for (std::int64_t c = 0; c < channels; c += lanes<T>, out += lanes<T>) {
      transform<Transform, T>([&](int n) TENSORLAB_INLINE_LAMBDA { return load(pixels[n] + c); },
                              [=](int n, Vec<T> value) TENSORLAB_INLINE_LAMBDA { store(out + n * stride, value); });
    }
  }
}

/// Writes the tiles at `corners` from `planes` [tile, channel]. What falls outside the image goes to `discard`.
template <class T>
[[gnu::noinline]] void finish_tiles(T* data, const Frames& frames, std::span<const Corner> corners,
                                    const Planes<T>& planes, Epilogue<T> epilogue, T* discard) {
  const std::int64_t channels = frames.channels;
  const std::int64_t stride = planes.stride();
  const Vec<T> least(epilogue.relu ? T(0) : -math::infinity<T>);
  const T* in = planes[0];
  for (const Corner& corner : corners) {
    const auto pixels = pixels_at<tile>(data, frames, corner, 0, discard);
    for (std::int64_t c = 0; c < channels; c += lanes<T>, in += lanes<T>) {
      const Vec<T> bias = epilogue.bias != nullptr ? load(epilogue.bias + c) : Vec<T>(T(0));
      transform<ToTile, T>([=](int n) TENSORLAB_INLINE_LAMBDA { return load(in + n * stride); },
                           [&](int n, Vec<T> value)
                               TENSORLAB_INLINE_LAMBDA { store(pixels[n] + c, math::larger(least, value + bias)); });
    }
  }
}

/// Planes of packed panels [inputs, outputs], from 3x3 taps that are `taps.batch_stride` apart.
template <class T>
Planes<T> transform_filters(const Matrices<T>& taps, std::int64_t inputs, std::int64_t outputs) {
  constexpr std::int64_t width = panel_width<T>;
  Planes<T> planes(inputs * round_up(outputs, width));
  const std::int64_t stride = planes.stride();
  parallel_for(ceil_div(outputs, width), points * inputs * width, [&](std::int64_t begin, std::int64_t end) {
    const std::int64_t size = inputs * width;
    const auto packed = scratch<T>(9 * size);
    for (std::int64_t panel = begin; panel < end; ++panel) {
      for (int tap = 0; tap < 9; ++tap) {
        pack_panel(packed.data() + tap * size, taps.from(0, panel * width, tap), inputs, outputs - panel * width);
      }
      const T* in = packed.data();
      for (T* out = planes[0] + panel * size; in < packed.data() + size; in += lanes<T>, out += lanes<T>) {
        transform<FromFilter, T>([=](int n) TENSORLAB_INLINE_LAMBDA { return load(in + n * size); },
                                 [=](int n, Vec<T> value) TENSORLAB_INLINE_LAMBDA { store(out + n * stride, value); });
      }
    }
  });
  return planes;
}

/// grad [outputs, 3, 3, inputs] from each thread's planes [outputs, inputs], whose taps are in reverse.
template <class T>
void finish_filter_gradient(T* grad, const std::vector<Planes<T>>& sums, std::int64_t outputs, std::int64_t inputs) {
  const std::int64_t stride = sums[0].stride();
  parallel_for(outputs, points * inputs * std::ssize(sums), [&](std::int64_t begin, std::int64_t end) {
    for (int point = 0; point < points; ++point) {
      T* const total = sums[0][point];
      for (const Planes<T>& part : std::span(sums).subspan(1)) {
        const T* const term = part[point];
        for (std::int64_t i = begin * inputs; i < end * inputs; i += lanes<T>) {
          store(total + i, load(total + i) + load(term + i));
        }
      }
    }
    for (std::int64_t k = begin; k < end; ++k) {
      for (std::int64_t c = 0; c < inputs; c += lanes<T>) {
        const T* const in = sums[0][0] + k * inputs + c;
        T* const out = grad + k * 9 * inputs + c;
        transform<ToFilter, T>([=](int n) TENSORLAB_INLINE_LAMBDA { return load(in + n * stride); },
                               [=](int n, Vec<T> value)
                                   TENSORLAB_INLINE_LAMBDA { store(out + (8 - n) * inputs, value); });
      }
    }
  });
}

}  // namespace winograd
}  // namespace TENSORLAB_ISA
}  // namespace tensorlab::detail::cpu
