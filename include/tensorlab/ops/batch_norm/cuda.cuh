// The Cuda kernel of op::BatchNorm.
#pragma once

#include "tensorlab/backend/cuda/channel_pass.cuh"
#include "tensorlab/base/registry.hpp"
#include "tensorlab/ops/batch_norm/op.hpp"

namespace tensorlab {

template <>
struct Kernel<op::BatchNorm, backend::Cuda> : detail::BatchNormKernel {};

}  // namespace tensorlab
