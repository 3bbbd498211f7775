// The product of elements, in the three forms of ops/reduce.hpp.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tensorlab/ops/elementwise.hpp"
#include "tensorlab/ops/prod/op.hpp"
#if defined(TENSORLAB_COMPILES_CPU_KERNELS)
#include "tensorlab/ops/prod/cpu.hpp"
#endif
#if defined(TENSORLAB_COMPILES_CUDA_KERNELS)
#include "tensorlab/ops/prod/cuda.cuh"
#endif

namespace tensorlab {
namespace detail {

/// Multiplies the two halves of the middle axis of x [outer, size, inner] until one element is left. The gradients
/// then divide by nothing, so they are right at zeros and where the product underflows.
template <class T, class Device>
Tensor<T, Device> product_by_halves(Tensor<T, Device> x) {
  if (x.size(1) == 0) return sum(x, 1) + 1;
  Tensor<T, Device> odd;
  while (x.size(1) > 1) {
    const std::int64_t middle = x.size(1) / 2;
    if (x.size(1) % 2 != 0) odd = odd.defined() ? odd * x.slice(1, -1) : x.slice(1, -1);
    x = x.slice(1, 0, middle) * x.slice(1, middle, 2 * middle);
  }
  return odd.defined() ? x * odd : x.clone();
}

/// Padding counts as 1.
template <Operand X>
TensorOf<X, SumDtype<DtypeOf<X>>> product_over(const X& x, AxisSet axes, bool keepdim) {
  using Device = DeviceOf<X>;
  using Out = SumDtype<DtypeOf<X>>;
  using T = std::conditional_t<std::is_same_v<DtypeOf<X>, std::int32_t>, std::int32_t, Out>;
  if constexpr (gate<op::Prod, T, Device>()) {
    auto factors = cast<T>(as_tensor(x));
    if constexpr (PaddedOperand<X>) factors = masked(std::move(factors), x.lengths(), T(1));
    const ReducePlan<Device> plan{axes, keepdim};
    const Shape shape = reduced_shape(x.shape(), axes, keepdim);
    const RaggedAxis axis = plan.geometry(x.shape()).axis;
    if constexpr (is_floating<T>) {
      if (needs_gradient(factors)) {
        const auto lines = cast<Precise<T>>(factors).permute(plan.order(x.shape()));
        return cast<T>(product_by_halves(lines.reshape({axis.outer, axis.size, axis.inner}))).reshape(shape);
      }
    }
    auto result = axis.size == 0 ? ones<Out, Device>(shape) : run_reduction<op::Prod>(factors, plan);
    if constexpr (is_floating<T>) finish_op("prod", result, factors);
    return result;
  }
  return {};
}

}  // namespace detail

/// Integers and bool give int64, and wrap. The product of no elements is 1, also for an utterance of length 0. The
/// gradient is exact at zeros too.
template <Operand X>
TensorOf<X, detail::SumDtype<DtypeOf<X>>> prod(const X& x) {
  return detail::product_over(x, detail::all_axes(x.shape()), false);
}

template <Operand X>
Like<X, detail::SumDtype<DtypeOf<X>>> prod(const X& x, const Axes& axes, ReduceOptions options = {}) {
  auto result =
      detail::product_over(x, detail::checked_axes("prod", axes, x.shape(), PaddedOperand<X>), options.keepdim);
  if constexpr (PaddedOperand<X>) {
    return x.with_values(std::move(result));
  } else {
    return result;
  }
}

template <PaddedOperand X>
TensorOf<X, detail::SumDtype<DtypeOf<X>>> prod(const X& x, OverTime /*time*/, ReduceOptions options = {}) {
  return detail::product_over(x, 1U << 1, options.keepdim);
}

}  // namespace tensorlab
