#include <tensorlab/ops/grid_sample.hpp>
#include <tensorlab/ops/patches.hpp>

#include "../kernels.hpp"

namespace tensorlab::detail {

template void prebuilt::kernels<op::GridSample, op::Patches>();

}  // namespace tensorlab::detail
