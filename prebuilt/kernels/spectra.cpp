#include <tensorlab/ops/istft.hpp>

#include "../kernels.hpp"

namespace tensorlab::detail {

template void prebuilt::kernels<op::Stft, op::Fft, op::OverlapAdd, op::StftMap, MappedLengths<SpannedLength>>();

}  // namespace tensorlab::detail
