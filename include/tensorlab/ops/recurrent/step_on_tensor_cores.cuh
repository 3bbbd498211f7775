// One phase of a wide recurrent layer in half or bf16, with its product on tensor cores.
#pragma once

#include "tensorlab/backend/cuda/mma.cuh"
#include "tensorlab/ops/recurrent/step.cuh"

namespace tensorlab::detail::gpu {

inline constexpr int mma_tile = 16;

/// Reorders weights to fragments [directions, gates, tiles of units, tiles of depth, lanes], which a warp then reads in
/// one access. A lane takes four adjacent places of the depth, so that its operands are one access too.
template <class W>
struct WeightFragments {
  W* out;
  EachDirection<const W> weights;
  std::int64_t gates, hidden, tiles;
  bool is_forward;

  __device__ void operator()(std::int64_t index) const {
    const int value = static_cast<int>(index % 8), lane = static_cast<int>(index / 8 % warp_threads);
    const std::int64_t tile = index / (mma_tile * mma_tile), band = quotient(tile, tiles),
                       matrix = quotient(band, tiles);
    const std::int64_t unit = (band - matrix * tiles) * mma_tile + lane / 4 + value / 2 % 2 * 8;
    const std::int64_t k = (tile - band * tiles) * mma_tile + lane % 4 * 4 + value / 4 * 2 + value % 2;
    const W* const weight =
        matrix < gates ? weights[0] + matrix * hidden * hidden : weights[1] + (matrix - gates) * hidden * hidden;
    out[index] = unit >= hidden || k >= hidden ? W{}
                 : is_forward                  ? weight[unit * hidden + k]
                                               : weight[k * hidden + unit];
  }
};

template <class T, class Pass>
Scratch<T> weight_fragments(Context& context, const Pass& pass) {
  const std::int64_t tiles = ceil_div(pass.frames.channels, mma_tile);
  const std::int64_t count = pass.directions * Pass::Cell::gates * tiles * tiles * mma_tile * mma_tile;
  auto weights = context.scratch<T>(count);
  for_each_index(context, count,
                 WeightFragments<Word<sizeof(T)>>{as_words(weights.data()),
                                                  {as_words(pass.weight[0]), as_words(pass.weight[1])},
                                                  Pass::Cell::gates,
                                                  pass.frames.channels,
                                                  tiles,
                                                  Pass::is_forward});
  return weights;
}

/// A block takes 16 units of 16 strands, and the grid is [strands, units, directions]. Its warps share the depth of the
/// product, and then each thread takes one unit of one strand. The number of units is a multiple of 4.
template <int Phase, class T, class Pass>
__global__ void __launch_bounds__(block_threads, 2)
    step_on_tensor_cores_kernel([[maybe_unused]] const TENSORLAB_GRID_CONSTANT Step<Phase, T, Pass> step) {
#if TENSORLAB_HAS_MMA
  using Own = Step<Phase, T, Pass>;
  constexpr int warps = block_threads / warp_threads;
  __shared__ float partial[Own::sums][warps][mma_tile][mma_tile + 1];
  const std::int64_t batch = step.pass.frames.batch, first = std::int64_t{blockIdx.x} * mma_tile;
  const int hidden = static_cast<int>(step.pass.frames.channels), tiles = static_cast<int>(gridDim.y);
  const int own_unit = static_cast<int>(threadIdx.x) % mma_tile, own_strand = static_cast<int>(threadIdx.x) / mma_tile;
  const int unit = static_cast<int>(blockIdx.y) * mma_tile + own_unit;
  const Strand strand{blockIdx.z, first + own_strand, blockIdx.z * batch + first + own_strand};
  const bool is_busy = step.begin(strand, unit);
  if (__syncthreads_or(is_busy) == 0) return;

  Accumulator sums[Own::sums][2] = {};
  const auto* const weights = reinterpret_cast<const Fragment*>(step.weights) + lane_index();
#pragma unroll 2
  for (int tile = warp_index(); tile < tiles; tile += warps) {
    const int k = tile * mma_tile + lane_index() % 4 * 4;
    Pack<std::uint32_t, 2> operands[2];
#pragma unroll
    for (int gate = 0; gate < Own::gates; ++gate) {
      const std::int64_t matrix = blockIdx.z * Pass::Cell::gates + Own::first_gate + gate;
      const Fragment weight = weights[((matrix * tiles + blockIdx.y) * tiles + tile) * warp_threads];
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const std::int64_t b = first + 8 * half + lane_index() / 4;
        if (gate == 0 || !Pass::is_forward) {
          const auto* const pairs =
              reinterpret_cast<const std::uint32_t*>(step.operand(blockIdx.z * batch + b, gate) + k);
          operands[half] = b < batch && k < hidden ? load_pack<2>(pairs) : Pack<std::uint32_t, 2>{};
        }
        mma<T>(sums[gate % Own::sums][half], weight, operands[half].values[0], operands[half].values[1]);
      }
    }
  }
#pragma unroll
  for (int i = 0; i < 8 * Own::sums; ++i)
    partial[i / 8][warp_index()][i / 4 % 2 * 8 + accumulator_column(i % 4)][accumulator_row(i % 4)] =
        sums[i / 8][i / 4 % 2][i % 4];
  __syncthreads();
  if (!is_busy) return;
#pragma unroll
  for (int sum = 0; sum < Own::sums; ++sum) {
    float total = 0;
#pragma unroll
    for (int warp = 0; warp < warps; ++warp) total += partial[sum][warp][own_strand][own_unit];
    step.set_product(strand, unit, sum, total);
  }
  step.finish(strand, unit);
#else
  __trap();
#endif
}

}  // namespace tensorlab::detail::gpu
