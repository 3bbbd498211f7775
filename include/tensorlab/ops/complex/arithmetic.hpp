// The gradients of + - * / on complex tensors.
#pragma once

#include <tuple>
#include <type_traits>
#include <utility>

#include "tensorlab/ops/complex/op.hpp"
#include "tensorlab/ops/elementwise/broadcast.hpp"

namespace tensorlab::detail {

/// f(first, rest...) of dtype Out, outside the graph. With `lengths`, the padding is zero whatever f gives.
template <class Out, class F, class T, class Device, class... Rest>
Tensor<Out, Device> map_complex(const char* op, const Lengths<Device>& lengths, const F& f,
                                const Tensor<T, Device>& first, const Rest&... rest) {
  return with_padding(map_operands<op::ComplexMap, RealOf<T>, Out>(op, f, first, rest...), lengths);
}

template <class Op, class T, class Device>
void attach_complex_gradient(const Tensor<T, Device>& result, const Tensor<T, Device>& a, const Tensor<T, Device>& b,
                             const Lengths<Device>& lengths) {
  if (ends_without_gradient(Op::name, result, a, b)) return;
  using Values = Tensor<T, Device>;
  constexpr bool multiplies = std::is_same_v<Op, op::Mul>;
  constexpr bool divides = std::is_same_v<Op, op::Div>;
  const bool for_a = a.requires_grad();
  const bool for_b = b.requires_grad();
  const Saved saved_b(Op::name, divides || (multiplies && for_a) ? b : Values());
  const Saved factor(Op::name, multiplies && for_b ? a : divides && for_b ? result : Values());
  const auto backward = [=, a_shape = a.shape(), b_shape = b.shape()](const Values& grad) {
    Values grad_a = for_a ? grad : Values();
    Values grad_b = for_b ? grad : Values();
    if constexpr (multiplies) {
      if (for_a) grad_a = map_complex<T>(Op::name, lengths, TimesConjugate{}, grad, *saved_b);
      if (for_b) grad_b = map_complex<T>(Op::name, lengths, TimesConjugate{}, grad, *factor);
    } else if constexpr (divides) {
      if (for_a) grad_a = map_complex<T>(Op::name, lengths, QuotientGradient{}, grad, *saved_b);
      if (for_b) grad_b = map_complex<T>(Op::name, lengths, QuotientGradient{}, grad, *factor, *saved_b);
    } else if constexpr (std::is_same_v<Op, op::Sub>) {
      if (for_b) grad_b = map_gradient<op::Neg>(lengths, op::Neg{}, grad);
    }
    return std::tuple(sum_to(std::move(grad_a), a_shape), sum_to(std::move(grad_b), b_shape));
  };
  attach_gradient(Op::name, result, backward, a, b);
}

template <class Op, bool ScalarFirst, class T, class Device>
void attach_complex_gradient(const Tensor<T, Device>& result, const Tensor<T, Device>& x, Compute<T> scalar,
                             const Lengths<Device>& lengths) {
  if (ends_without_gradient(Op::name, result, x)) return;
  const auto other = filled<T, Device>({}, T(scalar.re, scalar.im));
  attach_complex_gradient<Op>(result, ScalarFirst ? other : x, ScalarFirst ? x : other, lengths);
}

}  // namespace tensorlab::detail
