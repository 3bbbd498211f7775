// Finds out whether a card can be used, and says why not.
#pragma once

#include <cstdlib>
#include <string>

#include "tensorlab/backend/cards.hpp"
#include "tensorlab/backend/cuda/status.cuh"

namespace tensorlab::detail::gpu {

template <int = 0>
__global__ void probe_kernel() {}

inline std::string version_text(int version) { return message(version / 1000, '.', version % 1000 / 10); }

/// Whether the driver or the hardware shows a card, usable or not.
inline bool card_is_present() {
  int count = 0;
  int driver = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  ignore(status);
  ignore(cudaDriverGetVersion(&driver));
  return count > 0 ||
         (driver > 0 && status != cudaSuccess && status != cudaErrorNoDevice && status != cudaErrorStubLibrary) ||
         machine_has_nvidia_card();
}

/// Makes `card` current and returns its properties, or throws the cause and the remedy.
inline cudaDeviceProp open_card(int card) {
  int count = 0;
  int driver = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  ignore(status);
  ignore(cudaDriverGetVersion(&driver));
  if (driver == 0) {
    fail<DeviceError>(machine_has_nvidia_card() ? "cuda: this machine has an NVIDIA card, but no driver is loaded; "
                                                  "install the NVIDIA driver, or choose the cpu device"
                                                : "cuda: this machine has no NVIDIA card and no NVIDIA driver");
  }
  if (status == cudaErrorInsufficientDriver) {
    fail<DeviceError>("cuda: the NVIDIA driver supports CUDA ", version_text(driver), ", but this program needs ",
                      version_text(CUDART_VERSION), "; update the driver, or rebuild with an older toolkit");
  }
  if (status == cudaErrorNoDevice || (status == cudaSuccess && count == 0)) {
    const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
    fail<DeviceError>("cuda: the NVIDIA driver finds no card",
                      visible != nullptr ? message("; CUDA_VISIBLE_DEVICES is '", visible, "'") : "");
  }
  check(status, "cuda: cudaGetDeviceCount");
  if (card >= count) fail<DeviceError>("cuda:", card, ": the driver shows only ", count_of(count, "card"));

  cudaDeviceProp properties{};
  TENSORLAB_CUDA_CALL(cudaGetDeviceProperties, &properties, card);
  TENSORLAB_CUDA_CALL(cudaSetDevice, card);
  cudaFuncAttributes attributes{};
  if (const cudaError_t loaded = cudaFuncGetAttributes(&attributes, probe_kernel<>); loaded != cudaSuccess) {
    ignore(loaded);
    fail<DeviceError>("cuda:", card, ": ", properties.name, " cannot load this program's kernels (",
                      cudaGetErrorString(loaded), "); build for it with -arch=sm_", properties.major, properties.minor);
  }
  return properties;
}

}  // namespace tensorlab::detail::gpu
