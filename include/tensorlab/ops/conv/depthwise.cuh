// The depthwise convolution over time on Cuda, as in a Conformer. cuDNN's channels-last kernels are made for images.
// A block holds 128 frames of 32 channels in shared memory. A thread takes 16 frames of one channel, 8 taps at a time,
// so that 23 reads serve 128 products.
#pragma once

#include "tensorlab/backend/cuda/channel_pass.cuh"
#include "tensorlab/ops/conv/op.hpp"

namespace tensorlab::detail::gpu::depthwise {

inline constexpr int most_taps = 32, taps_at_once = 8;
inline constexpr int tile_channels = warp_threads, thread_frames = 16;
inline constexpr int warps = block_threads / warp_threads, tile_frames = warps * thread_frames;

/// A warp lies along the channels, so with fewer than this most of it would be idle.
inline constexpr int fewest_channels = 8;

inline bool applies(const ConvGeometry& geometry) {
  const auto& [in, out, down, across] = static_cast<const Sliding&>(geometry);
  return geometry.groups == in.channels && out.channels == in.channels && in.width == 1 && out.width == 1 &&
         across.kernel == 1 && across.padding == 0 && down.stride == 1 && down.dilation == 1 &&
         down.kernel <= std::min<std::int64_t>(tuning.depthwise_taps, most_taps) && in.numel() > 0 &&
         in.channels >= fewest_channels && in.channels <= 65535 * tile_channels;
}

/// `Rows` frames of the block's channels.
template <int Rows>
struct Tile {
  alignas(16) float values[Rows][tile_channels];

  /// Utterance b's `count` frames from `first` on. Those that are not real are zeros.
  template <class T>
  __device__ void load(const T* data, const Frames& frames, std::int64_t b, std::int64_t first, int count,
                       bool in_packs) {
    const std::int64_t length = frames.length(b), channel = std::int64_t{blockIdx.y} * tile_channels;
    const auto load_each = [&, this]<int N>(std::integral_constant<int, N>) {
      for (int i = static_cast<int>(threadIdx.x); i < count * (tile_channels / N); i += block_threads) {
        const int row = i / (tile_channels / N), column = i % (tile_channels / N) * N;
        const bool is_real = first + row >= 0 && first + row < length && channel + column < frames.channels;
        const Pack<T, N> pack =
            is_real ? load_pack<N>(data + (b * frames.time + first + row) * frames.channels + channel + column)
                    : Pack<T, N>{};
        constexpr int n = std::min(N, pack_size<float>);
        Pack<float, n> wide[N / n];
#pragma unroll
        for (int k = 0; k < N; ++k) wide[k / n].values[k % n] = convert<float>(pack.values[k]);
#pragma unroll
        for (int k = 0; k < N / n; ++k) store_pack<n>(&values[row][column + k * n], wide[k]);
      }
    };
    in_packs ? load_each(std::integral_constant<int, pack_size<T>>{}) : load_each(std::integral_constant<int, 1>{});
  }

  /// This thread's channel, from its first frame plus `skip` on. Rows that were not loaded are never used.
  template <int Count>
  __device__ std::array<float, Count> read(int skip) const {
    std::array<float, Count> column;
#pragma unroll
    for (int i = 0; i < Count; ++i) column[i] = values[warp_index() * thread_frames + skip + i][lane_index()];
    return column;
  }
};

using InputTile = Tile<tile_frames + most_taps - 1>;
inline constexpr int window_frames = thread_frames + taps_at_once - 1;

/// out[t] = sum of weight[k] in[t + k - padding]. The input's gradient is the same with the taps reversed.
template <class T>
struct Filter {
  Frames from, to;
  const T* in;
  const T* weight;
  const T* bias;
  T* out;
  int taps;
  std::int64_t padding;
  bool is_reversed, relu, in_packs;
};

/// The grid is [tiles of all utterances, channels].
template <class T>
__global__ void __launch_bounds__(block_threads) filter_kernel(const Filter<T> pass) {
  __shared__ InputTile tile;
  __shared__ float weights[most_taps][tile_channels + 1];
  const std::int64_t first_channel = std::int64_t{blockIdx.y} * tile_channels, channels = pass.to.channels;
  for (int i = static_cast<int>(threadIdx.x); i < tile_channels * pass.taps; i += block_threads) {
    const int column = i / pass.taps, tap = i % pass.taps;
    weights[pass.is_reversed ? pass.taps - 1 - tap : tap][column] =
        first_channel + column < channels ? convert<float>(pass.weight[first_channel * pass.taps + i]) : 0;
  }
  const int lane = lane_index();
  const std::int64_t channel = first_channel + lane, tiles = ceil_div(pass.to.time, tile_frames);
  const float bias = pass.bias != nullptr && channel < channels ? convert<float>(pass.bias[channel]) : 0;
  for (std::int64_t task = blockIdx.x; task < pass.to.batch * tiles; task += gridDim.x) {
    const std::int64_t b = quotient(task, tiles), first = (task - b * tiles) * tile_frames;
    __syncthreads();
    tile.load(pass.in, pass.from, b, first - pass.padding, tile_frames + pass.taps - 1, pass.in_packs);
    __syncthreads();
    float sums[thread_frames] = {};
    for (int start = 0; start < pass.taps; start += taps_at_once) {
      const auto x = tile.read<window_frames>(start);
#pragma unroll
      for (int k = 0; k < taps_at_once; ++k) {
        if (start + k >= pass.taps) break;
        const float weight = weights[start + k][lane];
#pragma unroll
        for (int i = 0; i < thread_frames; ++i) sums[i] += weight * x[i + k];
      }
    }
    const std::int64_t frame = first + std::int64_t{warp_index()} * thread_frames, length = pass.to.length(b);
#pragma unroll
    for (int i = 0; i < thread_frames; ++i) {
      const float value = frame + i >= length ? 0 : pass.relu ? math::relu(sums[i] + bias) : sums[i] + bias;
      if (channel < channels && frame + i < pass.to.time)
        pass.out[(b * pass.to.time + frame + i) * channels + channel] = convert<T>(value);
    }
  }
}

/// Takes totals in the order [taps, channels], and stores them as [channels, taps].
template <class T>
struct StoreTapTotal {
  T* out;
  std::int64_t channels, taps;

  __device__ void operator()(std::int64_t index, const std::array<double, 1>& total) const {
    const std::int64_t tap = quotient(index, channels);
    out[(index - tap * channels) * taps + tap] = convert<T>(total[0]);
  }
};

/// `partial` is [gridDim.x, taps, channels].
template <class T>
__global__ void __launch_bounds__(block_threads)
    weight_gradient_kernel(const ConvBackward<T> pass, bool in_packs, float* partial) {
  __shared__ InputTile input;
  __shared__ Tile<tile_frames> grad;
  const Frames& to = pass.geometry.output;
  const int taps = static_cast<int>(pass.geometry.down.kernel);
  const int lane = lane_index(), warp = warp_index();
  const std::int64_t tiles = ceil_div(to.time, tile_frames);
  float sums[most_taps] = {};
  for (std::int64_t task = blockIdx.x; task < to.batch * tiles; task += gridDim.x) {
    const std::int64_t b = quotient(task, tiles), first = (task - b * tiles) * tile_frames;
    const std::int64_t real = to.length(b) - first;
    if (real <= 0) continue;
    input.load(pass.input, pass.geometry.input, b, first - pass.geometry.down.padding, tile_frames + taps - 1,
               in_packs);
    grad.load(pass.grad_output, to, b, first, tile_frames, in_packs);
    __syncthreads();
    const auto g = grad.read<thread_frames>(0);
    const int own = static_cast<int>(math::smaller<std::int64_t>(real, tile_frames)) - warp * thread_frames;
#pragma unroll
    for (int start = 0; start < most_taps; start += taps_at_once) {
      if (start >= taps) break;
      const auto x = input.read<window_frames>(start);
#pragma unroll
      for (int i = 0; i < thread_frames; ++i) {
        if (i >= own) break;  // 0 times an infinite input would be NaN
#pragma unroll
        for (int k = 0; k < taps_at_once; ++k) sums[start + k] += g[i] * x[i + k];
      }
    }
    __syncthreads();
  }
  // The warps add up their sums, half of the taps at a time, in the gradient's tile.
  const std::int64_t channel = std::int64_t{blockIdx.y} * tile_channels + lane;
#pragma unroll
  for (int start = 0; start < most_taps; start += thread_frames) {
#pragma unroll
    for (int k = 0; k < thread_frames; ++k) grad.values[warp * thread_frames + k][lane] = sums[start + k];
    __syncthreads();
    for (int k = warp; k < thread_frames && start + k < taps && channel < to.channels; k += warps) {
      float total = 0;
      for (int other = 0; other < warps; ++other) total += grad.values[other * thread_frames + k][lane];
      partial[(std::int64_t{blockIdx.x} * taps + start + k) * to.channels + channel] = total;
    }
    __syncthreads();
  }
}

inline dim3 grid_for(const Frames& frames, std::int64_t most_blocks) {
  const std::int64_t across = ceil_div(frames.channels, tile_channels);
  const std::int64_t tasks = frames.batch * ceil_div(frames.time, tile_frames);
  return {static_cast<unsigned>(std::min(tasks, ceil_div(most_blocks, across))), static_cast<unsigned>(across)};
}

template <class T>
void filter(Context& context, Filter<T> pass) {
  pass.in_packs = pass.from.channels % pack_size<T> == 0 && aligned_for_packs(pass.in);
  filter_kernel<<<grid_for(pass.to, blocks_for(context, never)), block_threads, 0, context.stream()>>>(pass);
}

template <class T>
void run(Context& context, const ConvForward<T>& pass) {
  const ConvGeometry& geometry = pass.geometry;
  filter<T>(context, {geometry.input, geometry.output, pass.input, pass.weight, pass.bias, pass.output,
                      static_cast<int>(geometry.down.kernel), geometry.down.padding, false,
                      pass.activation == Activation::relu});
}

template <class T>
void run(Context& context, const ConvBackward<T>& pass) {
  const ConvGeometry& geometry = pass.geometry;
  const int taps = static_cast<int>(geometry.down.kernel);
  if (pass.grad_input != nullptr) {
    filter<T>(context, {geometry.output, geometry.input, pass.grad_output, pass.weight, nullptr, pass.grad_input, taps,
                        taps - 1 - geometry.down.padding, true, false});
  }
  if (pass.grad_weight == nullptr) return;
  const std::int64_t channels = geometry.input.channels;
  const dim3 grid = grid_for(geometry.output, summing_blocks(context));
  const auto partial = context.scratch<float>(channels * taps * grid.x);
  const bool in_packs = channels % pack_size<T> == 0 && aligned_for_packs(pass.input, pass.grad_output);
  weight_gradient_kernel<<<grid, block_threads, 0, context.stream()>>>(pass, in_packs, partial.data());
  finish_channels<1>(context, partial.data(), channels * taps, grid.x,
                     StoreTapTotal<T>{pass.grad_weight, channels, taps});
}

/// Returns false, and does nothing, for any other convolution, and in double.
template <class Pass>
bool try_run([[maybe_unused]] Context& context, [[maybe_unused]] const Pass& pass) {
  if constexpr (sizeof(*pass.weight) <= sizeof(float)) {
    if (applies(pass.geometry)) return run(context, pass), true;
  }
  return false;
}

}  // namespace tensorlab::detail::gpu::depthwise
