// The tag and arithmetic of distances between all pairs of points.
#pragma once

#include <cstdint>
#include <limits>

#include "tensorlab/ops/math/op.hpp"

namespace tensorlab {
namespace op {

struct Cdist {
  static constexpr auto numbers = detail::Numbers::precise;
};

}  // namespace op

namespace detail {

enum class Metric : std::uint8_t { hamming, manhattan, euclidean, chebyshev, minkowski };

/// Calls `f.template operator()<Metric>()` with the one that `p` stands for.
template <class F>
void with_metric(double p, const F& f) {
  if (p == 0) return f.template operator()<Metric::hamming>();
  if (p == 1) return f.template operator()<Metric::manhattan>();
  if (p == 2) return f.template operator()<Metric::euclidean>();
  if (p == math::infinity<double>) return f.template operator()<Metric::chebyshev>();
  f.template operator()<Metric::minkowski>();
}

/// What both passes do: each element of `out` [batch, rows, columns] is a total over `steps`. A pass's `step` and
/// `finish` work on one column, or on a vector of them, and `load(pointer)` reads those columns of a row. `row` counts
/// through the whole batch, and `item` is its place in the batch.
template <class T>
struct DistancePass {
  T* out;
  std::int64_t batch, rows, columns, steps;
  double p;
  bool only_nan = false;  ///< `out` has estimates, and only those that are NaN need computing.
};

/// The distances of the points `a` [batch, rows, steps] from `b` [batch, steps, columns].
template <class T>
struct Distances : DistancePass<T> {
  const T* a;
  const T* b;

  TENSORLAB_ALSO_SIMD
  template <Metric M, class V, class Load>
  TENSORLAB_HOST_DEVICE TENSORLAB_INLINE V step(V total, std::int64_t item, std::int64_t row, std::int64_t k,
                                                const Load& load) const {
    const V gap = V(a[row * this->steps + k]) - load(b + (item * this->steps + k) * this->columns);
    if constexpr (M == Metric::hamming) {
      return total + math::where(gap == V(0), V(0), V(1));
    } else if constexpr (M == Metric::manhattan) {
      return total + math::fabs(gap);
    } else if constexpr (M == Metric::euclidean) {
      return math::fma(gap, gap, total);
    } else if constexpr (M == Metric::chebyshev) {
      return op::Maximum{}(total, math::fabs(gap));
    } else {
      return total + FixedPower::raised(math::fabs(gap), this->p);
    }
  }

  TENSORLAB_ALSO_SIMD
  template <Metric M, class V>
  TENSORLAB_HOST_DEVICE V finish(V total) const {
    if constexpr (M == Metric::euclidean) return math::sqrt(total);
    if constexpr (M == Metric::minkowski) return FixedPower::raised(total, 1 / this->p);
    return total;
  }
};

/// The gradient of the points `a` [batch, rows, columns], given `b` [batch, steps, columns], and the distances with
/// their gradient, both [batch, rows, steps].
template <class T>
struct DistanceGradient : DistancePass<T> {
  const T* a;
  const T* b;
  const T* distances;
  const T* grad;

  TENSORLAB_ALSO_SIMD
  template <Metric M, class V, class Load>
  TENSORLAB_HOST_DEVICE TENSORLAB_INLINE V step(V total, std::int64_t item, std::int64_t row, std::int64_t j,
                                                const Load& load) const {
    const T distance = distances[row * this->steps + j], weight = grad[row * this->steps + j];
    if (M == Metric::hamming || distance == 0) return total;
    const V gap = load(a + row * this->columns) - load(b + (item * this->steps + j) * this->columns);
    if constexpr (M == Metric::euclidean) {
      return math::fma(gap, V(weight / distance), total);
    } else {
      V slope = sign_of(gap);
      if constexpr (M == Metric::chebyshev) slope = math::where(math::fabs(gap) == V(distance), slope, V(0));
      if constexpr (M == Metric::minkowski) {
        slope = math::where(gap == V(0), V(0), slope * FixedPower::raised(math::fabs(gap) / V(distance), this->p - 1));
      }
      return math::fma(slope, V(weight), total);
    }
  }

  TENSORLAB_ALSO_SIMD
  template <Metric M, class V>
  TENSORLAB_HOST_DEVICE V finish(V total) const {
    return total;
  }
};

/// The Euclidean distance from |a|^2 + |b|^2 - 2ab, or NaN where that difference would lose more than four bits.
struct EstimatedDistance {
  static constexpr const char* name = "cdist";
  static constexpr auto numbers = Numbers::precise;

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V product, V a_square, V b_square) const {
    const V both = a_square + b_square, square = both - (product + product);
    return math::where(square > both * V(0.0625), math::sqrt(square), V(std::numeric_limits<float>::quiet_NaN()));
  }
};

template <class T>
struct KernelCalls<op::Cdist, T> : Calls<void(Distances<T>), void(DistanceGradient<T>)> {};
template <class T>
struct KernelCalls<EstimatedDistance, T> : Calls<MapCall<EstimatedDistance, T, T, T, T>> {};

}  // namespace detail
}  // namespace tensorlab
