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

/// Adjacent pixels that meet the same taps. From one to the next, each tap moves on by `step` in the other image.
struct Run {
  std::int64_t offset, pixels, step;
  std::span<const Tap> taps;  ///< In the order of memory.
  std::size_t sliding;        ///< The first taps that come in threes, each one step after the other.
};

inline std::size_t count_sliding(std::span<const Tap> taps, std::int64_t step) {
  std::size_t count = 0;
  const auto follows = [&](std::size_t i) { return taps[i].pixel == taps[i - 1].pixel + step; };
  while (count + 3 <= taps.size() && follows(count + 1) && follows(count + 2)) count += 3;
  return count;
}

/// Calls `f(part, run)` for the real pixels of the output, or with `Backward` of the input.
template <bool Backward, class F>
void for_each_pixel_run(const ConvGeometry& geometry, int parts, const F& f) {
  const Frames& own = Backward ? geometry.input : geometry.output;
  const Frames& other = Backward ? geometry.output : geometry.input;
  const auto partner = [](const Window& window, std::int64_t at, std::int64_t tap, std::int64_t count) {
    const std::int64_t position = Backward ? window.place_of(at, tap, count) : window.position(at, tap);
    return position < count ? position : -1;
  };
  // Runs go along a row, or down an image that is one pixel wide. Backward under a stride, neighbours differ in taps.
  const bool runs_down = own.width == 1;
  const Window& along = runs_down ? geometry.down : geometry.across;
  const std::int64_t step = along.stride * (runs_down ? other.width : 1) * own.channels;
  const auto run_length = [&](std::int64_t at, std::int64_t count) -> std::int64_t {
    const std::int64_t first = partner(along, at, 0, count), last = partner(along, at, along.kernel - 1, count);
    if (first < 0 || last < 0 || (Backward && along.stride > 1)) return 1;
    return (count - 1 - std::max(first, last)) / along.stride + 1;
  };
  parallel_parts(parts, own.real_rows(), [&](int part, std::int64_t begin, std::int64_t end) {
    const FlushSubnormals flush;
    std::vector<Tap> taps(geometry.taps());
    for_each_real_run(own, begin, end, [&](std::int64_t first, std::int64_t count) {
      const std::int64_t b = first / (own.time * own.width);
      const std::int64_t height = other.length(b);
      for (std::int64_t pixel = first; pixel < first + count;) {
        const std::int64_t y = pixel / own.width - b * own.time;
        const std::int64_t x = pixel % own.width;
        std::size_t found = 0;
        for (std::int64_t i = 0; i < geometry.down.kernel; ++i) {
          const std::int64_t row = partner(geometry.down, y, i, height);
          for (std::int64_t j = 0; row >= 0 && j < geometry.across.kernel; ++j) {
            const std::int64_t column = partner(geometry.across, x, j, other.width);
            if (column < 0) continue;
            taps[found++] = {((b * other.time + row) * other.width + column) * own.channels,
                             (i * geometry.across.kernel + j) * own.channels};
          }
        }
        if (Backward) std::reverse(taps.data(), taps.data() + found);
        const std::int64_t pixels =
            std::min(first + count - pixel,
                     runs_down ? run_length(y, height) : std::min(run_length(x, other.width), own.width - x));
        const std::span<const Tap> met(taps.data(), found);
        f(part, Run{pixel * own.channels, pixels, step, met, count_sliding(met, step)});
        pixel += pixels;
      }
    });
  });
}

inline int parts_of(const ConvGeometry& geometry) {
  return parts_for(geometry.output.real_rows(), geometry.taps() * geometry.groups / 4);
}

/// For taps that slide. Each pixel of `source` is loaded once, for up to three sums.
template <class T, std::size_t Pixels, class Extent>
TENSORLAB_INLINE void add_three_taps(std::array<Vec<T>, Pixels>& sums, const T* source, std::int64_t step,
                                     const T* filters, const Tap* taps, Extent extent) {
  const std::array factors{load(filters + taps[0].filter, extent), load(filters + taps[1].filter, extent),
                           load(filters + taps[2].filter, extent)};
  unroll<Pixels + 2>([&](auto pixel) TENSORLAB_INLINE_LAMBDA {
    const Vec<T> value = in_register<T>(load(source + pixel * step, extent));
    unroll<3>([&](auto tap) TENSORLAB_INLINE_LAMBDA {
      constexpr int sum = decltype(pixel)::value - decltype(tap)::value;
      if constexpr (sum >= 0 && sum < int{Pixels}) sums[sum] = math::fma(value, factors[tap], sums[sum]);
    });
  });
}

template <class T>
struct Correlation {
  T* out;
  const T* in;
  const T* filters;
  std::int64_t channels;
  Epilogue<T> epilogue;
};

/// Writes a tile of pixels by vectors, from `pixel` of the run and channel `c` on.
template <int Pixels, int Vectors, class T, class Extent>
TENSORLAB_INLINE void sum_taps(const Correlation<T>& pass, const Run& run, std::int64_t pixel, std::int64_t c,
                               Extent extent) {
  const T* const source = pass.in + pixel * run.step + c;
  std::array<Vec<T>, Pixels * Vectors> sums;
  sums.fill(Vec<T>(T(0)));
  const Tap* tap = run.taps.data();
  if constexpr (Pixels > 1) {
    for (; tap != run.taps.data() + run.sliding; tap += 3)
      add_three_taps(sums, source + tap->pixel, run.step, pass.filters + c, tap, extent);
  }
  for (; tap != run.taps.data() + run.taps.size(); ++tap) {
    unroll<Pixels * Vectors>([&](auto n) TENSORLAB_INLINE_LAMBDA {
      const std::int64_t i = n % Vectors * lanes<T>;
      sums[n] = math::fma(load(source + tap->pixel + n / Vectors * run.step + i, extent),
                          load(pass.filters + tap->filter + c + i, extent), sums[n]);
    });
  }
  T* const out = pass.out + run.offset + pixel * pass.channels + c;
  unroll<Pixels * Vectors>([&](auto n) TENSORLAB_INLINE_LAMBDA {
    sums[n] = pass.epilogue.finished(sums[n], c + n % Vectors * lanes<T>, extent);
  });
  unroll<Pixels * Vectors>([&](auto n) TENSORLAB_INLINE_LAMBDA {
    store(out + n / Vectors * pass.channels + n % Vectors * lanes<T>, sums[n], extent);
  });
}

template <class T>
[[gnu::noinline]] void correlate_run(const Correlation<T>& given, const Run& given_run) {
  constexpr int tile = 6;
  const Correlation<T> pass = given;  // copies, which no store can change
  const Run run = given_run;
  std::int64_t pixel = 0;
  for (; pixel + tile <= run.pixels; pixel += tile) {
    for_each_vector<T>(pass.channels, [&](std::int64_t c, auto extent)
                                          TENSORLAB_INLINE_LAMBDA { sum_taps<tile, 1>(pass, run, pixel, c, extent); });
  }
  for (; pixel < run.pixels; ++pixel) {
    std::int64_t c = 0;
    for (; c + 4 * lanes<T> <= pass.channels; c += 4 * lanes<T>) sum_taps<1, 4>(pass, run, pixel, c, Whole{});
    for_each_vector<T>(pass.channels - c, [&](std::int64_t i, auto extent) TENSORLAB_INLINE_LAMBDA {
      sum_taps<1, 1>(pass, run, pixel, c + i, extent);
    });
  }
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
  const Correlation<T> pass{out, in, filters, channels, epilogue};
  for_each_pixel_run<Backward>(geometry, parts_of(geometry),
                               [&](int /*part*/, const Run& run) { correlate_run(pass, run); });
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
  const auto add_pixel = [&](int part, std::int64_t at, const T* input, std::span<const Tap> taps) {
    T* const recent = all_recent.data() + part * stride;
    for_each_vector<T>(channels, [=](std::int64_t c, auto extent) TENSORLAB_INLINE_LAMBDA {
      const Vec<T> grad = load(pass.grad_output + at + c, extent);
      for (const Tap& tap : taps) {
        T* const sum = recent + tap.filter + c;
        store(sum, math::fma(load(input + tap.pixel + c, extent), grad, load(sum, extent)), extent);
      }
    });
    if (++pixels[part * gap] % pixels_in_one_sum != 0) return;
    for (std::int64_t i = 0; i < size; ++i) all_older[part * stride + i] += std::exchange(recent[i], T(0));
  };
  for_each_pixel_run<false>(geometry, parts, [&](int part, const Run& run) {
    for (std::int64_t i = 0; i < run.pixels; ++i)
      add_pixel(part, run.offset + i * channels, pass.input + i * run.step, run.taps);
  });
  for (std::int64_t i = 0; i < size; ++i) {
    double total = 0;
    for (int part = 0; part < parts; ++part) total += all_older[part * stride + i] + all_recent[part * stride + i];
    pass.grad_weight[i % channels * geometry.taps() + i / channels] = static_cast<T>(total);
  }
}

}  // namespace depthwise
}  // namespace TENSORLAB_ISA
}  // namespace tensorlab::detail::cpu
