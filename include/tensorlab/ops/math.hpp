// Mathematical functions, element by element. ops/elementwise.hpp has exp, log, sqrt, tanh, sigmoid and clamp.
#pragma once

#include "tensorlab/ops/elementwise.hpp"
#include "tensorlab/ops/math/op.hpp"

namespace tensorlab {

/// The magnitude.
TENSORLAB_UNARY_FUNCTION(abs, op::Abs)
/// -1, 0 or 1; 0 for NaN.
TENSORLAB_UNARY_FUNCTION(sign, op::Sign)
/// x * x.
TENSORLAB_UNARY_FUNCTION(square, op::Square)
/// 1 / x.
TENSORLAB_UNARY_FUNCTION(reciprocal, op::Reciprocal)
/// 1 / sqrt(x).
TENSORLAB_UNARY_FUNCTION(rsqrt, op::Rsqrt)
/// exp(x) - 1, exact near 0.
TENSORLAB_UNARY_FUNCTION(expm1, op::Expm1)
/// log(1 + x), exact near 0.
TENSORLAB_UNARY_FUNCTION(log1p, op::Log1p)
/// The logarithm to base 2.
TENSORLAB_UNARY_FUNCTION(log2, op::Log2)
/// The logarithm to base 10.
TENSORLAB_UNARY_FUNCTION(log10, op::Log10)
/// Of radians.
TENSORLAB_UNARY_FUNCTION(sin, op::Sin)
/// Of radians.
TENSORLAB_UNARY_FUNCTION(cos, op::Cos)
/// Of radians.
TENSORLAB_UNARY_FUNCTION(tan, op::Tan)
/// In radians.
TENSORLAB_UNARY_FUNCTION(asin, op::Asin)
/// In radians.
TENSORLAB_UNARY_FUNCTION(acos, op::Acos)
/// In radians.
TENSORLAB_UNARY_FUNCTION(atan, op::Atan)
/// The hyperbolic sine.
TENSORLAB_UNARY_FUNCTION(sinh, op::Sinh)
/// The hyperbolic cosine.
TENSORLAB_UNARY_FUNCTION(cosh, op::Cosh)
/// The error function.
TENSORLAB_UNARY_FUNCTION(erf, op::Erf)
/// Rounds down. The gradient is 0.
TENSORLAB_UNARY_FUNCTION(floor, op::Floor)
/// Rounds up. The gradient is 0.
TENSORLAB_UNARY_FUNCTION(ceil, op::Ceil)
/// Halves go to the even neighbour.
TENSORLAB_UNARY_FUNCTION(round, op::Round)
/// Rounds towards 0. The gradient is 0.
TENSORLAB_UNARY_FUNCTION(trunc, op::Trunc)

#define TENSORLAB_BINARY_FUNCTION(function, Op)                                \
  template <Operand A, Operand B>                                              \
  detail::BroadcastResult<DtypeOf<A>, A, B> function(const A& a, const B& b) { \
    return detail::pairwise<Op>(a, b);                                         \
  }
/// NaN wins, and equal operands share the gradient. For a scalar bound, use clamp_min or clamp_max.
TENSORLAB_BINARY_FUNCTION(maximum, op::Maximum)
/// The smaller of each pair, by the rules of `maximum`.
TENSORLAB_BINARY_FUNCTION(minimum, op::Minimum)
/// The base to the power of the exponent. Tensors broadcast.
TENSORLAB_BINARY_FUNCTION(pow, op::Pow)
/// The angle of the point (b, a), in radians.
TENSORLAB_BINARY_FUNCTION(atan2, op::Atan2)
/// log(exp(a) + exp(b)), without overflow.
TENSORLAB_BINARY_FUNCTION(logaddexp, op::Logaddexp)
#undef TENSORLAB_BINARY_FUNCTION

/// The base to the power of the exponent. Tensors broadcast.
template <Operand X>
Like<X> pow(const X& x, Real exponent) {
  const detail::FixedPower power{exponent};
  return detail::pointwise<op::Pow>("pow", power, power, x);
}

template <Operand X>
Like<X> pow(Real base, const X& exponent) {
  if constexpr (gate<op::Pow, DtypeOf<X>, DeviceOf<X>>()) {
    return pow(full<DtypeOf<X>, DeviceOf<X>>({}, detail::convert<DtypeOf<X>>(base)), exponent);
  }
  return {};
}

}  // namespace tensorlab
