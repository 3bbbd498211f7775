// The tag and arithmetic of division with a remainder.
#pragma once

#include <array>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "tensorlab/ops/elementwise/op.hpp"

namespace tensorlab {
namespace op {

struct Remainder {
  static constexpr const char* name = "remainder";
  static constexpr auto numbers = detail::Numbers::real;
};

}  // namespace op

namespace detail {

/// std::fmod, which takes a step for each bit of the quotient. A small quotient is at most 1 too large, and what it
/// leaves is exact if it is rounded only once, as std::fma promises and xsimd's does not.
TENSORLAB_ALSO_SIMD
template <class V>
TENSORLAB_HOST_DEVICE V truncated_rest(V a, V b) {
  const V top = math::fabs(a), bottom = math::fabs(b), quotient = math::trunc(top / bottom);
  V rest;
  if constexpr (std::is_floating_point_v<V>) {
    if (!(quotient < 1 / std::numeric_limits<V>::epsilon() && bottom < math::infinity<V>)) return std::fmod(a, b);
    rest = std::fma(-quotient, bottom, top);
  } else {
    using T = typename V::value_type;
    const bool is_small = all(quotient < V(1 / std::numeric_limits<T>::epsilon()) && bottom < V(math::infinity<T>));
    std::array<T, V::size> left, divisors, times;
    top.store_unaligned(left.data());
    bottom.store_unaligned(divisors.data());
    quotient.store_unaligned(times.data());
    if (is_small) {
      TENSORLAB_SIMD_LOOP
      for (std::size_t i = 0; i < V::size; ++i) left[i] = std::fma(-times[i], divisors[i], left[i]);
    } else {
      for (std::size_t i = 0; i < V::size; ++i) left[i] = truncated_rest(left[i], divisors[i]);
    }
    rest = V::load_unaligned(left.data());
  }
  using std::copysign;
  return copysign(math::where(rest < V(0), rest + bottom, rest), a);
}

struct WholeDivision {
  enum class Gives : std::uint8_t { fmod, remainder, floor_divide };
  Gives gives;

  template <std::integral V>
  TENSORLAB_HOST_DEVICE V operator()(V a, V b) const {
    // Either divisor could trap. ZeroDivisors reports the first.
    if (b == 0) return 0;
    if (std::is_signed_v<V> && b == V(-1)) return gives == Gives::floor_divide ? op::Neg{}(a) : V(0);
    const V rest = a % b;
    V steps_down = 0;
    if constexpr (std::is_signed_v<V>) steps_down = (gives != Gives::fmod) & (rest != 0) & ((rest ^ b) < 0);
    return gives == Gives::floor_divide ? V(a / b - steps_down) : V(rest + steps_down * b);
  }

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V a, V b) const {
    using std::copysign;
    const V rest = truncated_rest(a, b);
    if (gives == Gives::fmod) return rest;
    const auto steps_down = rest * copysign(V(1), b) < V(0);
    if (gives == Gives::remainder) return math::where(steps_down, rest + b, rest);
    // floor(a / b) would be one too many where the division rounds up to a whole number.
    const V whole = math::nearbyint((a - rest) / b) - math::where(steps_down, V(1), V(0));
    return math::where(b == V(0), a / b, copysign(whole, a / b));
  }

  TENSORLAB_ALSO_SIMD
  template <int K, class V>
  TENSORLAB_HOST_DEVICE V gradient(V grad, [[maybe_unused]] V a, [[maybe_unused]] V b) const {
    if (gives == Gives::floor_divide) return V(0);
    if constexpr (K == 0) {
      return grad;
    } else {
      return -grad * (gives == Gives::fmod ? math::trunc(a / b) : WholeDivision{Gives::floor_divide}(a, b));
    }
  }
};

struct ZeroDivisors {
  static constexpr auto numbers = Numbers::logical;
  const bool* is_zero;
  const char* problem;

  TENSORLAB_HOST_DEVICE void operator()(std::int64_t i, Fault& fault) const {
    if (is_zero[i]) fault.report(problem, 0);
  }
};

template <class T>
struct KernelCalls<op::Remainder, T> : Calls<PairwiseCalls<T, WholeDivision>> {};
template <class T>
struct KernelCalls<ZeroDivisors, T> : Calls<IndexCall<ZeroDivisors>> {};

}  // namespace detail
}  // namespace tensorlab
