// The Cuda kernel of op::Prod.
#pragma once

#include "tensorlab/ops/prod/op.hpp"
#include "tensorlab/ops/reduce/cuda.cuh"

namespace tensorlab {

template <>
struct Kernel<op::Prod, backend::Cuda> : detail::gpu::ReduceKernel<op::Prod> {};

}  // namespace tensorlab
