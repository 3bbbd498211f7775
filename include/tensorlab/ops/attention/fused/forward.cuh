// The forward pass of fused attention (Dao, 2023). A block takes 64 queries through tiles of their keys, and
// rescales its sums whenever a row's largest score rises. The values arrive while it scores, and the next keys while it
// weighs the values.
#pragma once

#include "tensorlab/ops/attention/fused/scores.cuh"

namespace tensorlab::detail::gpu::fused {

/// The bounds name as many blocks as fit without a spill. Left to itself, ptxas spills to fit one more.
template <class T, int Depth, bool Relative>
__global__ void __launch_bounds__(threads, Relative       ? 2
                                           : Depth == 128 ? 3
                                                          : 4)
    forward_kernel([[maybe_unused]] const TENSORLAB_GRID_CONSTANT AttentionForward<T> pass,
                   [[maybe_unused]] bool is_wide) {
#if TENSORLAB_HAS_MMA
  using Rows = Tile<T, Depth>;
  constexpr int step = FusedTiles::forward_keys(Depth, Relative), n = step / 8;
  T* memory = open_shared_memory(pass);
  const Rows values = Rows::take(memory, step);
  const Operands<T, Depth> tiles{
      Rows::take(memory, tile_rows), Rows::take(memory, step), Rows::take(memory, tile_rows), {memory}};

  // Under a causal window the last queries have most to do, so they start first.
  const int count = static_cast<int>(ceil_div(pass.queries, tile_rows)), heads = static_cast<int>(pass.heads);
  const int task = static_cast<int>(blockIdx.x), item = task / count;
  const Queries<T> queries{pass, item / heads, item % heads, (count - 1 - task % count) * tile_rows};
  const Scorer<T> scorer(queries);
  const KeyRange seen = queries.seen();
  const int begin = static_cast<int>(seen.begin), end = static_cast<int>(seen.end), first_key = begin / 8 * 8;
  const auto fetch_keys = [&](int key) {
    tiles.key.fetch(queries.key_source(pass.key, pass.depth, begin, end), key, step, is_wide);
    if constexpr (Relative)
      tiles.band.fetch(queries.position_source(), queries.first_distance(key), tile_rows + step, is_wide);
  };
  if (first_key < end) {
    tiles.query.fetch(queries.source(pass.query, pass.depth), queries.first, tile_rows, is_wide);
    if constexpr (Relative)
      tiles.position_query.fetch(queries.source(pass.position_query, pass.depth), queries.first, tile_rows, is_wide);
    fetch_keys(first_key);
  }

  Accumulator sums[Depth / 8] = {};
  ScoreSum<float> rows[2] = {{-math::infinity<float>, 0}, {-math::infinity<float>, 0}};
  for (int key = first_key; key < end; key += step) {
    wait_for_copies();
    values.fetch(queries.key_source(pass.value, pass.value_depth, begin, end), key, step, is_wide);
    Accumulator scores[n];
    scorer.template score<Relative>(scores, tiles, key);
    const std::uint32_t kept = scorer.template kept<n>(key);
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      float largest = rows[half].largest;
#pragma unroll
      for (int i = 0; i < 2 * n; ++i) largest = fmaxf(largest, scores[i / 2][2 * half + i % 2]);
      largest = across_row(largest, [](float a, float b) { return fmaxf(a, b); });
      const float shift = score_shift(largest), fading = fast_exp(rows[half].largest - shift);
      rows[half] = {largest, rows[half].total * fading};
#pragma unroll
      for (int i = 0; i < Depth / 4; ++i) sums[i / 2][2 * half + i % 2] *= fading;
#pragma unroll
      for (int i = 0; i < 2 * n; ++i) {
        float& score = scores[i / 2][2 * half + i % 2];
        score = fast_exp(score - shift);
        rows[half].total += score;
        if ((kept >> (i / 2 * 4 + 2 * half + i % 2) & 1) == 0) score = 0;
      }
    }
    wait_for_copies();
    if (key + step < end) fetch_keys(key + step);
    add_weighted(sums, scores, values);
  }

#pragma unroll
  for (int half = 0; half < 2; ++half) {
    rows[half].total = across_row(rows[half].total, [](float a, float b) { return a + b; });
    const auto whole = LogSumExp<float>::of(rows[half]);
#pragma unroll
    for (int i = 0; i < Depth / 4; ++i) {
      float& sum = sums[i / 2][2 * half + i % 2];
      sum = scorer.sees_any(half) ? sum * (whole.normaliser * pass.dropout.scale) : 0;
    }
    if (pass.log_sum_exp != nullptr && lane_index() % 4 == 0 && scorer.query(half) < pass.queries)
      pass.log_sum_exp[item * pass.queries + scorer.query(half)] = whole;
  }
  queries.write(pass.output, pass.value_depth, sums, tiles.query);
#else
  __trap();
#endif
}

}  // namespace tensorlab::detail::gpu::fused
