// Arithmetic with broadcasting, and functions of one element.
#pragma once

#include <tuple>
#include <type_traits>
#include <utility>

#include "tensorlab/ops/complex/arithmetic.hpp"
#include "tensorlab/ops/elementwise/broadcast.hpp"
#include "tensorlab/ops/elementwise/gradients.hpp"
#include "tensorlab/ops/reduce.hpp"

namespace tensorlab {
namespace detail {

template <class S>
concept Scalar = std::is_arithmetic_v<S> || is_dtype<S>;

template <class A, class B>
concept ArithmeticOperands = (Operand<A> && (Operand<B> || Scalar<B>)) || (Scalar<A> && Operand<B>);

/// Padded if either operand is.
template <class A, class B>
using ArithmeticResult = Like<std::conditional_t<PaddedOperand<B> || !Operand<A>, B, A>>;

/// f(x), outside the graph.
template <class Op, Operand X, class F>
TensorOf<X> map_operand(const X& x, const F& f, bool keeps_zero) {
  auto result = allocate_elementwise<DtypeOf<X>>(x.shape(), values_of(x), lengths_of(x));
  map_into<Op>(result, f, values_of(x));
  return keeps_zero ? result : with_padding(std::move(result), lengths_of(x));
}

template <class Op, Operand X>
Like<X> unary(const X& x, const Op& f = {}) {
  using T = DtypeOf<X>;
  if constexpr (gate<Op, T, DeviceOf<X>>()) {
    auto result = map_operand<Op>(x, f, Op::keeps_zero);
    if constexpr (is_differentiable<T> && std::is_same_v<Op, op::Neg>) {
      const auto backward = [lengths = lengths_of(x)](TensorOf<X> grad) {
        return map_gradient<Op>(lengths, Op{}, std::move(grad));
      };
      attach_gradient(Op::name, result, backward, values_of(x));
      set_second_order(result.handle(), SecondOrder::symmetric);
    } else if constexpr (is_floating<T>) {
      const Saved saved(Op::name, !needs_gradient(x) ? TensorOf<X>() : Op::saves_result ? result : values_of(x));
      attach_gradient(Op::name, result, UnaryBackward<Op, T, DeviceOf<X>>{f, saved, lengths_of(x)}, values_of(x));
    }
    return rewrap<X>(std::move(result), lengths_of(x));
  }
  return {};
}

template <class Op, bool ScalarFirst, Operand X>
Like<X> with_scalar(const X& x, Compute<DtypeOf<X>> scalar) {
  using T = DtypeOf<X>;
  const WithScalar<Op, T, ScalarFirst> f{scalar};
  // A product with a positive, finite number leaves the padding zero.
  bool keeps_zero = false;
  if constexpr (is_floating<T> && std::is_same_v<Op, op::Mul>) keeps_zero = scalar > 0 && math::is_finite(scalar);
  auto result = map_operand<Op>(x, f, keeps_zero);
  if constexpr (is_complex<T>) attach_complex_gradient<Op, ScalarFirst>(result, values_of(x), scalar, lengths_of(x));
  if constexpr (is_floating<T> && std::is_same_v<Op, op::Div> && ScalarFirst) {
    const bool saves = needs_gradient(x);
    const DivisorBackward<T, DeviceOf<X>> backward{
        {Op::name, saves ? values_of(x) : TensorOf<X>()}, {Op::name, saves ? result : TensorOf<X>()}, lengths_of(x)};
    attach_gradient(Op::name, result, backward, values_of(x));
  } else if constexpr (is_floating<T>) {
    const auto backward = [=, lengths = lengths_of(x)](TensorOf<X> grad) {
      if constexpr (std::is_same_v<Op, op::Mul> || std::is_same_v<Op, op::Div>) {
        return map_gradient<Op>(keeps_zero ? Lengths<DeviceOf<X>>() : lengths, f, std::move(grad));
      } else if constexpr (std::is_same_v<Op, op::Sub> && ScalarFirst) {
        return map_gradient<Op>(lengths, op::Neg{}, std::move(grad));
      } else {
        return grad;
      }
    };
    attach_gradient(Op::name, result, backward, values_of(x));
    set_second_order(result.handle(), SecondOrder::symmetric);
  }
  return rewrap<X>(std::move(result), lengths_of(x));
}

template <class Op, Operand A, Operand B>
ArithmeticResult<A, B> with_tensor(const A& a, const B& b) {
  constexpr bool both_padded = PaddedOperand<A> && PaddedOperand<B>;
  auto [shape, lengths] = broadcast_operands(Op::name, a, b);
  auto result = allocate_elementwise<DtypeOf<A>>(shape, a.shape() == shape ? values_of(a) : values_of(b), lengths);
  map_into<Op>(result, Op{}, values_of(a), values_of(b));
  constexpr bool any_padded = PaddedOperand<A> || PaddedOperand<B>;
  if constexpr (any_padded && (!both_padded || !Op::keeps_zero)) result = with_padding(std::move(result), lengths);
  if constexpr (is_complex<DtypeOf<A>>) attach_complex_gradient<Op>(result, values_of(a), values_of(b), lengths);
  if constexpr (is_floating<DtypeOf<A>>) attach_binary_gradient<Op>(result, values_of(a), values_of(b), lengths);
  return rewrap<ArithmeticResult<A, B>>(std::move(result), std::move(lengths));
}

template <class T, class S>
struct ScalarOperand {
  static constexpr bool fits = is_complex<T> || (is_floating<T> ? !is_complex<S> : std::is_integral_v<S>);
  static_assert(fits, "tensorlab: this scalar would be truncated to the tensor's dtype; use cast<T>(x) first");
};

/// A scalar as kernels of T take it. An integer that T cannot hold is refused, since it would compare wrongly.
template <class T, class S>
Compute<T> checked_scalar([[maybe_unused]] const char* op, [[maybe_unused]] S scalar) {
  if constexpr (ScalarOperand<T, S>::fits) {
    if constexpr (std::is_integral_v<T>) check_holds<T>(op, scalar);
    return convert<Compute<T>>(scalar);
  }
  return {};
}

/// The gradient passes within `passing`.
template <Operand X>
Like<X> clamp_between(const X& x, const ClampBetween<DtypeOf<X>>& f,
                      [[maybe_unused]] const ClampBetween<DtypeOf<X>>& passing) {
  using T = DtypeOf<X>;
  if (!(f.low <= f.high)) fail("clamp: [", +f.low, ", ", +f.high, "] is not a range");
  auto result = map_operand<op::Clamp>(x, f, f(Precise<T>(0)) == 0);
  if constexpr (is_floating<T>) {
    const Saved saved("clamp", needs_gradient(x) ? values_of(x) : TensorOf<X>());
    const auto backward = [passing, saved, lengths = lengths_of(x)](TensorOf<X> grad) {
      return map_gradient<op::Clamp>(lengths, passing, std::move(grad), *saved);
    };
    attach_gradient("clamp", result, backward, values_of(x));
    set_second_order(result.handle(), SecondOrder::symmetric);
  }
  return rewrap<X>(std::move(result), lengths_of(x));
}

template <class Op, class A, class B>
ArithmeticResult<A, B> binary(const A& a, const B& b) {
  using T = DtypeOf<ArithmeticResult<A, B>>;
  if constexpr (Operand<A> && Operand<B>) {
    if constexpr (gate<Op, DtypeOf<A>, DeviceOf<A>, B>()) return with_tensor<Op>(a, b);
  } else if constexpr (gate<Op, T, DeviceOf<ArithmeticResult<A, B>>>()) {
    if constexpr (ScalarOperand<T, std::conditional_t<Operand<A>, B, A>>::fits) {
      if constexpr (Operand<A>) {
        return with_scalar<Op, false>(a, convert<Compute<T>>(bits_as<Plain<B>>(b)));
      } else {
        return with_scalar<Op, true>(b, convert<Compute<T>>(bits_as<Plain<A>>(a)));
      }
    }
  }
  return {};
}

}  // namespace detail

#define TENSORLAB_ARITHMETIC(function, symbol, Op)                           \
  template <class A, class B>                                                \
    requires detail::ArithmeticOperands<A, B>                                \
  detail::ArithmeticResult<A, B> function(const A& a, const B& b) {          \
    return detail::binary<Op>(a, b);                                         \
  }                                                                          \
  template <class A, class B>                                                \
    requires detail::ArithmeticOperands<A, B>                                \
  detail::ArithmeticResult<A, B> operator symbol(const A & a, const B & b) { \
    return detail::binary<Op>(a, b);                                         \
  }
/// a + b. Shapes broadcast as in NumPy, either operand may be a scalar, two Padded need equal lengths, and integers
/// wrap.
TENSORLAB_ARITHMETIC(add, +, op::Add)
/// a - b, by the rules of `add`.
TENSORLAB_ARITHMETIC(sub, -, op::Sub)
/// a * b, by the rules of `add`.
TENSORLAB_ARITHMETIC(mul, *, op::Mul)
/// a / b, by the rules of `add`. Integers have no division.
TENSORLAB_ARITHMETIC(div, /, op::Div)
#undef TENSORLAB_ARITHMETIC

#define TENSORLAB_UNARY_FUNCTION(function, Op) \
  template <Operand X>                         \
  Like<X> function(const X& x) {               \
    return detail::unary<Op>(x);               \
  }
/// -x.
TENSORLAB_UNARY_FUNCTION(neg, op::Neg)
TENSORLAB_UNARY_FUNCTION(operator-, op::Neg)
/// max(x, 0); NaN stays NaN.
TENSORLAB_UNARY_FUNCTION(relu, op::Relu)
/// e to the power of x.
TENSORLAB_UNARY_FUNCTION(exp, op::Exp)
/// The natural logarithm.
TENSORLAB_UNARY_FUNCTION(log, op::Log)
/// NaN below 0.
TENSORLAB_UNARY_FUNCTION(sqrt, op::Sqrt)
/// The hyperbolic tangent.
TENSORLAB_UNARY_FUNCTION(tanh, op::Tanh)
/// 1 / (1 + exp(-x)).
TENSORLAB_UNARY_FUNCTION(sigmoid, op::Sigmoid)

/// x limited to [low, high]; NaN stays NaN. The gradient passes at both ends, as in PyTorch. An integer tensor takes
/// only integer bounds that its dtype holds.
template <Operand X, detail::Number Low, detail::Number High>
Like<X> clamp(const X& x, Low low, High high) {
  using T = DtypeOf<X>;
  if constexpr (gate<op::Clamp, T, DeviceOf<X>>()) {
    if constexpr (detail::ScalarOperand<T, decltype(+low + +high)>::fits) {
      const detail::ClampBetween<T> range{detail::checked_scalar<T>("clamp", +low),
                                          detail::checked_scalar<T>("clamp", +high)};
      return detail::clamp_between(x, range, range);
    }
  }
  return {};
}

/// max(x, low), by the rules of `clamp`.
template <Operand X, detail::Number Low>
Like<X> clamp_min(const X& x, Low low) {
  return clamp(x, low, detail::worst_value<Precise<DtypeOf<X>>, false>());
}

/// min(x, high), by the rules of `clamp`.
template <Operand X, detail::Number High>
Like<X> clamp_max(const X& x, High high) {
  return clamp(x, detail::worst_value<Precise<DtypeOf<X>>, true>(), high);
}

/// A view of x repeated to `shape`. A Padded keeps its batch, its time and its rank.
template <Operand X>
Like<X> broadcast_to(const X& x, const Shape& shape) {
  using T = DtypeOf<X>;
  detail::checked_bytes("broadcast_to", shape, sizeof(T));
  auto result = detail::expanded("broadcast_to", detail::values_of(x), shape);
  if (!detail::keeps_frames(x, shape)) {
    detail::fail<ShapeError>("broadcast_to: ", shape, " does not keep the batch, time and rank of the Padded ",
                             x.shape());
  }
  if constexpr (is_differentiable<T>) {
    // In Precise, since a device may store a dtype that it cannot sum.
    const auto map = [from = x.shape(), shape](const TensorOf<X>& values, detail::Direction direction) {
      if (direction == detail::Direction::forward) return detail::expanded("broadcast_to", values, shape);
      return cast<T>(detail::sum_to(cast<Precise<T>>(values), from));
    };
    attach_gradient("broadcast_to", result, detail::LinearMap{map}, detail::values_of(x));
  }
  return detail::rewrap<X>(std::move(result), detail::lengths_of(x));
}

}  // namespace tensorlab
