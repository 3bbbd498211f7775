// An optimizer's step on Cuda.
#pragma once

#include "tensorlab/backend/cuda/elementwise.cuh"
#include "tensorlab/base/registry.hpp"
#include "tensorlab/ops/grad_clip/chunks.cuh"
#include "tensorlab/ops/update/op.hpp"

namespace tensorlab {
namespace detail::gpu {

template <int N, class Rule, class T>
__device__ void update_pack(const StepFactors<Rule, T>& factors, const ParameterEntry<T>& entry, std::int64_t at) {
  const auto grad = load_pack<N>(entry.grad + at);
  auto value = load_pack<N>(entry.value + at);
  Pack<T, N> states[Rule::states];
#pragma unroll
  for (int s = 0; s < Rule::states; ++s)
    states[s] = entry.state[s] != nullptr ? load_pack<N>(entry.state[s] + at) : Pack<T, N>{};
#pragma unroll
  for (int lane = 0; lane < N; ++lane) {
    std::array<T, Rule::states> state;
#pragma unroll
    for (int s = 0; s < Rule::states; ++s) state[s] = states[s].values[lane];
    value.values[lane] = factors.stepped(value.values[lane], grad.values[lane], state);
#pragma unroll
    for (int s = 0; s < Rule::states; ++s) states[s].values[lane] = state[s];
  }
  store_pack<N>(entry.value + at, value);
  if constexpr (std::is_same_v<T, float>) {
    const auto narrow = [&](float x) { return entry.is_half ? half(x).bits : bf16(x).bits; };
    if (entry.prepared != nullptr)
      store_pack<N>(entry.prepared + at, map_packs<N, decltype(narrow), std::uint16_t>(narrow, value));
  }
#pragma unroll
  for (int s = 0; s < Rule::states; ++s) {
    if (entry.state[s] != nullptr) store_pack<N>(entry.state[s] + at, states[s]);
  }
}

template <class Rule, class T>
__global__ void update_kernel(ParameterTable<T> table, const StepFactors<Rule, T>* all_factors) {
  constexpr int width = pack_size<T>;
  StepFactors<Rule, T> factors;
  const auto enter = [&](std::int64_t number) { factors = read_once([&] { return all_factors[number]; }); };
  for_each_chunk(table, enter, [&](const ParameterEntry<T>& entry, const auto& chunk, std::int64_t /*index*/) {
    if (factors.skip) return;
    // A parameter or its gradient may be a view into a larger buffer, at any offset. The state is our own.
    const auto bits = [](const T* data) { return reinterpret_cast<std::uintptr_t>(data); };
    const std::int64_t packs = (bits(entry.grad) | bits(entry.value)) % 16 == 0 ? chunk.count / width : 0;
    for (std::int64_t i = threadIdx.x; i < packs; i += block_threads) {
      update_pack<width>(factors, entry, chunk.offset + i * width);
    }
    for (std::int64_t i = packs * width + threadIdx.x; i < chunk.count; i += block_threads) {
      update_pack<1>(factors, entry, chunk.offset + i);
    }
  });
}

}  // namespace detail::gpu

template <detail::UpdateRule Rule>
struct Kernel<Rule, backend::Cuda> {
  template <class T>
  static void run(CudaContext& context, const detail::Update<Rule, T>& update) {
    using namespace detail::gpu;
    for_each_index(context, std::max<std::int64_t>(update.table.size, 1), update);
    const unsigned blocks = blocks_for(context, update.table.chunks, 1);
    update_kernel<Rule, T><<<blocks, block_threads, 0, context.stream()>>>(update.table, update.factors);
  }
};

}  // namespace tensorlab
