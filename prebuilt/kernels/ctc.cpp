#include <tensorlab/ops/ctc_decode.hpp>
#include <tensorlab/ops/ctc_loss.hpp>

#include "../kernels.hpp"

namespace tensorlab::detail {

template void prebuilt::kernels<op::CtcLoss, op::CtcLossBackward, op::CtcGreedyDecode>();

template <class T, class Backend>
op::CtcLoss::Bytes prebuilt_ctc_bytes(const op::CtcLoss::Geometry& geometry) {
  return Kernel<op::CtcLoss, Backend>::template bytes<T>(geometry);
}
template op::CtcLoss::Bytes prebuilt_ctc_bytes<float, prebuilt::Backend>(const op::CtcLoss::Geometry&);
template op::CtcLoss::Bytes prebuilt_ctc_bytes<double, prebuilt::Backend>(const op::CtcLoss::Geometry&);
#if defined(__CUDACC__)
template op::CtcLoss::Bytes prebuilt_ctc_bytes<half, prebuilt::Backend>(const op::CtcLoss::Geometry&);
template op::CtcLoss::Bytes prebuilt_ctc_bytes<bf16, prebuilt::Backend>(const op::CtcLoss::Geometry&);
#endif

}  // namespace tensorlab::detail
