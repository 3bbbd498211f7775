#include <tensorlab/backend/backends.hpp>
#include <tensorlab/ops/remainder/op.hpp>

#include "../kernels.hpp"

namespace tensorlab::detail {

template void prebuilt::kernels<op::Remainder, ZeroDivisors>();

}  // namespace tensorlab::detail
