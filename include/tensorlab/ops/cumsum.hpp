// Running sums.
#pragma once

#include <utility>

#include "tensorlab/core/operand.hpp"
#include "tensorlab/ops/scan/op.hpp"
#if defined(TENSORLAB_COMPILES_CPU_KERNELS)
#include "tensorlab/ops/scan/cpu.hpp"
#endif
#if defined(TENSORLAB_COMPILES_CUDA_KERNELS)
#include "tensorlab/ops/scan/cuda.cuh"
#endif

namespace tensorlab {
namespace detail {

template <class T, class Device>
Tensor<T, Device> scanned(const Tensor<T, Device>& x, int axis, const Lengths<Device>& lengths, CumsumOptions options) {
  const auto source = packed(x);
  auto result = allocate<T, Device>(x.shape());
  launch<op::Cumsum, T, Device>(result.data(), source.input().data,
                                ragged_axis(x.shape(), axis, axis + 1, lengths.data()), options);
  return result;
}

}  // namespace detail

/// Running sum along `axis`, in x's own dtype; integers wrap. With `exclusive`, element i sums those before i. Over
/// the time of a Padded, each utterance is summed by itself. The result is bitwise equal on every run.
template <Operand X>
Like<X> cumsum(const X& x, Axis axis, CumsumOptions options = {}) {
  if constexpr (gate<op::Cumsum, DtypeOf<X>, DeviceOf<X>>()) {
    axis = detail::line_axis("cumsum", axis, x.shape(), PaddedOperand<X>);
    const auto lengths = detail::lengths_of(x);
    auto result = detail::scanned(detail::values_of(x), axis, lengths, options);
    const auto map = [=](const TensorOf<X>& values, detail::Direction direction) {
      const bool reverse = options.reverse != (direction == detail::Direction::backward);
      return detail::scanned(values, axis, lengths, {.exclusive = options.exclusive, .reverse = reverse});
    };
    attach_gradient("cumsum", result, detail::LinearMap{map}, detail::values_of(x));
    return detail::rewrap<X>(std::move(result), lengths);
  }
  return {};
}

}  // namespace tensorlab
