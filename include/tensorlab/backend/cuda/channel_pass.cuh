// channel_pass on Cuda; see backend/channel_pass.hpp.
#pragma once

#include <algorithm>
#include <bit>
#include <cub/warp/warp_reduce.cuh>

#include "tensorlab/backend/channel_pass.hpp"
#include "tensorlab/backend/cuda/elementwise.cuh"

namespace tensorlab::detail::gpu {

template <int N, class Pass, class A, class T, class... In>
__device__ Pack<T, N> pass_packs(const Pass& pass, const std::array<A, Pass::constants> (&constants)[N],
                                 std::array<A, Pass::sums> (&sums)[N], const T* /*out*/, const Pack<In, N>&... in) {
  Pack<T, N> result;
#pragma unroll
  for (int lane = 0; lane < N; ++lane) {
    result.values[lane] = convert<T>(pass(constants[lane], sums[lane], convert<A>(in.values[lane])...));
  }
  return result;
}

/// A thread keeps N channels and strides over rows; x runs along channels and y along rows, in blocks and in the grid.
/// `partial` is [Pass::sums, channels, gridDim.y]. If it is null, the block has all rows, and finishes its channels.
template <int N, class Pass, class Finish, class T, class... In>
__global__ void __launch_bounds__(block_threads, 2)
    channel_pass_kernel(Frames frames, Pass pass, ChannelConstants<Pass, T> tables, Finish finish, Precise<T>* partial,
                        T* out, const In*... in) {
  using A = Precise<T>;
  const std::int64_t channel = thread_index() * N;
  const bool active = channel < frames.channels;
  std::array<A, Pass::constants> constants[N];
  std::array<A, Pass::sums> sums[N] = {};
  [[maybe_unused]] const unsigned self = threadIdx.y * blockDim.x + threadIdx.x;
  if constexpr (Pass::constants > 0) {
    // The block reads its channels' constants once, side by side.
    __shared__ A staged[Pass::constants][N * warp_threads];
    const std::int64_t own = std::int64_t{blockIdx.x} * blockDim.x * N + self;
    if (self < blockDim.x * N && own < frames.channels) {
#pragma unroll
      for (int i = 0; i < Pass::constants; ++i) staged[i][self] = tables[i][own];
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < N * Pass::constants; ++i)
      constants[i % N][i / N] = active ? staged[i / N][threadIdx.x * N + i % N] : A(0);
  }
  if (active) {
    const std::int64_t utterance_rows = frames.time * frames.width;
    const std::int64_t step = std::int64_t{gridDim.y} * blockDim.y;
#pragma unroll 2
    for (std::int64_t row = std::int64_t{blockIdx.y} * blockDim.y + threadIdx.y; row < frames.rows(); row += step) {
      const std::int64_t b = frames.lengths != nullptr ? quotient(row, utterance_rows) : 0;
      const bool real = frames.lengths == nullptr || row - b * utterance_rows < frames.lengths[b] * frames.width;
      const std::int64_t at = row * frames.channels + channel;
      [[maybe_unused]] const Pack<T, N> result =
          real ? pass_packs<N>(pass, constants, sums, out, load_pack<N>(in + at)...) : Pack<T, N>{};
      if constexpr (Pass::writes) store_pack<N>(out + at, result);
    }
  }
  if constexpr (Pass::sums > 0) {
    __shared__ A shared[N * Pass::sums][block_threads];
#pragma unroll
    for (int i = 0; i < N * Pass::sums; ++i) shared[i][self] = sums[i % N][i / N];
    __syncthreads();
    if (partial == nullptr) {
      if (!active || threadIdx.y >= N) return;
      ChannelTotals<Pass> totals{};
#pragma unroll
      for (int i = 0; i < Pass::sums; ++i) {
        for (unsigned y = 0; y < blockDim.y; ++y)
          totals[i] += shared[i * N + threadIdx.y][y * blockDim.x + threadIdx.x];
      }
      return finish(channel + threadIdx.y, totals);
    }
    for (unsigned i = threadIdx.y; active && i < N * Pass::sums; i += blockDim.y) {
      A total = 0;
      for (unsigned y = 0; y < blockDim.y; ++y) total += shared[i][y * blockDim.x + threadIdx.x];
      partial[(i / N * frames.channels + channel + i % N) * gridDim.y + blockIdx.y] = total;
    }
  }
}

/// A warp for each channel.
template <int Sums, class A, class Finish>
__global__ void finish_channels_kernel(const A* partial, std::int64_t channels, int parts, Finish finish) {
  using Reduce = cub::WarpReduce<double>;
  __shared__ typename Reduce::TempStorage storage[Sums][block_threads / warp_threads];
  const std::int64_t channel = thread_index() / warp_threads;
  if (channel >= channels) return;
  const int lane = static_cast<int>(threadIdx.x % warp_threads);
  std::array<double, Sums> totals{};
#pragma unroll
  for (int i = 0; i < Sums; ++i) {
    for (int part = lane; part < parts; part += warp_threads) {
      totals[i] += partial[(i * channels + channel) * parts + part];
    }
    totals[i] = Reduce(storage[i][threadIdx.x / warp_threads]).Sum(totals[i]);
  }
  if (lane == 0) finish(channel, totals);
}

/// Calls `finish(channel, totals)` with the sums over the last axis of `partial` [Sums, channels, parts].
template <int Sums, class A, class Finish>
void finish_channels(Context& context, const A* partial, std::int64_t channels, std::int64_t parts,
                     const Finish& finish) {
  const auto blocks = static_cast<unsigned>(ceil_div(channels * warp_threads, block_threads));
  finish_channels_kernel<Sums>
      <<<blocks, block_threads, 0, context.stream()>>>(partial, channels, static_cast<int>(parts), finish);
}

template <class Pass, class Finish, class T, class... In>
void channel_pass(Context& context, const Frames& frames, const Pass& pass, const ChannelConstants<Pass, T>& constants,
                  const Finish& finish, T* out, const In*... in) {
  if (frames.channels == 0) return;
  const bool in_packs = frames.channels % pack_size<T> == 0 && aligned_for_packs(out, in...);
  const std::int64_t columns = in_packs ? frames.channels / pack_size<T> : frames.channels;
  // With few rows, narrow blocks take them all. Each row of a block is still two whole sectors.
  const bool is_one_launch = Pass::sums > 0 && frames.rows() <= tuning.single_launch_rows;
  const int widest = is_one_launch && in_packs ? 4 : warp_threads;
  const unsigned across = std::bit_ceil(static_cast<unsigned>(std::min<std::int64_t>(columns, widest)));
  const dim3 block(across, block_threads / across);
  const std::int64_t column_blocks = ceil_div(columns, across);
  const std::int64_t most_parts = is_one_launch ? 1 : ceil_div(summing_blocks(context), column_blocks);
  const std::int64_t parts = std::clamp<std::int64_t>(ceil_div(frames.rows(), 4 * block.y), 1, most_parts);
  const auto memory = context.scratch<Precise<T>>(parts > 1 ? Pass::sums * frames.channels * parts : 0);
  Precise<T>* const partial = parts > 1 ? memory.data() : nullptr;
  const auto kernel = in_packs ? channel_pass_kernel<pack_size<T>, Pass, Finish, T, In...>
                               : channel_pass_kernel<1, Pass, Finish, T, In...>;
  kernel<<<dim3(column_blocks, parts), block, 0, context.stream()>>>(frames, pass, constants, finish, partial, out,
                                                                     in...);
  if constexpr (Pass::sums > 0) {
    if (parts > 1) finish_channels<Pass::sums>(context, partial, frames.channels, parts, finish);
  }
}

}  // namespace tensorlab::detail::gpu
