// Cuda kernels of the elementwise ops.
#pragma once

#include "tensorlab/backend/cuda/elementwise.cuh"
#include "tensorlab/base/registry.hpp"
#include "tensorlab/ops/elementwise/op.hpp"

namespace tensorlab {
namespace detail::gpu {
using Elementwise = ElementwiseKernels<half, bf16, float, double>;
}

template <>
struct Kernel<op::Add, backend::Cuda> : detail::gpu::Elementwise::Numeric {};
template <>
struct Kernel<op::Sub, backend::Cuda> : detail::gpu::Elementwise::Numeric {};
template <>
struct Kernel<op::Mul, backend::Cuda> : detail::gpu::Elementwise::Numeric {};
template <>
struct Kernel<op::Div, backend::Cuda> : detail::gpu::Elementwise::Divisible {};
template <>
struct Kernel<op::Neg, backend::Cuda> : detail::gpu::Elementwise::Numeric {};
template <>
struct Kernel<op::Relu, backend::Cuda> : detail::gpu::Elementwise::Real {};
template <>
struct Kernel<op::Exp, backend::Cuda> : detail::gpu::Elementwise::Floating {};
template <>
struct Kernel<op::Log, backend::Cuda> : detail::gpu::Elementwise::Floating {};
template <>
struct Kernel<op::Sqrt, backend::Cuda> : detail::gpu::Elementwise::Floating {};
template <>
struct Kernel<op::Tanh, backend::Cuda> : detail::gpu::Elementwise::Floating {};
template <>
struct Kernel<op::Sigmoid, backend::Cuda> : detail::gpu::Elementwise::Floating {};
template <>
struct Kernel<op::Clamp, backend::Cuda> : detail::gpu::Elementwise::Real {};

}  // namespace tensorlab
