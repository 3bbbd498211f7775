// Elementwise kernels over strided operands.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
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

template <int N>
__device__ auto offsets_of(const Loop<N>& loop, std::int64_t i) {
  return loop.count >> 32 == 0 ? loop.offsets(static_cast<std::uint32_t>(i)) : loop.offsets(i);
}

/// The loop whose steps along `axis` are `size` times as long. The last may be partial.
template <int N>
Loop<N> in_groups(Loop<N> loop, int axis, std::int64_t size) {
  loop.count /= loop.sizes[axis];
  loop.sizes[axis] = ceil_div(loop.sizes[axis], size);
  loop.count *= loop.sizes[axis];
  for (std::int64_t& stride : loop.strides[axis]) stride *= size;
  return loop;
}

template <class F, int... K, class Out, class... In>
__device__ void map_at(const std::array<std::int64_t, sizeof...(K) + 1>& at,
                       std::integer_sequence<int, K...> /*inputs*/, const F& f, Out* out, const In*... in) {
  out[at[0]] = f(in[at[K + 1]]...);
}

/// One element at a time, for any strides.
template <class F, class Out, class... In>
__global__ void strided_kernel(const TENSORLAB_GRID_CONSTANT Loop<sizeof...(In) + 1> loop, F f, Out* out,
                               const In*... in) {
  for (std::int64_t i = thread_index(); i < loop.count; i += thread_count())
    map_at(offsets_of(loop, i), std::make_integer_sequence<int, sizeof...(In)>{}, f, out, in...);
}

/// A loop in packs along its first axis, and in groups of rows along its second.
template <int N>
struct PackedLoop {
  Loop<N> groups;
  typename Loop<N>::Offsets row_strides;
  std::int64_t rows;  ///< Of the whole second axis.
  int group_rows;
};

/// N adjacent elements, or one element N times.
template <int N, class T>
__device__ Pack<T, N> load_or_repeat(const T* data, bool repeats) {
  if (!repeats) return load_pack<N>(data);
  Pack<T, N> pack;
  pack.values[0] = *data;
#pragma unroll
  for (int lane = 1; lane < N; ++lane) pack.values[lane] = pack.values[0];
  return pack;
}

template <int N, class F, int... K, class Out, class... In>
__device__ void map_rows(const PackedLoop<sizeof...(K) + 1>& loop, std::int64_t i,
                         std::integer_sequence<int, K...> /*inputs*/, const F& f, Out* out, const In*... in) {
  const auto at = offsets_of(loop.groups, i);
  int rows = loop.group_rows;
  if (rows > 1) {
    const std::int64_t band = quotient(i, loop.groups.sizes[0]), bands = loop.groups.sizes[1];
    rows =
        static_cast<int>(math::smaller<std::int64_t>(loop.rows - (band - quotient(band, bands) * bands) * rows, rows));
  }
  [&](Pack<In, N>... packs) {
#pragma unroll 1
    for (int row = 0; row < rows; ++row) {
      ((row == 0 || loop.row_strides[K + 1] != 0
            ? void(packs = load_or_repeat<N>(in + at[K + 1] + row * loop.row_strides[K + 1],
                                             loop.groups.strides[0][K + 1] == 0))
            : void()),
       ...);
      store_pack<N>(out + at[0] + row * loop.row_strides[0], map_packs<N, F, Out>(f, packs...));
    }
  }(Pack<In, N>{}...);
}

/// By vector accesses. An operand that is the same for a group of rows is read once for all of them.
template <int N, class F, class Out, class... In>
__global__ void packed_kernel(const TENSORLAB_GRID_CONSTANT PackedLoop<sizeof...(In) + 1> loop, F f, Out* out,
                              const In*... in) {
  for (std::int64_t i = thread_index(); i < loop.groups.count; i += thread_count())
    map_rows<N>(loop, i, std::make_integer_sequence<int, sizeof...(In)>{}, f, out, in...);
}

/// `places` are the operands' addresses, counted in their own elements. It gives nothing unless each row is whole
/// packs, which are aligned, or for an input one repeated element.
template <int N>
[[gnu::noinline]] std::optional<PackedLoop<N>> packed_loop(const Context& context, const Loop<N>& loop, int width,
                                                           const std::array<std::uintptr_t, N>& places) {
  if (width == 1 || loop.sizes[0] % width != 0 || loop.strides[0][0] != 1) return std::nullopt;
  bool repeats_rows = false;
  for (int k = 0; k < N; ++k) {
    if (loop.strides[0][k] == 0) continue;
    std::uintptr_t bits = places[k];
    for (int axis = 1; axis < loop.rank; ++axis) bits |= loop.strides[axis][k];
    if (loop.strides[0][k] != 1 || bits % width != 0) return std::nullopt;
    repeats_rows = repeats_rows || (loop.rank > 1 && loop.strides[1][k] == 0);
  }
  const Loop<N> packs = in_groups(loop, 0, width);
  const cudaDeviceProp& card = context.properties();
  const std::int64_t spare = packs.count / (std::int64_t{card.multiProcessorCount} * card.maxThreadsPerMultiProcessor);
  const int rows = repeats_rows ? static_cast<int>(std::clamp<std::int64_t>(spare, 1, tuning.broadcast_rows)) : 1;
  return PackedLoop<N>{rows > 1 ? in_groups(packs, 1, rows) : packs, loop.strides[1], loop.sizes[1], rows};
}

template <class F, class Out, class... In>
void map_loop(Context& context, Loop<sizeof...(In) + 1> loop, const F& f, Out* out, const In*... in) {
  if (loop.count == 0) return;
  constexpr int width = std::min({pack_size<Out>, pack_size<In>...});
  // A complex number may lie half a place off.
  const auto place = []<class U>(const U* data) {
    const auto address = reinterpret_cast<std::uintptr_t>(data);
    return address % sizeof(U) == 0 ? address / sizeof(U) : 1;
  };
  // The last few elements of a long run get a launch of their own, so that the others can go in packs.
  constexpr std::int64_t long_run = 1 << 16;
  const std::int64_t tail = loop.rank == 1 && loop.count >= long_run ? loop.count % width : 0;
  auto body = loop;
  body.count -= tail;
  body.sizes[0] -= tail;
  if constexpr (width > 1) {
    if (const auto packed = packed_loop<sizeof...(In) + 1>(context, body, width, {place(out), place(in)...})) {
      packed_kernel<width>
          <<<blocks_for(context, packed->groups.count), block_threads, 0, context.stream()>>>(*packed, f, out, in...);
      if (tail == 0) return;
      [[maybe_unused]] int k = 0;
      out += body.count;
      ((in += body.count * loop.strides[0][++k]), ...);
      loop.count = loop.sizes[0] = tail;
    }
  }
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
