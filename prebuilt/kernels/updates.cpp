#include <tensorlab/ops/update.hpp>
#include <tensorlab/optim/moving_average.hpp>

#include "../kernels.hpp"

namespace tensorlab::detail {

template void prebuilt::kernels<op::GradSquareSum, op::ClipGradNorm, op::ClipGradValue, op::Adam, op::Sgd, op::RmsProp,
                                op::Adadelta, MoveTowards>();

}  // namespace tensorlab::detail
