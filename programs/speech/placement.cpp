// From the names of a device and a dtype to the code built for them.
#include <tensorlab/base/tf32.hpp>

#include "../module.hpp"
#include "devices.hpp"
#include "engines.hpp"

namespace tl = tensorlab;

namespace {

#if defined(TENSORLAB_HAS_CUDA_MODULE)
constexpr bool has_cuda_module = true;
#else
constexpr bool has_cuda_module = false;
#endif

/// Null in a build without CUDA. If the module cannot be loaded, it throws where a GPU is `needed`.
const CudaModule* load_cuda_module(bool needed) {
  if (!has_cuda_module) return nullptr;
  const void* const module = symbol_of_module("speech-cuda", "tensorlab_cuda_module");
  if (module == nullptr && needed) {
    throw tl::DeviceError(tl::detail::message(
        "The code for the GPU cannot be loaded (", ::dlerror(),
        "). Install that library or add its folder to LD_LIBRARY_PATH, or pass --device cpu. tensorlab-doctor lists "
        "every library that is missing."));
  }
  return static_cast<const CudaModule*>(module);
}

/// Null if the name means the CPU.
const CudaModule* cuda_module_for(const std::string& device) {
  if (device != "auto") return tl::detail::parse_device(device).cuda ? load_cuda_module(true) : nullptr;
  const CudaModule* const cuda = load_cuda_module(tl::detail::machine_has_nvidia_card());
  return cuda != nullptr && cuda->has_card() ? cuda : nullptr;
}

tl::speech::Engine engine_of(const CudaModule* cuda, const std::string& dtype) {
  if (cuda != nullptr) return cuda->engine(dtype);
  if (dtype != "float") throw tl::Error("--dtype " + dtype + " needs a GPU; the CPU computes in float");
  return cpu_engine();
}

}  // namespace

tl::speech::Engine choose_engine(const Placement& placement) {
  tl::set_allow_tf32_conv(placement.tf32 != "off");
  tl::set_allow_tf32_matmul(placement.tf32 == "all");
  const CudaModule* const cuda = cuda_module_for(placement.device);
  (cuda != nullptr ? cuda->open : open_device<tl::Cpu>)(placement);
  return engine_of(cuda, placement.dtype);
}

tl::speech::Engine unopened_engine(const Placement& placement) {
  const bool is_for_gpu = placement.device.starts_with("cuda") || placement.dtype != "float";
  return engine_of(is_for_gpu ? load_cuda_module(true) : nullptr, placement.dtype);
}
