#include <tensorlab/ops/recurrent.hpp>

#include "../kernels.hpp"

namespace tensorlab::detail {

template void prebuilt::kernels<op::Recurrent>();

}  // namespace tensorlab::detail
