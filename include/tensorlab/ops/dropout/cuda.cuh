// Dropout on Cuda.
#pragma once

#include "tensorlab/ops/dropout/op.hpp"
#include "tensorlab/ops/random/cuda.cuh"

namespace tensorlab {

template <>
struct Kernel<op::Dropout, backend::Cuda> : detail::gpu::DrawKernel {};

}  // namespace tensorlab
