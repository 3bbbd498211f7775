// Dropout on Cpu.
#pragma once

#include "tensorlab/ops/dropout/op.hpp"
#include "tensorlab/ops/random/cpu.hpp"

namespace tensorlab {

template <>
struct Kernel<op::Dropout, backend::Cpu> : detail::cpu::DrawKernel {};

}  // namespace tensorlab
