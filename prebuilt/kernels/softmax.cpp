#include <tensorlab/ops/positions.hpp>
#include <tensorlab/ops/softmax.hpp>

#include "../kernels.hpp"

namespace tensorlab::detail {

template void prebuilt::kernels<op::Softmax, op::LogSoftmax, op::Positions>();

}  // namespace tensorlab::detail
