// The Cpu kernel of op::Prod.
#pragma once

#include "tensorlab/ops/prod/op.hpp"
#include "tensorlab/ops/reduce/cpu.hpp"

namespace tensorlab {

template <>
struct Kernel<op::Prod, backend::Cpu> : detail::cpu::ReduceKernel<op::Prod> {};

}  // namespace tensorlab
