#include <tensorlab/ops/bincount.hpp>
#include <tensorlab/ops/check_range.hpp>

#include "../kernels.hpp"

namespace tensorlab::detail {

template void prebuilt::kernels<op::Bincount, op::Unravel, op::CheckRange>();

}  // namespace tensorlab::detail
