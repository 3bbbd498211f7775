// What Cuda kernels are launched with.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "tensorlab/backend/cuda/runtime.cuh"
#include "tensorlab/base/cuda_tuning.hpp"

namespace tensorlab {
namespace detail::gpu {

inline constexpr int block_threads = 256;
inline constexpr int warp_threads = 32;

/// Enough blocks for `count` items at `per_block` each, but no more than keep the card busy: kernels loop.
inline unsigned blocks_for(const Context& context, std::int64_t count, std::int64_t per_block = block_threads) {
  const std::int64_t most = tuning.blocks_per_multiprocessor * context.properties().multiProcessorCount;
  return static_cast<unsigned>(std::clamp<std::int64_t>(ceil_div(count, per_block), 1, most));
}

/// The most blocks that leave sums for a second kernel to add up.
inline std::int64_t summing_blocks(const Context& context) {
  return tuning.summing_blocks_per_multiprocessor * context.properties().multiProcessorCount;
}

#if defined(__CUDACC__)
__device__ inline std::int64_t thread_index() { return std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ inline std::int64_t thread_count() { return std::int64_t{gridDim.x} * blockDim.x; }
__device__ inline int lane_index() { return static_cast<int>(threadIdx.x) % warp_threads; }
__device__ inline int warp_index() { return static_cast<int>(threadIdx.x) / warp_threads; }

template <class F>
__global__ void for_each_index_kernel(std::int64_t count, F f) {
  for (std::int64_t i = thread_index(); i < count; i += thread_count()) f(i);
}

/// Calls `f(i)` on the device for each i below `count`, in any order.
template <class F>
void for_each_index(Context& context, std::int64_t count, const F& f) {
  if (count > 0) for_each_index_kernel<<<blocks_for(context, count), block_threads, 0, context.stream()>>>(count, f);
}
#else
template <class F>
void for_each_index(Context& /*context*/, std::int64_t /*count*/, const F& /*f*/) {
  constexpr bool is_compiled = std::is_void_v<F>;
  static_assert(is_compiled, "tensorlab: your own kernels and functors need nvcc");
}
#endif

/// Runs one of CUB's device algorithms: `call(workspace, bytes)` first asks for the size, and then does the work.
template <class Call>
void with_workspace(Context& context, const char* algorithm, const Call& call) {
  std::size_t bytes = 0;
  check(call(nullptr, bytes), algorithm);
  check(call(context.allocate(bytes).get(), bytes), algorithm);
}

}  // namespace detail::gpu

using detail::gpu::for_each_index;

}  // namespace tensorlab
