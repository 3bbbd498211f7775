// channel_pass on Cuda; see backend/channel_pass.hpp.
#pragma once

#include <algorithm>
#include <bit>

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
/// `partial` is [gridDim.y, Pass::sums, channels]. If it is null, the block has all rows, and finishes its channels.
template <int N, class Pass, class Finish, class T, class... In>
__global__ void __launch_bounds__(block_threads, 2)
    channel_pass_kernel(Frames frames, Pass pass, ChannelConstants<Pass, T> tables, Finish finish, Precise<T>* partial,
                        T* out, const In*... in) {
  using A = Precise<T>;
  const std::int64_t channel = thread_index() * N;
  const bool active = channel < frames.channels;
  std::array<A, Pass::constants> constants[N];
  std::array<A, Pass::sums> sums[N] = {};
  // For constants and sums, the block's first threads take one channel each, so that their accesses are adjacent.
  const unsigned self = threadIdx.y * blockDim.x + threadIdx.x;
  const std::int64_t own = std::int64_t{blockIdx.x} * blockDim.x * N + self;
  [[maybe_unused]] const bool owns_channel = self < blockDim.x * N && own < frames.channels;
  if constexpr (Pass::constants > 0) {
    __shared__ A staged[Pass::constants][N * warp_threads];
    if (owns_channel) {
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
    __shared__ A shared[N * Pass::sums][block_threads + warp_threads / N];  // padded against bank conflicts
#pragma unroll
    for (int i = 0; i < N * Pass::sums; ++i) shared[i][self] = sums[i % N][i / N];
    __syncthreads();
    if (!owns_channel) return;
    ChannelTotals<Pass> totals{};
#pragma unroll
    for (int i = 0; i < Pass::sums; ++i) {
      A total = 0;
      for (unsigned y = 0; y < blockDim.y; ++y) total += shared[i * N + self % N][y * blockDim.x + self / N];
      if (partial != nullptr) partial[(std::int64_t{blockIdx.y} * Pass::sums + i) * frames.channels + own] = total;
      totals[i] = total;
    }
    if (partial == nullptr) finish(own, totals);
  }
}

/// A block takes the channels of one sector along x, and shares their parts along y.
inline constexpr int finished_channels = 8, finishing_rows = block_threads / finished_channels;

template <int Sums, class A, class Finish>
__global__ void finish_channels_kernel(const A* partial, std::int64_t channels, int parts, Finish finish) {
  __shared__ double shared[Sums][finishing_rows][finished_channels];
  const std::int64_t channel = thread_index();
#pragma unroll
  for (int i = 0; i < Sums; ++i) {
    double total = 0;
    for (std::int64_t part = threadIdx.y; channel < channels && part < parts; part += finishing_rows)
      total += partial[(part * Sums + i) * channels + channel];
    shared[i][threadIdx.y][threadIdx.x] = total;
  }
  __syncthreads();
  if (threadIdx.y > 0 || channel >= channels) return;
  std::array<double, Sums> totals{};
#pragma unroll
  for (int i = 0; i < Sums; ++i) {
    for (int y = 0; y < finishing_rows; ++y) totals[i] += shared[i][y][threadIdx.x];
  }
  finish(channel, totals);
}

/// Calls `finish(channel, totals)` with the sums over the first axis of `partial` [parts, Sums, channels].
template <int Sums, class A, class Finish>
void finish_channels(Context& context, const A* partial, std::int64_t channels, std::int64_t parts,
                     const Finish& finish) {
  const auto blocks = static_cast<unsigned>(ceil_div(channels, finished_channels));
  finish_channels_kernel<Sums><<<blocks, dim3(finished_channels, finishing_rows), 0, context.stream()>>>(
      partial, channels, static_cast<int>(parts), finish);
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
