// Attention on Cpu. A thread packs one head's keys and values once, and takes its queries through them in tiles. Only
// a tile's scores exist at any time, and only for the keys that it can see.
#pragma once

#include <algorithm>
#include <vector>

#include "tensorlab/backend/cpu/micro_kernel.hpp"
#include "tensorlab/ops/attention/op.hpp"
#include "tensorlab/ops/random/cpu.hpp"

namespace tensorlab {
namespace detail::cpu {
inline namespace TENSORLAB_ISA {

inline constexpr std::int64_t attention_tile = 48;

template <class T>
class PackedOperand {
 public:
  PackedOperand(std::int64_t most_depth, std::int64_t most_columns)
      : memory_(scratch<T>(most_depth * round_up(most_columns, panel_width<T>))) {}

  void pack(const Matrices<T>& source, std::int64_t depth, std::int64_t columns) {
    depth_ = depth;
    for (std::int64_t j = 0; j < columns; j += panel_width<T>) {
      pack_panel(memory_.data() + j * depth, source.from(0, j), depth, columns - j);
    }
  }

  /// `column` starts a panel.
  [[nodiscard]] Panels<T> from(std::int64_t row, std::int64_t column) const {
    return {memory_.data() + column * depth_ + row * panel_width<T>, panel_width<T>, depth_ * panel_width<T>};
  }

 private:
  Scratch<T> memory_;
  std::int64_t depth_ = 0;
};

/// The attention weights of one tile of queries, over the `width` keys from `first_key` on.
template <class T>
class WeightTile {
 public:
  explicit WeightTile(const AttentionInputs<T>& inputs)
      : stride(round_up(inputs.keys, panel_width<T>) + lanes<T>),
        in_(inputs),
        keys_(inputs.depth, inputs.keys),
        weights_(scratch<T>(attention_tile * stride)),
        words_(inputs.random_key != nullptr ? stride + 4 * lanes<std::uint64_t> : 0) {}

  void open(std::int64_t item) {
    item_ = item;
    keys_.pack({in_.key + item * in_.keys * in_.depth, 1, in_.depth}, in_.depth, in_.real_keys(item));
  }

  void compute(std::int64_t first, std::int64_t rows) {
    const std::int64_t keys = in_.real_keys(item_);
    const KeyRange seen = in_.window.of(first, first + rows, keys);
    first_key = seen.begin / panel_width<T> * panel_width<T>;
    width = seen.end - first_key;
    multiply_block(StridedLeft<T>{in_.query + (item_ * in_.queries + first) * in_.depth, in_.depth, 1},
                   keys_.from(0, first_key), {row(0), stride}, rows, width, in_.depth);
    for (std::int64_t i = 0; i < rows; ++i) {
      const auto [begin, end] = in_.window.of(first + i, keys);
      const T* const bias = in_.bias_row(item_, first + i);
      std::fill(row(i), row(i) + (begin - first_key), T(0));
      normalise(row(i) + (begin - first_key), bias != nullptr ? bias + begin : nullptr, end - begin);
      std::fill(row(i) + (end - first_key), row(i) + width, T(0));
    }
  }

  /// Applies the dropout of query number `query` to each of `rows`.
  template <class... Rows>
  void drop(std::int64_t query, Rows*... rows) {
    if (in_.random_key == nullptr) return;
    random_words(in_.random_key, in_.first_block(item_, query) + first_key / 4, ceil_div(width, 4), words_.data());
    (draw_tile_from(words_.data(), width, in_.dropout, rows, rows), ...);
  }

  [[nodiscard]] T* row(std::int64_t i) const { return weights_.data() + i * stride; }

  const std::int64_t stride;  // not a power of two, which would put all rows in the same cache sets
  std::int64_t first_key = 0;
  std::int64_t width = 0;

 private:
  void normalise(T* scores, const T* bias, std::int64_t count) const {
    constexpr T absent = -math::infinity<T>;
    const Vec<T> scale(in_.scale);
    Vec<T> largest(absent);
    for_each_vector<T>(count, [&](std::int64_t k, auto extent) TENSORLAB_INLINE_LAMBDA {
      const Vec<T> scaled = load(scores + k, extent) * scale;
      store(scores + k, bias != nullptr ? scaled + load(bias + k, extent) : scaled, extent);
      largest = math::larger(load(scores + k, extent, absent), largest);
    });
    const Vec<T> shift(score_shift(fold_lanes<T>(largest, [](T a, T b) { return math::larger(a, b); })));
    Vec<T> total(0);
    for_each_vector<T>(count, [&](std::int64_t k, auto extent) TENSORLAB_INLINE_LAMBDA {
      const Vec<T> power = math::exp(load(scores + k, extent, absent) - shift);
      store(scores + k, power, extent);
      total += power;
    });
    const Vec<T> normaliser(score_normaliser(sum_lanes<T>(total)));
    for_each_vector<T>(count, [&](std::int64_t k, auto extent) TENSORLAB_INLINE_LAMBDA {
      store(scores + k, load(scores + k, extent) * normaliser, extent);
    });
  }

  AttentionInputs<T> in_;
  PackedOperand<T> keys_;
  Scratch<T> weights_;
  std::vector<std::uint32_t> words_;
  std::int64_t item_ = 0;
};

template <class T>
void attend(const AttentionForward<T>& pass) {
  const std::int64_t tiles = ceil_div(pass.queries, attention_tile);
  const std::int64_t depth = pass.value_depth;
  const std::int64_t cost = std::min(pass.queries, attention_tile) * pass.keys * (8 + (pass.depth + depth) / 16);
  parallel_for(pass.items() * tiles, cost, [&](std::int64_t begin, std::int64_t end) {
    const FlushSubnormals flush;
    WeightTile<T> weights(pass);
    PackedOperand<T> values(pass.keys, depth);
    for (std::int64_t task = begin; task < end; ++task) {
      const std::int64_t item = task / tiles;
      const std::int64_t first = task % tiles * attention_tile;
      const std::int64_t rows = std::clamp<std::int64_t>(pass.real_queries(item) - first, 0, attention_tile);
      T* const out = pass.output + (item * pass.queries + first) * depth;
      std::fill(out + rows * depth, out + std::min(attention_tile, pass.queries - first) * depth, T(0));
      if (rows == 0) continue;
      if (task == begin || first == 0) {
        weights.open(item);
        values.pack({pass.value + item * pass.keys * depth, depth}, pass.real_keys(item), depth);
      }
      weights.compute(first, rows);
      for (std::int64_t i = 0; i < rows; ++i) weights.drop(first + i, weights.row(i));
      multiply_block(StridedLeft<T>{weights.row(0), weights.stride, 1}, values.from(weights.first_key, 0), {out, depth},
                     rows, depth, weights.width);
    }
  });
}

/// One thread's buffers for the gradients of whole items.
template <class T>
class AttentionGradients {
 public:
  explicit AttentionGradients(const AttentionBackward<T>& pass)
      : pass_(pass),
        weights_(pass),
        values_(pass.value_depth, pass.keys),
        keys_(pass.keys, pass.depth),
        tile_(attention_tile, std::max(pass.depth, pass.value_depth)),
        scores_(scratch<T>(attention_tile * weights_.stride)),
        dropped_(scratch<T>(weights_.stride)) {}

  /// `grad_bias` is the item's [queries, keys], or null.
  void add_item(std::int64_t item, T* grad_bias) {
    const std::int64_t depth = pass_.depth;
    const std::int64_t value_depth = pass_.value_depth;
    const std::int64_t stride = weights_.stride;
    weights_.open(item);
    values_.pack({pass_.value + item * pass_.keys * value_depth, 1, value_depth}, value_depth, pass_.real_keys(item));
    keys_.pack({pass_.key + item * pass_.keys * depth, depth}, pass_.real_keys(item), depth);
    for (std::int64_t first = 0; first < pass_.real_queries(item); first += attention_tile) {
      const std::int64_t rows = std::min(attention_tile, pass_.real_queries(item) - first);
      const std::int64_t query = item * pass_.queries + first;
      const T* const grad = pass_.grad_output + query * value_depth;
      weights_.compute(first, rows);
      const std::int64_t width = weights_.width;
      const std::int64_t key = item * pass_.keys + weights_.first_key;
      multiply_block(StridedLeft<T>{grad, value_depth, 1}, values_.from(0, weights_.first_key),
                     {scores_.data(), stride}, rows, width, value_depth);
      for (std::int64_t i = 0; i < rows; ++i) {
        through_softmax(first + i, weights_.row(i), scores_.data() + i * stride,
                        grad_bias != nullptr ? grad_bias + (first + i) * pass_.keys + weights_.first_key : nullptr);
      }
      multiply_block(StridedLeft<T>{scores_.data(), stride, 1}, keys_.from(weights_.first_key, 0),
                     {pass_.grad_query + query * depth, depth}, rows, depth, width);
      tile_.pack({grad, value_depth}, rows, value_depth);
      multiply_block(StridedLeft<T>{weights_.row(0), 1, stride}, tile_.from(0, 0),
                     {pass_.grad_value + key * value_depth, value_depth, true}, width, value_depth, rows);
      tile_.pack({pass_.query + query * depth, depth}, rows, depth);
      multiply_block(StridedLeft<T>{scores_.data(), 1, stride}, tile_.from(0, 0),
                     {pass_.grad_key + key * depth, depth, true}, width, depth, rows);
    }
  }

 private:
  /// Turns `grad` from that of the dropped weights into that of the products, and `weights` into the dropped ones.
  void through_softmax(std::int64_t query, T* weights, T* grad, T* grad_bias) {
    const std::int64_t width = weights_.width;
    const T* whole = weights;
    if (pass_.random_key != nullptr) {
      whole = std::copy_n(weights, width, dropped_.data()) - width;
      weights_.drop(query, weights, grad);
    }
    Vec<T> products(0);
    for_each_vector<T>(width, [&](std::int64_t k, auto extent) TENSORLAB_INLINE_LAMBDA {
      products += load(whole + k, extent) * load(grad + k, extent);
    });
    const Vec<T> expected(sum_lanes<T>(products));
    const Vec<T> scale(pass_.scale);
    for_each_vector<T>(width, [=](std::int64_t k, auto extent) TENSORLAB_INLINE_LAMBDA {
      const Vec<T> of_score = load(whole + k, extent) * (load(grad + k, extent) - expected);
      if (grad_bias != nullptr) store(grad_bias + k, load(grad_bias + k, extent) + of_score, extent);
      store(grad + k, of_score * scale, extent);
    });
  }

  const AttentionBackward<T>& pass_;
  WeightTile<T> weights_;
  PackedOperand<T> values_, keys_, tile_;
  Scratch<T> scores_, dropped_;
};

template <class T>
void attend_backward(const AttentionBackward<T>& pass) {
  const int parts = parts_for(pass.items(), pass.queries * pass.keys * (8 + (pass.depth + pass.value_depth) / 8));
  const std::int64_t area = pass.queries * pass.keys;
  // Items go in the order of their bias, so a thread can share only its first with another. It sums that one apart.
  const std::int64_t sharers = pass.grad_bias != nullptr ? pass.items() / (pass.bias_batch * pass.bias_heads) : 1;
  const bool by_head = sharers > 1 && pass.bias_batch == 1;
  std::vector<std::pair<T*, std::vector<T>>> apart(parts);
  parallel_parts(parts, pass.items(), [&](int part, std::int64_t begin, std::int64_t end) {
    const FlushSubnormals flush;
    if (begin % sharers != 0) apart[part] = {pass.grad_bias + begin / sharers * area, std::vector<T>(area)};
    AttentionGradients<T> gradients(pass);
    for (std::int64_t turn = begin; turn < end; ++turn) {
      T* const own = pass.grad_bias != nullptr ? pass.grad_bias + turn / sharers * area : nullptr;
      gradients.add_item(by_head ? turn % pass.batch * pass.heads + turn / pass.batch : turn,
                         own != nullptr && own == apart[part].first ? apart[part].second.data() : own);
    }
  });
  for (const auto& [total, sums] : apart) {
    for (std::size_t i = 0; i < sums.size(); ++i) total[i] += sums[i];
  }
}

}  // namespace TENSORLAB_ISA
}  // namespace detail::cpu

template <>
struct Kernel<op::Attention, backend::Cpu> {
  template <class T>
  static void run(CpuContext& /*context*/, const detail::AttentionForward<T>& pass) {
    detail::cpu::attend(pass);
  }

  template <class T>
  static void run(CpuContext& /*context*/, const detail::AttentionBackward<T>& pass) {
    detail::cpu::attend_backward(pass);
  }
};

}  // namespace tensorlab
