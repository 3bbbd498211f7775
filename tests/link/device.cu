#include <tensorlab/core/with_device.hpp>

#include "link/shared.hpp"

namespace mixed {

std::vector<std::size_t> sizes() { return MIXED_SIZES; }
bool supports_cuda() { return tl::supports<tl::op::Copy, float, tl::Cuda<0>>; }
bool records_gradients() { return tl::is_grad_enabled(); }
std::int64_t allocated_bytes() { return tl::memory_stats<tl::Cpu>().allocated_bytes; }

std::string chosen_device(const std::string& name) { return tl::with_device(name, NameOfDevice{}); }

HostTensor new_leaf(std::int64_t size) { return tl::full<float>({size}, 257).requires_grad_(); }
HostTensor rounded(const HostTensor& x) { return tl::cast<float>(tl::cast<tl::bf16>(x)); }
void backward_with_twos(const HostTensor& x) { x.backward(tl::full<float>(x.shape(), 2)); }

GpuTensor to_gpu(const HostTensor& x) { return tl::to<tl::Cuda<0>>(x); }
HostTensor to_host(const GpuTensor& x) { return tl::to<tl::Cpu>(x); }

}  // namespace mixed
