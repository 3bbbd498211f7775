#include <tensorlab/core/operand.hpp>

#include "../kernels.hpp"

namespace tensorlab::detail {

template void prebuilt::kernels<op::Fill, op::Copy, op::Cast, op::Accumulate, op::Mask, op::Lengths>();

}  // namespace tensorlab::detail
