// Histograms of integers. The result's size depends on the data, so on Cuda these wait for the device.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "tensorlab/ops/bincount/op.hpp"
#include "tensorlab/ops/nonzero.hpp"
#if defined(TENSORLAB_COMPILES_CPU_KERNELS)
#include "tensorlab/ops/bincount/cpu.hpp"
#endif
#if defined(TENSORLAB_COMPILES_CUDA_KERNELS)
#include "tensorlab/ops/bincount/cuda.cuh"
#endif

namespace tensorlab {

struct BincountOptions {
  std::int64_t minlength = 0;  ///< The fewest bins.
};

namespace detail {

template <Operand X>
TensorOf<X, std::int64_t> values_to_count(const X& x) {
  if (x.dim() != (PaddedOperand<X> ? 2 : 1)) {
    fail<ShapeError>("bincount: the input must have one axis, or be a Padded [batch, time], not ", x.shape());
  }
  return packed(cast<std::int64_t>(real_elements(x)));
}

template <class Device>
std::int64_t bins_for(const Tensor<std::int64_t, Device>& values, std::int64_t minlength) {
  if (minlength < 0) fail("bincount: minlength must be at least 0, not ", minlength);
  if (values.numel() == 0) return minlength;
  const auto smallest = amin(values), largest = amax(values);
  const std::int64_t low = smallest.item(), high = largest.item();
  if (low < 0) fail("bincount: the values must be at least 0, but one is ", low);
  if (high >= std::numeric_limits<std::int64_t>::max() / 8) fail("bincount: the value ", high, " needs too many bins");
  return std::max(high + 1, minlength);
}

}  // namespace detail

/// How often each integer from 0 to the largest occurs in x, which has one axis or is a Padded [batch, time].
template <Operand X>
TensorOf<X, std::int64_t> bincount(const X& x, BincountOptions options = {}) {
  using Device = DeviceOf<X>;
  if constexpr (detail::check_is_index<Device, X>()) {
    const auto values = detail::values_to_count(x);
    auto counts = zeros<std::int64_t, Device>({detail::bins_for(values, options.minlength)});
    if (values.numel() > 0) {
      launch<op::Bincount, DtypeOf<X>, Device>(counts.data(), counts.numel(), values.input().data, values.numel());
    }
    return counts;
  }
  return {};
}

/// The sum of the `weights` of each integer, in their dtype and with their gradient. They have x's shape. On Cuda they
/// are added in any order, so the last bits may vary.
template <Operand X, Operand W>
TensorOf<W> bincount(const X& x, const W& weights, BincountOptions options = {}) {
  using Device = DeviceOf<W>;
  if constexpr (detail::check_is_index<Device, X>()) {
    if (weights.shape() != x.shape()) {
      detail::fail<ShapeError>("bincount: the weights ", weights.shape(), " do not fit the input ", x.shape());
    }
    const auto values = detail::values_to_count(x);
    const auto lengths = detail::broadcast_operands("bincount", x, weights).second;
    const auto terms = detail::real_elements(detail::rewrap<X>(detail::as_tensor(weights), lengths));
    return index_add(zeros<DtypeOf<W>, Device>({detail::bins_for(values, options.minlength)}), 0, values, terms);
  }
  return {};
}

}  // namespace tensorlab
