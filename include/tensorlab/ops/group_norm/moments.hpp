// The passes that sum for group norm: one forward, and one backward.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tensorlab/backend/portable.hpp"
#include "tensorlab/base/convert.hpp"

namespace tensorlab::detail {

// A running mean is `origin + offset`, so that a large mean costs no precision, and `squares` are measured from it.

/// Adds some values to `before` others, given their sum and the sum of their squares, both measured from the origin.
/// `share` is 1 over the new count.
TENSORLAB_ALSO_SIMD
template <class V>
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE void add_to_moments(V& offset, V& squares, V sum, V sum_of_squares, V before,
                                                           V share) {
  sum_of_squares += before * offset * offset;
  sum += before * offset;
  offset = sum * share;
  squares += sum_of_squares - sum * offset;
}

/// `moved` is the rounded mean, and the offset keeps what the rounding lost.
TENSORLAB_ALSO_SIMD
template <class V>
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE void move_origin(V& origin, V& offset, V moved) {
  offset += origin - moved;
  origin = moved;
}

/// run(BlockMoments<T>) and run(BlockGradients<T>)
struct GroupNormMoments {
  static constexpr const char* name = "group_norm";
  static constexpr auto numbers = Numbers::floating;
};

/// Each utterance's rows in `blocks` blocks. A pass fills tables [batch, blocks, channels].
template <class T>
struct RowBlocks {
  const T* input;
  Frames frames;
  std::int64_t block_rows;
  std::int64_t blocks;

  /// A `block` is numbered over the whole batch.
  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t real_rows(std::int64_t block) const {
    const std::int64_t rest = frames.length(block / blocks) * frames.width - block % blocks * block_rows;
    return std::clamp<std::int64_t>(rest, 0, block_rows);
  }
  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t first_element(std::int64_t block) const {
    return (block / blocks * frames.time * frames.width + block % blocks * block_rows) * frames.channels;
  }
};

/// The number of real rows, their mean, and the sum of their squared differences from it.
template <class T>
struct BlockMoments : RowBlocks<T> {
  Precise<T>* counts;
  Precise<T>* means;
  Precise<T>* squares;
};

/// The sums of the gradient, and of it times the centred input.
template <class T>
struct BlockGradients : RowBlocks<T> {
  const T* grad;
  const Precise<T>* means;  ///< [batch, channels]
  Precise<T>* totals;
  Precise<T>* products;

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE TENSORLAB_INLINE static void add(V& total, V& product, V x, V mean, V gradient) {
    total += gradient;
    product += (x - mean) * gradient;
  }
};

template <class T>
struct KernelCalls<GroupNormMoments, T> : Calls<void(BlockMoments<T>), void(BlockGradients<T>)> {};

}  // namespace tensorlab::detail
