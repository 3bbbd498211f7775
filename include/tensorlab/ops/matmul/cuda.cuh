// The Cuda kernel of op::Matmul.
#pragma once

#include "tensorlab/backend/cuda/gemm.cuh"
#include "tensorlab/base/registry.hpp"
#include "tensorlab/ops/matmul/op.hpp"

namespace tensorlab {

template <>
struct Kernel<op::Matmul, backend::Cuda> : detail::MatmulKernel {};

}  // namespace tensorlab
