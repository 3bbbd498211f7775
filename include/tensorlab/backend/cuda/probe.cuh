// Finds out whether a card can be used, and says why not.
#pragma once

#include <dlfcn.h>

#include <optional>
#include <string>
#include <vector>

#include "tensorlab/backend/card_problems.hpp"
#include "tensorlab/backend/cards.hpp"
#include "tensorlab/backend/cuda/status.cuh"
#include "tensorlab/base/prebuilt.hpp"

namespace tensorlab::detail::gpu {

/// The architectures that the library's kernels were compiled for.
std::vector<int> built_architectures();
/// Whether the current card can run those kernels.
cudaError_t probe_kernels();
/// Of those architectures, the one whose code the current GPU runs.
int architecture_of_kernels();

struct Driver {
  int version = 0;  ///< 0 if there is none.
  int cards = 0;
  cudaError_t status = cudaGetDeviceCount(&cards);

  Driver() {
    ignore(status);
    ignore(cudaDriverGetVersion(&version));
  }

  [[nodiscard]] std::optional<Problem> problem() const;
};

/// Whether the driver or the hardware shows a card, usable or not.
bool card_is_present();

/// It is asked by name, so that a program that does not use the library need not link it.
card_problem::Library loaded_library(const char* name, const std::string& prefix);

inline card_problem::Library loaded_cudnn() { return loaded_library("cuDNN", "cudnn"); }
inline card_problem::Library loaded_cublas() { return loaded_library("cuBLAS", "cublas"); }

/// Makes `card` current, and says why it cannot be used, if it cannot. The driver must show it.
std::optional<Problem> problem_of_card(int card, const cudaDeviceProp& properties);

/// What a slot means unless it was bound. In a job, slot 0 is the rank's own card.
int usual_card(int slot);

/// Makes `card` current and returns its properties, or throws the cause and the remedy.
cudaDeviceProp open_card(int card);

#if !defined(TENSORLAB_PREBUILT_CUDA)
template <int = 0>
__global__ void probe_kernel() {}

TENSORLAB_COMPILED int architecture_of_kernels() {
  cudaFuncAttributes attributes{};
  TENSORLAB_CUDA_CALL(cudaFuncGetAttributes, &attributes, probe_kernel<>);
  return attributes.ptxVersion;
}

TENSORLAB_COMPILED std::vector<int> built_architectures() {
  std::vector<int> architectures{__CUDA_ARCH_LIST__};
  for (int& architecture : architectures) architecture /= 10;
  return architectures;
}

TENSORLAB_COMPILED cudaError_t probe_kernels() {
  cudaFuncAttributes attributes{};
  return cudaFuncGetAttributes(&attributes, probe_kernel<>);
}

TENSORLAB_COMPILED bool card_is_present() {
  const Driver driver;
  const bool is_unsure =
      driver.status != cudaSuccess && driver.status != cudaErrorNoDevice && driver.status != cudaErrorStubLibrary;
  return driver.cards > 0 || (driver.version > 0 && is_unsure) || machine_has_nvidia_card();
}

TENSORLAB_COMPILED int usual_card(int slot) {
  const JobPlace& place = job_place();
  if (slot != 0 || place.size == 1) return slot;
  const Driver driver;
  // A scheduler may show each rank nothing but its own.
  if (driver.problem() || (driver.cards == 1 && std::getenv("CUDA_VISIBLE_DEVICES") != nullptr)) return 0;
  if (place.local_rank < driver.cards) return place.local_rank;
  fail<DeviceError>("cuda: ", card_problem::too_many_ranks(place.local_size, driver.cards));
}

TENSORLAB_COMPILED cudaDeviceProp open_card(int card) {
  const Driver driver;
  if (const auto problem = driver.problem()) fail<DeviceError>("cuda: ", *problem);
  if (card >= driver.cards) fail<DeviceError>("cuda:", card, ": ", card_problem::no_such_card(driver.cards));
  cudaDeviceProp properties{};
  TENSORLAB_CUDA_CALL(cudaGetDeviceProperties, &properties, card);
  if (const auto problem = problem_of_card(card, properties)) fail<DeviceError>("cuda:", card, ": ", *problem);
  return properties;
}

TENSORLAB_COMPILED std::optional<Problem> Driver::problem() const {
  if (version == 0) return card_problem::no_driver(machine_has_nvidia_card());
  if (status == cudaErrorInsufficientDriver) return card_problem::old_driver(version, CUDART_VERSION);
  if (status == cudaErrorNoDevice || (status == cudaSuccess && cards == 0)) return card_problem::no_card();
  if (status != cudaSuccess) return card_problem::broken_driver(cudaGetErrorString(status));
  return std::nullopt;
}

TENSORLAB_COMPILED card_problem::Library loaded_library(const char* name, const std::string& prefix) {
  card_problem::Library library{name};
  const auto property = reinterpret_cast<int (*)(int, int*)>(::dlsym(RTLD_DEFAULT, (prefix + "GetProperty").c_str()));
  const auto cuda = reinterpret_cast<std::size_t (*)()>(::dlsym(RTLD_DEFAULT, (prefix + "GetCudartVersion").c_str()));
  if (property == nullptr || cuda == nullptr) return library;
  for (const int part : {MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL}) {
    int value = 0;
    property(part, &value);
    library.version = 100 * library.version + value;
  }
  library.cuda = static_cast<std::int64_t>(cuda());
  return library;
}

TENSORLAB_COMPILED std::optional<Problem> problem_of_card(int card, const cudaDeviceProp& properties) {
  const int architecture = 10 * properties.major + properties.minor;
  cudaError_t status = cudaSetDevice(card);
  if (status == cudaSuccess) status = probe_kernels();
  ignore(status);
  for (const cudaError_t misfit : {cudaErrorNoKernelImageForDevice, cudaErrorInvalidDeviceFunction,
                                   cudaErrorUnsupportedPtxVersion, cudaErrorInvalidPtx, cudaErrorJitCompilerNotFound}) {
    if (status != misfit) continue;
    return card_problem::wrong_architecture(properties.name, architecture, built_architectures(), Driver().version,
                                            CUDART_VERSION);
  }
  if (status != cudaSuccess) return card_problem::cannot_open(properties.name, cudaGetErrorString(status));
  for (const card_problem::Library& library : {loaded_cudnn(), loaded_cublas()}) {
    if (auto problem = card_problem::misfit(library, CUDART_VERSION)) return problem;
  }
  return card_problem::dropped_by(loaded_cudnn(), properties.name, architecture);
}
#endif

}  // namespace tensorlab::detail::gpu
