#include <tensorlab/ops/cdist.hpp>
#include <tensorlab/ops/norm.hpp>
#include <tensorlab/ops/prod.hpp>

#include "../kernels.hpp"

namespace tensorlab::detail {

template void prebuilt::kernels<op::Norm, op::Prod, op::Cdist, EstimatedDistance, op::NanToNum>();

}  // namespace tensorlab::detail
