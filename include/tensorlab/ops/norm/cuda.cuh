// The Cuda kernel of op::Norm.
#pragma once

#include "tensorlab/ops/norm/op.hpp"
#include "tensorlab/ops/reduce/cuda.cuh"

namespace tensorlab {

template <>
struct Kernel<op::Norm, backend::Cuda> : detail::gpu::ReduceKernel<op::Norm> {};

}  // namespace tensorlab
