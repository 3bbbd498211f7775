#include <tensorlab/ops/multinomial.hpp>
#include <tensorlab/ops/scan.hpp>

#include "../kernels.hpp"

namespace tensorlab::detail {

template void prebuilt::kernels<op::Scan, op::Cumsum, op::Multinomial>();

}  // namespace tensorlab::detail
