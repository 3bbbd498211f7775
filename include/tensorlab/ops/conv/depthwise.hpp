// Convolutions with one filter for each channel. Vectors run along the channels, since no sum crosses them.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "tensorlab/backend/cpu/channel_pass.hpp"
#include "tensorlab/backend/cpu/gemm.hpp"
#include "tensorlab/ops/conv/op.hpp"

namespace tensorlab::detail::cpu {
inline namespace TENSORLAB_ISA {
namespace depthwise {

inline bool suits(const ConvGeometry& geometry) {
  return geometry.groups > 1 && geometry.groups == geometry.input.channels &&
         geometry.groups == geometry.output.channels;
}

/// Where one tap's channels start in the other image, and in filters [taps, channels].
struct Tap {
  std::int64_t pixel, filter;
};

/// Calls `f(part, offset, taps)` for each real pixel of the output, or with `Backward` of the input.
template <bool Backward, class F>
void for_each_pixel(const ConvGeometry& geometry, int parts, const F& f) {
  const Frames& own = Backward ? geometry.input : geometry.output;
  const Frames& other = Backward ? geometry.output : geometry.input;
  const auto partner = [](const Window& window, std::int64_t at, std::int64_t tap, std::int64_t count) {
    const std::int64_t position = Backward ? window.place_of(at, tap, count) : window.position(at, tap);
    return position < count ? position : -1;
  };
  parallel_parts(parts, own.real_rows(), [&](int part, std::int64_t begin, std::int64_t end) {
    const FlushSubnormals flush;
    std::vector<Tap> taps(geometry.taps());
    for_each_real_run(own, begin, end, [&](std::int64_t first, std::int64_t count) {
      const std::int64_t b = first / (own.time * own.width);
      const std::int64_t height = other.length(b);
      for (std::int64_t pixel = first; pixel < first + count; ++pixel) {
        const std::int64_t y = pixel / own.width - b * own.time;
        const std::int64_t x = pixel % own.width;
        std::size_t found = 0;
        for (std::int64_t j = 0; j < geometry.across.kernel; ++j) {
          const std::int64_t column = partner(geometry.across, x, j, other.width);
          for (std::int64_t i = 0; column >= 0 && i < geometry.down.kernel; ++i) {
            const std::int64_t row = partner(geometry.down, y, i, height);
            if (row < 0) continue;
            taps[found++] = {((b * other.time + row) * other.width + column) * own.channels,
                             (i * geometry.across.kernel + j) * own.channels};
          }
        }
        f(part, pixel * own.channels, std::span<const Tap>(taps.data(), found));
      }
    });
  });
}

inline int parts_of(const ConvGeometry& geometry) {
  return parts_for(geometry.output.real_rows(), geometry.taps() * geometry.groups / 4);
}

template <bool Backward, class T>
void correlate(T* out, const T* in, const T* weight, const ConvGeometry& geometry, const Epilogue<T>& epilogue) {
  const std::int64_t channels = geometry.groups;
  const auto by_tap = scratch<T>(geometry.taps() * channels);
  T* const filters = by_tap.data();
  for (std::int64_t c = 0; c < channels; ++c) {
    for (std::int64_t tap = 0; tap < geometry.taps(); ++tap)
      filters[tap * channels + c] = weight[c * geometry.taps() + tap];
  }
  for_each_pixel<Backward>(geometry, parts_of(geometry), [=](int /*part*/, std::int64_t at, std::span<const Tap> taps) {
    const auto sum_taps = [&]<int Vectors>(std::integral_constant<int, Vectors>, std::int64_t c,
                                           auto extent) TENSORLAB_INLINE_LAMBDA {
      std::array<Vec<T>, Vectors> sums;
      sums.fill(Vec<T>(T(0)));
      for (const Tap& tap : taps) {
        unroll<Vectors>([&](auto v) TENSORLAB_INLINE_LAMBDA {
          const std::int64_t i = c + v * lanes<T>;
          sums[v] = math::fma(load(in + tap.pixel + i, extent), load(filters + tap.filter + i, extent), sums[v]);
        });
      }
      unroll<Vectors>([&](auto v) TENSORLAB_INLINE_LAMBDA {
        store(out + at + c + v * lanes<T>, epilogue.finished(sums[v], c + v * lanes<T>, extent), extent);
      });
    };
    std::int64_t c = 0;
    for (; c + 4 * lanes<T> <= channels; c += 4 * lanes<T>) sum_taps(std::integral_constant<int, 4>{}, c, Whole{});
    for_each_vector<T>(channels - c, [&](std::int64_t i, auto extent) TENSORLAB_INLINE_LAMBDA {
      sum_taps(std::integral_constant<int, 1>{}, c + i, extent);
    });
  });
}

template <class T>
void weight_gradient(const ConvBackward<T>& pass) {
  constexpr std::int64_t pixels_in_one_sum = 1024;  // then it moves into a double, so long sums stay accurate
  const ConvGeometry& geometry = pass.geometry;
  const std::int64_t channels = geometry.groups;
  const std::int64_t size = geometry.taps() * channels;
  const int parts = parts_of(geometry);
  // A gap keeps each thread's sums and count in cache lines of their own.
  constexpr std::int64_t gap = 16;
  const std::int64_t stride = round_up(size, gap) + gap;
  std::vector<T> all_recent(parts * stride);
  std::vector<double> all_older(parts * stride);
  std::vector<std::int64_t> pixels(parts * gap);
  const auto add_pixel = [&](int part, std::int64_t at, std::span<const Tap> taps) {
    T* const recent = all_recent.data() + part * stride;
    for_each_vector<T>(channels, [=, input = pass.input](std::int64_t c, auto extent) TENSORLAB_INLINE_LAMBDA {
      const Vec<T> grad = load(pass.grad_output + at + c, extent);
      for (const Tap& tap : taps) {
        T* const sum = recent + tap.filter + c;
        store(sum, math::fma(load(input + tap.pixel + c, extent), grad, load(sum, extent)), extent);
      }
    });
    if (++pixels[part * gap] % pixels_in_one_sum != 0) return;
    for (std::int64_t i = 0; i < size; ++i) all_older[part * stride + i] += std::exchange(recent[i], T(0));
  };
  for_each_pixel<false>(geometry, parts, add_pixel);
  for (std::int64_t i = 0; i < size; ++i) {
    double total = 0;
    for (int part = 0; part < parts; ++part) total += all_older[part * stride + i] + all_recent[part * stride + i];
    pass.grad_weight[i % channels * geometry.taps() + i / channels] = static_cast<T>(total);
  }
}

}  // namespace depthwise
}  // namespace TENSORLAB_ISA
}  // namespace tensorlab::detail::cpu
