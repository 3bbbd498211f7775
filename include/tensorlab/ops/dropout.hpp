// Dropout.
#pragma once

#include <utility>

#include "tensorlab/core/operand.hpp"
#include "tensorlab/ops/dropout/op.hpp"
#include "tensorlab/ops/random.hpp"
#if defined(TENSORLAB_COMPILES_CPU_KERNELS)
#include "tensorlab/ops/dropout/cpu.hpp"
#endif
#if defined(TENSORLAB_COMPILES_CUDA_KERNELS)
#include "tensorlab/ops/dropout/cuda.cuh"
#endif

namespace tensorlab {
namespace detail {

/// factor * dropout(x, p), with the draws of `key`.
template <class T, class Device>
Tensor<T, Device> scaled_dropout(const Tensor<T, Device>& x, const Tensor<std::uint64_t, Device>& key, double p,
                                 double factor) {
  // The gradient is the same function, so backward keeps the 16-byte key in place of a mask.
  const auto drop = [key, rule = DropoutRule<T>(p, factor)](Tensor<T, Device> values) {
    if (!values.is_contiguous()) values = packed(values);
    auto result = is_exclusive(values) ? values : allocate<T, Device>(values.shape());
    launch<op::Dropout, T, Device>(key.input().data, result.numel(), rule, result.data(), values.input().data);
    return result;
  };
  auto result = drop(x);
  attach_gradient("dropout", result, drop, x);
  set_second_order(result.handle(), SecondOrder::symmetric);
  return result;
}

}  // namespace detail

/// Zeroes each element with probability `p`, and scales the others by 1 / (1 - p). The same elements are dropped on
/// every device. Unless `training`, or if `p` is 0, it returns x itself and draws nothing.
template <Operand X>
Like<X> dropout(const X& x, Real p = 0.5, bool training = true) {
  using T = DtypeOf<X>;
  using Device = DeviceOf<X>;
  if constexpr (gate<op::Dropout, T, Device>()) {
    if (const bool valid = p >= 0 && p <= 1; !valid) detail::fail("dropout: p must be from 0 to 1, but is ", p);
    if (!training || p == 0) return x;
    return detail::rewrap<X>(detail::scaled_dropout(detail::values_of(x), detail::take_random_key<Device>(), p, 1),
                             detail::lengths_of(x));
  }
  return {};
}

}  // namespace tensorlab
