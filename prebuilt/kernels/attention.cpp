#include <tensorlab/ops/attention.hpp>

#include "../kernels.hpp"

namespace tensorlab::detail {

template void prebuilt::kernels<op::Attention>();

}  // namespace tensorlab::detail
