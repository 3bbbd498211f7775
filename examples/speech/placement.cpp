// From the names of a device and a dtype to the commands built for them. nvcc compiles this where there is CUDA.
#include <iostream>
#include <tensorlab/core/with_device.hpp>

#include "commands.hpp"

namespace tl = tensorlab;

Commands choose_commands(const std::string& device, const std::string& dtype) {
  return tl::with_device(device, [&]<class Device>(Device) {
    std::cerr << "device: " + tl::describe_device<Device>() + '\n';
    if constexpr (std::is_same_v<Device, tl::Cpu>) {
      if (dtype != "float") throw tl::Error("--dtype " + dtype + " needs a GPU; the CPU computes in float");
      return on_cpu();
    } else {
      return dtype == "bf16" ? on_cuda_bf16() : dtype == "half" ? on_cuda_half() : on_cuda_float();
    }
  });
}
