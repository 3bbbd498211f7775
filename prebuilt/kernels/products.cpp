#include <tensorlab/ops/conv_transpose.hpp>
#include <tensorlab/ops/linear.hpp>
#include <tensorlab/ops/matmul.hpp>

#include "../kernels.hpp"

namespace tensorlab::detail {

template void prebuilt::kernels<op::Matmul, op::Linear, op::Conv, op::ActivationGradient, MappedLengths<Window>,
                                MappedLengths<Unwindow>>();

}  // namespace tensorlab::detail
