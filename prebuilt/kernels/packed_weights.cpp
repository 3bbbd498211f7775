#include <tensorlab/nn/pack.hpp>

#include "../kernels.hpp"

namespace tensorlab::detail {

template void prebuilt::kernels<op::PackWeight, op::Quantize>();

}  // namespace tensorlab::detail
