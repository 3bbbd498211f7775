// Turns the CUDA runtime's statuses into exceptions.
#pragma once

#include <cuda_runtime.h>

#include "tensorlab/base/error.hpp"

namespace tensorlab::detail::gpu {

inline void check(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  (void)cudaGetLastError();  // or the next launch would report it again
  fail<DeviceError>(call, ": ", cudaGetErrorString(status), " (", cudaGetErrorName(status), ")");
}

/// For destructors, which cannot throw. A broken device fails the next checked call too.
inline void ignore(cudaError_t status) {
  if (status != cudaSuccess) (void)cudaGetLastError();
}

/// Makes a card current while it lives.
class OnCard {
 public:
  explicit OnCard(int card) {
    ignore(cudaGetDevice(&previous_));
    ignore(cudaSetDevice(card));
  }
  ~OnCard() { ignore(cudaSetDevice(previous_)); }
  OnCard(const OnCard&) = delete;
  OnCard& operator=(const OnCard&) = delete;

 private:
  int previous_ = 0;
};

/// Lets this thread allocate and query events while a stream is being captured.
class OutsideCapture {
 public:
  OutsideCapture() { ignore(cudaThreadExchangeStreamCaptureMode(&mode_)); }
  ~OutsideCapture() { ignore(cudaThreadExchangeStreamCaptureMode(&mode_)); }
  OutsideCapture(const OutsideCapture&) = delete;
  OutsideCapture& operator=(const OutsideCapture&) = delete;

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

}  // namespace tensorlab::detail::gpu

#define TENSORLAB_CUDA_CALL(function, ...) ::tensorlab::detail::gpu::check(function(__VA_ARGS__), #function)
