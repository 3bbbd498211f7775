// Division with a remainder, of integers and of floating-point numbers.
#pragma once

#include "tensorlab/ops/compare.hpp"
#include "tensorlab/ops/remainder/op.hpp"

namespace tensorlab {
namespace detail {

template <Operand A, Operand B>
void check_divisors(const char* problem, [[maybe_unused]] const A& a, const B& b) {
  const auto is_zero = [&] {
    // a == a is false in the padding.
    if constexpr (PaddedOperand<A> && !PaddedOperand<B>) {
      return packed(values_of(logical_and(eq(a, a), eq(b, 0))));
    } else {
      return packed_dense(values_of(eq(b, 0)));
    }
  }();
  launch<ZeroDivisors, bool, DeviceOf<B>>(is_zero.numel(), ZeroDivisors{is_zero.data(), problem});
}

/// `problem` is the error for an integer divisor of 0.
template <class A, class B>
ArithmeticResult<A, B> divide_whole(const char* op, [[maybe_unused]] const char* problem, WholeDivision f, const A& a,
                                    const B& b) {
  using T = DtypeOf<ArithmeticResult<A, B>>;
  using Device = DeviceOf<ArithmeticResult<A, B>>;
  if constexpr (Operand<A> && Operand<B>) {
    if constexpr (gate<op::Remainder, DtypeOf<A>, DeviceOf<A>, B>()) {
      auto result = pointwise<op::Remainder>(op, f, f, a, b);
      if constexpr (is_integer<T>) {
        if (result.shape().numel() > 0) check_divisors(problem, a, b);
      }
      return result;
    }
  } else if constexpr (gate<op::Remainder, T, Device>()) {
    // In Precise, so that the scalar is not rounded to half or bf16.
    using P = Precise<T>;
    if constexpr (Operand<A>) {
      const P divisor = checked_scalar<T>(op, b);
      if (is_integer<T> && divisor == 0) fail(problem);
      return cast<T>(pointwise<op::Remainder>(op, f, f, cast<P>(a), filled<P, Device>({}, divisor)));
    } else {
      return cast<T>(divide_whole(op, problem, f, filled<P, Device>({}, checked_scalar<T>(op, a)), cast<P>(b)));
    }
  }
  return {};
}

}  // namespace detail

#define TENSORLAB_WHOLE_DIVISION(function)                                         \
  template <class A, class B>                                                      \
    requires detail::ArithmeticOperands<A, B>                                      \
  detail::ArithmeticResult<A, B> function(const A& a, const B& b) {                \
    return detail::divide_whole(#function, #function ": integer division by zero", \
                                {detail::WholeDivision::Gives::function}, a, b);   \
  }
/// a / b rounded down, as Python's a // b, by the rules of `add`. An integer divisor of 0 is an error, which Cuda
/// throws at the next wait for the device. The gradient is 0.
TENSORLAB_WHOLE_DIVISION(floor_divide)
/// What is left of a after dividing by b, with the sign of a, as in C++. The rules are those of `floor_divide`.
TENSORLAB_WHOLE_DIVISION(fmod)
/// The same with the sign of b, as Python's a % b.
TENSORLAB_WHOLE_DIVISION(remainder)
#undef TENSORLAB_WHOLE_DIVISION

template <class A, class B>
  requires detail::ArithmeticOperands<A, B>
detail::ArithmeticResult<A, B> operator%(const A& a, const B& b) {
  return tensorlab::remainder(a, b);
}

}  // namespace tensorlab
