// Gradient norms and clipping on Cuda. A block takes a chunk at a time.
#pragma once

#include <cub/block/block_reduce.cuh>

#include "tensorlab/backend/cuda/launch.cuh"
#include "tensorlab/base/registry.hpp"
#include "tensorlab/ops/grad_clip/chunks.cuh"

namespace tensorlab {
namespace detail::gpu {

template <class T>
__global__ void chunk_squares_kernel(double* partial_sums, ParameterTable<T> table) {
  using Reduce = cub::BlockReduce<T, block_threads>;
  __shared__ typename Reduce::TempStorage storage;
  for_each_chunk(table, [&](const ParameterEntry<T>& entry, const auto& chunk, std::int64_t index) {
    const T* const grad = entry.grad + chunk.offset;
    T squares = 0;
#pragma unroll 4
    for (int i = static_cast<int>(threadIdx.x); i < chunk.count; i += block_threads) squares += grad[i] * grad[i];
    squares = Reduce(storage).Sum(squares);
    if (threadIdx.x == 0) partial_sums[index] = squares;
    __syncthreads();
  });
}

/// One block. `fault` may be null.
template <int Threads>
__global__ void total_squares_kernel(double* sum, const double* partial_sums, std::int64_t count, const Fault* fault) {
  using Reduce = cub::BlockReduce<double, Threads>;
  __shared__ typename Reduce::TempStorage storage;
  double total = 0;
  for (std::int64_t i = threadIdx.x; i < count; i += Threads) total += partial_sums[i];
  total = Reduce(storage).Sum(total);
  if (threadIdx.x != 0) return;
  *sum = fault != nullptr && fault->raised != 0 ? std::numeric_limits<double>::quiet_NaN() : total;
}

template <class T, class F>
__device__ void map_gradients(const ParameterTable<T>& table, const F& f) {
  for_each_chunk(table, [&](const ParameterEntry<T>& entry, const auto& chunk, std::int64_t /*index*/) {
    T* const grad = entry.grad + chunk.offset;
#pragma unroll 4
    for (int i = static_cast<int>(threadIdx.x); i < chunk.count; i += block_threads) grad[i] = f(grad[i]);
  });
}

template <class T>
__global__ void clip_norm_kernel(ParameterTable<T> table, SquareSums squares, double max_norm, double* norm) {
  const double total = squares.norm();
  if (norm != nullptr && thread_index() == 0) *norm = total;
  const auto factor = static_cast<T>(clip_factor(total, max_norm));
  if (factor != 1) map_gradients(table, ScaleBy<T>{factor});
}

template <class T>
__global__ void clip_value_kernel(ParameterTable<T> table, T limit) {
  map_gradients(table, ClampTo<T>{limit});
}

}  // namespace detail::gpu

template <>
struct Kernel<op::GradSquareSum, backend::Cuda> {
  template <class T>
  static void run(CudaContext& context, double* sum, double* workspace, const detail::ParameterTable<T>& table,
                  bool nan_after_fault) {
    using namespace detail::gpu;
    chunk_squares_kernel<<<blocks_for(context, table.chunks, 1), block_threads, 0, context.stream()>>>(workspace,
                                                                                                       table);
    total_squares_kernel<block_threads><<<1, block_threads, 0, context.stream()>>>(
        sum, workspace, table.chunks, nan_after_fault ? context.fault() : nullptr);
  }
};

template <>
struct Kernel<op::ClipGradNorm, backend::Cuda> {
  template <class T>
  static void run(CudaContext& context, const detail::ParameterTable<T>& table, const detail::SquareSums& squares,
                  double max_norm, double* norm) {
    using namespace detail::gpu;
    const unsigned blocks = blocks_for(context, table.chunks, 1);
    clip_norm_kernel<<<blocks, block_threads, 0, context.stream()>>>(table, squares, max_norm, norm);
  }
};

template <>
struct Kernel<op::ClipGradValue, backend::Cuda> {
  template <class T>
  static void run(CudaContext& context, const detail::ParameterTable<T>& table, T limit) {
    using namespace detail::gpu;
    clip_value_kernel<<<blocks_for(context, table.chunks, 1), block_threads, 0, context.stream()>>>(table, limit);
  }
};

}  // namespace tensorlab
