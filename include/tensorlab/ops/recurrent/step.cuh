// One phase of a wide recurrent layer in one kernel: a product, and the arithmetic of the cell that needs it.
#pragma once

#include "tensorlab/ops/recurrent/resident.cuh"

namespace tensorlab::detail::gpu {

/// Backward, the product is that of the phase that ran before, and step -1 is the last product alone.
template <int Phase, class T, class Pass>
struct Step {
  using Cell = typename Pass::Cell;
  static constexpr int product = Pass::is_forward ? Phase : Cell::phases - 1 - Phase;
  static constexpr int first_gate = Cell::first_gate(product), gates = Cell::gates_of(product);
  /// Forward each gate has a result, and backward they add up to one.
  static constexpr int sums = Pass::is_forward ? gates : 1;

  Pass pass;
  cell::Buffers<T> buffers;
  const T* operands;  ///< No block writes to them.
  const T* weights;   ///< In the order that the kernel reads.
  std::int64_t number;

  [[nodiscard]] __device__ const T* operand(std::int64_t slot, int gate) const {
    return operands + (Pass::is_forward ? slot : slot * gates + gate) * pass.frames.channels;
  }

  /// Returns whether the unit has work in this step.
  [[nodiscard]] __device__ bool begin(Strand strand, int unit) const {
    if (strand.b >= pass.frames.batch || unit >= pass.frames.channels) return false;
    // The cell finds its last state beside the new one, and an utterance that has ended keeps it.
    if constexpr (Pass::is_forward && Cell::phases == 1)
      pass.buffers_of(buffers, strand).narrow[unit] = operand(strand.slot, 0)[unit];
    return number < pass.frames.length(strand.b);
  }

  __device__ void set_product(Strand strand, int unit, int sum, Precise<T> value) const {
    const cell::Buffers<T> own = pass.buffers_of(buffers, strand);
    Unit<T>{pass.frames.channels, unit}.set(Pass::is_forward ? own.wide[Phase] : own.narrow, sum, value);
  }

  __device__ void finish(Strand strand, int unit) const {
    if (number >= 0) Cell::template step<Phase>(pass.row(buffers, strand, number), Unit<T>{pass.frames.channels, unit});
  }
};

inline constexpr int tile_strands = block_threads / warp_threads;

/// A block takes 32 units of 8 strands, and the grid is [strands, units, directions]. Its warps share the depth of the
/// product, and then take a strand each. The weights are `chunked_weights`.
template <int Phase, class T, class Pass>
__global__ void __launch_bounds__(block_threads, 2)
    step_kernel(const TENSORLAB_GRID_CONSTANT Step<Phase, T, Pass> step) {
  using Own = Step<Phase, T, Pass>;
  using A = Precise<T>;
  constexpr int n = pack_size<T>;
  __shared__ alignas(16) A tile[tile_strands][block_threads];
  __shared__ A partial[tile_strands][tile_strands][warp_threads];

  const std::int64_t batch = step.pass.frames.batch;
  const int hidden = static_cast<int>(step.pass.frames.channels);
  const int chunks = (hidden + n - 1) / n;
  const int warp = warp_index(), lane = lane_index();
  const int unit = static_cast<int>(blockIdx.y) * warp_threads + lane;
  const std::int64_t first = std::int64_t{blockIdx.x} * tile_strands;
  const std::int64_t first_slot = blockIdx.z * batch + first;
  const Strand strand{blockIdx.z, first + warp, first_slot + warp};
  const bool is_busy = step.begin(strand, unit);
  if (__syncthreads_or(is_busy) == 0) return;

  A total = 0;
#pragma unroll 1
  for (int gate = 0; gate < Own::gates; ++gate) {
    A sums[tile_strands] = {};
    for (int start = 0; start < hidden; start += block_threads) {
      const int k = start + static_cast<int>(threadIdx.x);
#pragma unroll
      for (int i = 0; i < tile_strands; ++i)
        tile[i][threadIdx.x] =
            k < hidden && first + i < batch ? convert<A>(step.operand(first_slot + i, gate)[k]) : A(0);
      __syncthreads();
      for (int c = warp; unit < hidden && c < block_threads / n && start / n + c < chunks; c += tile_strands) {
        const std::int64_t chunk = std::int64_t{blockIdx.z} * chunks + start / n + c;
        const auto weight =
            load_pack<n>(step.weights + ((chunk * Pass::Cell::gates + Own::first_gate + gate) * hidden + unit) * n);
#pragma unroll
        for (int i = 0; i < tile_strands * n; ++i) {
          sums[i / n] += convert<A>(weight.values[i % n]) * tile[i / n][c * n + i % n];
        }
      }
      __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < tile_strands; ++i) partial[i][warp][lane] = sums[i];
    __syncthreads();
    if constexpr (Pass::is_forward) total = 0;
#pragma unroll
    for (int i = 0; i < tile_strands; ++i) total += partial[warp][i][lane];
    if (is_busy && (Pass::is_forward || gate + 1 == Own::gates))
      step.set_product(strand, unit, gate % Own::sums, total);
  }
  if (is_busy) step.finish(strand, unit);
}

}  // namespace tensorlab::detail::gpu
