// The Cpu kernel of op::GridSample. Taps are worked out for a vector of points, and then applied a point at a time,
// with vectors along the channels.
#pragma once

#include <algorithm>
#include <array>
#include <type_traits>

#include "tensorlab/backend/cpu/runtime.hpp"
#include "tensorlab/backend/cpu/simd.hpp"
#include "tensorlab/base/registry.hpp"
#include "tensorlab/ops/grid_sample/op.hpp"

namespace tensorlab {
namespace detail::cpu {
inline namespace TENSORLAB_ISA {

/// The taps of a vector of points, as [tap][point].
template <class T>
struct TapBlock {
  static constexpr int most_taps = 16;
  template <class U>
  using Table = std::array<std::array<U, lanes<T>>, most_taps>;

  std::int64_t first = 0;  ///< Counted over the whole batch.
  std::int64_t points = 0;
  int taps = 0;
  Table<std::int64_t> offsets{};  ///< In the input; -1 for a tap that reads nothing.
  Table<T> weights{};
  std::array<Table<T>, 3> slopes{};

  /// Takes as many of the points from `begin` to `end` as fit, and belong to one item.
  template <int Taps>
  [[gnu::noinline]] void fill(const GridGeometry geometry, const T* grid, std::int64_t begin, std::int64_t end) {
    const std::int64_t b = begin / geometry.points;
    first = begin;
    points = std::min({lanes<T>, end - begin, (b + 1) * geometry.points - begin});
    taps = 0;
    std::array<std::array<T, lanes<T>>, 3> coordinates{};
    for (int axis = 0; axis < geometry.axes; ++axis) {
      for (std::int64_t i = 0; i < points; ++i) coordinates[axis][i] = grid[(begin + i) * geometry.axes + axis];
    }
    const auto along = [&](int axis) TENSORLAB_INLINE_LAMBDA {
      const GridAxisSampler<T, Vec<T>> sampler(geometry.size(b, axis), geometry.options);
      return sampler.template taps<Taps>(load(coordinates[axis].data()));
    };
    for_each_grid_tap<Taps, T, Vec<T>>(
        geometry.axes, along, [&, this](const GridTap<Vec<T>>& tap) TENSORLAB_INLINE_LAMBDA {
          std::array<T, lanes<T>> x, y, z, least;
          store(x.data(), tap.x);
          store(y.data(), tap.y);
          store(z.data(), tap.z);
          store(least.data(), math::smaller(math::smaller(tap.x, tap.y), tap.z));
          std::int64_t* const out = offsets[taps].data();
          TENSORLAB_SIMD_LOOP
          for (int i = 0; i < lanes<T>; ++i) {
            const std::int64_t offset =
                (b * geometry.pixels() + pixel_at(geometry, x[i], y[i], z[i])) * geometry.channels;
            out[i] = offset | (static_cast<std::int32_t>(least[i]) >> 31);
          }
          store(weights[taps].data(), tap.weight);
          for (int axis = 0; axis < 3; ++axis) store(slopes[axis][taps].data(), tap.slopes[axis]);
          ++taps;
        });
    if (geometry.options.mode == GridSampleMode::nearest) taps = 1;
  }
};

/// Calls `f(block)` for the points from `begin` to `end`.
template <class T, class F>
void for_each_tap_block(const GridGeometry& geometry, const T* grid, std::int64_t begin, std::int64_t end, const F& f) {
  TapBlock<T> block;
  for (; begin < end; begin += block.points) {
    if (geometry.options.mode == GridSampleMode::bicubic) {
      block.template fill<4>(geometry, grid, begin, end);
    } else {
      block.template fill<2>(geometry, grid, begin, end);
    }
    f(block);
  }
}

inline int parts_for_sampling(const GridGeometry& geometry) {
  return parts_for(geometry.batch * geometry.points, geometry.channels + 16);
}

/// Calls `f(channels)`, with a constant if they are so few that scalars are faster than a part of a vector.
template <class F>
void with_channels(std::int64_t channels, const F& f) {
  if (channels == 1) return f(std::integral_constant<int, 1>{});
  if (channels == 2) return f(std::integral_constant<int, 2>{});
  if (channels == 3) return f(std::integral_constant<int, 3>{});
  f(channels);
}

/// `taps` is the block's, as a constant where that is most common.
template <class T, class Taps>
void sample_block(const TapBlock<T>& block, Taps taps, T* __restrict output, const T* input, std::int64_t channels) {
  const std::int64_t points = block.points;
  T* out = output + block.first * channels;
  for (std::int64_t i = 0; i < points; ++i, out += channels) {
    for_each_vector<T>(channels, [&](std::int64_t c, auto extent) TENSORLAB_INLINE_LAMBDA {
      Vec<T> total(0);
      for (int tap = 0; tap < taps; ++tap) {
        const std::int64_t offset = block.offsets[tap][i];
        if (offset >= 0) total += Vec<T>(block.weights[tap][i]) * load(input + offset + c, extent);
      }
      store(out + c, total, extent);
    });
  }
}

template <class T, class Channels>
TENSORLAB_INLINE T dot_channels(const T* a, const T* b, Channels channels) {
  if constexpr (std::is_class_v<Channels>) {
    T total = 0;
    unroll<Channels::value>([&](auto c) TENSORLAB_INLINE_LAMBDA { total += a[c] * b[c]; });
    return total;
  } else {
    Vec<T> totals(0);
    for_each_vector<T>(channels, [&](std::int64_t c, auto extent)
                                     TENSORLAB_INLINE_LAMBDA { totals += load(a + c, extent) * load(b + c, extent); });
    return sum_lanes<T>(totals);
  }
}

template <class T, class Channels>
void differentiate_block(const TapBlock<T>& block, const GridSampleBackward<T>& pass, Channels channels) {
  typename TapBlock<T>::template Table<T> products;
  for (int tap = 0; tap < block.taps; ++tap) {
    products[tap].fill(T(0));
    for (std::int64_t i = 0; i < block.points; ++i) {
      const std::int64_t offset = block.offsets[tap][i];
      if (offset < 0) continue;
      products[tap][i] = dot_channels(pass.input + offset, pass.grad_output + (block.first + i) * channels, channels);
    }
  }
  const int axes = pass.geometry.axes;
  for (int axis = 0; axis < axes; ++axis) {
    Vec<T> total(0);
    for (int tap = 0; tap < block.taps; ++tap)
      total += load(block.slopes[axis][tap].data()) * load(products[tap].data());
    std::array<T, lanes<T>> totals;
    store(totals.data(), total);
    for (std::int64_t i = 0; i < block.points; ++i) pass.grad_grid[(block.first + i) * axes + axis] = totals[i];
  }
}

/// Adds only to the elements of `sums` from `begin` to `end`.
template <class T, class Channels>
void scatter_block(const TapBlock<T>& block, T* __restrict sums, std::int64_t begin, std::int64_t end,
                   const T* grad_output, Channels channels) {
  for (std::int64_t i = 0; i < block.points; ++i) {
    const T* const grad = grad_output + (block.first + i) * channels;
    for (int tap = 0; tap < block.taps; ++tap) {
      const std::int64_t offset = block.offsets[tap][i];
      const T weight = block.weights[tap][i];
      if (offset < begin || offset >= end) continue;
      if constexpr (std::is_class_v<Channels>) {
        unroll<Channels::value>([&](auto c) TENSORLAB_INLINE_LAMBDA { sums[offset + c] += weight * grad[c]; });
      } else {
        for_each_vector<T>(channels, [&](std::int64_t c, auto extent) TENSORLAB_INLINE_LAMBDA {
          store(sums + offset + c, load(sums + offset + c, extent) + Vec<T>(weight) * load(grad + c, extent), extent);
        });
      }
    }
  }
}

template <class T>
void grid_sample(const GridSampleForward<T>& pass) {
  const GridGeometry& geometry = pass.geometry;
  const auto sample = [&](const TapBlock<T>& block) {
    if (block.taps == 4)
      return sample_block(block, std::integral_constant<int, 4>{}, pass.output, pass.input, geometry.channels);
    sample_block(block, block.taps, pass.output, pass.input, geometry.channels);
  };
  parallel_parts(parts_for_sampling(geometry), geometry.batch * geometry.points,
                 [&](int /*part*/, std::int64_t begin, std::int64_t end) {
                   for_each_tap_block(geometry, pass.grid, begin, end, sample);
                 });
}

/// A thread owns a range of the input's pixels, and goes through all points of the items that those belong to. So no
/// two threads add to one pixel, and the order of the sums is fixed. For the grid it owns a like share of the points.
template <class T, class Channels>
void grid_sample_backward(const GridSampleBackward<T>& pass, Channels channels) {
  const GridGeometry& geometry = pass.geometry;
  const std::int64_t pixels = geometry.pixels();
  const std::int64_t points = geometry.points;
  parallel_parts(
      parts_for_sampling(geometry), geometry.batch * pixels, [&](int /*part*/, std::int64_t begin, std::int64_t end) {
        for (std::int64_t b = begin / pixels; b * pixels < end; ++b) {
          const auto share_from = [&](std::int64_t pixel) {
            const double share = static_cast<double>(std::clamp<std::int64_t>(pixel - b * pixels, 0, pixels)) /
                                 static_cast<double>(pixels);
            return b * points + static_cast<std::int64_t>(share * static_cast<double>(points));
          };
          const std::int64_t first = share_from(begin);
          const std::int64_t last = share_from(end);
          const auto visit = [&](std::int64_t from, std::int64_t to, bool differentiates) {
            if (pass.grad_input == nullptr && !differentiates) return;
            for_each_tap_block(geometry, pass.grid, from, to, [&](const TapBlock<T>& block) {
              if (differentiates) differentiate_block(block, pass, channels);
              if (pass.grad_input == nullptr) return;
              scatter_block(block, pass.grad_input, begin * channels, end * channels, pass.grad_output, channels);
            });
          };
          visit(b * points, first, false);
          visit(first, last, pass.grad_grid != nullptr);
          visit(last, (b + 1) * points, false);
        }
      });
}

}  // namespace TENSORLAB_ISA
}  // namespace detail::cpu

template <>
struct Kernel<op::GridSample, backend::Cpu> {
  template <class T>
  static void run(CpuContext& /*context*/, const detail::GridSampleForward<T>& pass) {
    detail::cpu::grid_sample(pass);
  }

  template <class T>
  static void run(CpuContext& /*context*/, const detail::GridSampleBackward<T>& pass) {
    detail::cpu::with_channels(pass.geometry.channels,
                               [&](auto channels) { detail::cpu::grid_sample_backward(pass, channels); });
  }
};

}  // namespace tensorlab
