#include <tensorlab/backend/backends.hpp>
#include <tensorlab/ops/complex/op.hpp>

#include "../kernels.hpp"

namespace tensorlab::detail {

template void prebuilt::kernels<op::ComplexMap>();

}  // namespace tensorlab::detail
