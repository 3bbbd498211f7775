// The Cpu kernel of op::Norm.
#pragma once

#include "tensorlab/ops/norm/op.hpp"
#include "tensorlab/ops/reduce/cpu.hpp"

namespace tensorlab {

template <>
struct Kernel<op::Norm, backend::Cpu> : detail::cpu::ReduceKernel<op::Norm> {};

}  // namespace tensorlab
