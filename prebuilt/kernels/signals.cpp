#include <tensorlab/ops/average_pool.hpp>
#include <tensorlab/ops/pool.hpp>
#include <tensorlab/speech/frontend/functors.hpp>

#include "../kernels.hpp"

namespace tensorlab::detail {

template void prebuilt::kernels<op::MaxPool, op::Resample, op::SpanArgmax, MappedLengths<Resampling>, ScaledLog,
                                WithinRangeOfPeak, KaldiFrame, DrawnAmplitude, NoiseScale>();

}  // namespace tensorlab::detail
