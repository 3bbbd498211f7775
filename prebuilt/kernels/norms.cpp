#include <tensorlab/ops/batch_norm.hpp>
#include <tensorlab/ops/group_norm.hpp>
#include <tensorlab/ops/local_response_norm.hpp>

#include "../kernels.hpp"

namespace tensorlab::detail {

template void prebuilt::kernels<op::BatchNorm, op::LayerNorm, op::GroupNorm, GroupNormMoments, DampByNeighbours>();

}  // namespace tensorlab::detail
