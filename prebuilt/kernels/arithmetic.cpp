#include <tensorlab/backend/backends.hpp>
#include <tensorlab/ops/elementwise/op.hpp>

#include "../kernels.hpp"

namespace tensorlab::detail {

template void prebuilt::kernels<op::Add, op::Sub, op::Mul, op::Div, op::Neg, op::Clamp>();

}  // namespace tensorlab::detail
