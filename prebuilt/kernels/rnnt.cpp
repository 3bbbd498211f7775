#include <tensorlab/ops/rnnt_loss.hpp>
#include <tensorlab/ops/tdt_loss.hpp>
#include <tensorlab/ops/transducer_greedy.hpp>

#include "../kernels.hpp"

template void
tensorlab::detail::prebuilt::kernels<tensorlab::op::RnntLoss, tensorlab::op::RnntJointLoss, tensorlab::op::TdtLoss,
                                     tensorlab::op::TdtJointLoss, tensorlab::detail::TransducerGreedy>();
