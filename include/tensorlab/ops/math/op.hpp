// The tags and arithmetic of the mathematical functions.
#pragma once

#include <numbers>

#include "tensorlab/ops/elementwise/op.hpp"

namespace tensorlab {
namespace detail {

TENSORLAB_ALSO_SIMD
template <class V>
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE V magnitude(V x) {
  if constexpr (std::is_integral_v<V>) {
    return x < 0 ? op::Neg{}(x) : x;
  } else {
    return math::fabs(x);
  }
}

/// 0 for NaN, as in PyTorch.
TENSORLAB_ALSO_SIMD
template <class V>
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE V sign_of(V x) {
  return math::where(x > V(0), V(1), math::where(x < V(0), V(-1), V(0)));
}

TENSORLAB_ALSO_SIMD
template <class V>
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE V squared(V x) {
  return x * x;
}

/// The share of `grad` that `own` gets as a candidate for the larger; equals halve it.
TENSORLAB_ALSO_SIMD
template <class V>
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE V share_of_larger(V grad, V own, V other) {
  return math::where(own < other, V(0), math::where(own == other, grad * V(0.5), grad));
}

/// x to a power that is the same for all elements; the usual ones need no call to pow.
struct FixedPower {
  static constexpr const char* name = "pow";
  double exponent;

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE static V raised(V x, double to) {
    if (to == 1) return x;
    if (to == 2) return x * x;
    if (to == 3) return x * x * x;
    if (to == 0.5) return math::sqrt(x);
    if (to == -0.5) return V(1) / math::sqrt(x);
    return math::pow(x, V(to));
  }
  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V x) const {
    return raised(x, exponent);
  }
  TENSORLAB_ALSO_SIMD
  template <int K, class V>
  TENSORLAB_HOST_DEVICE V gradient(V grad, V x) const {
    return exponent == 0 ? V(0) : grad * V(exponent) * raised(x, exponent - 1);
  }
};

}  // namespace detail

namespace op {

struct Abs {
  TENSORLAB_UNARY_MEMBERS(abs, signed_real, true, detail::magnitude(x), grad* detail::sign_of(x))
};
struct Sign {
  TENSORLAB_UNARY_MEMBERS(sign, signed_real, true, detail::sign_of(x), V(0))
};
struct Square {
  TENSORLAB_UNARY_MEMBERS(square, real, true, Mul{}(x, x), grad*(x + x))
};
struct Reciprocal {
  TENSORLAB_UNARY_MEMBERS(reciprocal, floating, false, V(1) / x, -grad / x / x)
};
struct Rsqrt {
  TENSORLAB_UNARY_MEMBERS(rsqrt, floating, false, V(1) / math::sqrt(x), grad* V(-0.5) / x / math::sqrt(x))
};
struct Expm1 {
  TENSORLAB_UNARY_MEMBERS(expm1, floating, true, math::expm1(x), grad* math::exp(x))
};
struct Log1p {
  TENSORLAB_UNARY_MEMBERS(log1p, floating, true, math::log1p(x), grad / (x + V(1)))
};
struct Log2 {
  TENSORLAB_UNARY_MEMBERS(log2, floating, false, math::log2(x), grad / (x * V(std::numbers::ln2)))
};
struct Log10 {
  TENSORLAB_UNARY_MEMBERS(log10, floating, false, math::log10(x), grad / (x * V(std::numbers::ln10)))
};
struct Sin {
  TENSORLAB_UNARY_MEMBERS(sin, floating, true, math::sin(x), grad* math::cos(x))
};
struct Cos {
  TENSORLAB_UNARY_MEMBERS(cos, floating, false, math::cos(x), -grad* math::sin(x))
};
struct Tan {
  TENSORLAB_UNARY_MEMBERS(tan, floating, true, math::tan(x), grad / detail::squared(math::cos(x)))
};
struct Asin {
  TENSORLAB_UNARY_MEMBERS(asin, floating, true, math::asin(x), grad / math::sqrt(V(1) - x * x))
};
struct Acos {
  TENSORLAB_UNARY_MEMBERS(acos, floating, false, math::acos(x), -grad / math::sqrt(V(1) - x * x))
};
struct Atan {
  TENSORLAB_UNARY_MEMBERS(atan, floating, true, math::atan(x), grad / (V(1) + x * x))
};
struct Sinh {
  TENSORLAB_UNARY_MEMBERS(sinh, floating, true, math::sinh(x), grad* math::cosh(x))
};
struct Cosh {
  TENSORLAB_UNARY_MEMBERS(cosh, floating, false, math::cosh(x), grad* math::sinh(x))
};
struct Erf {
  TENSORLAB_UNARY_MEMBERS(erf, floating, true, math::error_function<false>(x),
                          grad* V(2 * std::numbers::inv_sqrtpi) * math::exp(-x * x))
};
struct Floor {
  TENSORLAB_UNARY_MEMBERS(floor, floating, true, math::floor(x), V(0))
};
struct Ceil {
  TENSORLAB_UNARY_MEMBERS(ceil, floating, true, math::ceil(x), V(0))
};
struct Round {
  TENSORLAB_UNARY_MEMBERS(round, floating, true, math::nearbyint(x), V(0))
};
struct Trunc {
  TENSORLAB_UNARY_MEMBERS(trunc, floating, true, math::trunc(x), V(0))
};

struct Maximum {
  static constexpr const char* name = "maximum";
  static constexpr auto numbers = detail::Numbers::real;
  TENSORLAB_BINARY_MEMBERS(math::where(math::is_nan(a), a, math::larger(a, b)), detail::share_of_larger(grad, a, b),
                           detail::share_of_larger(grad, b, a))
};

struct Minimum {
  static constexpr const char* name = "minimum";
  static constexpr auto numbers = detail::Numbers::real;
  TENSORLAB_BINARY_MEMBERS(math::where(math::is_nan(a), a, math::smaller(a, b)), detail::share_of_larger(grad, b, a),
                           detail::share_of_larger(grad, a, b))
};

struct Pow {
  static constexpr const char* name = "pow";
  static constexpr auto numbers = detail::Numbers::floating;
  TENSORLAB_BINARY_MEMBERS(math::pow(a, b), math::where(b == V(0), V(0), grad* b* math::pow(a, b - V(1))),
                           math::where(a == V(0) && b >= V(0), V(0), grad* math::pow(a, b) * math::log(a)))
};

struct Atan2 {
  static constexpr const char* name = "atan2";
  static constexpr auto numbers = detail::Numbers::floating;
  TENSORLAB_BINARY_MEMBERS(math::atan2(a, b), grad* b / divisor(a, b), -grad* a / divisor(a, b))

  /// The gradient at the origin is 0, and not 0 / 0.
  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE static V divisor(V a, V b) {
    const V squares = a * a + b * b;
    return math::where(squares == V(0), V(1), squares);
  }
};

/// Equal operands are set apart, since two infinities have no difference.
struct Logaddexp {
  static constexpr const char* name = "logaddexp";
  static constexpr auto numbers = detail::Numbers::floating;
  TENSORLAB_BINARY_MEMBERS(math::larger(a, b) + math::log1p(math::exp(-math::fabs(gap(a, b)))),
                           grad* math::sigmoid(gap(a, b)), grad* math::sigmoid(gap(b, a)))

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE static V gap(V a, V b) {
    return math::where(a == b, V(0), a - b);
  }
};

}  // namespace op

namespace detail {

template <class T>
struct KernelCalls<op::Pow, T>
    : Calls<PairwiseCalls<T, op::Pow>, MapCall<FixedPower, T, T>, MapCall<PartialOf<0, FixedPower>, T, T, T>> {};

}  // namespace detail
}  // namespace tensorlab
