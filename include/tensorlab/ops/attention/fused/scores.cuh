// The scores and the dropout of a warp's 16 queries, which all three fused kernels compute alike.
#pragma once

#include "tensorlab/ops/attention/fused/tile.cuh"
#include "tensorlab/ops/random/philox.hpp"

namespace tensorlab::detail::gpu::fused {

__device__ __forceinline__ float fast_exp(float x) {
  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x * std::numbers::log2e_v<float>));
  return power;
}

/// Shared memory starts with the key of dropout. In registers, it would be held as all 20 of Philox's round keys.
__device__ inline Pack<std::uint64_t, 2>& shared_random_key() {
  extern __shared__ Pack<std::uint64_t, 2> fused_attention_memory[];
  return fused_attention_memory[0];
}

/// Stores that key, and gives the memory after it. A barrier must follow.
template <class T>
__device__ T* open_shared_memory(const AttentionInputs<T>& in) {
  if (in.random_key != nullptr && threadIdx.x < 2) shared_random_key().values[threadIdx.x] = in.random_key[threadIdx.x];
  return reinterpret_cast<T*>(&shared_random_key() + 1);
}

/// Combines the values of the four lanes that share a row.
template <class F>
__device__ __forceinline__ float across_row(float value, const F& f) {
  value = f(value, __shfl_xor_sync(~0U, value, 1));
  return f(value, __shfl_xor_sync(~0U, value, 2));
}

/// One query head of one utterance, and the 64 queries that a block has in hand.
template <class T>
struct Queries {
  const AttentionInputs<T>& in;
  int b, head, first;

  [[nodiscard]] __device__ std::int64_t item() const { return b * in.heads + head; }
  [[nodiscard]] __device__ int key_head() const { return head / static_cast<int>(in.group()); }
  [[nodiscard]] __device__ int of_warp() const { return first + warp_index() * warp_rows; }
  [[nodiscard]] __device__ KeyRange seen() const { return in.seen(b, first, first + tile_rows); }

  [[nodiscard]] __device__ Source<T> source(const HeadRows<const T>& rows, std::int64_t depth) const {
    return {rows.at(b, 0, head), rows.time_stride, 0, static_cast<int>(in.real_queries(b)), static_cast<int>(depth)};
  }
  [[nodiscard]] __device__ Source<T> key_source(const HeadRows<const T>& rows, std::int64_t depth, int begin,
                                                int end) const {
    return {rows.at(b, 0, key_head()), rows.time_stride, begin, end, static_cast<int>(depth)};
  }
  [[nodiscard]] __device__ Source<T> position_source() const {
    return {in.positions.at(0, 0, head), in.positions.time_stride, 0, static_cast<int>(in.distances()),
            static_cast<int>(in.depth)};
  }
  /// The row of the positions for `key` and the last of the queries. Each earlier query is one row further on.
  [[nodiscard]] __device__ int first_distance(int key) const {
    return key - first - tile_rows + static_cast<int>(in.queries);
  }

  /// For the warp's results. `stage` is a tile whose rows are the warp's own.
  template <int Depth>
  __device__ void write(const HeadRows<T>& rows, std::int64_t depth, const Accumulator (&sums)[Depth / 8],
                        const Tile<T, Depth>& stage) const {
    stage.from(warp_index() * warp_rows)
        .write(sums, rows.at(b, of_warp(), head), rows.time_stride, static_cast<int>(in.queries) - of_warp(),
               static_cast<int>(depth));
  }
};

/// The tiles that scores are made from. The last two are only for relative positions: `band` has the rows from
/// `first_distance` of the first key on.
template <class T, int Depth>
struct Operands {
  Tile<T, Depth> query, key, position_query, band;

  [[nodiscard]] __device__ Operands from_key(int skip) const {
    return {query, key.from(skip), position_query, band.from(skip)};
  }
};

/// A lane has two of the warp's queries, as an Accumulator does.
template <class T>
class Scorer {
 public:
  __device__ explicit Scorer(const Queries<T>& queries) : queries_(queries) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const KeyRange seen = queries.in.seen(queries.b, query(half), query(half) + 1);
      begin_[half] = static_cast<int>(seen.begin);
      count_[half] = static_cast<unsigned>(seen.end - seen.begin);
    }
  }

  [[nodiscard]] __device__ int query(int half) const { return queries_.of_warp() + accumulator_row(2 * half); }
  [[nodiscard]] __device__ bool sees_any(int half) const { return count_[half] > 0; }
  /// For value `i` of the accumulator whose keys start at `key`.
  [[nodiscard]] __device__ bool sees(int key, int i) const {
    return static_cast<unsigned>(key + accumulator_column(i) - begin_[i / 2]) < count_[i / 2];
  }

  /// For 8 N keys from `key` on. Those that a query does not see get minus infinity.
  template <bool Relative, int Depth, int N>
  __device__ __forceinline__ void score(Accumulator (&scores)[N], const Operands<T, Depth>& tiles, int key) const {
    const AttentionInputs<T>& in = queries_.in;
    const int row = warp_index() * warp_rows;
    tiles.query.from(row).times_transposed(scores, tiles.key);
#pragma unroll
    for (int i = 0; i < 4 * N; ++i) scores[i / 4][i % 4] *= in.scale;
    if constexpr (Relative) {
      Accumulator by_distance[N + 2];
      tiles.position_query.from(row).times_transposed(by_distance, tiles.band.from(tile_rows - warp_rows - row));
      add_shifted(scores, by_distance);
    }
    if (in.bias != nullptr) {
      const T* const rows[] = {in.bias_row(queries_.item(), query(0)), in.bias_row(queries_.item(), query(1))};
#pragma unroll
      for (int i = 0; i < 4 * N; ++i) {
        const int first = key + i / 4 * 8;
        if (sees(first, i % 4))
          scores[i / 4][i % 4] += convert<float>(rows[i % 4 / 2][first + accumulator_column(i % 4)]);
      }
    }
#pragma unroll
    for (int i = 0; i < 4 * N; ++i) {
      if (!sees(key + i / 4 * 8, i % 4)) scores[i / 4][i % 4] = -math::infinity<float>;
    }
  }

  /// Bit 4 n + i says whether dropout keeps value i of accumulator n. Two neighbouring lanes have four keys of two
  /// queries, so each draws the Philox block of one query, and they exchange halves. `key` is a multiple of 4.
  template <int N>
  [[nodiscard]] __device__ std::uint32_t kept(int key) const {
    const AttentionInputs<T>& in = queries_.in;
    if (in.random_key == nullptr) return ~0U;
    const auto random_key = shared_random_key();
    const int half = lane_index() % 2;
    const std::int64_t first = in.first_block(queries_.item(), query(half)) + key / 4 + lane_index() % 4 / 2;
    std::uint32_t own = 0;
#pragma unroll 2
    for (int n = 0; n < N; ++n) {
      const auto words = philox_words(random_key.values[0], random_key.values[1], first + 2 * n);
#pragma unroll
      for (int k = 0; k < 4; ++k) own |= std::uint32_t{words[k] >= in.dropout.lowest_kept} << (4 * n + k);
    }
    const std::uint32_t other = __shfl_xor_sync(~0U, own, 1);
    constexpr std::uint32_t low = 0x33333333;
    return half == 0 ? (own & low) | (other & low) << 2 : (other >> 2 & low) | (own & ~low);
  }

 private:
  /// scores[r][j] += by_distance[r][j + 15 - r]. A row stays among its four lanes, which pass each other its values.
  template <int N>
  __device__ __forceinline__ static void add_shifted(Accumulator (&scores)[N],
                                                     const Accumulator (&by_distance)[N + 2]) {
    const int lane = lane_index();
#pragma unroll
    for (int odd = 0; odd < 2; ++odd) {
      // For the lower row. The upper one is shifted by a further accumulator.
      const int shift = odd + 7 - lane / 4;
      const bool gives_odd = shift % 2 != 0, gives_next = lane % 4 * 2 + shift % 2 < shift;
      const int from = lane / 4 * 4 + (lane % 4 * 2 + shift) % 8 / 2;
#pragma unroll
      for (int i = 0; i < 2 * N; ++i) {
        const int half = i % 2, n = i / 2 + 1 - half;
        const auto pick = [&](const Accumulator& values) {
          return gives_odd ? values[2 * half + 1] : values[2 * half];
        };
        const float here = pick(by_distance[n]), next = pick(by_distance[n + 1]);
        scores[i / 2][2 * half + odd] += __shfl_sync(~0U, gives_next ? next : here, from);
      }
    }
  }

  const Queries<T> queries_;
  int begin_[2];
  unsigned count_[2];
};

}  // namespace tensorlab::detail::gpu::fused
