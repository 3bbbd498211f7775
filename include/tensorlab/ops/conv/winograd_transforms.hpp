// The transforms of Winograd's F(4x4, 3x3), on vectors of channels:  y = A^T [(G g G^T) * (B^T d B)] A.
// The points are 0, +-a, +-b and infinity with a = 1/sqrt(2) and b = sqrt(2), which lose fewer digits than 1 and 2.
#pragma once

#include <array>
#include <numbers>

#include "tensorlab/backend/cpu/simd.hpp"

namespace tensorlab::detail::cpu {
inline namespace TENSORLAB_ISA {
namespace winograd {

inline constexpr int tile = 4;
inline constexpr int patch = 6;
inline constexpr int points = patch * patch;

inline constexpr double point_a = 1 / std::numbers::sqrt2;
inline constexpr double point_b = std::numbers::sqrt2;

/// factor * x + y
template <class V>
TENSORLAB_INLINE V scaled_sum(double factor, V x, V y) {
  return math::fma(V(static_cast<typename V::value_type>(factor)), x, y);
}
template <class V>
TENSORLAB_INLINE V scaled(double factor, V x) {
  return V(static_cast<typename V::value_type>(factor)) * x;
}

/// B^T
struct FromPatch {
  static constexpr int inputs = patch;
  static constexpr int outputs = patch;

  template <class V>
  TENSORLAB_INLINE static std::array<V, 6> apply(const std::array<V, 6>& d) {
    const V even_a = scaled_sum(-2, d[2], d[4]);
    const V odd_a = scaled_sum(-2, d[1], d[3]);
    const V even_b = scaled_sum(-0.5, d[2], d[4]);
    const V odd_b = scaled_sum(-0.5, d[1], d[3]);
    return {scaled_sum(-2.5, d[2], d[0] + d[4]), scaled_sum(point_a, odd_a, even_a),
            scaled_sum(-point_a, odd_a, even_a), scaled_sum(point_b, odd_b, even_b),
            scaled_sum(-point_b, odd_b, even_b), scaled_sum(-2.5, d[3], d[1] + d[5])};
  }
};

/// A^T
struct ToTile {
  static constexpr int inputs = patch;
  static constexpr int outputs = tile;

  template <class V>
  TENSORLAB_INLINE static std::array<V, 4> apply(const std::array<V, 6>& m) {
    const V even_a = m[1] + m[2];
    const V odd_a = m[1] - m[2];
    const V even_b = m[3] + m[4];
    const V odd_b = m[3] - m[4];
    return {m[0] + even_a + even_b, scaled_sum(point_a, odd_a, scaled(point_b, odd_b)),
            scaled_sum(0.5, even_a, even_b + even_b),
            scaled_sum(point_a / 2, odd_a, scaled_sum(2 * point_b, odd_b, m[5]))};
  }
};

/// A
struct FromTile {
  static constexpr int inputs = tile;
  static constexpr int outputs = patch;

  template <class V>
  TENSORLAB_INLINE static std::array<V, 6> apply(const std::array<V, 4>& y) {
    const V even_a = scaled_sum(0.5, y[2], y[0]);
    const V odd_a = scaled(point_a, scaled_sum(0.5, y[3], y[1]));
    const V even_b = scaled_sum(2, y[2], y[0]);
    const V odd_b = scaled(point_b, scaled_sum(2, y[3], y[1]));
    return {y[0], even_a + odd_a, even_a - odd_a, even_b + odd_b, even_b - odd_b, y[3]};
  }
};

// G's rows for a point p are (1, p, p^2) over the product of p's distances to the other finite points.
inline constexpr double scale_a = -2.0 / 3;
inline constexpr double scale_b = 1.0 / 6;

/// G
struct FromFilter {
  static constexpr int inputs = 3;
  static constexpr int outputs = patch;

  template <class V>
  TENSORLAB_INLINE static std::array<V, 6> apply(const std::array<V, 3>& g) {
    const V even_a = scaled(scale_a, scaled_sum(0.5, g[2], g[0]));
    const V even_b = scaled(scale_b, scaled_sum(2, g[2], g[0]));
    return {g[0],
            scaled_sum(scale_a * point_a, g[1], even_a),
            scaled_sum(-scale_a * point_a, g[1], even_a),
            scaled_sum(scale_b * point_b, g[1], even_b),
            scaled_sum(-scale_b * point_b, g[1], even_b),
            g[2]};
  }
};

/// G^T
struct ToFilter {
  static constexpr int inputs = patch;
  static constexpr int outputs = 3;

  template <class V>
  TENSORLAB_INLINE static std::array<V, 3> apply(const std::array<V, 6>& u) {
    const V even_a = scaled(scale_a, u[1] + u[2]);
    const V even_b = scaled(scale_b, u[3] + u[4]);
    return {u[0] + even_a + even_b, scaled_sum(scale_a * point_a, u[1] - u[2], scaled(scale_b * point_b, u[3] - u[4])),
            scaled_sum(0.5, even_a, scaled_sum(2, even_b, u[5]))};
  }
};

/// Applies `Transform` down the columns and along the rows of a square. `read(n)` gives its element n in row-major
/// order, and `write(n, vector)` takes the result's.
template <class Transform, class T, class Read, class Write>
TENSORLAB_INLINE void transform(const Read& read, const Write& write) {
  constexpr int inputs = Transform::inputs;
  constexpr int outputs = Transform::outputs;
  std::array<std::array<Vec<T>, inputs>, outputs> halfway;
  // Left as loops, these are unrolled or not according to what else the file holds, and `halfway` may stay in memory.
  unroll<inputs>([&](auto column) TENSORLAB_INLINE_LAMBDA {
    std::array<Vec<T>, inputs> values;
    unroll<inputs>([&](auto row) TENSORLAB_INLINE_LAMBDA { values[row] = read(row * inputs + column); });
    const auto results = Transform::apply(values);
    unroll<outputs>([&](auto row) TENSORLAB_INLINE_LAMBDA { halfway[row][column] = results[row]; });
  });
  unroll<outputs>([&](auto row) TENSORLAB_INLINE_LAMBDA {
    const auto results = Transform::apply(halfway[row]);
    unroll<outputs>([&](auto column) TENSORLAB_INLINE_LAMBDA { write(row * outputs + column, results[column]); });
  });
}

}  // namespace winograd
}  // namespace TENSORLAB_ISA
}  // namespace tensorlab::detail::cpu
