// The CTC loss on Cuda: five launches forward and one backward, with no atomics on floats and no wait.
#pragma once

#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

#include "tensorlab/backend/cuda/launch.cuh"
#include "tensorlab/base/registry.hpp"
#include "tensorlab/ops/ctc_loss/recursion.cuh"

namespace tensorlab {
namespace detail::ctc {

using gpu::block_threads;
using gpu::warp_threads;

inline constexpr unsigned whole_warp = 0xffffffffU;

template <class P>
__device__ P sum_over_warp(P value) {
  for (int step = warp_threads / 2; step > 0; step /= 2) value += __shfl_xor_sync(whole_warp, value, step);
  return value;
}

/// One block scans the numbers of labels to each utterance's offset among the packed labels.
template <int Threads>
__global__ void offsets_kernel(std::int64_t* offsets, Frames labels) {
  using Scan = cub::BlockScan<std::int64_t, Threads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ typename Scan::TempStorage storage;
  std::int64_t earlier = 0;
  for (std::int64_t first = 0; first < labels.batch; first += Threads) {
    const std::int64_t b = first + threadIdx.x;
    std::int64_t offset = 0;
    std::int64_t total = 0;
    Scan(storage).ExclusiveSum(b < labels.batch ? labels.length(b) : 0, offset, total);
    if (b < labels.batch) offsets[b] = earlier + offset;
    earlier += total;
    __syncthreads();
  }
}

/// Packs the labels, once in their order and once sorted by class, so that backward can sum each class in turn.
template <class Label>
struct PackLabel {
  PackedLabels packed;
  const Label* labels;
  Geometry geometry;
  LabelCheck check;

  __device__ void operator()(std::int64_t index) const {
    const std::int64_t b = index / geometry.labels.time;
    const std::int64_t i = index - b * geometry.labels.time;
    const std::int64_t count = geometry.labels.length(b);
    if (i >= count) return;
    const Label* row = labels + b * geometry.labels.time;
    const Label own = row[i];
    const std::int32_t checked = check(own, b, i);
    packed.classes[packed.offsets[b] + i] = checked;
    if (!geometry.for_backward) return;
    // Ranking by counting costs no more than the recursion, which has at least as many frames as labels.
    std::int64_t rank = 0;
    for (std::int64_t k = 0; k < count; ++k) rank += row[k] < own || (row[k] == own && k < i) ? 1 : 0;
    packed.sorted[packed.offsets[b] + rank] = {checked, static_cast<std::int32_t>(i)};
  }
};

/// A warp for each frame.
template <class T, class P>
__global__ void normaliser_kernel(FrameSummary<P>* summaries, const T* logits, Geometry geometry) {
  const Frames& frames = geometry.logits;
  const unsigned lane = threadIdx.x % warp_threads;
  for (std::int64_t row = gpu::thread_index() / warp_threads; row < frames.rows();
       row += gpu::thread_count() / warp_threads) {
    if (row % frames.time >= frames.length(row / frames.time)) continue;
    const T* in = logits + row * frames.channels;
    P largest = -math::infinity<P>;
    for (std::int64_t c = lane; c < frames.channels; c += warp_threads) {
      largest = math::larger(convert<P>(in[c]), largest);
    }
    for (int step = warp_threads / 2; step > 0; step /= 2) {
      largest = math::larger(__shfl_xor_sync(whole_warp, largest, step), largest);
    }
    P sum = 0;
    for (std::int64_t c = lane; c < frames.channels; c += warp_threads) sum += math::exp(convert<P>(in[c]) - largest);
    const Normaliser<P> normaliser{largest, math::log(sum_over_warp(sum))};
    if (lane == 0) summaries[row] = {normaliser, normaliser.probability(convert<P>(in[geometry.blank]))};
  }
}

/// One block.
template <class P>
__global__ void reduction_kernel(P* loss, std::int64_t* no_path_count, const Outcome<P>* outcomes, Geometry geometry) {
  using Reduce = cub::BlockReduce<double, block_threads>;
  __shared__ typename Reduce::TempStorage storage[2];
  double sum = 0;
  double without_path = 0;
  for (std::int64_t b = threadIdx.x; b < geometry.logits.batch; b += block_threads) {
    const Outcome<P> outcome = outcomes[b];
    if (geometry.reduction == Reduction::none) loss[b] = outcome.loss;
    sum += outcome.term();
    without_path += outcome.has_no_path() ? 1 : 0;
  }
  sum = Reduce(storage[0]).Sum(sum);
  without_path = Reduce(storage[1]).Sum(without_path);
  if (threadIdx.x != 0) return;
  if (geometry.reduction != Reduction::none) *loss = static_cast<P>(sum);
  *no_path_count = static_cast<std::int64_t>(without_path);
}

/// A warp for each frame writes the softmax, and then rewrites the classes that paths occupy.
template <class T, class P>
__global__ void gradient_kernel(T* grad_logits, const P* grad_loss, const T* logits, SavedOnCuda<P> saved,
                                Geometry geometry) {
  const Frames& frames = geometry.logits;
  const int lane = static_cast<int>(threadIdx.x % warp_threads);
  for (std::int64_t row = gpu::thread_index() / warp_threads; row < frames.rows();
       row += gpu::thread_count() / warp_threads) {
    const std::int64_t b = row / frames.time;
    const Outcome<P> outcome = saved.outcomes[b];
    const P upstream = grad_loss[geometry.reduction == Reduction::none ? b : 0];
    const bool counts = row - b * frames.time < frames.length(b) && upstream != 0;
    T* const out = grad_logits + row * frames.channels;
    if (!counts || !outcome.has_gradient()) {
      for (std::int64_t c = lane; c < frames.channels; c += warp_threads)
        out[c] = convert<T>(counts ? outcome.weight : 0);
      continue;
    }
    const P scale = outcome.weight * upstream;
    const T* const in = logits + row * frames.channels;
    const Normaliser<P> normaliser = saved.summaries[row].normaliser;
    const auto write = [&](std::int64_t c, P occupancy) {
      out[c] = convert<T>(scale * (math::exp(normaliser.log_probability(convert<P>(in[c]))) - occupancy));
    };
    for (std::int64_t c = lane; c < frames.channels; c += warp_threads) write(c, 0);
    __syncwarp();

    // A scan over the sorted labels, restarted at each new class, leaves a class's sum at its last label.
    const std::int64_t count = geometry.labels.length(b);
    const SortedLabel* sorted = saved.labels.sorted + saved.labels.offsets[b];
    P on_labels = 0;
    P carried = 0;
    for (std::int64_t first = 0; first < count; first += warp_threads) {
      const std::int64_t k = first + lane;
      const SortedLabel label = k < count ? sorted[k] : SortedLabel{-1, 0};
      P sum = k < count ? saved.occupancies[row * geometry.labels.time + label.position] : 0;
      on_labels += sum;
      if (lane == 0) sum += carried;
      for (int step = 1; step < warp_threads; step *= 2) {
        const P below = __shfl_up_sync(whole_warp, sum, step);
        const bool same_class = __shfl_up_sync(whole_warp, label.class_index, step) == label.class_index;
        if (lane >= step && same_class) sum += below;
      }
      const bool goes_on = k + 1 < count && sorted[k + 1].class_index == label.class_index;
      if (k < count && !goes_on) write(label.class_index, sum);
      carried = __shfl_sync(whole_warp, goes_on ? sum : 0, warp_threads - 1);
    }
    on_labels = sum_over_warp(on_labels);
    if (lane == 0) write(geometry.blank, 1 - on_labels);
  }
}

}  // namespace detail::ctc

template <>
struct Kernel<op::CtcLoss, backend::Cuda> {
  template <class T>
  static op::CtcLoss::Bytes bytes(const op::CtcLoss::Geometry& geometry) {
    using namespace detail::ctc;
    return {bytes_of<SavedOnCuda<Precise<T>>>(geometry), bytes_of<WorkspaceOnCuda<Precise<T>>>(geometry)};
  }

  template <class T, class Label>
  static void run(CudaContext& context, const op::CtcLoss::Arguments<T>& arguments, const Label* labels) {
    using namespace detail;
    using namespace detail::ctc;
    const Geometry& geometry = arguments.geometry;
    const auto saved = laid_out<SavedOnCuda<Precise<T>>>(arguments.saved, geometry);
    const auto workspace = laid_out<WorkspaceOnCuda<Precise<T>>>(arguments.workspace, geometry);
    cudaStream_t stream = context.stream();
    if (geometry.logits.batch > 0) {
      offsets_kernel<block_threads><<<1, block_threads, 0, stream>>>(saved.labels.offsets, geometry.labels);
      const LabelCheck check{geometry.logits.channels, geometry.blank, context.fault()};
      gpu::for_each_index(context, geometry.labels.rows(), PackLabel<Label>{saved.labels, labels, geometry, check});
      const unsigned blocks = gpu::blocks_for(context, geometry.logits.rows() * warp_threads);
      normaliser_kernel<<<blocks, block_threads, 0, stream>>>(saved.summaries, arguments.logits, geometry);
      recursion_kernel<<<gpu::blocks_for(context, geometry.logits.batch, 1), tile_for(geometry), 0, stream>>>(
          arguments.logits, saved, workspace, geometry);
    }
    reduction_kernel<<<1, block_threads, 0, stream>>>(arguments.loss, arguments.no_path_count, saved.outcomes,
                                                      geometry);
  }
};

template <>
struct Kernel<op::CtcLossBackward, backend::Cuda> {
  template <class T>
  static void run(CudaContext& context, T* grad_logits, const Precise<T>* grad_loss, const T* logits,
                  std::uint8_t* saved, const op::CtcLoss::Geometry& geometry) {
    using namespace detail::ctc;
    if (geometry.logits.rows() == 0) return;
    const unsigned blocks = detail::gpu::blocks_for(context, geometry.logits.rows() * warp_threads);
    gradient_kernel<<<blocks, block_threads, 0, context.stream()>>>(
        grad_logits, grad_loss, logits, laid_out<SavedOnCuda<Precise<T>>>(saved, geometry), geometry);
  }
};

}  // namespace tensorlab
