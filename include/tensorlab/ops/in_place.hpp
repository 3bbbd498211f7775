// The operators such as +=. They change the elements, so every copy of the handle and every view sees the result.
#pragma once

#include <type_traits>

#include "tensorlab/ops/compare.hpp"
#include "tensorlab/ops/in_place/write.hpp"

namespace tensorlab {
namespace detail {

template <class V>
concept OperandOrScalar = Operand<V> || Scalar<V>;

/// Whether `Op` can write the result for X and V to X; if not, the build stops.
template <class Op, Operand X, class V>
constexpr bool check_is_update() {
  constexpr bool keeps_kind = PaddedOperand<X> || !PaddedOperand<V>;
  static_assert(keeps_kind, "tensorlab: a Tensor cannot take the lengths of a Padded; write its values()");
  if constexpr (!keeps_kind) {
    return false;
  } else if constexpr (Operand<V>) {
    return gate<Op, DtypeOf<X>, DeviceOf<X>, V>();
  } else if constexpr (gate<Op, DtypeOf<X>, DeviceOf<X>>()) {
    return ScalarOperand<DtypeOf<X>, V>::fits;
  }
  return false;
}

/// A Parameter or a Subscript as the Tensor that it is, for which ops are compiled already.
template <class V>
const auto& as_base(const V& value) {
  if constexpr (Operand<V>) {
    return static_cast<const Like<V>&>(value);
  } else {
    return value;
  }
}

template <Operand X, class V>
void check_keeps_shape(const char* op, const X& x, [[maybe_unused]] const V& value) {
  (void)x.shape();  // throws if x is undefined
  if constexpr (Operand<V>) (void)input_as(op, values_of(value), x.shape());
}

/// How an operator that takes numbers works out its result: as a new tensor, or straight into x.
template <class Op>
struct ArithmeticUpdate {
  using Tag = Op;

  template <Operand X, class V>
  static Like<X> result(const X& x, const V& value) {
    return binary<Op>(x, value);
  }

  template <Operand X, class V>
  static void in_place(const char* op, const X& x, const V& value) {
    using T = DtypeOf<X>;
    const TensorOf<X>& target = values_of(x);
    if constexpr (Operand<V>) {
      if constexpr (PaddedOperand<V>) (void)broadcast_operands(op, x, value);
      const TensorOf<X>& given = values_of(value);
      const bool is_shared = may_share_memory(*target.handle(), *given.handle());
      const TensorOf<X> operand = is_shared ? copied(given, dense_strides(given)) : given;
      begin_write(op, target);
      map_into<Op>(target, Op{}, target, operand);
    } else {
      begin_write(op, target);
      map_into<Op>(target, WithScalar<Op, T, false>{convert<Compute<T>>(bits_as<Plain<V>>(value))}, target);
    }
    if constexpr (!PaddedOperand<X>) {
      end_write(*target.handle()->storage);
    } else if constexpr (!PaddedOperand<V> || !Op::keeps_zero) {
      mask_in_place<T, DeviceOf<X>>(*target.handle(), *x.lengths().handle());
    }
  }
};

/// The same for masks, by the answers for one true operand and for two.
template <bool One, bool Both>
struct LogicalUpdate {
  using Tag = op::Logical;

  template <Operand X, Operand V>
  static Like<X> result(const X& x, const V& value) {
    return logical("logical", {false, One, Both}, x, value);
  }

  template <Operand X, Operand V>
  static void in_place(const char* op, const X& x, const V& value) {
    assign(op, values_of(x), all_of(*values_of(x).handle(), PaddedOperand<X>), values_of(result(x, value)));
  }
};

template <Operand X, class V>
bool update_needs_gradient(const X& x, [[maybe_unused]] const V& value) {
  if constexpr (Operand<V>) return needs_gradient(x, value);
  return needs_gradient(x);
}

template <class Update, Operand X, class V>
void update(const char* op, const X& x, const V& value) {
  if constexpr (check_is_update<typename Update::Tag, X, V>()) {
    check_keeps_shape(op, x, value);
    if constexpr (is_differentiable<DtypeOf<X>>) {
      if (update_needs_gradient(x, value)) {
        return take_over(op, values_of(x), values_of(Update::result(x, value)), PaddedOperand<X>);
      }
    }
    Update::in_place(op, x, value);
  }
}

using AddUpdate = ArithmeticUpdate<op::Add>;
using SubUpdate = ArithmeticUpdate<op::Sub>;
using MulUpdate = ArithmeticUpdate<op::Mul>;
using DivUpdate = ArithmeticUpdate<op::Div>;
using AndUpdate = LogicalUpdate<false, true>;
using OrUpdate = LogicalUpdate<true, true>;
using XorUpdate = LogicalUpdate<true, false>;

}  // namespace detail

#define TENSORLAB_UPDATE(symbol, Update, Value)                                          \
  template <Operand X, Value V>                                                          \
  void operator symbol(const X& x, const V& value) {                                     \
    detail::update<detail::Update>(#symbol, detail::as_base(x), detail::as_base(value)); \
  }
/// Adds `value`, a number or a tensor that broadcasts to x, to the elements of x. The gradient is recorded as for
/// `x = x + value`, and ops that have saved x keep its old values. A leaf, a parameter or a buffer can only be changed
/// so if no gradient is recorded, as under NoGrad.
TENSORLAB_UPDATE(+=, AddUpdate, detail::OperandOrScalar)
/// Subtracts in place, by the rules of `+=`.
TENSORLAB_UPDATE(-=, SubUpdate, detail::OperandOrScalar)
/// Multiplies in place, by the rules of `+=`.
TENSORLAB_UPDATE(*=, MulUpdate, detail::OperandOrScalar)
/// Divides in place, by the rules of `+=`.
TENSORLAB_UPDATE(/=, DivUpdate, detail::OperandOrScalar)
/// `logical_and` in place. `value` broadcasts to the mask x.
TENSORLAB_UPDATE(&=, AndUpdate, Operand)
/// `logical_or` in place.
TENSORLAB_UPDATE(|=, OrUpdate, Operand)
/// `logical_xor` in place.
TENSORLAB_UPDATE(^=, XorUpdate, Operand)
#undef TENSORLAB_UPDATE

}  // namespace tensorlab
