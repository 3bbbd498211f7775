// Cpu kernels of the elementwise ops.
#pragma once

#include "tensorlab/backend/cpu/elementwise.hpp"
#include "tensorlab/base/registry.hpp"
#include "tensorlab/ops/elementwise/op.hpp"

namespace tensorlab {
namespace detail::cpu {
using Elementwise = ElementwiseKernels<float, double>;
}

template <>
struct Kernel<op::Add, backend::Cpu> : detail::cpu::Elementwise::Numeric {};
template <>
struct Kernel<op::Sub, backend::Cpu> : detail::cpu::Elementwise::Numeric {};
template <>
struct Kernel<op::Mul, backend::Cpu> : detail::cpu::Elementwise::Numeric {};
template <>
struct Kernel<op::Div, backend::Cpu> : detail::cpu::Elementwise::Divisible {};
template <>
struct Kernel<op::Neg, backend::Cpu> : detail::cpu::Elementwise::Numeric {};
template <>
struct Kernel<op::Relu, backend::Cpu> : detail::cpu::Elementwise::Real {};
template <>
struct Kernel<op::Exp, backend::Cpu> : detail::cpu::Elementwise::Floating {};
template <>
struct Kernel<op::Log, backend::Cpu> : detail::cpu::Elementwise::Floating {};
template <>
struct Kernel<op::Sqrt, backend::Cpu> : detail::cpu::Elementwise::Floating {};
template <>
struct Kernel<op::Tanh, backend::Cpu> : detail::cpu::Elementwise::Floating {};
template <>
struct Kernel<op::Sigmoid, backend::Cpu> : detail::cpu::Elementwise::Floating {};
template <>
struct Kernel<op::Clamp, backend::Cpu> : detail::cpu::Elementwise::Real {};

}  // namespace tensorlab
