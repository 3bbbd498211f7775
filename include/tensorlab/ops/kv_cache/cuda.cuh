// Changing a key/value cache on Cuda.
#pragma once

#include <algorithm>

#include "tensorlab/ops/attention/packs.cuh"
#include "tensorlab/ops/kv_cache/op.hpp"

namespace tensorlab {
namespace detail::gpu {

/// The blocks along y share a line, and move N elements in each access.
template <class T, int N>
__global__ void copy_frames_kernel(CopyFrames<T> copy) {
  const std::int64_t packs = copy.depth / N;
  for (std::int64_t n = blockIdx.x; n < copy.lines(); n += gridDim.x) {
    const auto line = copy.line(n);
    for (std::int64_t i = blockIdx.y * blockDim.x + threadIdx.x; i < line.frames * packs; i += gridDim.y * blockDim.x) {
      const std::int64_t t = quotient(i, packs), column = (i - t * packs) * N;
      store_pack(line.to + t * line.to_stride + column,
                 line.from != nullptr ? load_pack<N>(line.from + t * line.from_stride + column) : Pack<T, N>{});
    }
    if (blockIdx.y == 0 && threadIdx.x == 0) copy.finish(n);
  }
}

}  // namespace detail::gpu

template <>
struct Kernel<op::KvCache, backend::Cuda> {
  template <class T, class Plan>
  static void run(CudaContext& context, std::int64_t batch, const Plan& plan) {
    for_each_index(context, batch, detail::WithFault<Plan>{plan, context.fault()});
  }

  template <class T>
  static void run(CudaContext& context, const detail::CopyFrames<T>& copy) {
    using namespace detail::gpu;
    bool in_packs = true;
    for (int i = 0; i < 2; ++i) {
      in_packs = in_packs && has_whole_packs(copy.to[i], copy.depth) && has_whole_packs(copy.from[i], copy.depth);
    }
    const unsigned lines = blocks_for(context, copy.lines(), 1);
    const unsigned all =
        blocks_for(context, copy.lines() * copy.most_frames * copy.depth, block_threads * pack_size<T>);
    const auto kernel = in_packs ? copy_frames_kernel<T, pack_size<T>> : copy_frames_kernel<T, 1>;
    kernel<<<dim3(lines, std::max(all / lines, 1U)), block_threads, 0, context.stream()>>>(copy);
  }
};

}  // namespace tensorlab
