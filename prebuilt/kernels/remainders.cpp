#include <tensorlab/ops/lerp.hpp>
#include <tensorlab/ops/remainder/op.hpp>

#include "../kernels.hpp"

namespace tensorlab::detail {

template void prebuilt::kernels<op::Remainder, ZeroDivisors, op::Lerp>();

}  // namespace tensorlab::detail
