// The Cpu kernel of op::Matmul.
#pragma once

#include "tensorlab/backend/cpu/gemm.hpp"
#include "tensorlab/base/registry.hpp"
#include "tensorlab/ops/matmul/op.hpp"

namespace tensorlab {

template <>
struct Kernel<op::Matmul, backend::Cpu> : detail::MatmulKernel {};

}  // namespace tensorlab
