// Radix selection on Cuda. Each pass counts one byte of the keys that agree with the threshold so far, and so finds
// that byte of it. A block takes a line through all passes. If lines are few and long, several blocks share each one,
// and a pass is a launch.
#pragma once

#include <algorithm>
#include <cub/block/block_scan.cuh>

#include "tensorlab/backend/cuda/elementwise.cuh"
#include "tensorlab/ops/sort/op.hpp"

namespace tensorlab::detail::gpu {

inline constexpr int digit_bits = 8;
inline constexpr int digit_values = 1 << digit_bits;
static_assert(digit_values == block_threads, "each thread has the counter of one digit");
/// Of a block's share of a line. The upper bound keeps its counts within 32 bits.
inline constexpr std::int64_t smallest_piece = 2048, largest_piece = 1 << 30;
inline constexpr int selecting_blocks_per_processor = 4;
inline constexpr int keys_per_thread = 4;

using Tally = unsigned long long;
using TallyScan = cub::BlockScan<Tally, block_threads>;

/// What the blocks of one line add up in a pass.
struct LineTotals {
  Tally digits[digit_values];
  Tally nans;
  Tally arrivals;
};

struct LinePiece {
  std::int64_t line, number, length, begin, end;
};

template <class Key>
struct RadixSelection {
  const Key* keys;  ///< [lines, size]
  RaggedAxis axis;
  RankRule rule;
  Key nan;  ///< The key of NaN, or 0 if those are not counted.
  int top_shift;
  std::int64_t pieces;         ///< Of each line.
  Threshold<Key>* thresholds;  ///< [lines]. `ties` is -1 where the rule finds no place.
  LineTotals* totals;          ///< [lines], if there are several pieces.
  Tally* tallies;              ///< [lines, pieces], likewise.

  [[nodiscard]] __host__ __device__ std::int64_t tasks() const { return axis.outer * axis.inner * pieces; }

  [[nodiscard]] __device__ LinePiece piece(std::int64_t task) const {
    const std::int64_t line = quotient(task, pieces), number = task - line * pieces;
    const std::int64_t length = axis.length(quotient(line, axis.inner));
    const std::int64_t share = quotient(length + pieces - 1, pieces);
    return {line, number, length, number * share, math::smaller(length, (number + 1) * share)};
  }

  /// The high half counts keys below the threshold, and the low half those that equal it.
  [[nodiscard]] __device__ Tally tally(const LinePiece& piece, std::int64_t i, Key threshold) const {
    if (i >= piece.end) return 0;
    const Key key = keys[piece.line * axis.size + i];
    return key < threshold ? Tally{1} << 32 : key == threshold;
  }
};

__device__ inline std::int64_t smaller_in(Tally tally) { return static_cast<std::int64_t>(tally >> 32); }
__device__ inline std::int64_t equal_in(Tally tally) { return static_cast<std::uint32_t>(tally); }

/// Gives the sum of the threads before this one, and makes `value` the sum of all.
template <class Storage>
__device__ Tally sum_before(Storage& storage, Tally& value) {
  Tally before = 0, total = 0;
  TallyScan(storage).ExclusiveSum(value, before, total);
  __syncthreads();
  value = total;
  return before;
}

/// Adds a block's counts to its line's. The last block to come gets the sums, clears them, and is told so.
__device__ inline bool pool_counts(LineTotals& totals, std::int64_t pieces, Tally& count, Tally& nans) {
  if (count > 0) atomicAdd(&totals.digits[threadIdx.x], count);
  if (nans > 0 && threadIdx.x == 0) atomicAdd(&totals.nans, nans);
  __threadfence();
  __syncthreads();
  if (__syncthreads_or(threadIdx.x == 0 && (atomicAdd(&totals.arrivals, Tally{1}) + 1) % pieces == 0) == 0)
    return false;
  __threadfence();
  count = atomicExch(&totals.digits[threadIdx.x], Tally{0});
  nans = *static_cast<volatile Tally*>(&totals.nans);
  return true;
}

/// Finds the bytes of each line's threshold from `first_shift` down to `last_shift`.
template <class Key>
__global__ void __launch_bounds__(block_threads, 2)
    threshold_kernel(RadixSelection<Key> selection, int first_shift, int last_shift) {
  __shared__ TallyScan::TempStorage storage;
  __shared__ unsigned counts[digit_values];
  __shared__ unsigned nan_count;
  __shared__ Threshold<Key> narrowed;
  for (std::int64_t task = blockIdx.x; task < selection.tasks(); task += gridDim.x) {
    const LinePiece piece = selection.piece(task);
    const Key* const keys = selection.keys + piece.line * selection.axis.size;
    Threshold<Key> found{};
    if (first_shift != selection.top_shift) found = selection.thresholds[piece.line];
    for (int shift = first_shift; shift >= last_shift; shift -= digit_bits) {
      const bool is_top = shift == selection.top_shift;
      counts[threadIdx.x] = 0;
      if (threadIdx.x == 0) nan_count = 0;
      __syncthreads();
      for (std::int64_t i = piece.begin + threadIdx.x; i < piece.end; i += block_threads) {
        const Key key = keys[i];
        if ((key ^ found.key) >> shift < digit_values) atomicAdd(&counts[(key >> shift) % digit_values], 1U);
        if (is_top && selection.nan != 0 && key == selection.nan) atomicAdd(&nan_count, 1U);
      }
      __syncthreads();
      Tally count = counts[threadIdx.x], nans = nan_count;
      if (selection.pieces > 1 && !pool_counts(selection.totals[piece.line], selection.pieces, count, nans)) break;
      if (is_top) found.ties = selection.rule.rank(piece.length, static_cast<std::int64_t>(nans));
      const auto own = static_cast<std::int64_t>(count);
      const std::int64_t ties = found.ties - static_cast<std::int64_t>(sum_before(storage, count));
      if (found.ties < 0 ? threadIdx.x == 0 : ties >= 0 && ties < own) {
        narrowed = {found.key | static_cast<Key>(threadIdx.x) << shift, ties};
        if (shift == last_shift) selection.thresholds[piece.line] = narrowed;
      }
      __syncthreads();
      found = narrowed;
    }
  }
}

template <class Key>
__global__ void __launch_bounds__(block_threads) tally_kernel(RadixSelection<Key> selection) {
  __shared__ TallyScan::TempStorage storage;
  for (std::int64_t task = blockIdx.x; task < selection.tasks(); task += gridDim.x) {
    const LinePiece piece = selection.piece(task);
    const Key threshold = selection.thresholds[piece.line].key;
    Tally tally = 0;
    for (std::int64_t i = piece.begin + threadIdx.x; i < piece.end; i += block_threads) {
      tally += selection.tally(piece, i, threshold);
    }
    sum_before(storage, tally);
    if (threadIdx.x == 0) selection.tallies[task] = tally;
  }
}

/// With `kept` [lines, rule.place + 1], writes the keys up to each threshold and their positions, equal ones in the
/// line's order. Without, writes the position of each threshold alone.
template <class Key>
__global__ void __launch_bounds__(block_threads, 2)
    collect_kernel(RadixSelection<Key> selection, Key* kept, std::int64_t* positions) {
  __shared__ TallyScan::TempStorage storage;
  for (std::int64_t task = blockIdx.x; task < selection.tasks(); task += gridDim.x) {
    const LinePiece piece = selection.piece(task);
    const Threshold<Key> last = selection.thresholds[piece.line];
    if (last.ties < 0) {
      if (kept == nullptr && piece.number == 0 && threadIdx.x == 0) positions[piece.line] = piece.length > 0 ? -1 : 0;
      continue;
    }
    Tally smaller = 0, equal = 0;  // in the line, before the keys at hand
    if (piece.number > 0) {
      for (std::int64_t other = task - piece.number + threadIdx.x; other < task; other += block_threads) {
        smaller += smaller_in(selection.tallies[other]);
        equal += equal_in(selection.tallies[other]);
      }
      sum_before(storage, smaller);
      sum_before(storage, equal);
    }
    const std::int64_t first_slot = piece.line * (selection.rule.place + 1);
    const std::int64_t all_smaller = selection.rule.rank(piece.length, 0) - last.ties;
    for (std::int64_t tile = piece.begin; tile < piece.end; tile += keys_per_thread * block_threads) {
      const std::int64_t first = tile + keys_per_thread * threadIdx.x;
      Tally total = 0;
      for (int k = 0; k < keys_per_thread; ++k) total += selection.tally(piece, first + k, last.key);
      if (__syncthreads_or(total != 0) == 0) continue;
      Tally before = sum_before(storage, total);
      for (std::int64_t i = first; i < first + keys_per_thread; ++i) {
        const Tally own = selection.tally(piece, i, last.key);
        const std::int64_t tie = static_cast<std::int64_t>(equal) + equal_in(before);
        if (kept == nullptr) {
          if (own == 1 && tie == last.ties) positions[piece.line] = i;
        } else if (own > 1 || (own == 1 && tie <= last.ties)) {
          const std::int64_t slot =
              own == 1 ? all_smaller + tie : static_cast<std::int64_t>(smaller) + smaller_in(before);
          kept[first_slot + slot] = selection.keys[piece.line * selection.axis.size + i];
          positions[first_slot + slot] = i;
        }
        before += own;
      }
      smaller += smaller_in(total);
      equal += equal_in(total);
    }
  }
}

/// Selects from keys [lines, size] of `key_bits` bits, and writes what `collect_kernel` says.
template <class Key>
void select_keys(Context& context, Key* kept, std::int64_t* positions, const Key* keys, int key_bits,
                 const RaggedAxis& axis, const RankRule& rule, Key nan) {
  const std::int64_t lines = axis.outer * axis.inner;
  const std::int64_t busy = selecting_blocks_per_processor * context.properties().multiProcessorCount;
  const std::int64_t pieces =
      std::max(std::min(busy / lines, axis.size / smallest_piece), axis.size / largest_piece + 1);
  const auto thresholds = context.scratch<Threshold<Key>>(lines);
  const auto totals = context.scratch<LineTotals>(pieces > 1 ? lines : 0);
  const auto tallies = context.scratch<Tally>(pieces > 1 ? lines * pieces : 0);
  const int top = key_bits - digit_bits;
  const RadixSelection<Key> selection{keys,          axis,          rule, nan, top, pieces, thresholds.data(),
                                      totals.data(), tallies.data()};
  const unsigned blocks = blocks_for(context, selection.tasks(), 1);
  if (pieces == 1) {
    threshold_kernel<<<blocks, block_threads, 0, context.stream()>>>(selection, top, 0);
  } else {
    TENSORLAB_CUDA_CALL(cudaMemsetAsync, totals.data(), 0, lines * sizeof(LineTotals), context.stream());
    for (int shift = top; shift >= 0; shift -= digit_bits) {
      threshold_kernel<<<blocks, block_threads, 0, context.stream()>>>(selection, shift, shift);
    }
    tally_kernel<<<blocks, block_threads, 0, context.stream()>>>(selection);
  }
  collect_kernel<<<blocks, block_threads, 0, context.stream()>>>(selection, kept, positions);
}

}  // namespace tensorlab::detail::gpu
