// Attention on Cuda. A tile of queries of many heads goes through cuBLAS, so that tensor cores do the products, and one
// kernel between them does the softmax. Scores stay in float, and only one tile's exist at any time.
#pragma once

#include <algorithm>

#include "tensorlab/backend/cuda/gemm.cuh"
#include "tensorlab/base/registry.hpp"
#include "tensorlab/ops/attention/op.hpp"
#include "tensorlab/ops/random/philox.hpp"
#include "tensorlab/ops/reduce/lines.cuh"

namespace tensorlab {
namespace detail::gpu {

/// Buffers are [items, rows, stride], over the `width` keys from `first_key` on. The items are whole utterances'.
struct ScoreTile {
  std::int64_t first_item, items, first_query, rows, first_key, width, stride;

  template <class T>
  [[nodiscard]] Matrices<T> of(const T* data) const {
    return {data, stride, 1, rows * stride};
  }
};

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
    const KeyRange seen = in_.window.of(first, first + rows, in_.keys);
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

/// One query's row of a tile. With `grad_weights`, backward: that becomes the scores' gradient, and `grad_products`
/// the same times the scale.
template <class T>
struct SoftmaxOfScores {
  using R = Precise<T>;
  AttentionInputs<T> in;
  ScoreTile tile;
  R* scores;
  T* out;
  R* grad_weights = nullptr;
  T* grad_products = nullptr;

  __device__ R kept(std::int64_t first_block, std::int64_t key) const {
    if (in.random_key == nullptr) return 1;
    std::array<std::uint64_t, 4> words;
    philox(words, in.random_key[0], in.random_key[1], static_cast<std::uint64_t>(first_block + key / 4), WideProduct{});
    const auto word =
        static_cast<std::uint32_t>(key & 2 ? (key & 1 ? words[3] : words[2]) : (key & 1 ? words[1] : words[0]));
    return in.dropout(&word, R(1));
  }

  template <class Line>
  __device__ void operator()(const Line& line) const {
    const std::int64_t place = quotient(line.number, tile.rows);
    const std::int64_t item = tile.first_item + place;
    const std::int64_t query = tile.first_query + line.number - place * tile.rows;
    const KeyRange seen = in.window.of(query, query < in.real_queries(item) ? in.real_keys(item) : 0);
    const T* const bias = in.bias_row(item, query);
    const auto key_at = [&](std::int64_t at) { return at - line.first + tile.first_key; };
    const auto is_seen = [&](std::int64_t at) { return key_at(at) >= seen.begin && key_at(at) < seen.end; };

    const auto score = [&](std::int64_t at) {
      if (!is_seen(at)) return scores[at] = -math::infinity<R>;
      return scores[at] = scores[at] * in.scale + (bias != nullptr ? convert<R>(bias[key_at(at)]) : R(0));
    };
    const R shift = score_shift(line.fold(R(-math::infinity<R>), score, [](R a, R b) { return math::larger(b, a); }));
    const R normaliser = score_normaliser(
        line.template sum<R>([&](std::int64_t at) { return scores[at] = math::exp(scores[at] - shift); }));
    const R expected = line.template sum<R>([&](std::int64_t at) {
      const R factor = is_seen(at) ? kept(in.first_block(item, query), key_at(at)) : R(0);
      const R weight = scores[at] = is_seen(at) ? scores[at] * normaliser : R(0);
      out[at] = convert<T>(weight * factor);
      if (grad_weights == nullptr) return R(0);
      grad_weights[at] = is_seen(at) ? grad_weights[at] * factor : R(0);
      return weight * grad_weights[at];
    });
    if (grad_weights == nullptr) return;
    line.each([&](std::int64_t at) {
      grad_weights[at] = is_seen(at) ? scores[at] * (grad_weights[at] - expected) : R(0);
      grad_products[at] = convert<T>(grad_weights[at] * in.scale);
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

/// The tile's rows of a contiguous [items, queries, depth] or [items, keys, depth].
template <class T>
struct TileRows {
  T* data;
  std::int64_t depth, item_stride;

  [[nodiscard]] Matrices<std::remove_const_t<T>> operand() const { return {data, depth, 1, item_stride}; }
  [[nodiscard]] ProductTarget<T> target(bool accumulate) const { return {data, depth, item_stride, accumulate}; }
};

/// The three products between a tile's buffers and the rows that it covers.
template <class T>
struct TileProducts {
  using R = Precise<T>;
  const Blas& blas;
  const AttentionInputs<T>& in;
  const ScoreTile& tile;

  template <class U>
  [[nodiscard]] TileRows<U> queries(U* data, std::int64_t depth) const {
    return {data + (tile.first_item * in.queries + tile.first_query) * depth, depth, in.queries * depth};
  }
  template <class U>
  [[nodiscard]] TileRows<U> keys(U* data, std::int64_t depth) const {
    return {data + (tile.first_item * in.keys + tile.first_key) * depth, depth, in.keys * depth};
  }

  /// buffer = by_query by_key^T
  void into_buffer(R* buffer, const T* by_query, const T* by_key, std::int64_t depth) const {
    blas.multiply(ProductTarget<R>{buffer, tile.stride, tile.rows * tile.stride},
                  Product<T>{nullptr, queries(by_query, depth).operand(), keys(by_key, depth).operand().transposed(),
                             tile.rows, tile.width, depth, tile.items});
  }

  /// by_query = buffer by_key
  void into_queries(T* by_query, const T* buffer, const T* by_key, std::int64_t depth) const {
    blas.multiply(
        queries(by_query, depth).target(false),
        Product<T>{nullptr, tile.of(buffer), keys(by_key, depth).operand(), tile.rows, depth, tile.width, tile.items});
  }

  /// by_key += buffer^T by_query
  void add_to_keys(R* by_key, const T* buffer, const T* by_query, std::int64_t depth) const {
    blas.multiply(keys(by_key, depth).target(true),
                  Product<T>{nullptr, tile.of(buffer).transposed(), queries(by_query, depth).operand(), tile.width,
                             depth, tile.rows, tile.items});
  }
};

}  // namespace detail::gpu

template <>
struct Kernel<op::Attention, backend::Cuda> {
  template <class T>
  static void run(CudaContext& context, const detail::AttentionForward<T>& pass) {
    using namespace detail::gpu;
    const ScoreTiling<T> tiling(pass);
    const Blas blas(context);
    const auto scores = context.scratch<Precise<T>>(tiling.buffer_size());
    const auto weights = context.scratch<T>(tiling.buffer_size());
    tiling.for_each([&](const ScoreTile& tile) {
      const TileProducts<T> products{blas, pass, tile};
      products.into_buffer(scores.data(), pass.query, pass.key, pass.depth);
      for_each_line(context, {{tile.items * tile.rows, tile.stride, 1}},
                    SoftmaxOfScores<T>{pass, tile, scores.data(), weights.data()});
      products.into_queries(pass.output, weights.data(), pass.value, pass.value_depth);
    });
  }

  template <class T>
  static void run(CudaContext& context, const detail::AttentionBackward<T>& pass) {
    using namespace detail::gpu;
    const ScoreTiling<T> tiling(pass);
    const Blas blas(context);
    const auto scores = context.scratch<Precise<T>>(tiling.buffer_size());
    const auto grad_scores = context.scratch<Precise<T>>(tiling.buffer_size());
    const auto weights = context.scratch<T>(tiling.buffer_size());
    const auto grad_products = context.scratch<T>(tiling.buffer_size());
    tiling.for_each([&](const ScoreTile& tile) {
      const TileProducts<T> products{blas, pass, tile};
      products.into_buffer(scores.data(), pass.query, pass.key, pass.depth);
      products.into_buffer(grad_scores.data(), pass.grad_output, pass.value, pass.value_depth);
      for_each_line(
          context, {{tile.items * tile.rows, tile.stride, 1}},
          SoftmaxOfScores<T>{pass, tile, scores.data(), weights.data(), grad_scores.data(), grad_products.data()});
      products.into_queries(pass.grad_query, grad_products.data(), pass.key, pass.depth);
      products.add_to_keys(pass.grad_key, grad_products.data(), pass.query, pass.depth);
      products.add_to_keys(pass.grad_value, weights.data(), pass.grad_output, pass.value_depth);
      if (pass.grad_bias == nullptr) return;
      const std::int64_t batch = tile.items / pass.heads;
      const std::int64_t bias_batch = std::min(batch, pass.bias_batch);
      const std::int64_t first = tile.first_item / pass.heads % pass.bias_batch * pass.bias_heads;
      for_each_index(
          context, bias_batch * pass.bias_heads * tile.rows * tile.width,
          SumBiasGradient<Precise<T>>{pass.grad_bias + first * pass.queries * pass.keys, grad_scores.data(), tile,
                                      batch, pass.heads, pass.queries, pass.keys, bias_batch, pass.bias_heads});
    });
  }
};

}  // namespace tensorlab
