// From the names of a device and a dtype to the code built for them. nvcc compiles this where there is CUDA.
#include <iostream>
#include <tensorlab/base/tf32.hpp>
#include <tensorlab/core/with_device.hpp>

#include "engines.hpp"
#include "job.hpp"
#if defined(__CUDACC__)
#include <tensorlab/speech/engine.hpp>
#endif

namespace tl = tensorlab;

namespace {

tl::speech::Engine engine_on(tl::Cpu /*device*/, const std::string& dtype) {
  if (dtype != "float") throw tl::Error("--dtype " + dtype + " needs a GPU; the CPU computes in float");
  return cpu_engine();
}

#if defined(__CUDACC__)
template <class Device>
tl::speech::Engine engine_on(Device /*device*/, const std::string& dtype) {
  if (dtype == "float") return tl::speech::engine_for<float, Device>();
  if (dtype == "half") return tl::speech::engine_for<tl::half, Device>();
  if constexpr (tl::computes<tl::bf16, Device>) {
    return tl::speech::engine_for<tl::bf16, Device>();
  } else {
    throw tl::Error("--dtype bf16 needs a build for sm_80 or newer; use half or float");
  }
}
#endif

}  // namespace

tl::speech::Engine choose_engine(const Placement& placement) {
  tl::set_allow_tf32_conv(placement.tf32 != "off");
  tl::set_allow_tf32_matmul(placement.tf32 == "all");
  return tl::with_device(placement.device, [&]<class Device>(Device chosen) {
    std::cerr << rank_prefix() + "device: " + tl::describe_device<Device>() + '\n';
    if (placement.memory_bytes) tl::set_memory_limit<Device>(*placement.memory_bytes);
    return engine_on(chosen, placement.dtype);
  });
}

tl::speech::Engine unopened_engine(const Placement& placement) {
#if defined(__CUDACC__)
  if (placement.device.starts_with("cuda") || placement.dtype != "float")
    return engine_on(tl::Cuda<0>{}, placement.dtype);
#endif
  return engine_on(tl::Cpu{}, placement.dtype);
}
