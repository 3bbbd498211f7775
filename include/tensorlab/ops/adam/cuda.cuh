// Adam's update on Cuda.
#pragma once

#include "tensorlab/backend/cuda/elementwise.cuh"
#include "tensorlab/base/registry.hpp"
#include "tensorlab/ops/adam/op.hpp"

namespace tensorlab {
namespace detail::gpu {

template <int N, class T>
__device__ void adam_update_pack(const op::Adam::Factors<T>& factors, const op::ParameterEntry<T>& entry,
                                 std::int64_t at) {
  const auto grad = load_pack<N>(entry.grad + at);
  auto value = load_pack<N>(entry.value + at);
  auto exp_avg = load_pack<N>(entry.exp_avg + at);
  auto exp_avg_sq = load_pack<N>(entry.exp_avg_sq + at);
#pragma unroll
  for (int k = 0; k < N; ++k) {
    adam_update(factors, grad.values[k], value.values[k], exp_avg.values[k], exp_avg_sq.values[k]);
  }
  store_pack<N>(entry.value + at, value);
  store_pack<N>(entry.exp_avg + at, exp_avg);
  store_pack<N>(entry.exp_avg_sq + at, exp_avg_sq);
}

template <class T>
__global__ void adam_kernel(op::ParameterTable<T> table, const op::Adam::Factors<T>* all_factors) {
  constexpr int width = pack_size<T>;
  for (std::int64_t index = blockIdx.x; index < table.chunks; index += gridDim.x) {
    const auto chunk = table.chunk(index);
    const op::Adam::Factors<T> factors = all_factors[chunk.entry];
    if (factors.skip) return;
    const op::ParameterEntry<T> entry = table.entries[chunk.entry];
    // A parameter or its gradient may be a view into a larger buffer, at any offset.
    const auto bits = [](const T* data) { return reinterpret_cast<std::uintptr_t>(data); };
    const bool aligned =
        (bits(entry.grad) | bits(entry.value) | bits(entry.exp_avg) | bits(entry.exp_avg_sq)) % 16 == 0;
    const std::int64_t packs = aligned ? chunk.count / width : 0;
    for (std::int64_t i = threadIdx.x; i < packs; i += block_threads) {
      adam_update_pack<width>(factors, entry, chunk.offset + i * width);
    }
    for (std::int64_t i = packs * width + threadIdx.x; i < chunk.count; i += block_threads) {
      adam_update_pack<1>(factors, entry, chunk.offset + i);
    }
  }
}

}  // namespace detail::gpu

template <>
struct Kernel<op::Adam, backend::Cuda> {
  using dtypes = Types<float, double>;

  template <class T>
  static void run(CudaContext& context, const op::Adam::Arguments<T>& arguments) {
    using namespace detail::gpu;
    for_each_index(context, std::max<std::int64_t>(arguments.table.size, 1), detail::BeginAdamStep<T>{arguments});
    const unsigned blocks = blocks_for(context, arguments.table.chunks, 1);
    adam_kernel<<<blocks, block_threads, 0, context.stream()>>>(arguments.table, arguments.workspace);
  }
};

}  // namespace tensorlab
