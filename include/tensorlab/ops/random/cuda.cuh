// Random numbers on Cuda. The state is in device memory, so a captured graph draws new numbers at each replay.
#pragma once

#include <array>
#include <memory>
#include <mutex>

#include "tensorlab/backend/cuda/elementwise.cuh"
#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/base/registry.hpp"
#include "tensorlab/ops/random/op.hpp"

namespace tensorlab {
namespace detail::gpu {

struct SetRngState {
  RngState* state;
  RngState value;
  __device__ void operator()(std::int64_t /*only*/) const { *state = value; }
};

struct RestoreRngState {
  RngState* state;
  const std::uint64_t* key;
  __device__ void operator()(std::int64_t /*only*/) const { *state = {key[0], key[1]}; }
};

struct TakeRngState {
  RngState* state;
  std::uint64_t* key;
  std::uint64_t draws;

  __device__ void operator()(std::int64_t /*only*/) const {
    key[0] = state->seed;
    // Atomic, because several streams may draw at once.
    key[1] = atomicAdd(reinterpret_cast<unsigned long long*>(&state->draws), draws);
  }
};

/// The first draw may be inside a capture, and the graph must not reset the state. So this uses a stream of its own.
inline RngState* new_rng_state(const RngState& initial) {
  const OutsideCapture outside;
  cudaStream_t stream = nullptr;
  TENSORLAB_CUDA_CALL(cudaStreamCreateWithFlags, &stream, cudaStreamNonBlocking);
  const auto destroy = [](cudaStream_t done) { ignore(cudaStreamDestroy(done)); };
  const std::unique_ptr<CUstream_st, decltype(destroy)> owner(stream, destroy);
  RngState* state = nullptr;
  TENSORLAB_CUDA_CALL(cudaMalloc, &state, sizeof(RngState));
  TENSORLAB_CUDA_CALL(cudaMemcpyAsync, state, &initial, sizeof(RngState), cudaMemcpyHostToDevice, stream);
  TENSORLAB_CUDA_CALL(cudaStreamSynchronize, stream);
  return state;
}

/// Made on first use and never freed, like the slot itself.
TENSORLAB_SHARED inline RngState* rng_state(const Context& context) {
  static std::array<RngState*, max_cuda_slots> states{};
  auto& generators = Generators::instance();
  const std::scoped_lock lock(generators.mutex);
  RngState*& state = states[context.slot()];
  if (state == nullptr) {
    state = context.with_room([&] { return new_rng_state({.seed = generators.seed}); });
    generators.reseed_others.emplace_back([slot = context.slot(), state](RngState value) {
      Context opened(slot);
      for_each_index(opened, 1, SetRngState{state, value});
      opened.finish();
    });
  }
  return state;
}

/// Each thread makes four adjacent elements at a time, which take a whole number of Philox blocks.
template <class Distribution, class T, class... In>
__global__ void draw_kernel(const std::uint64_t* key, std::int64_t count, bool aligned, Distribution distribution,
                            T* out, const In*... in) {
  constexpr int step = Distribution::words;
  const RngState state{key[0], key[1]};
  for (std::int64_t first = 4 * thread_index(); first < count; first += 4 * thread_count()) {
    std::uint32_t words[4 * step];
#pragma unroll
    for (int block = 0; block < step; ++block) {
      const auto bits = philox_words(state.seed, state.draws, first / 4 * step + block);
#pragma unroll
      for (int k = 0; k < 4; ++k) words[4 * block + k] = bits[k];
    }
    if (aligned && first + 4 <= count) {
      const auto draw_pack = [&](const Pack<In, 4>&... packs) {
        Pack<T, 4> result;
#pragma unroll
        for (int k = 0; k < 4; ++k) result.values[k] = distribution(words + k * step, packs.values[k]...);
        return result;
      };
      store_pack<4>(out + first, draw_pack(load_pack<4>(in + first)...));
    } else {
#pragma unroll
      for (int k = 0; k < 4; ++k) {
        if (first + k < count) out[first + k] = distribution(words + k * step, in[first + k]...);
      }
    }
  }
}

struct DrawKernel {
  template <class T, class Distribution, class... In>
  static void run(Context& context, const std::uint64_t* key, std::int64_t count, const Distribution& distribution,
                  T* out, const In*... in) {
    if (count == 0) return;
    const auto addresses = (reinterpret_cast<std::uintptr_t>(out) | ... | reinterpret_cast<std::uintptr_t>(in));
    draw_kernel<<<blocks_for(context, count, 16 * block_threads), block_threads, 0, context.stream()>>>(
        key, count, addresses % alignof(Pack<T, 4>) == 0, distribution, out, in...);
  }
};

}  // namespace detail::gpu

template <>
struct Kernel<op::Generator, backend::Cuda> {
  template <class T>
  static void run(CudaContext& context, T* key, std::uint64_t draws) {
    for_each_index(context, 1, detail::gpu::TakeRngState{rng_state(context), key, draws});
  }

  template <class T>
  static void run(CudaContext& context, RngState state) {
    for_each_index(context, 1, detail::gpu::SetRngState{rng_state(context), state});
  }

  template <class T>
  static void run(CudaContext& context, const T* key) {
    for_each_index(context, 1, detail::gpu::RestoreRngState{rng_state(context), key});
  }
};

template <>
struct Kernel<op::Uniform, backend::Cuda> : detail::gpu::DrawKernel {};
template <>
struct Kernel<op::Normal, backend::Cuda> : detail::gpu::DrawKernel {};
template <>
struct Kernel<op::RandomInteger, backend::Cuda> : detail::gpu::DrawKernel {};
template <>
struct Kernel<op::Bernoulli, backend::Cuda> : detail::gpu::DrawKernel {};

}  // namespace tensorlab
