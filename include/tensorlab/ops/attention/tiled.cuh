// Attention on Cuda for any dtype and GPU. A tile of queries of many heads goes through cuBLAS, and one kernel between
// its products does the softmax. Scores stay in float, and only one tile's exist at any time.
#pragma once

#include <algorithm>

#include "tensorlab/ops/attention/products.cuh"
#include "tensorlab/ops/random/philox.hpp"
#include "tensorlab/ops/reduce/lines.cuh"

namespace tensorlab::detail::gpu {

template <class T>
class ScoreTiling {
 public:
  // Many rows make the products efficient, so a tile first gives up utterances.
  explicit ScoreTiling(const AttentionInputs<T>& in) : in_(in) {
    while (rows_ > 32 && in.heads * widest_area() > 2 * most_scores) rows_ /= 2;
    area_ = widest_area();
    utterances_ = std::clamp<std::int64_t>(most_scores / (in.heads * area_), 1, std::min(in.batch, +most_utterances));
  }

  [[nodiscard]] std::int64_t buffer_size() const { return utterances_ * in_.heads * area_; }

  template <class F>
  void for_each(const F& f) const {
    for (std::int64_t b = 0; b < in_.batch; b += utterances_) {
      for (std::int64_t first = 0; first < in_.queries; first += rows_) {
        f(tile_at(b * in_.heads, std::min(utterances_, in_.batch - b) * in_.heads, first));
      }
    }
  }

 private:
  static constexpr std::int64_t alignment = 8;  // of rows that tensor cores take
  static constexpr std::int64_t most_scores = std::int64_t{1} << 24;
  static constexpr std::int64_t most_utterances = 256;

  [[nodiscard]] ScoreTile tile_at(std::int64_t first_item, std::int64_t items, std::int64_t first) const {
    const std::int64_t rows = std::min(rows_, in_.queries - first);
    // The host does not know the offsets of single utterances.
    const KeyRange seen =
        in_.query_offsets != nullptr ? KeyRange{0, in_.keys} : in_.window.of(first, first + rows, in_.keys);
    // At least one key, so that the products write their zeros; and none after the last that is seen, since the rest of
    // a cache may hold anything.
    const std::int64_t begin = std::min(seen.begin, in_.keys - 1) / alignment * alignment;
    const std::int64_t width = std::max<std::int64_t>(seen.end - begin, 1);
    return {first_item, items, first, rows, begin, width, round_up(width, alignment)};
  }

  [[nodiscard]] std::int64_t widest_area() const {
    std::int64_t area = 0;
    for (std::int64_t first = 0; first < in_.queries; first += rows_) {
      const ScoreTile tile = tile_at(0, 1, first);
      area = std::max(area, tile.rows * tile.stride);
    }
    return area;
  }

  const AttentionInputs<T>& in_;
  std::int64_t rows_ = 256;
  std::int64_t area_ = 0;
  std::int64_t utterances_ = 0;
};

/// One query's row of a tile. `at` is a place in the tile's buffers.
template <class T>
class ScoreRow {
  using R = Precise<T>;

 public:
  __device__ ScoreRow(const AttentionInputs<T>& in, const ScoreTile& tile, std::int64_t number) : in_(in) {
    const std::int64_t place = quotient(number, tile.rows);
    item_ = tile.first_item + place;
    query_ = tile.first_query + number - place * tile.rows;
    to_key_ = tile.first_key - number * tile.stride;
    seen_ = in.seen(quotient(item_, in.heads), query_, query_ + 1);
    bias_ = in.bias_row(item_, query_);
  }

  __device__ LogSumExp<R>& log_sum_exp() const { return in_.log_sum_exp[item_ * in_.queries + query_]; }
  __device__ bool sees(std::int64_t at) const { return at + to_key_ >= seen_.begin && at + to_key_ < seen_.end; }

  __device__ R score(R product, std::int64_t at) const {
    if (!sees(at)) return -math::infinity<R>;
    return math::fma(product, in_.scale, bias_ != nullptr ? convert<R>(bias_[at + to_key_]) : R(0));
  }

  /// What dropout multiplies the four weights from `at` on by. They share a Philox block.
  __device__ std::array<R, 4> kept(std::int64_t at) const {
    if (in_.random_key == nullptr || at + to_key_ + 4 <= seen_.begin || at + to_key_ >= seen_.end) return {1, 1, 1, 1};
    const auto words =
        philox_words(in_.random_key[0], in_.random_key[1], in_.first_block(item_, query_) + (at + to_key_) / 4);
    return {in_.dropout(&words[0], R(1)), in_.dropout(&words[1], R(1)), in_.dropout(&words[2], R(1)),
            in_.dropout(&words[3], R(1))};
  }

 private:
  const AttentionInputs<T>& in_;
  std::int64_t item_, query_, to_key_;
  KeyRange seen_;
  const T* bias_;
};

/// The elements of a line are groups of four keys, which move in one access.
inline RaggedAxis lines_of(const ScoreTile& tile) { return {{tile.items * tile.rows, tile.stride / 4, 1}}; }

/// From the products of queries and keys to the dropped weights.
template <class T>
struct SoftmaxOfScores {
  using R = Precise<T>;
  AttentionInputs<T> in;
  ScoreTile tile;
  const R* products;
  T* out;

  template <class Line>
  __device__ void operator()(const Line& line) const {
    const ScoreRow<T> row(in, tile, line.number);
    const auto scores_of = [this, &row](std::int64_t group) {
      Pack<R, 4> scores = load_pack<4>(this->products + 4 * group);
#pragma unroll
      for (int k = 0; k < 4; ++k) scores.values[k] = row.score(scores.values[k], 4 * group + k);
      return scores;
    };
    const auto larger = [](R a, R b) { return math::larger(b, a); };
    const auto largest_of = [&](std::int64_t group) {
      R largest = -math::infinity<R>;
      for (const R score : scores_of(group).values) largest = larger(largest, score);
      return largest;
    };
    const R largest = line.fold(R(-math::infinity<R>), largest_of, larger);
    const R total = line.template sum<R>([&](std::int64_t group) {
      R sum = 0;
      for (const R score : scores_of(group).values) sum += math::exp(score - score_shift(largest));
      return sum;
    });
    const auto whole = LogSumExp<R>::of({largest, total});
    if (in.log_sum_exp != nullptr && line.leads()) row.log_sum_exp() = whole;
    line.each([&, this](std::int64_t group) {
      const auto scores = scores_of(group);
      const auto kept = row.kept(4 * group);
      Pack<T, 4> weights;
#pragma unroll
      for (int k = 0; k < 4; ++k)
        weights.values[k] = convert<T>(row.sees(4 * group + k) ? whole.weight(scores.values[k]) * kept[k] : R(0));
      store_pack<4>(this->out + 4 * group, weights);
    });
  }
};

/// Gives the dropped weights again in `out`. `grad_weights` becomes the scores' gradient, and `grad_products` the same
/// times the scale.
template <class T>
struct GradientOfScores {
  using R = Precise<T>;
  AttentionInputs<T> in;
  ScoreTile tile;
  R* products;  ///< They become the weights.
  T* out;
  R* grad_weights;
  T* grad_products;

  template <class Line>
  __device__ void operator()(const Line& line) const {
    const ScoreRow<T> row(in, tile, line.number);
    const LogSumExp<R> whole = row.log_sum_exp();
    const R expected = line.template sum<R>([&, this](std::int64_t group) {
      const std::int64_t at = 4 * group;
      const auto kept = row.kept(at);
      Pack<R, 4> weights = load_pack<4>(products + at), grad = load_pack<4>(grad_weights + at);
      Pack<T, 4> dropped;
      R sum = 0;
#pragma unroll
      for (int k = 0; k < 4; ++k) {
        const bool sees = row.sees(at + k);
        weights.values[k] = sees ? whole.weight(row.score(weights.values[k], at + k)) : R(0);
        dropped.values[k] = convert<T>(weights.values[k] * kept[k]);
        grad.values[k] = sees ? grad.values[k] * kept[k] : R(0);
        sum += weights.values[k] * grad.values[k];
      }
      store_pack<4>(products + at, weights);
      store_pack<4>(grad_weights + at, grad);
      store_pack<4>(out + at, dropped);
      return sum;
    });
    line.each([&, this](std::int64_t group) {
      const std::int64_t at = 4 * group;
      const Pack<R, 4> weights = load_pack<4>(products + at);
      Pack<R, 4> grad = load_pack<4>(grad_weights + at);
      Pack<T, 4> scaled;
#pragma unroll
      for (int k = 0; k < 4; ++k) {
        grad.values[k] = row.sees(at + k) ? weights.values[k] * (grad.values[k] - expected) : R(0);
        scaled.values[k] = convert<T>(grad.values[k] * in.scale);
      }
      store_pack<4>(grad_weights + at, grad);
      store_pack<4>(grad_products + at, scaled);
    });
  }
};

/// Sums a tile's gradient over the items that share one element of the bias.
template <class R>
struct SumBiasGradient {
  R* grad_bias;
  const R* grad_scores;
  ScoreTile tile;
  std::int64_t batch, heads, queries, keys, bias_batch, bias_heads;  // the two batches are those of the tile

  __device__ void operator()(std::int64_t n) const {
    const std::int64_t column = n % tile.width;
    const std::int64_t row = n / tile.width % tile.rows;
    const std::int64_t bias_item = n / tile.width / tile.rows;
    R total = 0;
    for (std::int64_t b = bias_item / bias_heads; b < batch; b += bias_batch) {
      for (std::int64_t h = bias_item % bias_heads; h < heads; h += bias_heads) {
        total += grad_scores[((b * heads + h) * tile.rows + row) * tile.stride + column];
      }
    }
    grad_bias[(bias_item * queries + tile.first_query + row) * keys + tile.first_key + column] += total;
  }
};

template <class T>
void attend_tiled(Context& context, const AttentionForward<T>& pass) {
  const ScoreTiling<T> tiling(pass);
  const Blas blas(context);
  const auto scores = context.scratch<Precise<T>>(tiling.buffer_size());
  const auto weights = context.scratch<T>(tiling.buffer_size());
  tiling.for_each([&](const ScoreTile& tile) {
    const TileProducts<T> products{context, blas, pass, tile};
    products.into_buffer(scores.data(), pass.query, pass.key, pass.depth);
    for_each_line(context, lines_of(tile), SoftmaxOfScores<T>{pass, tile, scores.data(), weights.data()});
    products.into_queries(pass.output, weights.data(), pass.value, pass.value_depth);
  });
}

template <class T>
void attend_tiled(Context& context, const AttentionBackward<T>& pass) {
  const ScoreTiling<T> tiling(pass);
  const Blas blas(context);
  const auto scores = context.scratch<Precise<T>>(tiling.buffer_size());
  const auto grad_scores = context.scratch<Precise<T>>(tiling.buffer_size());
  const auto weights = context.scratch<T>(tiling.buffer_size());
  const auto grad_products = context.scratch<T>(tiling.buffer_size());
  tiling.for_each([&](const ScoreTile& tile) {
    const TileProducts<T> products{context, blas, pass, tile};
    products.into_buffer(scores.data(), pass.query, pass.key, pass.depth);
    products.into_buffer(grad_scores.data(), pass.grad_output, pass.value, pass.value_depth);
    for_each_line(
        context, lines_of(tile),
        GradientOfScores<T>{pass, tile, scores.data(), weights.data(), grad_scores.data(), grad_products.data()});
    products.into_queries(pass.grad_query, grad_products.data(), pass.key, pass.depth);
    products.add_to_keys(pass.grad_key, grad_products.data(), pass.query, pass.depth);
    products.add_to_keys(pass.grad_value, weights.data(), pass.grad_output, pass.value_depth);
    if (pass.grad_bias == nullptr) return;
    const std::int64_t batch = tile.items / pass.heads;
    const std::int64_t bias_batch = std::min(batch, pass.bias_batch);
    const std::int64_t first = tile.first_item / pass.heads % pass.bias_batch * pass.bias_heads;
    for_each_index(
        context, bias_batch * pass.bias_heads * tile.rows * tile.width,
        SumBiasGradient<Precise<T>>{pass.grad_bias + first * pass.queries * pass.keys, grad_scores.data(), tile, batch,
                                    pass.heads, pass.queries, pass.keys, bias_batch, pass.bias_heads});
  });
}

}  // namespace tensorlab::detail::gpu
