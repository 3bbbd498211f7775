#include <tensorlab/ops/attention.hpp>
#include <tensorlab/ops/attention/half_keys.hpp>

#include "../kernels.hpp"

namespace tensorlab::detail {

template void prebuilt::kernels<op::Attention, op::HalfKeyAttention>();

}  // namespace tensorlab::detail
