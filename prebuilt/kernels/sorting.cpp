#include <tensorlab/ops/sort.hpp>

#include "../kernels.hpp"

namespace tensorlab::detail {

template void prebuilt::kernels<op::Sort, op::Kthvalue, op::Searchsorted, MappedLengths<AtMost>>();

}  // namespace tensorlab::detail
