// The two CTC recursions on Cuda: a block for each utterance, and a thread for each pair of states.
//
// A pair depends only on itself and the pair before. So where the labels outnumber the threads, the block takes one
// tile of pairs through all frames, and leaves what crossed the tile's border in each frame for the next tile.
#pragma once

#include "tensorlab/backend/cuda/launch.cuh"
#include "tensorlab/ops/ctc_loss/op.hpp"

namespace tensorlab::detail::ctc {

inline constexpr int largest_tile = 512;

inline unsigned tile_for(const Geometry& geometry) {
  return static_cast<unsigned>(
      std::min<std::int64_t>(round_up(geometry.labels.time + 1, gpu::warp_threads), largest_tile));
}

struct alignas(8) SortedLabel {
  std::int32_t class_index, position;
};

struct PackedLabels {
  std::int64_t* offsets;  // [batch]
  std::int32_t* classes;
  SortedLabel* sorted;
};

template <class P>
struct alignas(16) FrameSummary {
  Normaliser<P> normaliser;
  Wide<P> blank_probability;
};

template <class P>
struct SavedOnCuda {
  PackedLabels labels;
  FrameSummary<P>* summaries;  // [batch, time]
  Outcome<P>* outcomes;        // [batch]
  P* occupancies;              // [batch, time, labels]

  SavedOnCuda(Arena& arena, const Geometry& geometry)
      : labels{arena.take<std::int64_t>(geometry.labels.batch), arena.take<std::int32_t>(geometry.labels.rows()),
               arena.take<SortedLabel>(geometry.labels.rows())},
        summaries(arena.take<FrameSummary<P>>(geometry.logits.rows())),
        outcomes(arena.take<Outcome<P>>(geometry.logits.batch)),
        occupancies(arena.take<P>(geometry.for_backward ? geometry.logits.rows() * geometry.labels.time : 0)) {}
};

template <class P>
struct WorkspaceOnCuda {
  std::int64_t border_size;
  Wide<P>* borders_up;  // [batch, 2, border_size]: tiles take turns, reading one and writing the other
  P* borders_down;      // likewise
  Shares<P>* shares;    // [batch, time, labels + 1]

  WorkspaceOnCuda(Arena& arena, const Geometry& geometry)
      : border_size(geometry.labels.time < largest_tile ? 0 : geometry.logits.time + 1),
        borders_up(arena.take<Wide<P>>(geometry.logits.batch * 2 * border_size)),
        borders_down(arena.take<P>(geometry.logits.batch * 2 * border_size)),
        shares(arena.take<Shares<P>>(geometry.for_backward ? geometry.logits.rows() * (geometry.labels.time + 1) : 0)) {
  }
};

/// Calls `step(n, fetch(n))` for each n below `count` in turn. A step is shorter than a read of global memory, so
/// reads start `Depth` steps early.
template <int Depth, class Fetch, class Step>
__device__ TENSORLAB_INLINE void pipelined(std::int64_t count, const Fetch& fetch, const Step& step) {
  if (count == 0) return;
  decltype(fetch(0)) ahead[Depth];
#pragma unroll
  for (int k = 0; k < Depth; ++k) ahead[k] = fetch(k < count ? k : count - 1);
  for (std::int64_t first = 0; first < count; first += Depth) {
#pragma unroll
    for (int k = 0; k < Depth; ++k) {
      const std::int64_t n = first + k;
      if (n >= count) return;
      const auto now = ahead[k];
      if (n + Depth < count) ahead[k] = fetch(n + Depth);
      step(n, now);
    }
  }
}

/// This thread's pair in one tile of utterance b.
struct Pair {
  std::int64_t b;
  std::int64_t frames;
  std::int64_t count;
  std::int64_t tile;
  std::int64_t index;
  std::int64_t label_class;
  bool differs;
  bool in_last_tile;

  __device__ Pair(const Geometry& geometry, const PackedLabels& labels, std::int64_t utterance, std::int64_t tile_index)
      : b(utterance),
        frames(geometry.logits.length(b)),
        count(geometry.labels.length(b)),
        tile(tile_index),
        index(tile * blockDim.x + threadIdx.x),
        label_class(index < count ? labels.classes[labels.offsets[b] + index] : geometry.blank),
        differs(index > 0 && index < count && labels.classes[labels.offsets[b] + index - 1] != label_class),
        in_last_tile((tile + 1) * blockDim.x > count) {}

  template <class Value>
  __device__ Value* border(Value* borders, std::int64_t size, std::int64_t of_tile) const {
    return borders + (2 * b + (of_tile & 1)) * size;
  }
};

/// The thread of the utterance's last pair records the outcome, and returns the share of paths that end in a blank.
template <class T, class P>
__device__ P advance_tile(const Pair& pair, const T* logits, const SavedOnCuda<P>& saved,
                          const WorkspaceOnCuda<P>& workspace, const Geometry& geometry) {
  // Frames take turns with the two rows, so one barrier a frame is enough.
  __shared__ Wide<P> published[2][largest_tile];
  struct Inputs {
    FrameSummary<P> summary;
    Wide<P> crossing;
    T logit;
  };
  const std::int64_t first_row = pair.b * geometry.logits.time;
  const Wide<P>* border_in = pair.border(workspace.borders_up, workspace.border_size, pair.tile + 1);
  Wide<P>* border_out = pair.border(workspace.borders_up, workspace.border_size, pair.tile);
  const bool reads_border = threadIdx.x == 0 && pair.tile > 0;
  const bool writes_border = threadIdx.x == blockDim.x - 1 && !pair.in_last_tile;
  const bool keeps_shares = geometry.for_backward && pair.index <= pair.count;

  Wide<P> blank = pair.index == 0 ? Wide<P>{1, 0} : wide_zero<P>();
  Wide<P> label = wide_zero<P>();
  bool saw_nan = false;
  const auto crossing_at = [&](std::int64_t t) { return reads_border ? border_in[t] : wide_zero<P>(); };
  const auto label_before = [&](std::int64_t t, const Wide<P>& crossing) {
    published[t & 1][threadIdx.x] = label;
    if (writes_border) border_out[t] = label;
    __syncthreads();
    return threadIdx.x > 0 ? published[t & 1][threadIdx.x - 1] : crossing;
  };
  pipelined<4>(
      pair.frames,
      [&](std::int64_t t) {
        const std::int64_t row = first_row + t;
        return Inputs{saved.summaries[row], crossing_at(t), logits[row * geometry.logits.channels + pair.label_class]};
      },
      [&](std::int64_t t, const Inputs& in) {
        const Normaliser<P>& normaliser = in.summary.normaliser;
        saw_nan = saw_nan || normaliser.log_sum != normaliser.log_sum;
        const Wide<P> probability = normaliser.probability(convert<P>(in.logit));
        const Shares<P> shares = advance(blank, label, label_before(t, in.crossing), pair.differs,
                                         in.summary.blank_probability, probability);
        if (keeps_shares) workspace.shares[(first_row + t) * (geometry.labels.time + 1) + pair.index] = shares;
      });

  P ends_in_blank = 0;
  const Wide<P> total = add(blank, label_before(pair.frames, crossing_at(pair.frames)), ends_in_blank);
  if (pair.index == pair.count) saved.outcomes[pair.b] = outcome_of(total, saw_nan, geometry, pair.b);
  return ends_in_blank;
}

template <class P>
__device__ void retreat_tile(const Pair& pair, P ends_in_blank, const SavedOnCuda<P>& saved,
                             const WorkspaceOnCuda<P>& workspace, const Geometry& geometry) {
  __shared__ P published[2][largest_tile];
  struct Inputs {
    Shares<P> shares;
    P crossing;
  };
  const std::int64_t last_row = pair.b * geometry.logits.time + pair.frames - 1;
  const P* border_in = pair.border(workspace.borders_down, workspace.border_size, pair.tile + 1);
  P* border_out = pair.border(workspace.borders_down, workspace.border_size, pair.tile);
  const bool is_top = threadIdx.x == blockDim.x - 1;
  const bool reads_border = is_top && !pair.in_last_tile;
  const bool writes_border = threadIdx.x == 0 && pair.tile > 0;

  P blank = pair.index == pair.count ? ends_in_blank : 0;
  P handed_back = pair.index == pair.count ? 1 - ends_in_blank : 0;
  P label = 0;
  pipelined<8>(
      pair.frames,
      [&](std::int64_t n) {
        const std::int64_t at = (last_row - n) * (geometry.labels.time + 1) + pair.index;
        return Inputs{pair.index <= pair.count ? workspace.shares[at] : Shares<P>{}, reads_border ? border_in[n] : 0};
      },
      [&](std::int64_t n, const Inputs& in) {
        published[n & 1][threadIdx.x] = handed_back;
        if (writes_border) border_out[n] = handed_back;
        __syncthreads();
        label += is_top ? in.crossing : published[n & 1][threadIdx.x + 1];
        if (pair.index < pair.count) saved.occupancies[(last_row - n) * geometry.labels.time + pair.index] = label;
        handed_back = retreat(blank, label, pair.differs, in.shares);
      });
}

template <class T, class P>
__global__ void __launch_bounds__(largest_tile)
    recursion_kernel(const T* logits, SavedOnCuda<P> saved, WorkspaceOnCuda<P> workspace, Geometry geometry) {
  for (std::int64_t b = blockIdx.x; b < geometry.logits.batch; b += gridDim.x) {
    const std::int64_t last_tile = geometry.labels.length(b) / blockDim.x;
    P ends_in_blank = 0;
    for (std::int64_t tile = 0; tile <= last_tile; ++tile) {
      ends_in_blank = advance_tile(Pair(geometry, saved.labels, b, tile), logits, saved, workspace, geometry);
      __syncthreads();
    }
    if (!geometry.for_backward || !saved.outcomes[b].has_gradient()) continue;
    for (std::int64_t tile = last_tile; tile >= 0; --tile) {
      retreat_tile(Pair(geometry, saved.labels, b, tile), ends_in_blank, saved, workspace, geometry);
      __syncthreads();
    }
  }
}

}  // namespace tensorlab::detail::ctc
