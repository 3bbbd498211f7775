// Math that reads the same for a scalar on either device and for a SIMD vector, so that arithmetic is written once.
// Vectors find their overloads by argument-dependent lookup.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <type_traits>

#include "tensorlab/base/attributes.hpp"
#include "tensorlab/base/half.hpp"

namespace tensorlab::detail::math {

/// The Cpu back end specialises this for vectors, with static members that take the place of some functions below.
template <class V>
struct VectorFunctions {};

#define TENSORLAB_MATH_FUNCTION(name)                                \
  TENSORLAB_ALSO_SIMD                                                \
  template <class V, class... Rest>                                  \
  TENSORLAB_HOST_DEVICE TENSORLAB_INLINE V name(V x, Rest... rest) { \
    if constexpr (requires { &VectorFunctions<V>::name; }) {         \
      return VectorFunctions<V>::name(x, rest...);                   \
    } else {                                                         \
      using std::name;                                               \
      return name(x, rest...);                                       \
    }                                                                \
  }
TENSORLAB_MATH_FUNCTION(exp)
TENSORLAB_MATH_FUNCTION(exp2)
TENSORLAB_MATH_FUNCTION(log)
TENSORLAB_MATH_FUNCTION(sqrt)
TENSORLAB_MATH_FUNCTION(tanh)
TENSORLAB_MATH_FUNCTION(floor)
TENSORLAB_MATH_FUNCTION(fma)
TENSORLAB_MATH_FUNCTION(fabs)
TENSORLAB_MATH_FUNCTION(expm1)
TENSORLAB_MATH_FUNCTION(log1p)
TENSORLAB_MATH_FUNCTION(log2)
TENSORLAB_MATH_FUNCTION(log10)
TENSORLAB_MATH_FUNCTION(sin)
TENSORLAB_MATH_FUNCTION(cos)
TENSORLAB_MATH_FUNCTION(tan)
TENSORLAB_MATH_FUNCTION(asin)
TENSORLAB_MATH_FUNCTION(acos)
TENSORLAB_MATH_FUNCTION(atan)
TENSORLAB_MATH_FUNCTION(sinh)
TENSORLAB_MATH_FUNCTION(cosh)
TENSORLAB_MATH_FUNCTION(erf)
TENSORLAB_MATH_FUNCTION(erfc)
TENSORLAB_MATH_FUNCTION(ceil)
TENSORLAB_MATH_FUNCTION(trunc)
TENSORLAB_MATH_FUNCTION(nearbyint)
#undef TENSORLAB_MATH_FUNCTION

// These go lane by lane, since xsimd's are wrong at zeros and infinities.
#define TENSORLAB_LANEWISE_FUNCTION(name)                                                          \
  TENSORLAB_ALSO_SIMD                                                                              \
  template <class V>                                                                               \
  TENSORLAB_HOST_DEVICE TENSORLAB_INLINE V name(V a, V b) {                                        \
    if constexpr (std::is_arithmetic_v<V>) {                                                       \
      return std::name(a, b);                                                                      \
    } else if constexpr (requires { &VectorFunctions<V>::name; }) {                                \
      return VectorFunctions<V>::name(a, b);                                                       \
    } else {                                                                                       \
      std::array<std::array<typename V::value_type, V::size>, 2> lanes;                            \
      a.store_unaligned(lanes[0].data());                                                          \
      b.store_unaligned(lanes[1].data());                                                          \
      for (std::size_t i = 0; i < V::size; ++i) lanes[0][i] = std::name(lanes[0][i], lanes[1][i]); \
      return V::load_unaligned(lanes[0].data());                                                   \
    }                                                                                              \
  }
TENSORLAB_LANEWISE_FUNCTION(pow)
TENSORLAB_LANEWISE_FUNCTION(atan2)
#undef TENSORLAB_LANEWISE_FUNCTION

/// Not `x != x`, which some xsimd releases get wrong.
TENSORLAB_ALSO_SIMD
template <class V>
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE auto is_nan(V x) {
  return !(x == x);  // NOLINT(misc-redundant-expression)
}

TENSORLAB_ALSO_SIMD
template <class Condition, class V>
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE V where(Condition condition, V a, V b) {
  if constexpr (std::is_same_v<Condition, bool>) {
    return condition ? a : b;
  } else {
    return select(condition, a, b);
  }
}

/// The larger of two; `b` if either is NaN.
TENSORLAB_ALSO_SIMD
template <class V>
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE V larger(V a, V b) {
  if constexpr (requires { &VectorFunctions<V>::larger; }) {
    return VectorFunctions<V>::larger(a, b);
  } else {
    return where(a > b, a, b);
  }
}

/// The smaller of two; `b` if either is NaN.
TENSORLAB_ALSO_SIMD
template <class V>
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE V smaller(V a, V b) {
  if constexpr (requires { &VectorFunctions<V>::smaller; }) {
    return VectorFunctions<V>::smaller(a, b);
  } else {
    return where(a < b, a, b);
  }
}

/// Keeps NaN, as PyTorch does.
TENSORLAB_ALSO_SIMD
template <class V>
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE V relu(V x) {
  return larger(V(0), x);
}

TENSORLAB_ALSO_SIMD
template <class V>
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE V sigmoid(V x) {
  return V(1) / (V(1) + math::exp(-x));
}

/// log(1 + exp(x)), without overflow.
TENSORLAB_ALSO_SIMD
template <class V>
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE V softplus(V x) {
  return relu(x) + math::log1p(math::exp(-math::fabs(x)));
}

/// erf, or erfc. Vectors of double go lane by lane, since xsimd's lose four digits.
TENSORLAB_ALSO_SIMD
template <bool Complementary, class V>
TENSORLAB_HOST_DEVICE V error_function(V x) {
  if constexpr (requires { requires std::is_same_v<typename V::value_type, double>; }) {
    std::array<double, V::size> lanes;
    x.store_unaligned(lanes.data());
    for (double& lane : lanes) lane = error_function<Complementary>(lane);
    return V::load_unaligned(lanes.data());
  } else {
    return Complementary ? math::erfc(x) : math::erf(x);
  }
}

/// The density of the standard normal distribution.
TENSORLAB_ALSO_SIMD
template <class V>
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE V normal_pdf(V x) {
  if constexpr (requires { &VectorFunctions<V>::normal_pdf; }) {
    return VectorFunctions<V>::normal_pdf(x);
  } else {
    return V(std::numbers::inv_sqrtpi / std::numbers::sqrt2) * math::exp(V(-0.5) * x * x);
  }
}

/// The probability that a standard normal draw is below x.
TENSORLAB_ALSO_SIMD
template <class V>
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE V normal_cdf(V x) {
  if constexpr (requires { &VectorFunctions<V>::normal_cdf; }) {
    return VectorFunctions<V>::normal_cdf(x);
  } else {
    return V(0.5) * error_function<true>(x * V(-std::numbers::sqrt2 / 2));
  }
}

/// The gradient of relu, given its input or its output.
TENSORLAB_ALSO_SIMD
template <class V>
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE V relu_gradient(V grad, V x) {
  return where(x <= V(0), V(0), grad);
}

template <class T>
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE bool is_finite(T x) {
  return std::fabs(x) <= std::numeric_limits<T>::max();
}

template <class T>
inline constexpr T infinity = std::numeric_limits<T>::infinity();

/// The exponent field of a float or a double. The Cpu back end specialises this for vectors.
template <class V>
struct ExponentBits {
  using Integer = std::conditional_t<sizeof(V) == 4, std::int32_t, std::int64_t>;
  static constexpr int shift = std::numeric_limits<V>::digits - 1;
  static constexpr int bias = std::numeric_limits<V>::max_exponent - 1;

  /// 2^n for a whole n up to `bias`; 0 where that is not a normal number.
  TENSORLAB_HOST_DEVICE TENSORLAB_INLINE static V power_of_two(V n) {
    return bits_as<V>(static_cast<Integer>(larger(n + V(bias), V(0))) << shift);
  }
  /// floor(log2(x)) for a normal x > 0.
  TENSORLAB_HOST_DEVICE TENSORLAB_INLINE static V exponent(V x) {
    return static_cast<V>((bits_as<Integer>(x) >> shift) - bias);
  }
};

}  // namespace tensorlab::detail::math
