// Passes that need sums over a whole line. A team of one thread, one warp or one block takes each line.
#pragma once

#include <cub/block/block_reduce.cuh>

#include "tensorlab/backend/cuda/elementwise.cuh"
#include "tensorlab/ops/reduce/ragged_axis.hpp"

namespace tensorlab::detail::gpu {

/// Combines one value from each of `Team` threads, and gives all of them the result.
template <int Team, class R, class F>
__device__ R fold_team(R value, const F& f) {
  if constexpr (Team == block_threads) {
    using BlockReduce = cub::BlockReduce<R, block_threads>;
    __shared__ typename BlockReduce::TempStorage storage;
    __shared__ R result;
    value = BlockReduce(storage).Reduce(value, f);
    if (threadIdx.x == 0) result = value;
    __syncthreads();
    value = result;
    __syncthreads();
  } else if constexpr (Team > 1) {
#pragma unroll
    for (int distance = Team / 2; distance > 0; distance /= 2) value = f(value, __shfl_xor_sync(~0U, value, distance));
  }
  return value;
}

/// This thread's share of one line.
template <int Team>
struct TeamLine {
  std::int64_t number, first, length, stride;

  template <class F>
  __device__ void each(const F& f) const {
#pragma unroll 4
    for (std::int64_t k = threadIdx.x % Team; k < length; k += Team) f(first + k * stride);
  }

  /// The sum of `term(offset)` over the whole line.
  template <class R, class Term>
  __device__ R sum(const Term& term) const {
    return fold(R(0), term, [](R a, R b) { return a + b; });
  }

  /// Whether this thread is the one that writes what belongs to the line as a whole.
  __device__ bool leads() const { return threadIdx.x % Team == 0; }

  /// Combines `term(offset)` over the whole line.
  template <class R, class Term, class F>
  __device__ R fold(R start, const Term& term, const F& f) const {
    each([&](std::int64_t at) { start = f(start, term(at)); });
    return fold_team<Team>(start, f);
  }
};

template <int Team, class Pass>
__global__ void lines_kernel(RaggedAxis axis, Pass pass) {
  for (std::int64_t line = thread_index() / Team; line < axis.outer * axis.inner; line += thread_count() / Team) {
    const std::int64_t o = quotient(line, axis.inner);
    const std::int64_t first = line + o * (axis.size - 1) * axis.inner;
    const std::int64_t length = axis.length(o);
    if (length > 0) pass(TeamLine<Team>{line, first, length, axis.inner});
    for (std::int64_t k = length + threadIdx.x % Team; k < axis.size; k += Team) pass.out[first + k * axis.inner] = 0;
  }
}

/// Calls `pass(line)` for each line that has real elements, and writes zeros to `pass.out` for the others.
template <class Pass>
void for_each_line(Context& context, const RaggedAxis& axis, const Pass& pass) {
  const std::int64_t lines = axis.outer * axis.inner;
  if (lines * axis.size == 0) return;
  const auto start = [&](auto* kernel, int team) {
    kernel<<<blocks_for(context, lines * team), block_threads, 0, context.stream()>>>(axis, pass);
  };
  // A thread for each column coalesces, but needs many columns to fill the card.
  const bool many_columns = axis.inner >= 8 && lines >= 32 * axis.size;
  if (axis.size <= 8 || many_columns) return start(lines_kernel<1, Pass>, 1);
  if (axis.size <= 1024) return start(lines_kernel<warp_threads, Pass>, warp_threads);
  start(lines_kernel<block_threads, Pass>, block_threads);
}

}  // namespace tensorlab::detail::gpu
