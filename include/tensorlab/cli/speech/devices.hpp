// The models' code for each device. It is the only part of the command line that depends on a dtype or a device.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>

#include "tensorlab/cli/speech/program.hpp"
// A file that is built with MPI installs the transport by including this.
#include "tensorlab/distributed/rendezvous.hpp"
#include "tensorlab/speech/engine.hpp"
#include "tensorlab/tensorlab.hpp"

namespace tensorlab::detail::cli {
inline namespace TENSORLAB_COMPILER {

template <class Device>
std::string open_device(const Placement& placement) {
  return with_device<Device>(placement.device, [&](Device /*device*/) {
    std::string description = describe_device<Device>();
    if (placement.memory_bytes) set_memory_limit<Device>(*placement.memory_bytes);
    return description;
  });
}

/// The engine for the one of the dtypes that `--dtype` names.
template <class Models, class Device, class T, class... Rest>
speech::Engine engine_named(const std::string& dtype) {
  static_assert(std::is_same_v<T, float> || std::is_same_v<T, half> || std::is_same_v<T, bf16>,
                "run_command_line: the GPU's dtypes are float, half and bf16");
  constexpr std::string_view name = std::is_same_v<T, float> ? "float" : std::is_same_v<T, half> ? "half" : "bf16";
  if (dtype == name) {
    if constexpr (computes<T, Device>) {
      return speech::engine_for<T, Device, Models>();
    } else {
      throw Error("--dtype bf16 needs a build for sm_80 or newer; use half or float");
    }
  }
  if constexpr (sizeof...(Rest) > 0) {
    return engine_named<Models, Device, Rest...>(dtype);
  } else if constexpr (std::is_same_v<Device, Cpu>) {
    throw Error("--dtype " + dtype + " needs a GPU; the CPU computes in float");
  } else {
    throw Error("--dtype " + dtype + " is not among the dtypes that this program gives to run_command_line");
  }
}

template <class Models = speech::BuiltInModels, class Device = Cpu>
constexpr DeviceCode cpu_code() {
  return {has_card, open_device<Device>, engine_named<Models, Device, float>};
}

#if defined(TENSORLAB_HAS_CUDA)
/// Without `Dtypes`, it is for all three.
template <class Models = speech::BuiltInModels, class... Dtypes>
constexpr DeviceCode cuda_code() {
  if constexpr (sizeof...(Dtypes) == 0) {
    return cuda_code<Models, float, half, bf16>();
  } else {
    return {has_card, open_device<Cuda<0>>, engine_named<Models, Cuda<0>, Dtypes...>};
  }
}
#endif

/// `Program::load_cuda` for a program that holds the code itself.
template <class Models, class... Dtypes>
const DeviceCode* linked_cuda_code(bool /*needed*/) {
#if defined(TENSORLAB_HAS_CUDA)
  static constexpr DeviceCode code = cuda_code<Models, Dtypes...>();
  return &code;
#else
  return nullptr;
#endif
}

}  // namespace TENSORLAB_COMPILER
}  // namespace tensorlab::detail::cli
