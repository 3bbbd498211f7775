// Elementwise kernels over strided operands.
#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "tensorlab/backend/cuda/launch.cuh"
#include "tensorlab/base/convert.hpp"
#include "tensorlab/base/view.hpp"

// Lets a kernel index an array among its arguments without a copy in each thread.
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 700
#define TENSORLAB_GRID_CONSTANT __grid_constant__
#else
#define TENSORLAB_GRID_CONSTANT
#endif

namespace tensorlab::detail::gpu {

/// N elements that move in one access.
template <class T, int N>
struct alignas(sizeof(T) * N) Pack {
  T values[N];
};

/// The elements in a 16-byte access.
template <class T>
inline constexpr int pack_size = 16 / sizeof(T);

template <class... Pointers>
bool aligned_for_packs(const Pointers*... pointers) {
  return ((reinterpret_cast<std::uintptr_t>(pointers) % 16 == 0) && ...);
}

template <int N, class T>
__device__ Pack<T, N> load_pack(const T* data) {
  return *reinterpret_cast<const Pack<T, N>*>(data);
}

template <int N, class T>
__device__ void store_pack(T* data, const Pack<T, N>& pack) {
  *reinterpret_cast<Pack<T, N>*>(data) = pack;
}

/// Divides in 32 bits where the numbers allow, which is several times faster.
__device__ inline std::int64_t quotient(std::int64_t a, std::int64_t b) {
  return ((a | b) >> 32) == 0 ? static_cast<std::uint32_t>(a) / static_cast<std::uint32_t>(b) : a / b;
}

template <int N, class F, class Out, class... In>
__device__ Pack<Out, N> map_packs(const F& f, const Pack<In, N>&... in) {
  Pack<Out, N> result;
#pragma unroll
  for (int lane = 0; lane < N; ++lane) result.values[lane] = f(in.values[lane]...);
  return result;
}

/// The first `packs` groups of N elements go by vector access, the rest one by one.
template <int N, class F, class Out, class... In>
__global__ void flat_kernel(std::int64_t count, std::int64_t packs, F f, Out* out, const In*... in) {
  for (std::int64_t i = thread_index(); i < packs; i += thread_count()) {
    store_pack<N>(out + i * N, map_packs<N, F, Out>(f, load_pack<N>(in + i * N)...));
  }
  for (std::int64_t i = packs * N + thread_index(); i < count; i += thread_count()) out[i] = f(in[i]...);
}

/// out[i] = f(in[i]...) for `count` adjacent elements.
template <class F, class Out, class... In>
void map_flat(Context& context, std::int64_t count, const F& f, Out* out, const In*... in) {
  if (count == 0) return;
  constexpr int width = std::min({pack_size<Out>, pack_size<In>...});
  const std::int64_t packs = aligned_for_packs(out, in...) ? count / width : 0;
  const unsigned blocks = blocks_for(context, packs > 0 ? packs : count);
  flat_kernel<width><<<blocks, block_threads, 0, context.stream()>>>(count, packs, f, out, in...);
}

template <class F, int... K, class Out, class... In>
__device__ void map_at(const std::array<std::int64_t, sizeof...(K) + 1>& at,
                       std::integer_sequence<int, K...> /*inputs*/, const F& f, Out* out, const In*... in) {
  out[at[0]] = f(in[at[K + 1]]...);
}

template <class F, class Out, class... In>
__global__ void strided_kernel(const TENSORLAB_GRID_CONSTANT Loop<sizeof...(In) + 1> loop, F f, Out* out,
                               const In*... in) {
  for (std::int64_t i = thread_index(); i < loop.count; i += thread_count()) {
    const auto at = loop.count >> 32 == 0 ? loop.offsets(static_cast<std::uint32_t>(i)) : loop.offsets(i);
    map_at(at, std::make_integer_sequence<int, sizeof...(In)>{}, f, out, in...);
  }
}

template <class F, class Out, class... In>
void map_loop(Context& context, const Loop<sizeof...(In) + 1>& loop, const F& f, Out* out, const In*... in) {
  if (loop.is_flat() || loop.count == 0) return map_flat(context, loop.count, f, out, in...);
  strided_kernel<<<blocks_for(context, loop.count), block_threads, 0, context.stream()>>>(loop, f, out, in...);
}

template <class Out, class F>
struct InComputeType {
  F f;

  template <class... In>
  __device__ Out operator()(In... in) const {
    return convert<Out>(f(convert<Compute<In>>(in)...));
  }
};

/// out = f(in...), for operands of one shape.
template <bool Vectors, class F, class Out, class... In>
void map_elements(Context& context, std::bool_constant<Vectors> /*for_cpu*/, const F& f, const View<Out>& out,
                  const In&... in) {
  const Loop<sizeof...(In) + 1> loop(out.shape, {&out.strides, &in.strides...});
  map_loop(context, loop, InComputeType<Plain<Out>, F>{f}, plain(out.data), plain(in.data)...);
}

}  // namespace tensorlab::detail::gpu
