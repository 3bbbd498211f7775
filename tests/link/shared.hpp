// What device.cu, which nvcc builds, offers to host.cpp, which the host compiler builds.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <tensorlab/core/placement.hpp>
#include <vector>

namespace tl = tensorlab;

namespace mixed {

using HostTensor = tl::Tensor<float, tl::Cpu>;
using GpuTensor = tl::Tensor<float, tl::Cuda<0>>;

/// A macro, so that each compiler works the sizes out for itself.
#define MIXED_SIZES                                                                                           \
  std::vector<std::size_t> {                                                                                  \
    sizeof(tl::half), sizeof(tl::bf16), sizeof(tl::Shape), sizeof(tl::Memory), sizeof(tl::detail::Storage),   \
        sizeof(tl::detail::TensorData), sizeof(tl::detail::Node), sizeof(tl::detail::Leaf<float, tl::Cpu>),   \
        sizeof(tl::detail::cpu::Allocator), sizeof(mixed::HostTensor), sizeof(tl::Padded<float, tl::Cuda<0>>) \
  }

/// Both files give this to `with_device`, whose instantiations the linker must still keep apart.
struct NameOfDevice {
  template <class Device>
  std::string operator()(Device /*device*/) const {
    return Device::name();
  }
};

std::vector<std::size_t> sizes();
bool supports_cuda();
bool records_gradients();
std::int64_t allocated_bytes();
std::string chosen_device(const std::string& name);

HostTensor new_leaf(std::int64_t size);
/// x through bf16 and back, on the Cpu.
HostTensor rounded(const HostTensor& x);
void backward_with_twos(const HostTensor& x);

GpuTensor to_gpu(const HostTensor& x);
HostTensor to_host(const GpuTensor& x);

}  // namespace mixed
