// The tag, passes and arithmetic of sampling at given coordinates.
#pragma once

#include <array>
#include <cstdint>
#include <type_traits>

#include "tensorlab/base/built_in_ops.hpp"
#include "tensorlab/base/convert.hpp"
#include "tensorlab/ops/resample/cubic.hpp"

namespace tensorlab {

/// How `grid_sample` reads between pixels. For a volume `bilinear` is trilinear, and there is no `bicubic`.
enum class GridSampleMode : std::uint8_t { bilinear, nearest, bicubic };

/// What `grid_sample` reads outside its input.
enum class GridPaddingMode : std::uint8_t { zeros, border, reflection };

struct GridSampleOptions {
  GridSampleMode mode = GridSampleMode::bilinear;
  GridPaddingMode padding_mode = GridPaddingMode::zeros;
  bool align_corners = false;  ///< Whether -1 and 1 are the centres of the outer pixels, and not their outer edges.
};

namespace op {
struct GridSample {
  static constexpr auto numbers = detail::Numbers::floating;
};
}  // namespace op

namespace detail {

/// The input is [batch, sizes from last to first, channels], the grid [batch, points, axes], and the output [batch,
/// points, channels]. Axis 0 is the width, as in a point of the grid.
struct GridGeometry {
  std::int64_t batch, points, channels;
  int axes;
  std::array<std::int64_t, 3> sizes;
  const std::int32_t* lengths;  ///< Of the last of the axes, if that is time.
  GridSampleOptions options;

  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t pixels() const { return sizes[0] * sizes[1] * sizes[2]; }
  /// The real positions of item `b` along `axis`.
  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t size(std::int64_t b, int axis) const {
    return lengths != nullptr && axis == axes - 1 ? lengths[b] : sizes[axis];
  }
};

template <class T>
struct GridSampleForward {
  GridGeometry geometry;
  T* output;
  const T* input;
  const Precise<T>* grid;
};

/// A gradient that is not wanted is null. `grad_input` holds zeros at first.
template <class T>
struct GridSampleBackward {
  GridGeometry geometry;
  Precise<T>* grad_input;
  Precise<T>* grad_grid;
  const T* grad_output;
  const T* input;
  const Precise<T>* grid;
};

/// What a coordinate reads along one axis. A position is a whole number, and -1 for a tap that reads nothing. A slope
/// is the derivative of a weight by the coordinate.
template <int Taps, class V>
struct AxisTaps {
  std::array<V, Taps> positions, weights, slopes;
};

/// Turns coordinates into taps along an axis of `size`. V is R or a vector of it. Only bicubic needs 4 taps.
template <class R, class V>
class GridAxisSampler {
 public:
  TENSORLAB_ALSO_SIMD
  TENSORLAB_HOST_DEVICE TENSORLAB_INLINE GridAxisSampler(std::int64_t size, const GridSampleOptions& options)
      : options_(options),
        last_(static_cast<R>(size - 1)),
        extent_(static_cast<R>(options.align_corners ? size - 1 : size)) {}

  TENSORLAB_ALSO_SIMD
  template <int Taps>
  [[nodiscard]] TENSORLAB_HOST_DEVICE TENSORLAB_INLINE AxisTaps<Taps, V> taps(V coordinate) const {
    // No position overflows within this bound. NaN counts as -1, as in PyTorch's manual.
    const V bound(R(1 << 30));
    const V tame =
        math::where(math::is_nan(coordinate), V(R(-1)), math::smaller(math::larger(coordinate, -bound), bound));
    V slope = math::where(tame == coordinate, V(extent_ / 2), V(R(0)));
    V at = (tame + V(R(1))) * V(extent_ / 2) + V(edge());
    AxisTaps<Taps, V> result;
    if constexpr (Taps == 4) {
      if (options_.mode == GridSampleMode::bicubic) {
        const V left = math::floor(at);
        result.weights = cubic_weights<R>(at - left);
        result.slopes = cubic_slopes<R>(at - left);
        for (int i = 0; i < Taps; ++i) {
          V unused = slope;
          result.positions[i] = inside(padded(left + V(R(i - 1)), unused));
          result.slopes[i] *= slope;
        }
        return result;
      }
    }
    for (int i = 0; i < Taps; ++i) {
      result.positions[i] = V(R(-1));
      result.weights[i] = result.slopes[i] = V(R(0));
    }
    at = padded(at, slope);
    if (options_.mode == GridSampleMode::nearest) {
      result.positions[0] = inside(math::nearbyint(at));
      result.weights[0] = V(R(1));
      return result;
    }
    const V left = math::floor(at);
    result.positions[0] = inside(left);
    result.positions[1] = inside(left + V(R(1)));
    result.weights[0] = V(R(1)) - (at - left);
    result.weights[1] = at - left;
    result.slopes[0] = -slope;
    result.slopes[1] = slope;
    return result;
  }

 private:
  /// The position of the coordinate -1.
  [[nodiscard]] TENSORLAB_HOST_DEVICE TENSORLAB_INLINE R edge() const {
    return options_.align_corners ? R(0) : R(-0.5);
  }

  /// Moves a position into the input unless the padding is zeros, and takes `slope` through that move.
  TENSORLAB_ALSO_SIMD
  TENSORLAB_HOST_DEVICE TENSORLAB_INLINE V padded(V at, V& slope) const {
    if (options_.padding_mode == GridPaddingMode::zeros) return at;
    if (options_.padding_mode == GridPaddingMode::reflection) {
      const V period(2 * math::larger(extent_, R(1)));
      const V distance = math::fabs(at - V(edge()));
      const V phase = distance - math::floor(distance / period) * period;
      slope = math::where(at < V(edge()), -slope, slope);
      slope = math::where(phase > period - phase, -slope, slope);
      at = math::smaller(phase, period - phase) + V(edge());
    }
    slope = math::where(at > V(R(0)) && at < V(last_), slope, V(R(0)));
    return math::larger(math::smaller(at, V(last_)), V(R(0)));
  }

  TENSORLAB_ALSO_SIMD
  [[nodiscard]] TENSORLAB_HOST_DEVICE TENSORLAB_INLINE V inside(V at) const {
    return math::where(at >= V(R(0)) && at <= V(last_), at, V(R(-1)));
  }

  GridSampleOptions options_;
  R last_;
  R extent_;  ///< From the coordinate -1 to 1, in pixels.
};

/// One pixel that a point reads, or one for each of a vector of points.
template <class V>
struct GridTap {
  V x, y, z;  ///< It reads nothing if one of them is -1.
  V weight;
  std::array<V, 3> slopes;
};

template <class R>
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE std::int64_t pixel_at(const GridGeometry& geometry, R x, R y, R z) {
  const std::int64_t row = static_cast<std::int32_t>(z) * geometry.sizes[1] + static_cast<std::int32_t>(y);
  return row * geometry.sizes[0] + static_cast<std::int32_t>(x);
}

/// Calls `f(GridTap)` for the products of the taps along each axis; `along(axis)` gives those. If V is a scalar, the
/// taps that read nothing are left out.
TENSORLAB_ALSO_SIMD
template <int Taps, class R, class V, class Along, class F>
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE void for_each_grid_tap(int axes, const Along& along, const F& f) {
  const AxisTaps<Taps, V> across = along(0);
  const AxisTaps<Taps, V> down = along(1);
  AxisTaps<Taps, V> deep = down;
  deep.positions[0] = deep.slopes[0] = V(R(0));
  deep.weights[0] = V(R(1));
  if (axes == 3) deep = along(2);
  for (int k = 0; k < axes - 1; ++k) {
    const V z = k == 0 ? deep.positions[0] : deep.positions[1];
    const V z_weight = k == 0 ? deep.weights[0] : deep.weights[1];
    const V z_slope = k == 0 ? deep.slopes[0] : deep.slopes[1];
    for (int i = 0; i < Taps; ++i) {
      const V weight = z_weight * down.weights[i];
      for (int j = 0; j < Taps; ++j) {
        if constexpr (std::is_same_v<V, R>) {
          if (z < 0 || down.positions[i] < 0 || across.positions[j] < 0) continue;
        }
        f(GridTap<V>{across.positions[j],
                     down.positions[i],
                     z,
                     weight * across.weights[j],
                     {weight * across.slopes[j], z_weight * down.slopes[i] * across.weights[j],
                      z_slope * down.weights[i] * across.weights[j]}});
      }
    }
  }
}

template <class T>
struct KernelCalls<op::GridSample, T> : Calls<void(GridSampleForward<T>), void(GridSampleBackward<T>)> {};

}  // namespace detail
}  // namespace tensorlab
