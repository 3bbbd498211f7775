// Softmax and its logarithm.
#pragma once

#include <utility>

#include "tensorlab/core/operand.hpp"
#include "tensorlab/ops/softmax/op.hpp"
#if defined(TENSORLAB_COMPILES_CPU_KERNELS)
#include "tensorlab/ops/softmax/cpu.hpp"
#endif
#if defined(TENSORLAB_COMPILES_CUDA_KERNELS)
#include "tensorlab/ops/softmax/cuda.cuh"
#endif

namespace tensorlab {
namespace detail {

template <class Op, class T, class Device>
struct SoftmaxBackward {
  int axis;
  Lengths<Device> lengths;
  Saved<T, Device> result;

  Tensor<T, Device> operator()(Tensor<T, Device> grad) const {
    if (!grad.is_contiguous()) grad = packed(grad);
    auto passed = is_exclusive(grad) ? grad : allocate<T, Device>(grad.shape());
    launch<Op, T, Device>(passed.data(), grad.input().data, result->input().data,
                          ragged_axis(grad.shape(), axis, axis + 1, lengths.data()));
    return passed;
  }
};

template <class Op, Operand X>
Like<X> softmax_along(const X& x, int axis) {
  using T = DtypeOf<X>;
  using Device = DeviceOf<X>;
  if constexpr (gate<Op, T, Device>()) {
    axis = line_axis(Op::name, axis, x.shape(), PaddedOperand<X>);
    const auto lengths = lengths_of(x);
    const auto source = packed(values_of(x));
    auto result = allocate<T, Device>(x.shape());
    launch<Op, T, Device>(result.data(), source.input().data, ragged_axis(x.shape(), axis, axis + 1, lengths.data()));
    attach_gradient(Op::name, result, SoftmaxBackward<Op, T, Device>{axis, lengths, {Op::name, result}}, values_of(x));
    return rewrap<X>(std::move(result), lengths);
  }
  return {};
}

}  // namespace detail

/// exp(x) / sum(exp(x)) along `axis`, without overflow. Over the time of a Padded, each utterance's real frames sum
/// to 1. As in PyTorch, a line that holds NaN or +inf, or only -inf, gives NaN.
template <Operand X>
Like<X> softmax(const X& x, Axis axis) {
  return detail::softmax_along<op::Softmax>(x, axis);
}

/// log(softmax(x, axis)), without underflow. The padding of a Padded is 0, as always.
template <Operand X>
Like<X> log_softmax(const X& x, Axis axis) {
  return detail::softmax_along<op::LogSoftmax>(x, axis);
}

}  // namespace tensorlab
