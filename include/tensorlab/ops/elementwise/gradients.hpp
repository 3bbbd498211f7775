// The backward steps of arithmetic, and of functions of one element.
#pragma once

#include <tuple>
#include <type_traits>
#include <utility>

#include "tensorlab/ops/reduce/plan.hpp"

namespace tensorlab::detail {

template <class Op, class T, class Device>
struct UnaryBackward {
  Op f;
  Saved<T, Device> saved;
  Lengths<Device> lengths;

  Tensor<T, Device> operator()(Tensor<T, Device> grad) const {
    return map_gradient<Op>(lengths, GradientOf<Op>{f}, std::move(grad), *saved);
  }
};

/// For a scalar divided by a tensor.
template <class T, class Device>
struct DivisorBackward {
  Saved<T, Device> divisor;
  Saved<T, Device> quotient;
  Lengths<Device> lengths;

  Tensor<T, Device> operator()(Tensor<T, Device> grad) const {
    return map_gradient<op::Div>(lengths, DivisorGradient{}, std::move(grad), *quotient, *divisor);
  }
};

/// In place of Saved, for an op whose gradient does not depend on its operands.
struct NotSaved {
  template <class X>
  NotSaved(const char* /*op*/, const X& /*x*/) {}
};

template <class Op, class T, class Device>
struct BinaryBackward {
  using Values = Tensor<T, Device>;
  static constexpr bool multiplies = std::is_same_v<Op, op::Mul>;
  static constexpr bool divides = std::is_same_v<Op, op::Div>;
  using Kept = std::conditional_t<multiplies || divides, Saved<T, Device>, NotSaved>;

  BinaryBackward(const Values& result, const Values& a, const Values& b, const Lengths<Device>& result_lengths)
      : for_a(a.requires_grad()),
        for_b(b.requires_grad()),
        a_shape(a.shape()),
        b_shape(b.shape()),
        saved_b(Op::name, divides || (multiplies && for_a) ? b : Values()),
        factor(Op::name, multiplies && for_b ? a
                         : divides && for_b  ? result
                                             : Values()),
        lengths(result_lengths) {}

  // Each gradient is masked before it is summed, so that 0/0 in the padding cannot reach a broadcast operand.
  std::tuple<Values, Values> operator()(Values grad) const {
    Values grad_a = for_a ? grad : Values();
    Values grad_b = for_b ? std::move(grad) : Values();
    grad = {};
    if constexpr (multiplies || divides) {
      if (for_a) grad_a = map_gradient<Op>(lengths, Op{}, std::move(grad_a), *saved_b);
    }
    if constexpr (multiplies) {
      if (for_b) grad_b = map_gradient<Op>(lengths, Op{}, std::move(grad_b), *factor);
    } else if constexpr (divides) {
      if (for_b) grad_b = map_gradient<Op>(lengths, DivisorGradient{}, std::move(grad_b), *factor, *saved_b);
    } else if constexpr (std::is_same_v<Op, op::Sub>) {
      if (for_b) grad_b = map_gradient<Op>(lengths, op::Neg{}, std::move(grad_b));
    }
    return std::tuple(sum_to(std::move(grad_a), a_shape), sum_to(std::move(grad_b), b_shape));
  }

  bool for_a, for_b;
  Shape a_shape, b_shape;
  Kept saved_b;
  Kept factor;  ///< a for a product, and the result for a quotient.
  Lengths<Device> lengths;
};

template <class Op, class T, class Device>
void attach_binary_gradient(const Tensor<T, Device>& result, const Tensor<T, Device>& a, const Tensor<T, Device>& b,
                            const Lengths<Device>& lengths) {
  if (ends_without_gradient(Op::name, result, a, b)) return;
  attach_gradient(Op::name, result, BinaryBackward<Op, T, Device>(result, a, b, lengths), a, b);
}

}  // namespace tensorlab::detail
