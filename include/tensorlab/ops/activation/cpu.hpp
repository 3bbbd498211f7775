// The Cpu kernel of op::ActivationGradient. Forward, Cpu kernels apply bias and activation themselves.
#pragma once

#include "tensorlab/backend/cpu/channel_pass.hpp"
#include "tensorlab/ops/activation/op.hpp"

namespace tensorlab {

template <>
struct Kernel<op::ActivationGradient, backend::Cpu> : detail::ActivationGradientKernel {};

}  // namespace tensorlab
