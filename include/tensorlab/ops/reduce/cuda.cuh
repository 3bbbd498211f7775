// Cuda reductions. Each pass shortens the axis by a fixed factor and uses no atomics, so results are reproducible,
// and a long float sum is a tree of short ones.
#pragma once

#include <cub/device/device_reduce.cuh>
#include <cub/warp/warp_reduce.cuh>

#include "tensorlab/backend/cuda/elementwise.cuh"
#include "tensorlab/base/registry.hpp"
#include "tensorlab/ops/reduce/op.hpp"

namespace tensorlab {
namespace detail::gpu {

/// Elements that one thread takes in one pass.
inline constexpr std::int64_t reduce_steps = 64;

/// Turns `in` [outer, size, inner] into `partials` [outer, chunks, inner], or into `out` if there is one chunk.
template <class Reducer, class In>
struct ReducePass {
  using State = typename Reducer::State;

  ReduceGeometry geometry;
  std::int64_t chunk;
  std::int64_t chunks;
  const In* in;
  State* partials;
  typename Reducer::Out* out;

  /// Every `step`th element, from `first` on, of the chunk that gives result number `task`.
  __device__ State gather(std::int64_t task, int first, int step) const {
    const RaggedAxis& axis = geometry.axis;
    const std::int64_t part = quotient(task, axis.inner);
    const std::int64_t o = quotient(part, chunks);
    const std::int64_t begin = (part - o * chunks) * chunk;
    const std::int64_t end = std::min(begin + chunk, axis.length(o));
    const In* const column = in + o * axis.size * axis.inner + (task - part * axis.inner);
    State state = Reducer::identity();
#pragma unroll 4
    for (std::int64_t k = begin + first; k < end; k += step) {
      if constexpr (std::is_same_v<In, State>) {
        state = Reducer{}(state, column[k * axis.inner]);
      } else {
        state = Reducer{}(state, Reducer::take(column[k * axis.inner], k));
      }
    }
    return state;
  }

  __device__ void put(std::int64_t task, State state) const {
    if (chunks > 1) {
      partials[task] = state;
    } else {
      out[task] = reduced_value<Reducer>(state, geometry.count(quotient(task, geometry.axis.inner)));
    }
  }

  /// One thread for each result, which coalesces along `inner`.
  __device__ void operator()(std::int64_t task) const { put(task, gather(task, 0, 1)); }
};

/// One warp for each result, which coalesces along a row.
template <class Reducer, class In>
__global__ void reduce_rows_kernel(std::int64_t tasks, ReducePass<Reducer, In> pass) {
  using WarpReduce = cub::WarpReduce<typename Reducer::State>;
  __shared__ typename WarpReduce::TempStorage storage[block_threads / warp_threads];
  const int lane = threadIdx.x % warp_threads;
  for (std::int64_t task = thread_index() / warp_threads; task < tasks; task += thread_count() / warp_threads) {
    const auto mine = pass.gather(task, lane, warp_threads);
    const auto state = WarpReduce(storage[threadIdx.x / warp_threads]).Reduce(mine, Reducer{});
    if (lane == 0) pass.put(task, state);
    __syncwarp();
  }
}

template <class Reducer, class In>
void reduce_in_passes(Context& context, typename Reducer::Out* out, const In* in, ReduceGeometry geometry) {
  const RaggedAxis axis = geometry.axis;
  const bool by_warp = axis.inner == 1 && axis.size > 8;
  const std::int64_t chunk = reduce_steps * (by_warp ? warp_threads : 1);
  const std::int64_t chunks = std::max<std::int64_t>(1, ceil_div(axis.size, chunk));
  const std::int64_t tasks = axis.outer * chunks * axis.inner;
  if (tasks == 0) return;
  const auto partials = context.scratch<typename Reducer::State>(chunks > 1 ? tasks : 0);
  const ReducePass<Reducer, In> pass{geometry, chunk, chunks, in, partials.data(), out};
  if (by_warp) {
    reduce_rows_kernel<<<blocks_for(context, tasks * warp_threads), block_threads, 0, context.stream()>>>(tasks, pass);
  } else {
    for_each_index(context, tasks, pass);
  }
  if (chunks == 1) return;
  geometry.axis = {{axis.outer, chunks, axis.inner}};
  reduce_in_passes<Reducer>(context, out, partials.data(), geometry);
}

template <class State>
struct ToState {
  template <class T>
  __host__ __device__ State operator()(T value) const {
    return convert<State>(value);
  }
};

template <class State, class T>
void sum_everything(Context& context, State* total, const T* in, std::int64_t count) {
  with_workspace(context, "cub::DeviceReduce", [&](void* workspace, std::size_t& bytes) {
    return cub::DeviceReduce::TransformReduce(workspace, bytes, in, total, count, ::cuda::std::plus<>{},
                                              ToState<State>{}, State{}, context.stream());
  });
}

template <class Op>
struct ReduceKernel {
  template <class T, class Out>
  static void run(Context& context, Out* out, const T* in, ReduceGeometry geometry) {
    using Reducer = typename Op::template Reducer<T, Compute<T>>;
    // CUB's tuned kernels are slow to compile, so they serve only the reduction that models do on large tensors.
    if constexpr (is_floating<T> && requires { Reducer::sums; }) {
      const RaggedAxis axis = geometry.axis;
      if (axis.outer == 1 && axis.inner == 1 && axis.lengths == nullptr && axis.size > reduce_steps * warp_threads) {
        const auto total = context.scratch<Compute<T>>(1);
        sum_everything(context, total.data(), in, axis.size);
        geometry.axis.size = 1;
        return reduce_in_passes<Reducer>(context, out, total.data(), geometry);
      }
    }
    reduce_in_passes<Reducer>(context, plain(out), plain(in), geometry);
  }
};

}  // namespace detail::gpu

template <>
struct Kernel<op::Sum, backend::Cuda> : detail::gpu::ReduceKernel<op::Sum> {};
template <>
struct Kernel<op::Mean, backend::Cuda> : detail::gpu::ReduceKernel<op::Mean> {};
template <>
struct Kernel<op::Amax, backend::Cuda> : detail::gpu::ReduceKernel<op::Amax> {};
template <>
struct Kernel<op::Amin, backend::Cuda> : detail::gpu::ReduceKernel<op::Amin> {};
template <>
struct Kernel<op::Argmax, backend::Cuda> : detail::gpu::ReduceKernel<op::Argmax> {};
template <>
struct Kernel<op::Argmin, backend::Cuda> : detail::gpu::ReduceKernel<op::Argmin> {};

}  // namespace tensorlab
