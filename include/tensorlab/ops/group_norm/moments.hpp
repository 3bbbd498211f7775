// The one pass over the input from which group norm takes its statistics.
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

/// run(count, BlockMoments<T>), where `count` is the size of a table
struct GroupNormMoments {
  static constexpr const char* name = "group_norm";
  static constexpr auto numbers = Numbers::floating;
};

/// Fills three tables [batch, blocks, channels]. For each block of rows they have the number of real rows, their mean,
/// and the sum of their squared differences from it.
template <class T>
struct BlockMoments {
  using P = Precise<T>;
  P* counts;
  P* means;
  P* squares;
  const T* input;
  Frames frames;
  std::int64_t block_rows;
  std::int64_t blocks;

  /// A `block` is numbered over the whole batch.
  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t real_rows(std::int64_t block) const {
    const std::int64_t rest = frames.length(block / blocks) * frames.width - block % blocks * block_rows;
    return std::clamp<std::int64_t>(rest, 0, block_rows);
  }
  [[nodiscard]] TENSORLAB_HOST_DEVICE const T* first_row(std::int64_t block) const {
    return input + (block / blocks * frames.time * frames.width + block % blocks * block_rows) * frames.channels;
  }

  TENSORLAB_HOST_DEVICE void operator()(std::int64_t i, Fault& /*fault*/) const {
    const std::int64_t block = i / frames.channels, rows = real_rows(block);
    const T* const column = first_row(block) + i % frames.channels;
    P origin = convert<P>(column[0]), offset = 0, sum = 0;
    for (int row = 1; row < rows; ++row) {
      const P value = convert<P>(column[row * frames.channels]) - origin;
      add_to_moments(offset, sum, value, value * value, static_cast<P>(row), 1 / static_cast<P>(row + 1));
      move_origin(origin, offset, origin + offset);
    }
    counts[i] = static_cast<P>(rows);
    means[i] = origin;
    squares[i] = sum;
  }
};

template <class T>
struct KernelCalls<GroupNormMoments, T> : Calls<IndexCall<BlockMoments<T>>> {};

}  // namespace tensorlab::detail
