// Scans on Cuda: a thread for each line where there are many or they are short, and otherwise a block. The shape
// alone fixes the order of the steps, so the result is the same on every run.
#pragma once

#include <cub/block/block_scan.cuh>

#include "tensorlab/backend/cuda/elementwise.cuh"
#include "tensorlab/ops/scan/op.hpp"

namespace tensorlab {
namespace detail::gpu {

template <class Pass>
struct ScanLines {
  Pass pass;
  RaggedAxis axis;
  bool reverse;

  /// Also clears every `step`th position of its padding, from `first` on.
  __device__ ScanLine open(std::int64_t number, int first, int step) const {
    const std::int64_t o = quotient(number, axis.inner);
    const ScanLine line{number + o * (axis.size - 1) * axis.inner, axis.inner, axis.length(o), reverse};
    for (std::int64_t k = line.length + first; k < axis.size; k += step) pass.out[line.start + k * axis.inner] = 0;
    return line;
  }

  __device__ void operator()(std::int64_t number) const {
    using State = typename Pass::State;
    constexpr int ahead = 4;  // loads that are in flight together; the compiler cannot move one past a store
    const ScanLine line = open(number, 0, 1);
    State state{};
    for (std::int64_t first = 0; first < line.length; first += ahead) {
      State own[ahead];
#pragma unroll
      for (int k = 0; k < ahead; ++k) own[k] = pass.take(line.place(math::smaller(first + k, line.length - 1)));
#pragma unroll
      for (int k = 0; k < ahead; ++k) {
        if (first + k >= line.length) break;
        state = first + k == 0 ? own[k] : pass(state, own[k]);
        pass.put(line.place(first + k), state);
      }
    }
  }
};

template <class Pass>
using PassScan = cub::BlockScan<typename Pass::State, block_threads, cub::BLOCK_SCAN_WARP_SCANS>;

/// The block writes the steps from `begin` to `end`, `Items` for each thread at a time. `carry` combines those before
/// them, if there are any.
template <int Items, class Pass>
__device__ void scan_steps(typename PassScan<Pass>::TempStorage& storage, const Pass& pass, const ScanLine& line,
                           std::int64_t begin, std::int64_t end, typename Pass::State carry) {
  for (std::int64_t tile = begin; tile < end; tile += block_threads * Items) {
    const std::int64_t first = tile + threadIdx.x * Items;
    typename Pass::State items[Items];
    // The operator has no identity, so threads past the end repeat the last element; nothing reads their results.
#pragma unroll
    for (int k = 0; k < Items; ++k) items[k] = pass.take(line.place(math::smaller(first + k, end - 1)));
    typename Pass::State total;
    PassScan<Pass>(storage).InclusiveScan(items, items, pass, total);
#pragma unroll
    for (int k = 0; k < Items; ++k) {
      if (first + k < end) pass.put(line.place(first + k), tile == 0 ? items[k] : pass(carry, items[k]));
    }
    carry = tile == 0 ? total : pass(carry, total);
    __syncthreads();
  }
}

template <int Items, class Pass>
__global__ void scan_lines_kernel(ScanLines<Pass> lines) {
  __shared__ typename PassScan<Pass>::TempStorage storage;
  for (std::int64_t number = blockIdx.x; number < lines.axis.outer * lines.axis.inner; number += gridDim.x) {
    const ScanLine line = lines.open(number, threadIdx.x, block_threads);
    scan_steps<Items>(storage, lines.pass, line, 0, line.length, typename Pass::State{});
  }
}

/// Short lines go to a thread each, and so do any with `by_thread`, which coalesces along `inner`.
template <int Items, class Pass>
void scan_lines(Context& context, const ScanLines<Pass>& lines, bool by_thread) {
  const std::int64_t count = lines.axis.outer * lines.axis.inner;
  if (count == 0 || lines.axis.size == 0) return;
  if (by_thread || lines.axis.size <= warp_threads) return for_each_index(context, count, lines);
  scan_lines_kernel<Items><<<blocks_for(context, count, 1), block_threads, 0, context.stream()>>>(lines);
}

// A sum has a zero and may be taken in any order, so many blocks can share one long line cheaply.

inline constexpr int sum_items = 4;
inline constexpr int sum_tile = block_threads * sum_items;

/// Gives every thread the sum of all threads' values.
template <class Pass, class Sum>
__device__ Sum sum_over_block(typename PassScan<Pass>::TempStorage& storage, Sum own) {
  Sum total;
  PassScan<Pass>(storage).InclusiveSum(own, own, total);
  __syncthreads();
  return total;
}

/// One block for each chunk of the line.
template <class Pass, class Sum>
__global__ void sum_chunks_kernel(Sum* totals, Pass pass, ScanLine line, std::int64_t chunk) {
  __shared__ typename PassScan<Pass>::TempStorage storage;
  const std::int64_t begin = blockIdx.x * chunk;
  const std::int64_t end = math::smaller(begin + chunk, line.length);
  Sum own = 0;
  for (std::int64_t step = begin + threadIdx.x; step < end; step += block_threads) own += pass.take(line.place(step));
  const Sum total = sum_over_block<Pass>(storage, own);
  if (threadIdx.x == 0) totals[blockIdx.x] = total;
}

template <class Pass, class Sum>
__global__ void scan_chunks_kernel(const Sum* totals, Pass pass, ScanLine line, std::int64_t chunk) {
  __shared__ typename PassScan<Pass>::TempStorage storage;
  Sum own = 0;
  for (unsigned earlier = threadIdx.x; earlier < blockIdx.x; earlier += block_threads) own += totals[earlier];
  const std::int64_t begin = blockIdx.x * chunk;
  scan_steps<sum_items>(storage, pass, line, begin, math::smaller(begin + chunk, line.length),
                        sum_over_block<Pass>(storage, own));
}

/// It takes two passes. In the single pass of cub::DeviceScan, the timing of the blocks decides how sums are grouped.
template <class Pass>
void sum_long_line(Context& context, const Pass& pass, const ScanLine& line) {
  using Sum = typename Pass::State;
  constexpr std::int64_t most_chunks = 1024;
  const std::int64_t chunk = sum_tile * ceil_div(line.length, most_chunks * sum_tile);
  const auto chunks = static_cast<unsigned>(ceil_div(line.length, chunk));
  const auto totals = context.scratch<Sum>(chunks);
  sum_chunks_kernel<Pass, Sum><<<chunks, block_threads, 0, context.stream()>>>(totals.data(), pass, line, chunk);
  scan_chunks_kernel<Pass, Sum><<<chunks, block_threads, 0, context.stream()>>>(totals.data(), pass, line, chunk);
}

}  // namespace detail::gpu

template <>
struct Kernel<op::Scan, backend::Cuda> {
  template <class T, class Pass>
  static void run(CudaContext& context, const Pass& pass, const detail::RaggedAxis& axis, bool reverse) {
    using namespace detail::gpu;
    const bool has_many_lines = axis.inner >= 8 && axis.outer * axis.inner >= axis.size;
    scan_lines<1>(context, ScanLines<Pass>{pass, axis, reverse}, has_many_lines);
  }
};

template <>
struct Kernel<op::Cumsum, backend::Cuda> {
  template <class T>
  static void run(CudaContext& context, T* out, const T* in, const detail::RaggedAxis& axis, CumsumOptions options) {
    using namespace detail::gpu;
    using Pass = detail::RunningSum<T, detail::Compute<T>>;
    const Pass pass{out, in, options.exclusive};
    if (axis.outer == 1 && axis.inner == 1 && axis.lengths == nullptr && axis.size > 4 * sum_tile) {
      sum_long_line(context, pass, detail::ScanLine{0, 1, axis.size, options.reverse});
    } else {
      scan_lines<sum_items>(context, ScanLines<Pass>{pass, axis, options.reverse}, axis.inner > 1);
    }
  }
};

}  // namespace tensorlab
