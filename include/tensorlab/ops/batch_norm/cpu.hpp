// The Cpu kernel of op::BatchNorm.
#pragma once

#include "tensorlab/backend/cpu/channel_pass.hpp"
#include "tensorlab/base/registry.hpp"
#include "tensorlab/ops/batch_norm/op.hpp"

namespace tensorlab {

template <>
struct Kernel<op::BatchNorm, backend::Cpu> : detail::BatchNormKernel {};

}  // namespace tensorlab
