// The backward pass of fused attention. One kernel keeps a block's queries and another its keys, and both compute the
// scores again. That takes seven matrix products in place of five, but needs no atomics, so the result is the same bits
// on every run.
#pragma once

#include "tensorlab/ops/attention/fused/scores.cuh"

namespace tensorlab::detail::gpu::fused {

inline constexpr int step_keys = FusedTiles::narrow, step_sums = step_keys / 8;

template <class T>
struct Backward : FusedAttentionBackward<T> {
  bool is_wide;
  /// [items, queries]: the mean over a query's weights of their gradients. The first kernel writes it.
  float* expected;
  /// The blocks that share an item's queries. For relative positions, each adds to its own rows of
  /// `position_sums` [items, shares, distances, depth].
  int shares;
  float* position_sums;
};

/// What backward knows of a lane's two queries.
struct RowTerms {
  LogSumExp<float> whole[2];
  float expected[2];
};

/// Turns `scores` into the dropped weights, and `grad` from the gradient of those into that of the scores.
template <class T>
__device__ __forceinline__ void through_softmax(Accumulator (&scores)[step_sums], Accumulator (&grad)[step_sums],
                                                const Scorer<T>& scorer, const RowTerms& rows, int key,
                                                std::uint32_t kept, float kept_scale) {
#pragma unroll
  for (int i = 0; i < 4 * step_sums; ++i) {
    const int half = i % 4 / 2;
    float &score = scores[i / 4][i % 4], &gradient = grad[i / 4][i % 4];
    const float factor = (kept >> i & 1) != 0 ? kept_scale : 0;
    const float weight = fast_exp(score - rows.whole[half].shift) * rows.whole[half].normaliser;
    const bool sees = scorer.sees(key + i / 4 * 8, i % 4);
    score = sees ? weight * factor : 0;
    gradient = sees ? weight * (gradient * factor - rows.expected[half]) : 0;
  }
}

/// The mean of a row's weight gradients is the product of its output and that output's gradient.
template <class T>
__device__ RowTerms measure_rows(const Backward<T>& pass, const Queries<T>& queries, const Scorer<T>& scorer) {
  RowTerms rows{};
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const int query = scorer.query(half);
    float sum = 0;
    for (int column = lane_index() % 4 * 4; scorer.sees_any(half) && column < pass.value_depth; column += 16) {
      const auto output = load_pack<4>(pass.output.at(queries.b, query, queries.head) + column);
      const auto grad = load_pack<4>(pass.grad_output.at(queries.b, query, queries.head) + column);
#pragma unroll
      for (int i = 0; i < 4; ++i) sum += convert<float>(output.values[i]) * convert<float>(grad.values[i]);
    }
    rows.expected[half] = across_row(sum, [](float a, float b) { return a + b; });
    if (!scorer.sees_any(half)) continue;
    rows.whole[half] = pass.log_sum_exp[queries.item() * pass.queries + query];
    if (lane_index() % 4 == 0) pass.expected[queries.item() * pass.queries + query] = rows.expected[half];
  }
  return rows;
}

/// The gradient of a tile's scores, sorted by distance. Key j of query r goes to column j + 63 - r, counted from the
/// first key and around the ring. After the step that starts at key j, the 32 columns from j on are complete.
template <class T>
struct DistanceRing {
  static constexpr int size = tile_rows + step_keys;
  Tile<T, size> tile;

  __device__ void clear() const {
    for (int i = 8 * static_cast<int>(threadIdx.x); i < tile_rows * tile.stride; i += 8 * threads)
      store_pack<8>(tile.data + i, {});
  }

  __device__ void put(const Accumulator (&grad)[step_sums], int first) const {
#pragma unroll
    for (int i = 0; i < 4 * step_sums; ++i) {
      const int row = warp_index() * warp_rows + accumulator_row(i % 4);
      const int column = first + i / 4 * 8 + accumulator_column(i % 4) + tile_rows - 1 - row;
      *tile.at(row, column < size ? column : column - size) = convert<T>(grad[i / 4][i % 4]);
    }
  }
};

/// sums [32 distances from `first` on, depth] += grad^T queries. A warp takes half of the rows and half of the depth.
template <class T, int Width, int Depth>
__device__ void add_to_positions(const Backward<T>& pass, float* sums, int first, const Tile<T, Width>& grad,
                                 const Tile<T, Depth>& queries) {
  const int row = warp_index() % 2 * warp_rows, column = warp_index() / 2 * (Depth / 2);
  Accumulator part[Depth / 16] = {};
#pragma unroll 2
  for (int k = 0; k < tile_rows; k += 16)
    queries.from(0, column).add_product(part, grad.template left<true>(k, row), k);
#pragma unroll
  for (int i = 0; i < Depth / 4; i += 2) {
    const int distance = first + row + accumulator_row(i % 4), at = column + i / 4 * 8 + accumulator_column(0);
    if (distance < 0 || distance >= pass.distances() || at >= pass.depth) continue;
    float* const place = sums + distance * pass.depth + at;
    const Pack<float, 2> before = load_pack<2>(place);
    store_pack<2>(place, {{before.values[0] + part[i / 4][i % 4], before.values[1] + part[i / 4][i % 4 + 1]}});
  }
}

/// Writes the gradients of the queries, and adds to those of the positions.
template <class T, int Depth, bool Relative>
__global__ void __launch_bounds__(threads, Relative || Depth == 128 ? 2 : 3)
    query_gradient_kernel([[maybe_unused]] const TENSORLAB_GRID_CONSTANT Backward<T> pass) {
#if TENSORLAB_HAS_MMA
  using Rows = Tile<T, Depth>;
  using Ring = DistanceRing<T>;
  T* memory = open_shared_memory(pass);
  const Rows grad_output = Rows::take(memory, tile_rows), values = Rows::take(memory, step_keys);
  const Operands<T, Depth> tiles{Rows::take(memory, tile_rows), Rows::take(memory, step_keys),
                                 Rows::take(memory, tile_rows), Rows::take(memory, Ring::size)};
  const Ring ring{{memory}};
  const int item = static_cast<int>(blockIdx.x) / pass.shares, heads = static_cast<int>(pass.heads);
  const int own_rows = warp_index() * warp_rows;

  for (int first = static_cast<int>(blockIdx.x) % pass.shares * tile_rows; first < pass.queries;
       first += pass.shares * tile_rows) {
    const Queries<T> queries{pass, item / heads, item % heads, first};
    const Scorer<T> scorer(queries);
    const KeyRange seen = queries.seen();
    const int begin = static_cast<int>(seen.begin), end = static_cast<int>(seen.end), first_key = begin / 8 * 8;
    const auto fetch_values = [&](int key) {
      values.fetch(queries.key_source(pass.value, pass.value_depth, begin, end), key, step_keys, pass.is_wide);
    };
    __syncthreads();
    if (first_key < end) {
      tiles.query.fetch(queries.source(pass.query, pass.depth), first, tile_rows, pass.is_wide);
      grad_output.fetch(queries.source(pass.grad_output, pass.value_depth), first, tile_rows, pass.is_wide);
      fetch_values(first_key);
      if constexpr (Relative) {
        tiles.position_query.fetch(queries.source(pass.position_query, pass.depth), first, tile_rows, pass.is_wide);
        ring.clear();
      }
    }
    const RowTerms rows = measure_rows(pass, queries, scorer);

    Accumulator sums[Depth / 8] = {};
    [[maybe_unused]] Accumulator position_query_sums[Depth / 8] = {};
    // Further steps, without keys, complete the ring.
    const int last = Relative && first_key < end ? end + tile_rows - 1 : end;
    for (int key = first_key; key < last; key += step_keys) {
      const bool has_keys = !Relative || key < end;
      wait_for_copies();
      if (has_keys) tiles.key.fetch(queries.key_source(pass.key, pass.depth, begin, end), key, step_keys, pass.is_wide);
      if constexpr (Relative)
        tiles.band.fetch(queries.position_source(), queries.first_distance(key), has_keys ? Ring::size : step_keys,
                         pass.is_wide);
      Accumulator grad[step_sums] = {};
      if (has_keys) grad_output.from(own_rows).times_transposed(grad, values);
      wait_for_copies();
      if (key + step_keys < end) fetch_values(key + step_keys);
      if (has_keys) {
        Accumulator scores[step_sums];
        scorer.template score<Relative>(scores, tiles, key);
        through_softmax(scores, grad, scorer, rows, key, scorer.template kept<step_sums>(key), pass.dropout.scale);
        add_weighted(sums, grad, tiles.key);
      }
      if constexpr (Relative) {
        const int column = (key - first_key) % Ring::size;
        ring.put(grad, column);
        __syncthreads();
        const auto complete = ring.tile.from(0, column);
#pragma unroll
        for (int k = 0; k < step_keys; k += 16)
          tiles.band.add_product(position_query_sums, complete.left(own_rows, k), k);
        if (pass.position_sums != nullptr) {
          add_to_positions(pass, pass.position_sums + blockIdx.x * pass.distances() * pass.depth,
                           queries.first_distance(key), complete, tiles.position_query);
        }
      }
    }
    // The padding's gradient is zero even where a key is not finite.
#pragma unroll
    for (int i = 0; i < Depth / 2; ++i) {
      const bool sees_any = scorer.sees_any(i % 4 / 2);
      sums[i / 4][i % 4] = sees_any ? sums[i / 4][i % 4] * pass.scale : 0;
      if constexpr (Relative) position_query_sums[i / 4][i % 4] = sees_any ? position_query_sums[i / 4][i % 4] : 0;
    }
    queries.write(pass.grad_query, pass.depth, sums, tiles.query);
    if constexpr (Relative) queries.write(pass.grad_position_query, pass.depth, position_query_sums, tiles.query);
  }
#else
  __trap();
#endif
}

/// The first tile of queries for which `holds(keys that it sees)`, which must then hold for all later ones.
template <class T, class F>
__device__ int first_tile_where(const AttentionInputs<T>& in, int b, const F& holds) {
  int low = 0;
  for (int high = static_cast<int>(ceil_div(in.real_queries(b), tile_rows)); low < high;) {
    const int middle = (low + high) / 2;
    if (holds(Queries<T>{in, b, 0, middle * tile_rows}.seen())) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

/// Writes the gradients of 64 keys and values, summed over the heads that share them. Warps score 16 queries each, pass
/// the results on through shared memory, and then sum for 16 keys each.
template <class T, int Depth, bool Relative>
__global__ void __launch_bounds__(threads)
    key_gradient_kernel([[maybe_unused]] const TENSORLAB_GRID_CONSTANT Backward<T> pass) {
#if TENSORLAB_HAS_MMA
  using Rows = Tile<T, Depth>;
  using Square = Tile<T, tile_rows>;
  T* memory = open_shared_memory(pass);
  const Square weights = Square::take(memory, tile_rows), grad_scores = Square::take(memory, tile_rows);
  const Rows grad_output = Rows::take(memory, tile_rows), values = Rows::take(memory, tile_rows);
  const Operands<T, Depth> tiles{
      Rows::take(memory, tile_rows), Rows::take(memory, tile_rows), Rows::take(memory, tile_rows), {memory}};

  const int count = static_cast<int>(ceil_div(pass.keys, tile_rows)), key_heads = static_cast<int>(pass.key_heads);
  const int task = static_cast<int>(blockIdx.x), first_key = task % count * tile_rows;
  const int b = task / count / key_heads, key_head = task / count % key_heads, group = static_cast<int>(pass.group());
  const int first_tile = first_tile_where(pass, b, [&](KeyRange seen) { return seen.end > first_key; });
  const int tile_count =
      first_tile_where(pass, b, [&](KeyRange seen) { return seen.begin >= first_key + tile_rows; }) - first_tile;
  const int steps = tile_count * group, own_rows = warp_index() * warp_rows;
  const auto queries_of = [&](int step) {
    return Queries<T>{pass, b, key_head * group + step / tile_count, (first_tile + step % tile_count) * tile_rows};
  };
  const auto fetch_queries = [&](const Queries<T>& queries) {
    tiles.query.fetch(queries.source(pass.query, pass.depth), queries.first, tile_rows, pass.is_wide);
    if constexpr (Relative) {
      tiles.position_query.fetch(queries.source(pass.position_query, pass.depth), queries.first, tile_rows,
                                 pass.is_wide);
      tiles.band.fetch(queries.position_source(), queries.first_distance(first_key), 2 * tile_rows, pass.is_wide);
    }
  };
  if (steps > 0) {
    const Queries<T> queries = queries_of(0);
    const int end = static_cast<int>(pass.real_keys(b));
    tiles.key.fetch(queries.key_source(pass.key, pass.depth, 0, end), first_key, tile_rows, pass.is_wide);
    values.fetch(queries.key_source(pass.value, pass.value_depth, 0, end), first_key, tile_rows, pass.is_wide);
    fetch_queries(queries);
  }

  Accumulator key_sums[Depth / 8] = {}, value_sums[Depth / 8] = {};
  for (int step = 0; step < steps; ++step) {
    const Queries<T> queries = queries_of(step);
    __syncthreads();
    grad_output.fetch(queries.source(pass.grad_output, pass.value_depth), queries.first, tile_rows, pass.is_wide);
    const Scorer<T> scorer(queries);
    RowTerms rows{};
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      if (!scorer.sees_any(half)) continue;
      rows.whole[half] = pass.log_sum_exp[queries.item() * pass.queries + scorer.query(half)];
      rows.expected[half] = pass.expected[queries.item() * pass.queries + scorer.query(half)];
    }
    wait_for_copies();
#pragma unroll 1
    for (int skip = 0; skip < tile_rows; skip += step_keys) {
      const int key = first_key + skip;
      Accumulator scores[step_sums], grad[step_sums];
      scorer.template score<Relative>(scores, tiles.from_key(skip), key);
      const std::uint32_t kept = scorer.template kept<step_sums>(key);
      grad_output.from(own_rows).times_transposed(grad, values.from(skip));
      through_softmax(scores, grad, scorer, rows, key, kept, pass.dropout.scale);
      weights.from(own_rows, skip).put(scores);
      grad_scores.from(own_rows, skip).put(grad);
    }
    __syncthreads();
#pragma unroll 2
    for (int k = 0; k < tile_rows; k += 16)
      tiles.query.add_product(key_sums, grad_scores.template left<true>(k, own_rows), k);
    __syncthreads();
    if (step + 1 < steps) fetch_queries(queries_of(step + 1));
#pragma unroll 2
    for (int k = 0; k < tile_rows; k += 16)
      grad_output.add_product(value_sums, weights.template left<true>(k, own_rows), k);
  }

  const int key = first_key + own_rows, rows = static_cast<int>(pass.keys) - key;
  // The padding's gradient is zero even where that of the real keys is not finite.
#pragma unroll
  for (int i = 0; i < Depth / 2; ++i) {
    const bool is_real = key + accumulator_row(i % 4) < pass.real_keys(b);
    key_sums[i / 4][i % 4] = is_real ? key_sums[i / 4][i % 4] * pass.scale : 0;
    value_sums[i / 4][i % 4] = is_real ? value_sums[i / 4][i % 4] : 0;
  }
  const Rows stage = tiles.key.from(own_rows);
  stage.write(key_sums, pass.grad_key.at(b, key, key_head), pass.grad_key.time_stride, rows,
              static_cast<int>(pass.depth));
  stage.write(value_sums, pass.grad_value.at(b, key, key_head), pass.grad_value.time_stride, rows,
              static_cast<int>(pass.value_depth));
#else
  __trap();
#endif
}

/// For each pair of elements of the positions' gradient [distances, heads, depth].
template <class T>
struct SumPositionGradients {
  Backward<T> pass;

  __device__ void operator()(std::int64_t pair) const {
    const std::int64_t row = quotient(2 * pair, pass.depth), column = 2 * pair - row * pass.depth;
    const std::int64_t distance = quotient(row, pass.heads), head = row - distance * pass.heads;
    float sums[2] = {};
    for (std::int64_t b = 0; b < pass.batch; ++b) {
      for (int share = 0; share < pass.shares; ++share) {
        const std::int64_t block = (b * pass.heads + head) * pass.shares + share;
        const auto terms =
            load_pack<2>(pass.position_sums + (block * pass.distances() + distance) * pass.depth + column);
        sums[0] += terms.values[0];
        sums[1] += terms.values[1];
      }
    }
    store_pack<2>(pass.grad_positions + 2 * pair, {{convert<T>(sums[0]), convert<T>(sums[1])}});
  }
};

}  // namespace tensorlab::detail::gpu::fused
