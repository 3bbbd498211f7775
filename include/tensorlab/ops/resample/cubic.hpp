// Keys' cubic convolution, with PyTorch's constant.
#pragma once

#include <array>

#include "tensorlab/base/attributes.hpp"

namespace tensorlab::detail {

inline constexpr double cubic_constant = -0.75;

/// The weights of the positions -1, 0, 1 and 2 for a point `t` from 0 to 1. V is R or a vector of it.
TENSORLAB_ALSO_SIMD
template <class R, class V>
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE std::array<V, 4> cubic_weights(V t) {
  const V a(static_cast<R>(cubic_constant));
  const V one(R(1));
  const V u = one - t;
  const V square(R(cubic_constant + 3));
  const V cube(R(cubic_constant + 2));
  return {a * t * u * u, (cube * t - square) * t * t + one, (cube * u - square) * u * u + one, a * u * t * t};
}

/// Their derivatives by `t`.
TENSORLAB_ALSO_SIMD
template <class R, class V>
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE std::array<V, 4> cubic_slopes(V t) {
  const V a(static_cast<R>(cubic_constant));
  const V u = V(R(1)) - t;
  const V linear(R(2 * (cubic_constant + 3)));
  const V square(R(3 * (cubic_constant + 2)));
  return {a * u * (u - t - t), (square * t - linear) * t, (linear - square * u) * u, a * t * (u + u - t)};
}

}  // namespace tensorlab::detail
