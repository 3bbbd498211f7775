// What lets an op be written once for Tensor and Padded.
#pragma once

#include <type_traits>
#include <utility>

#include "tensorlab/core/padded.hpp"

namespace tensorlab {

/// A Tensor, a Padded, or a class derived from one, such as nn::Parameter.
template <class X>
concept Operand = requires { typename X::template rebind<typename X::value_type, typename X::device_type>; };

/// The T of a Tensor<T, Device> or a Padded<T, Device>.
template <Operand X>
using DtypeOf = typename X::value_type;
/// The Device of a Tensor<T, Device> or a Padded<T, Device>.
template <Operand X>
using DeviceOf = typename X::device_type;
/// The Tensor or Padded that an op returns for X.
template <Operand X, class T = DtypeOf<X>>
using Like = typename X::template rebind<T, DeviceOf<X>>;
/// A plain Tensor on X's device.
template <Operand X, class T = DtypeOf<X>>
using TensorOf = Tensor<T, DeviceOf<X>>;

/// An Operand that has lengths.
template <class X>
concept PaddedOperand = Operand<X> && std::is_same_v<Like<X>, Padded<DtypeOf<X>, DeviceOf<X>>>;

namespace detail {

/// An op that reads this must give it a gradient whose padding is zero. It gets such a gradient in return.
template <Operand X>
const TensorOf<X>& values_of(const X& x) {
  if constexpr (PaddedOperand<X>) {
    return x.values(AlreadyMasked{});
  } else {
    return x;
  }
}

/// For an op that knows no padding: a Padded drops the gradients that reach its own.
template <Operand X>
TensorOf<X> as_tensor(const X& x) {
  if constexpr (PaddedOperand<X>) {
    return x.values();
  } else {
    return x;
  }
}

/// Undefined for a Tensor.
template <Operand X>
Lengths<DeviceOf<X>> lengths_of([[maybe_unused]] const X& x) {
  if constexpr (PaddedOperand<X>) return x.lengths();
  return {};
}

/// `values` as the kind of operand that X is. Their padding must be zero already.
template <Operand X, class T, class Device>
typename X::template rebind<T, Device> rewrap(Tensor<T, Device> values, [[maybe_unused]] Lengths<Device> lengths) {
  if constexpr (PaddedOperand<X>) {
    return {AlreadyMasked{}, std::move(values), std::move(lengths)};
  } else {
    return values;
  }
}

/// Applies a Tensor op that keeps batch and time to either kind of operand. `f` must return new, contiguous elements:
/// only their tails are then written. If `f` saved them, that changes just the part of its gradient that is masked.
template <Operand X, class F>
auto lift(const X& x, const F& f) {
  if constexpr (PaddedOperand<X>) {
    auto result = f(x.values());
    using T = DtypeOf<decltype(result)>;
    launch<op::Mask, T, DeviceOf<X>>(result.data(), frames_of(result.shape(), x.lengths()), T(0));
    return rewrap<X>(std::move(result), x.lengths());
  } else {
    return f(values_of(x));
  }
}

template <class Device>
void check_equal_lengths(const char* op, const Lengths<Device>& a, const Lengths<Device>& b) {
  if (a.shape() != b.shape()) fail<ShapeError>(op, ": Padded operands have ", a.numel(), " and ", b.numel(), " rows");
  if (a.data() != b.data()) launch<op::Lengths, std::int32_t, Device>(a.numel(), EqualLengths{a.data(), b.data()});
}

/// `axis` from the start: any axis of a Tensor, or one of a Padded from 2 on. `extra` admits the axis after the last.
template <Operand X>
int free_axis(const char* op, const X& x, int axis, int extra = 0) {
  if constexpr (PaddedOperand<X>) {
    return feature_axis(op, axis, x.shape(), extra);
  } else {
    return wrap_axis(op, axis, x.shape(), extra);
  }
}

template <class Rule>
struct MappedLengths {
  static constexpr auto numbers = Numbers::integer;
  std::int32_t* out;
  const std::int32_t* in;
  Rule rule;

  TENSORLAB_HOST_DEVICE void operator()(std::int64_t b, Fault& /*fault*/) const {
    out[b] = static_cast<std::int32_t>(rule.places(in[b]));
  }
};

template <class Rule, class T>
struct KernelCalls<MappedLengths<Rule>, T>
    : Calls<CallsIf<std::is_same_v<T, std::int32_t>, IndexCall<MappedLengths<Rule>>>> {};

/// `rule.places(length)` for each row. Undefined if `lengths` is.
template <class Device, class Rule>
Lengths<Device> mapped_lengths(const Lengths<Device>& lengths, const Rule& rule) {
  if (!lengths.defined()) return {};
  auto result = allocate<std::int32_t, Device>(lengths.shape());
  launch<MappedLengths<Rule>, std::int32_t, Device>(lengths.numel(),
                                                    MappedLengths<Rule>{result.data(), lengths.data(), rule});
  return result;
}

}  // namespace detail
}  // namespace tensorlab
