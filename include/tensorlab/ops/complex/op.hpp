// The arithmetic of complex numbers that real ones lack, and its gradients. The gradient of a complex z is
// dL/d(real z) + i dL/d(imag z), so a holomorphic f multiplies it by the conjugate of f'(z).
#pragma once

#include <cmath>
#include <complex>
#include <limits>
#include <numbers>

#include "tensorlab/backend/portable.hpp"
#include "tensorlab/base/convert.hpp"

namespace tensorlab {
namespace op {

/// The elementwise loop with the functors below. Its dtype is that of the parts.
struct ComplexMap {
  static constexpr auto numbers = detail::Numbers::precise;
  static constexpr bool scalars_only = true;
};

}  // namespace op

namespace detail {

struct Conjugate {
  template <class R>
  TENSORLAB_HOST_DEVICE Complex<R> operator()(Complex<R> z) const {
    return {z.re, -z.im};
  }
};

// With one operand, each of the next two is the function. With (grad, z) it is its gradient, which is 0 at z = 0.

struct Magnitude {
  template <class R>
  TENSORLAB_HOST_DEVICE R operator()(Complex<R> z) const {
    const R squared = z.re * z.re + z.im * z.im;
    // hypot is slow, and only needed where the squares leave the range.
    const bool is_in_range = squared >= std::numeric_limits<R>::min() && squared <= std::numeric_limits<R>::max();
    return is_in_range || (z.re == 0 && z.im == 0) ? std::sqrt(squared) : std::hypot(z.re, z.im);
  }
  template <class R>
  TENSORLAB_HOST_DEVICE Complex<R> operator()(R grad, Complex<R> z) const {
    const R magnitude = (*this)(z);
    if (magnitude == 0) return {};
    return {grad * (z.re / magnitude), grad * (z.im / magnitude)};
  }
};

struct Angle {
  /// atan(t) / t, from term K on.
  template <int Terms, int K = 0, class R>
  TENSORLAB_HOST_DEVICE TENSORLAB_INLINE static R series(R squared) {
    if constexpr (K == Terms) {
      return 0;
    } else {
      return R(1) / (2 * K + 1) - squared * series<Terms, K + 1>(squared);
    }
  }

  template <class R>
  TENSORLAB_HOST_DEVICE R operator()(Complex<R> z) const {
    // atan2 without branches, which the compiler vectorises. Symmetries bring the tangent below tan(pi / 8), where
    // these many terms of its series are exact.
    constexpr int terms = sizeof(R) == 4 ? 9 : 21;
    constexpr R pi = std::numbers::pi_v<R>;
    const R x = std::fabs(z.re), y = std::fabs(z.im);
    const R ratio = (y > x ? x : y) / (y > x ? y : x);
    const R slope = y == 0 && x == 0 ? R(0) : y == x ? R(1) : ratio;
    const R turned = slope > R(0.4142) ? R(1) : R(0);
    const R tangent = (slope - turned) / (1 + slope * turned);
    const R octant = tangent * series<terms>(tangent * tangent) + turned * (pi / 4);
    const R quadrant = (y > x ? pi / 2 : R(0)) + (y > x ? -octant : octant);
    const R side = std::copysign(R(1), z.re);
    return std::copysign((side < 0 ? pi : R(0)) + side * quadrant, z.im);
  }
  template <class R>
  TENSORLAB_HOST_DEVICE Complex<R> operator()(R grad, Complex<R> z) const {
    const R magnitude = Magnitude{}(z);
    if (magnitude == 0) return {};
    return {-grad * (z.im / magnitude) / magnitude, grad * (z.re / magnitude) / magnitude};
  }
};

struct FromParts {
  template <class R>
  TENSORLAB_HOST_DEVICE Complex<R> operator()(R re, R im) const {
    return {re, im};
  }
};

/// The gradient of a factor, given the other one.
struct TimesConjugate {
  template <class Z>
  TENSORLAB_HOST_DEVICE Z operator()(Z grad, Z other) const {
    return grad * Conjugate{}(other);
  }
};

/// With two operands the gradient of a dividend, and with three that of a divisor.
struct QuotientGradient {
  template <class Z>
  TENSORLAB_HOST_DEVICE Z operator()(Z grad, Z divisor) const {
    return grad / Conjugate{}(divisor);
  }
  template <class Z>
  TENSORLAB_HOST_DEVICE Z operator()(Z grad, Z quotient, Z divisor) const {
    return -grad * Conjugate{}(quotient / divisor);
  }
};

template <class R, class Z = std::complex<R>>
using ComplexMapCalls =
    Calls<MapCall<Conjugate, Z, Z>, MapCall<Magnitude, R, Z>, MapCall<Magnitude, Z, R, Z>, MapCall<Angle, R, Z>,
          MapCall<Angle, Z, R, Z>, MapCall<FromParts, Z, R, R>, MapCall<TimesConjugate, Z, Z, Z>,
          MapCall<QuotientGradient, Z, Z, Z>, MapCall<QuotientGradient, Z, Z, Z, Z>>;

template <class T>
struct KernelCalls<op::ComplexMap, T> : ComplexMapCalls<T> {};

}  // namespace detail
}  // namespace tensorlab
