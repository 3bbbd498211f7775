// What a profiler needs of CUDA: timed events, and NVTX's ranges for Nsight Systems.
#pragma once

#include <memory>

#include "tensorlab/backend/cuda/status.cuh"
#include "tensorlab/base/activity.hpp"
#include "tensorlab/base/prebuilt.hpp"
#if !defined(TENSORLAB_PREBUILT_CUDA) && __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#endif

namespace tensorlab::detail::gpu {

#if defined(NVTX_VERSION) && !defined(TENSORLAB_PREBUILT_CUDA)
TENSORLAB_SHARED inline const bool has_range_markers = (range_markers = {nvtxRangePushA, nvtxRangePop}, true);
#endif

/// Null if that fails, or in a capture, where an event has no time.
std::shared_ptr<void> timed_event(int card, cudaStream_t stream);

double seconds_between(void* first, void* second);

#if !defined(TENSORLAB_PREBUILT_CUDA)
TENSORLAB_COMPILED std::shared_ptr<void> timed_event(int card, cudaStream_t stream) {
  const OnCard on_card(card);
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  ignore(cudaStreamIsCapturing(stream, &capture));
  cudaEvent_t event = nullptr;
  if (capture == cudaStreamCaptureStatusNone) ignore(cudaEventCreate(&event));
  if (event == nullptr) return nullptr;
  ignore(cudaEventRecord(event, stream));
  return {event, [](cudaEvent_t done) { ignore(cudaEventDestroy(done)); }};
}

TENSORLAB_COMPILED double seconds_between(void* first, void* second) {
  const auto from = static_cast<cudaEvent_t>(first), to = static_cast<cudaEvent_t>(second);
  TENSORLAB_CUDA_CALL(cudaEventSynchronize, from);
  TENSORLAB_CUDA_CALL(cudaEventSynchronize, to);
  float milliseconds = 0;
  TENSORLAB_CUDA_CALL(cudaEventElapsedTime, &milliseconds, from, to);
  return milliseconds / 1000;
}
#endif

}  // namespace tensorlab::detail::gpu
