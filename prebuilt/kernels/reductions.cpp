#include <tensorlab/ops/reduce/plan.hpp>

#include "../kernels.hpp"

namespace tensorlab::detail {

template void
prebuilt::kernels<op::Sum, op::Mean, op::Amax, op::Amin, op::Argmax, op::Argmin, IsExtreme, ExtremeGradient>();

}  // namespace tensorlab::detail
