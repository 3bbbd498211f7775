#include <tensorlab/backend/backends.hpp>
#include <tensorlab/ops/math/op.hpp>

#include "../kernels.hpp"

namespace tensorlab::detail {

template void
prebuilt::kernels<op::Sin, op::Cos, op::Tan, op::Asin, op::Acos, op::Atan, op::Sinh, op::Cosh, op::Atan2>();

}  // namespace tensorlab::detail
