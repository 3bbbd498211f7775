// The attention weights of a tile of queries on Cpu. Only a tile's scores exist at any time, and only for the keys that
// it can see.
#pragma once

#include <algorithm>
#include <vector>

#include "tensorlab/backend/cpu/interleaved.hpp"
#include "tensorlab/backend/cpu/packed_matrix.hpp"
#include "tensorlab/ops/attention/op.hpp"
#include "tensorlab/ops/random/cpu.hpp"

namespace tensorlab::detail::cpu {
inline namespace TENSORLAB_ISA {

inline constexpr std::int64_t attention_tile = 48;

/// out = in * factor, for `rows` rows that are each `count` long. They may be the same.
template <class T>
void scale_rows(T* out, std::int64_t out_stride, const T* in, std::int64_t in_stride, std::int64_t rows,
                std::int64_t count, T factor = 1) {
  for (std::int64_t i = 0; i < rows; ++i, out += out_stride, in += in_stride) {
    for_each_vector<T>(count, [=](std::int64_t k, auto extent) TENSORLAB_INLINE_LAMBDA {
      store(out + k, load(in + k, extent) * Vec<T>(factor), extent);
    });
  }
}

/// One query's scores for the keys that it sees, and its bias for those, or null.
template <class T>
struct SeenScores {
  T* scores;
  const T* bias;
  std::int64_t count;

  /// `row` has the scores for the keys `held`. Those that the query does not see get their weight of zero.
  static SeenScores of(const AttentionInputs<T>& in, std::int64_t item, std::int64_t query, T* row, KeyRange held) {
    const KeyRange seen = in.seen(item / in.heads, query, query + 1);
    const std::int64_t begin = std::clamp(seen.begin, held.begin, held.end);
    const std::int64_t end = std::clamp(seen.end, held.begin, held.end);
    std::fill(row, row + (begin - held.begin), T(0));
    std::fill(row + (end - held.begin), row + (held.end - held.begin), T(0));
    return {row + (begin - held.begin), in.bias != nullptr ? in.bias_row(item, query) + begin : nullptr, end - begin};
  }

  /// Turns the scores into weights that are not yet divided by their sum.
  [[nodiscard]] ScoreSum<T> exponentiate() const {
    constexpr T absent = -math::infinity<T>;
    T* const row = scores;
    Vec<T> largests(absent);
    for_each_vector<T>(count, [&, added = bias](std::int64_t k, auto extent) TENSORLAB_INLINE_LAMBDA {
      Vec<T> score = load(row + k, extent, absent);
      if (added != nullptr) store(row + k, score += load(added + k, extent), extent);
      largests = math::larger(score, largests);
    });
    const T largest = fold_lanes<T>(largests, [](T a, T b) { return math::larger(a, b); });
    return {largest, to_powers(score_shift(largest), 1)};
  }

  /// Turns the scores into the weights that forward had.
  void restore(LogSumExp<T> whole) const {
    for_each_vector<T>(bias != nullptr ? count : 0, [*this](std::int64_t k, auto extent) TENSORLAB_INLINE_LAMBDA {
      store(scores + k, load(scores + k, extent) + load(bias + k, extent), extent);
    });
    (void)to_powers(whole.shift, whole.normaliser);
  }

 private:
  /// Turns the scores into factor * exp(score - shift), and returns their sum.
  [[nodiscard, gnu::noinline]] T to_powers(T shift, T factor) const {
    T* const row = scores;
    const auto below = [=](std::int64_t k, auto extent) TENSORLAB_INLINE_LAMBDA {
      return load(row + k, extent, -math::infinity<T>) - Vec<T>(shift);
    };
    Vec<T> total(0);
    const auto write = [&](std::int64_t k, Vec<T> power, auto extent) TENSORLAB_INLINE_LAMBDA {
      store(row + k, power *= Vec<T>(factor), extent);
      total += power;
    };
    if constexpr (std::is_same_v<T, float>) {
      for_each_vector_group(count, [&](auto n, std::int64_t k, auto extent) TENSORLAB_INLINE_LAMBDA {
        const auto powers = powers_of_two(each_vector<n>([&](auto i) TENSORLAB_INLINE_LAMBDA {
          return below(k + i * lanes<T>, extent) * Vec<T>(std::numbers::log2e_v<T>);
        }));
        unroll<n>([&](auto i) TENSORLAB_INLINE_LAMBDA { write(k + i * lanes<T>, powers[i], extent); });
      });
    } else {
      for_each_vector<T>(count, [&](std::int64_t k, auto extent)
                                    TENSORLAB_INLINE_LAMBDA { write(k, math::exp(below(k, extent)), extent); });
    }
    return sum_lanes<T>(total);
  }
};

/// One thread's scores of a tile of queries, over the `width` keys from `first_key` on.
template <class T>
class WeightTile {
 public:
  explicit WeightTile(const AttentionInputs<T>& inputs)
      : stride(round_up(inputs.keys, panel_width<T>) + lanes<T>),
        in_(inputs),
        keys_(inputs.depth, inputs.keys),
        queries_(scratch<T>(attention_tile * inputs.depth)),
        weights_(scratch<T>(attention_tile * stride)),
        words_(inputs.random_key != nullptr ? stride + words_at_a_time : 0) {}

  /// Says whether the item has other keys than the last one had.
  bool open(std::int64_t item) {
    const bool is_new = item_ < 0 || item / in_.group() != item_ / in_.group();
    item_ = item;
    const std::int64_t b = item / in_.heads;
    const T* const keys = in_.key.at(b, 0, item % in_.heads / in_.group());
    if (is_new) keys_.assign({keys, 1, in_.key.time_stride}, in_.depth, in_.real_keys(b));
    return is_new;
  }

  void compute(std::int64_t first, std::int64_t rows) {
    const std::int64_t b = item_ / in_.heads, depth = in_.depth;
    const KeyRange seen = in_.seen(b, first, first + rows);
    first_ = first;
    first_key = seen.begin / panel_width<T> * panel_width<T>;
    width = seen.end - first_key;
    scale_rows(queries(), depth, in_.query.at(b, first, item_ % in_.heads), in_.query.time_stride, rows, depth,
               in_.scale);
    multiply_block(RowsLeft<T>{queries(), depth}, keys_.from(0, first_key), {row(0), stride}, rows, width, depth);
  }

  [[nodiscard]] SeenScores<T> seen_scores(std::int64_t i) const {
    return SeenScores<T>::of(in_, item_, first_ + i, row(i), {first_key, first_key + width});
  }

  /// Applies the dropout of the tile's query i to each of `rows`.
  template <class... Rows>
  void drop(std::int64_t i, Rows*... rows) {
    if (in_.random_key == nullptr) return;
    random_words(in_.random_key, in_.first_block(item_, first_ + i) + first_key / 4, ceil_div(width, 4), words_.data());
    (draw_tile_from(words_.data(), width, in_.dropout, rows, rows), ...);
  }

  [[nodiscard]] T* row(std::int64_t i) const { return weights_.data() + i * stride; }
  /// The tile's [rows, depth], times the scale.
  [[nodiscard]] T* queries() const { return queries_.data(); }

  const std::int64_t stride;  // not a power of two, which would put all rows in the same cache sets
  std::int64_t first_key = 0;
  std::int64_t width = 0;

 private:
  AttentionInputs<T> in_;
  PackedMatrix<T> keys_;
  Scratch<T> queries_, weights_;
  std::vector<std::uint32_t> words_;
  std::int64_t item_ = -1, first_ = 0;
};

}  // namespace TENSORLAB_ISA
}  // namespace tensorlab::detail::cpu
