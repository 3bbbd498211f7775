#include <tensorlab/ops/gather.hpp>
#include <tensorlab/ops/rearrange.hpp>

#include "../kernels.hpp"

namespace tensorlab::detail {

template void
prebuilt::kernels<op::Compare, op::Logical, op::Where, op::Gather, op::ScatterAdd, op::ScatterReduce, op::Scatter,
                  op::Nonzero, KeepLast, Locate, FloorMean, op::Arange, RemapSources, MappedLengths<Remap>>();

}  // namespace tensorlab::detail
