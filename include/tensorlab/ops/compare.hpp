// Comparisons, logic on their results, and choosing by them. A Padded mask is false in its padding.
#pragma once

#include <tuple>
#include <utility>

#include "tensorlab/ops/compare/op.hpp"
#include "tensorlab/ops/elementwise.hpp"

namespace tensorlab {
namespace detail {

template <class A, class B>
using MaskResult = Like<ArithmeticResult<A, B>, bool>;

/// A scalar that becomes an element of the result, and so must not overflow either.
template <class T, class S>
Compute<T> checked_element(const char* op, S scalar) {
  if constexpr (is_floating<T> && !is_complex<S>) check_holds<T>(op, scalar);
  return checked_scalar<T>(op, scalar);
}

template <class A, class B>
MaskResult<A, B> compare(const char* op, const Relation& relation, const A& a, const B& b) {
  if constexpr (!Operand<A>) {
    return compare(op, relation.mirrored(), b, a);
  } else if constexpr (Operand<B>) {
    if constexpr (gate<op::Compare, DtypeOf<A>, DeviceOf<A>, B>()) {
      return map_operands<op::Compare, DtypeOf<A>, bool>(op, relation, a, b);
    }
  } else if constexpr (gate<op::Compare, DtypeOf<A>, DeviceOf<A>>()) {
    using T = DtypeOf<A>;
    // Rounded to T first, so that full<T>(shape, 0.1) == 0.1.
    const auto scalar = convert<Compute<T>>(convert<T>(checked_scalar<T>(op, b)));
    return map_operands<op::Compare, T, bool>(op, RelationTo<T>{relation, scalar}, a);
  }
  return {};
}

/// How the magnitude of x stands to infinity.
template <Operand X>
Like<X, bool> classify(const char* op, const Relation& relation, const X& x) {
  using T = DtypeOf<X>;
  static_assert(is_floating<T>, "tensorlab: only half, bf16, float and double tensors can hold NaN or infinity");
  if constexpr (gate<op::Compare, T, DeviceOf<X>>()) {
    return map_operands<op::Compare, T, bool>(op, RelationTo<T>{relation, math::infinity<Compute<T>>, true}, x);
  }
  return {};
}

template <Operand First, Operand... Rest>
BroadcastResult<bool, First, Rest...> logical(const char* op, const TruthTable& table, const First& first,
                                              const Rest&... rest) {
  if constexpr (gate<op::Logical, DtypeOf<First>, DeviceOf<First>, Rest...>()) {
    return map_operands<op::Logical, bool, bool>(op, table, first, rest...);
  }
  return {};
}

template <class Device, Operand Mask>
constexpr bool check_is_mask() {
  constexpr bool is_bool = std::is_same_v<DtypeOf<Mask>, bool>;
  static_assert(is_bool, "tensorlab: a condition or mask must have dtype bool; compare, or use cast<bool>(x)");
  if constexpr (is_bool) return gate<op::Logical, bool, Device, Mask>();
  return false;
}

/// The gradient for an operand that `where` took where the condition is `keep`. The padding of `grad` is zero.
template <class T, class Device>
Tensor<T, Device> chosen_gradient(const Tensor<T, Device>& grad, const Tensor<bool, Device>& condition, bool keep,
                                  const Shape& shape) {
  return sum_to(map_operands<op::Where, T, T>("where", KeepWhere<T>{keep, 0}, grad, condition), shape);
}

template <class T, class Device>
struct WhereBackward {
  using Values = Tensor<T, Device>;
  Saved<bool, Device> condition;
  bool for_a, for_b;
  Shape a_shape, b_shape;

  std::tuple<Values, Values> operator()(const Values& grad) const {
    return {for_a ? chosen_gradient(grad, *condition, true, a_shape) : Values(),
            for_b ? chosen_gradient(grad, *condition, false, b_shape) : Values()};
  }
};

template <Operand X, Operand Mask, class S>
BroadcastResult<DtypeOf<X>, X, Mask> keep_where(const char* op, const X& x, const Mask& mask, bool keep, S otherwise) {
  using T = DtypeOf<X>;
  if constexpr (check_is_mask<DeviceOf<X>, Mask>()) {
    if constexpr (gate<op::Where, T, DeviceOf<X>>()) {
      auto result = map_operands<op::Where, T, T>(op, KeepWhere<T>{keep, checked_element<T>(op, otherwise)}, x, mask);
      if constexpr (is_floating<T>) {
        const auto map = [keep, from = x.shape(), to = result.shape(), saved = Saved(op, values_of(mask))](
                             const TensorOf<X>& grad, Direction direction) {
          return chosen_gradient(grad, *saved, keep, direction == Direction::forward ? to : from);
        };
        attach_gradient(op, values_of(result), LinearMap{map}, values_of(x));
      }
      return result;
    }
  }
  return {};
}

}  // namespace detail

#define TENSORLAB_COMPARISON(function, symbol, ...)                    \
  template <class A, class B>                                          \
    requires detail::ArithmeticOperands<A, B>                          \
  detail::MaskResult<A, B> function(const A& a, const B& b) {          \
    return detail::compare(#function, {__VA_ARGS__}, a, b);            \
  }                                                                    \
  template <class A, class B>                                          \
    requires detail::ArithmeticOperands<A, B>                          \
  detail::MaskResult<A, B> operator symbol(const A & a, const B & b) { \
    return function(a, b);                                             \
  }
/// a == b. Either operand may be a scalar. NaN is unequal to everything, and neither above nor below.
TENSORLAB_COMPARISON(eq, ==, false, true, false, false)
/// a != b, by the rules of `eq`.
TENSORLAB_COMPARISON(ne, !=, true, false, true, true)
/// a < b, by the rules of `eq`.
TENSORLAB_COMPARISON(lt, <, true, false, false, false)
/// a <= b, by the rules of `eq`.
TENSORLAB_COMPARISON(le, <=, true, true, false, false)
/// a > b, by the rules of `eq`.
TENSORLAB_COMPARISON(gt, >, false, false, true, false)
/// a >= b, by the rules of `eq`.
TENSORLAB_COMPARISON(ge, >=, false, true, true, false)
#undef TENSORLAB_COMPARISON

/// True where x is NaN.
template <Operand X>
Like<X, bool> isnan(const X& x) {
  return detail::classify("isnan", {false, false, false, true}, x);
}

/// True where x is an infinity of either sign.
template <Operand X>
Like<X, bool> isinf(const X& x) {
  return detail::classify("isinf", {false, true, false, false}, x);
}

/// True where x is neither NaN nor an infinity.
template <Operand X>
Like<X, bool> isfinite(const X& x) {
  return detail::classify("isfinite", {true, false, false, false}, x);
}

#define TENSORLAB_LOGIC(function, symbol, ...)                                    \
  template <Operand A, Operand B>                                                 \
  detail::BroadcastResult<bool, A, B> function(const A& a, const B& b) {          \
    return detail::logical(#function, {__VA_ARGS__}, a, b);                       \
  }                                                                               \
  template <Operand A, Operand B>                                                 \
  detail::BroadcastResult<bool, A, B> operator symbol(const A & a, const B & b) { \
    return function(a, b);                                                        \
  }
/// True where both masks are. They broadcast.
TENSORLAB_LOGIC(logical_and, &, false, false, true)
/// True where either mask is.
TENSORLAB_LOGIC(logical_or, |, false, true, true)
/// True where the masks differ.
TENSORLAB_LOGIC(logical_xor, ^, false, true, false)
#undef TENSORLAB_LOGIC

/// True where the mask is false. The padding of a Padded stays false.
template <Operand X>
Like<X, bool> logical_not(const X& x) {
  return detail::logical("logical_not", {true, false, false}, x);
}

template <Operand X>
Like<X, bool> operator~(const X& x) {
  return logical_not(x);
}

/// `a` where the condition holds, else `b`. All three broadcast, and one of `a` and `b` may be a scalar.
template <Operand Mask, Operand A, Operand B>
detail::BroadcastResult<DtypeOf<A>, A, B, Mask> where(const Mask& condition, const A& a, const B& b) {
  using T = DtypeOf<A>;
  if constexpr (detail::check_is_mask<DeviceOf<A>, Mask>()) {
    if constexpr (gate<op::Where, T, DeviceOf<A>, B>()) {
      auto result = detail::map_operands<op::Where, T, T>("where", detail::Choose{}, a, b, condition);
      if constexpr (is_floating<T>) {
        const detail::WhereBackward<T, DeviceOf<A>> backward{
            {"where", detail::values_of(condition)}, a.requires_grad(), b.requires_grad(), a.shape(), b.shape()};
        attach_gradient("where", detail::values_of(result), backward, detail::values_of(a), detail::values_of(b));
      }
      return result;
    }
  }
  return {};
}

template <Operand Mask, Operand X, detail::Scalar S>
detail::BroadcastResult<DtypeOf<X>, X, Mask> where(const Mask& condition, const X& a, S b) {
  return detail::keep_where("where", a, condition, true, b);
}

template <Operand Mask, detail::Scalar S, Operand X>
detail::BroadcastResult<DtypeOf<X>, X, Mask> where(const Mask& condition, S a, const X& b) {
  return detail::keep_where("where", b, condition, false, a);
}

/// One of two numbers, in dtype T: where<float>(seen, 0, -INFINITY).
template <class T = float, Operand Mask, detail::Scalar A, detail::Scalar B>
Like<Mask, T> where(const Mask& condition, A a, B b) {
  return where(condition, full<T, DeviceOf<Mask>>({}, detail::convert<T>(detail::checked_element<T>("where", a))), b);
}

/// x with `value` where `mask` is true.
template <Operand X, Operand Mask, detail::Scalar S>
detail::BroadcastResult<DtypeOf<X>, X, Mask> masked_fill(const X& x, const Mask& mask, S value) {
  return detail::keep_where("masked_fill", x, mask, false, value);
}

/// `clamp_min` with a bound for each element; the two broadcast. At a tie x gets all of the gradient, unlike in
/// `maximum`.
template <Operand X, Operand Low>
detail::BroadcastResult<DtypeOf<X>, X, Low> clamp_min(const X& x, const Low& low) {
  if constexpr (gate<op::Clamp, DtypeOf<X>, DeviceOf<X>, Low>()) {
    detail::broadcast_operands("clamp", x, low);
    return where((x < low) | ne(low, low), low, x);
  }
  return {};
}

/// `clamp_max` with a bound for each element.
template <Operand X, Operand High>
detail::BroadcastResult<DtypeOf<X>, X, High> clamp_max(const X& x, const High& high) {
  if constexpr (gate<op::Clamp, DtypeOf<X>, DeviceOf<X>, High>()) {
    detail::broadcast_operands("clamp", x, high);
    return where((x > high) | ne(high, high), high, x);
  }
  return {};
}

/// `clamp` with bounds for each element. Where they cross, `high` wins.
template <Operand X, Operand Low, Operand High>
detail::BroadcastResult<DtypeOf<X>, X, Low, High> clamp(const X& x, const Low& low, const High& high) {
  return clamp_max(clamp_min(x, low), high);
}

#define TENSORLAB_QUANTIFIER(function, counted, comparison)                           \
  template <Operand X>                                                                \
  TensorOf<X, bool> function(const X& x) {                                            \
    return comparison(sum(counted), 0);                                               \
  }                                                                                   \
  template <Operand X>                                                                \
  Like<X, bool> function(const X& x, const Axes& axes, ReduceOptions options = {}) {  \
    detail::checked_axes(#function, axes, x.shape(), PaddedOperand<X>);               \
    return comparison(sum(counted, axes, options), 0);                                \
  }                                                                                   \
  template <PaddedOperand X>                                                          \
  TensorOf<X, bool> function(const X& x, OverTime time, ReduceOptions options = {}) { \
    return comparison(sum(counted, time, options), 0);                                \
  }
/// Whether any element is true, in the three forms of `sum`.
TENSORLAB_QUANTIFIER(any, cast<bool>(x), ne)
/// Whether all elements are true, in the three forms of `sum`.
TENSORLAB_QUANTIFIER(all, logical_not(cast<bool>(x)), eq)
#undef TENSORLAB_QUANTIFIER

}  // namespace tensorlab
