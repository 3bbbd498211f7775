// The tag and arithmetic of division with a remainder.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "tensorlab/ops/elementwise/op.hpp"

namespace tensorlab {
namespace op {

struct Remainder {
  static constexpr const char* name = "remainder";
  static constexpr auto numbers = detail::Numbers::real;
  static constexpr bool scalars_only = true;
};

}  // namespace op

namespace detail {

struct WholeDivision {
  enum class Gives : std::uint8_t { fmod, remainder, floor_divide };
  Gives gives;

  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V a, V b) const {
    if constexpr (std::is_integral_v<V>) {
      // Either divisor could trap. ZeroDivisors reports the first.
      if (b == 0) return 0;
      if (std::is_signed_v<V> && b == V(-1)) return gives == Gives::floor_divide ? op::Neg{}(a) : V(0);
    }
    const V rest = truncated_rest(a, b);
    bool steps_down = false;
    if constexpr (std::is_signed_v<V>) steps_down = (gives != Gives::fmod) & (rest != 0) & ((rest < 0) != (b < 0));
    if (gives != Gives::floor_divide) return steps_down ? V(rest + b) : rest;
    if constexpr (std::is_integral_v<V>) {
      return V(a / b - V(steps_down));
    } else {
      // floor(a / b) would be one too many where the division rounds up to a whole number.
      return b == 0 ? a / b : std::copysign(math::nearbyint((a - rest) / b) - V(steps_down), a / b);
    }
  }

  template <int K, class V>
  TENSORLAB_HOST_DEVICE V gradient(V grad, [[maybe_unused]] V a, [[maybe_unused]] V b) const {
    if (gives == Gives::floor_divide) return 0;
    if constexpr (K == 0) {
      return grad;
    } else {
      return -grad * (gives == Gives::fmod ? math::trunc(a / b) : WholeDivision{Gives::floor_divide}(a, b));
    }
  }

 private:
  /// Exact, and with the sign of a.
  template <class V>
  TENSORLAB_HOST_DEVICE static V truncated_rest(V a, V b) {
    if constexpr (std::is_integral_v<V>) {
      return V(a % b);
    } else {
      // std::fmod takes a step for each bit of the quotient. A small one is at most 1 too large, and fma is exact.
      const V top = math::fabs(a), bottom = math::fabs(b), quotient = math::trunc(top / bottom);
      if (!(quotient < 1 / std::numeric_limits<V>::epsilon() && math::is_finite(b))) return std::fmod(a, b);
      const V rest = math::fma(-quotient, bottom, top);
      return std::copysign(rest < 0 ? rest + bottom : rest, a);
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
