// Cumsum on Cuda. The shape alone fixes the order of the additions, so the result is the same on every run.
#pragma once

#include <cub/block/block_scan.cuh>

#include "tensorlab/backend/cuda/elementwise.cuh"
#include "tensorlab/base/registry.hpp"
#include "tensorlab/ops/cumsum/op.hpp"

namespace tensorlab {
namespace detail::gpu {

/// One row, indexed by step, so that every kind of scan is an inclusive forward one. Steps past `length` are padding.
template <class T>
struct ScannedRow {
  using Sum = RunningSum<T, Compute<T>>;
  T* out;
  const T* in;
  std::int64_t length;
  CumsumOptions options;

  __host__ __device__ Sum operator()(std::int64_t step) const {
    const std::int64_t source = options.exclusive ? step - 1 : step;
    return source >= 0 && step < length ? convert<Sum>(in[scan_position(source, length, options.reverse)]) : Sum(0);
  }
  __host__ __device__ void operator()(std::int64_t step, Sum total) const {
    out[step < length ? scan_position(step, length, options.reverse) : step] = convert<T>(step < length ? total : 0);
  }
};

inline constexpr int scan_items = 4;
inline constexpr int scan_tile = block_threads * scan_items;

template <class T>
using SumScan = cub::BlockScan<typename ScannedRow<T>::Sum, block_threads, cub::BLOCK_SCAN_WARP_SCANS>;

/// The block writes the steps from `begin` to `end`. `carry` is the sum of those before them.
template <class T, class Sum>
__device__ void scan_steps(typename SumScan<T>::TempStorage& storage, const ScannedRow<T>& row, std::int64_t begin,
                           std::int64_t end, Sum carry) {
  for (std::int64_t tile = begin; tile < end; tile += scan_tile) {
    const std::int64_t first = tile + threadIdx.x * scan_items;
    Sum items[scan_items];
#pragma unroll
    for (int k = 0; k < scan_items; ++k) items[k] = row(first + k);
    Sum total;
    SumScan<T>(storage).InclusiveSum(items, items, total);
#pragma unroll
    for (int k = 0; k < scan_items; ++k) {
      if (first + k < end) row(first + k, carry + items[k]);
    }
    carry += total;
    __syncthreads();
  }
}

/// Gives every thread the sum of all threads' values.
template <class T, class Sum>
__device__ Sum sum_over_block(typename SumScan<T>::TempStorage& storage, Sum own) {
  Sum total;
  SumScan<T>(storage).InclusiveSum(own, own, total);
  __syncthreads();
  return total;
}

/// One block for each row.
template <class T>
__global__ void scan_rows_kernel(T* out, const T* in, RaggedAxis axis, CumsumOptions options) {
  __shared__ typename SumScan<T>::TempStorage storage;
  for (std::int64_t o = blockIdx.x; o < axis.outer; o += gridDim.x) {
    const ScannedRow<T> row{out + o * axis.size, in + o * axis.size, axis.length(o), options};
    scan_steps(storage, row, 0, axis.size, typename ScannedRow<T>::Sum(0));
  }
}

/// One block for each chunk of a long row.
template <class T, class Sum>
__global__ void sum_chunks_kernel(Sum* totals, ScannedRow<T> row, std::int64_t chunk) {
  __shared__ typename SumScan<T>::TempStorage storage;
  Sum own = 0;
  for (std::int64_t step = threadIdx.x; step < chunk; step += block_threads) own += row(blockIdx.x * chunk + step);
  const Sum total = sum_over_block<T>(storage, own);
  if (threadIdx.x == 0) totals[blockIdx.x] = total;
}

template <class T, class Sum>
__global__ void scan_chunks_kernel(const Sum* totals, ScannedRow<T> row, std::int64_t chunk) {
  __shared__ typename SumScan<T>::TempStorage storage;
  Sum own = 0;
  for (unsigned earlier = threadIdx.x; earlier < blockIdx.x; earlier += block_threads) own += totals[earlier];
  const std::int64_t begin = blockIdx.x * chunk;
  scan_steps(storage, row, begin, math::smaller(begin + chunk, row.length), sum_over_block<T>(storage, own));
}

/// It takes two passes. In the single pass of cub::DeviceScan, the timing of the blocks decides how sums are grouped.
template <class T>
void scan_long_row(Context& context, const ScannedRow<T>& row) {
  using Sum = typename ScannedRow<T>::Sum;
  constexpr std::int64_t most_chunks = 1024;
  const std::int64_t chunk = scan_tile * ceil_div(row.length, most_chunks * scan_tile);
  const auto chunks = static_cast<unsigned>(ceil_div(row.length, chunk));
  const auto totals = context.scratch<Sum>(chunks);
  sum_chunks_kernel<T, Sum><<<chunks, block_threads, 0, context.stream()>>>(totals.data(), row, chunk);
  scan_chunks_kernel<T, Sum><<<chunks, block_threads, 0, context.stream()>>>(totals.data(), row, chunk);
}

/// One thread for each column, which coalesces along `inner`.
template <class T>
__global__ void scan_columns_kernel(T* __restrict__ out, const T* __restrict__ in, RaggedAxis axis,
                                    CumsumOptions options) {
  for (std::int64_t column = thread_index(); column < axis.outer * axis.inner; column += thread_count()) {
    const std::int64_t o = quotient(column, axis.inner);
    const std::int64_t first = column + o * (axis.size - 1) * axis.inner;
    const std::int64_t length = axis.length(o);
    RunningSum<T, Compute<T>> total = 0;
#pragma unroll 4
    for (std::int64_t step = 0; step < length; ++step) {
      const std::int64_t at = first + scan_position(step, length, options.reverse) * axis.inner;
      out[at] = scan_step(total, in[at], options.exclusive);
    }
    for (std::int64_t k = length; k < axis.size; ++k) out[first + k * axis.inner] = T(0);
  }
}

}  // namespace detail::gpu

template <>
struct Kernel<op::Cumsum, backend::Cuda> {
  using dtypes = Types<std::int32_t, std::int64_t, half, bf16, float, double>;

  template <class T>
  static void run(CudaContext& context, T* out, const T* in, const detail::RaggedAxis& axis, CumsumOptions options) {
    using namespace detail::gpu;
    if (axis.outer * axis.size * axis.inner == 0) return;
    if (axis.inner > 1 || axis.size <= warp_threads) {
      const unsigned blocks = blocks_for(context, axis.outer * axis.inner);
      scan_columns_kernel<<<blocks, block_threads, 0, context.stream()>>>(out, in, axis, options);
    } else if (axis.outer == 1 && axis.lengths == nullptr && axis.size > 4 * scan_tile) {
      scan_long_row(context, ScannedRow<T>{out, in, axis.size, options});
    } else {
      const unsigned blocks = blocks_for(context, axis.outer, 1);
      scan_rows_kernel<<<blocks, block_threads, 0, context.stream()>>>(out, in, axis, options);
    }
  }
};

}  // namespace tensorlab
