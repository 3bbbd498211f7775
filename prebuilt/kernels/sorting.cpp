#include <tensorlab/ops/multinomial.hpp>
#include <tensorlab/ops/scan.hpp>

#include "../kernels.hpp"

namespace tensorlab::detail {

template void
prebuilt::kernels<op::Sort, op::Searchsorted, MappedLengths<AtMost>, op::Multinomial, op::Scan, op::Cumsum>();

}  // namespace tensorlab::detail
