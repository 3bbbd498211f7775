#include <tensorlab/ops/recurrent_cell.hpp>

#include "../kernels.hpp"

namespace tensorlab::detail {

template void prebuilt::kernels<op::RecurrentCell>();

}  // namespace tensorlab::detail
