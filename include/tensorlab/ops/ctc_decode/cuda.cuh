// Greedy CTC decoding on Cuda: an argmax for each frame, then a scan that compacts each utterance.
#pragma once

#include <cub/block/block_scan.cuh>

#include "tensorlab/backend/cuda/launch.cuh"
#include "tensorlab/base/registry.hpp"
#include "tensorlab/ops/ctc_decode/op.hpp"

namespace tensorlab {
namespace detail::ctc {

/// A warp for each frame.
template <class T>
__global__ void best_class_kernel(std::int64_t* labels, const T* logits, Frames frames) {
  using gpu::warp_threads;
  using P = Compute<T>;
  const unsigned lane = threadIdx.x % warp_threads;
  for (std::int64_t row = gpu::thread_index() / warp_threads; row < frames.rows();
       row += gpu::thread_count() / warp_threads) {
    if (row % frames.time >= frames.length(row / frames.time)) continue;
    P largest = -math::infinity<P>;
    std::int32_t best = 0;
    const auto consider = [&](P logit, std::int32_t c) {
      if (logit > largest || (logit == largest && c < best)) {
        largest = logit;
        best = c;
      }
    };
    for (std::int64_t c = lane; c < frames.channels; c += warp_threads) {
      consider(convert<P>(logits[row * frames.channels + c]), static_cast<std::int32_t>(c));
    }
    for (int step = warp_threads / 2; step > 0; step /= 2) {
      const P logit = __shfl_xor_sync(0xffffffffU, largest, step);
      consider(logit, __shfl_xor_sync(0xffffffffU, best, step));
    }
    if (lane == 0) labels[row] = best;
  }
}

/// A block for each utterance, in place. Labels only move left, so a frame that a later round looks back at is
/// overwritten by nothing but its own value.
template <int Threads>
__global__ void compact_kernel(std::int64_t* labels, std::int32_t* lengths, Frames frames, std::int64_t blank) {
  using Scan = cub::BlockScan<std::int32_t, Threads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ typename Scan::TempStorage storage;
  for (std::int64_t b = blockIdx.x; b < frames.batch; b += gridDim.x) {
    std::int64_t* const row = labels + b * frames.time;
    const std::int64_t length = frames.length(b);
    std::int32_t kept = 0;
    for (std::int64_t first = 0; first < length; first += Threads) {
      const std::int64_t t = first + threadIdx.x;
      const std::int64_t best = t < length ? row[t] : blank;
      const bool starts = starts_label(best, t > 0 && t < length ? row[t - 1] : blank, blank);
      std::int32_t place = 0;
      std::int32_t found = 0;
      Scan(storage).ExclusiveSum(starts ? 1 : 0, place, found);
      __syncthreads();
      if (starts) row[kept + place] = best;
      kept += found;
      __syncthreads();
    }
    for (std::int64_t t = kept + threadIdx.x; t < frames.time; t += Threads) row[t] = 0;
    if (threadIdx.x == 0) lengths[b] = kept;
  }
}

}  // namespace detail::ctc

template <>
struct Kernel<op::CtcGreedyDecode, backend::Cuda> {
  template <class T>
  static void run(CudaContext& context, std::int64_t* labels, std::int32_t* lengths, const T* logits,
                  const Frames& frames, std::int64_t blank) {
    using namespace detail::gpu;
    if (frames.batch == 0) return;
    const unsigned blocks = blocks_for(context, frames.rows() * warp_threads);
    detail::ctc::best_class_kernel<<<blocks, block_threads, 0, context.stream()>>>(labels, logits, frames);
    detail::ctc::compact_kernel<block_threads>
        <<<blocks_for(context, frames.batch, 1), block_threads, 0, context.stream()>>>(labels, lengths, frames, blank);
  }
};

}  // namespace tensorlab
