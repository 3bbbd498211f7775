// Runs elementwise arithmetic on tensors, outside the gradient graph.
#pragma once

#include "tensorlab/core/placement.hpp"
#include "tensorlab/ops/elementwise/op.hpp"

namespace tensorlab::detail {

template <class T, class Device>
View<const T> input_as(const char* op, const Tensor<T, Device>& x, const Shape& shape) {
  return {x.input().data, shape, broadcast_strides(op, x.shape(), x.strides(), shape)};
}

/// x repeated to `shape`, without a copy.
template <class T, class Device>
Tensor<T, Device> expanded(const char* op, const Tensor<T, Device>& x, const Shape& shape) {
  return alias(x, shape, broadcast_strides(op, x.shape(), x.strides(), shape));
}

/// out = f(in...) by the kernel of `Op`. The inputs broadcast, and one of them may be `out`.
template <class Op, class F, class T, class Device, class... In>
void map_into(const Tensor<T, Device>& out, const F& f, const In&... in) {
  launch<Op, T, Device>(f, out.output(), input_as(Op::name, in, out.shape())...);
}

/// f(grad, rest...), written over `grad` if nobody else sees it. With `lengths`, the padding is zero whatever f gives.
template <class Op, class F, class T, class Device, class... Rest>
Tensor<T, Device> map_gradient(const Lengths<Device>& lengths, const F& f, Tensor<T, Device> grad,
                               const Rest&... rest) {
  Tensor<T, Device> result = is_exclusive(grad) ? grad : allocate<T, Device>(grad.shape());
  map_into<Op>(result, f, grad, rest...);
  grad = {};
  return with_padding(std::move(result), lengths);
}

}  // namespace tensorlab::detail
