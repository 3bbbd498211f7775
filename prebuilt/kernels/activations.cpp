#include <tensorlab/ops/loss/counted_mean.hpp>
#include <tensorlab/ops/loss/op.hpp>
#include <tensorlab/ops/nonlinear/op.hpp>

#include "../kernels.hpp"

namespace tensorlab::detail {

template void
prebuilt::kernels<op::Relu, op::Tanh, op::Sigmoid, op::Gelu, op::Silu, op::Mish, op::LeakyRelu, op::Elu, op::Softplus,
                  op::Hardsigmoid, op::Hardswish, op::Prelu, op::Glu, op::Loss, ZeroIfUncounted, ShareRatio>();

}  // namespace tensorlab::detail
