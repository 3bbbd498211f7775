// Attention on Cpu. A thread packs one head's keys and values once, and takes the queries that share them through them
// in tiles. A few queries go without packing.
#pragma once

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "tensorlab/ops/attention/few_queries.hpp"
#include "tensorlab/ops/attention/weight_tile.hpp"

namespace tensorlab {
namespace detail::cpu {
inline namespace TENSORLAB_ISA {

template <class T>
void attend(const AttentionForward<T>& pass) {
  const std::int64_t tiles = ceil_div(pass.queries, attention_tile);
  const std::int64_t depth = pass.value_depth, step = pass.output.time_stride;
  const std::int64_t cost = std::min(pass.queries, attention_tile) * pass.keys * (8 + (pass.depth + depth) / 16);
  parallel_for(pass.items() * tiles, cost, [&](std::int64_t begin, std::int64_t end) {
    const FlushSubnormals flush;
    WeightTile<T> weights(pass);
    PackedMatrix<T> values(pass.keys, depth);
    const auto sums = scratch<T>(attention_tile * depth);
    std::array<LogSumExp<T>, attention_tile> wholes;
    for (std::int64_t task = begin; task < end; ++task) {
      const std::int64_t item = task / tiles, b = item / pass.heads, head = item % pass.heads;
      const std::int64_t first = task % tiles * attention_tile;
      const std::int64_t rows = std::clamp<std::int64_t>(pass.real_queries(b) - first, 0, attention_tile);
      T* const out = pass.output.at(b, first, head);
      for (std::int64_t i = rows; i < std::min(attention_tile, pass.queries - first); ++i) {
        std::fill_n(out + i * step, depth, T(0));
      }
      if (rows == 0) continue;
      if (weights.open(item)) {
        values.assign({pass.value.at(b, 0, head / pass.group()), pass.value.time_stride}, pass.real_keys(b), depth);
      }
      weights.compute(first, rows);
      for (std::int64_t i = 0; i < rows; ++i) {
        wholes[i] = LogSumExp<T>::of(weights.seen_scores(i).exponentiate());
        weights.drop(i, weights.row(i));
      }
      multiply_block(RowsLeft<T>{weights.row(0), weights.stride}, values.from(weights.first_key, 0),
                     {sums.data(), depth}, rows, depth, weights.width);
      for (std::int64_t i = 0; i < rows; ++i) {
        scale_rows(out + i * step, 0, sums.data() + i * depth, 0, 1, depth, wholes[i].normaliser);
      }
      if (pass.log_sum_exp != nullptr)
        std::copy_n(wholes.begin(), rows, pass.log_sum_exp + item * pass.queries + first);
    }
  });
}

/// One thread's buffers for the gradients of whole items. Strided rows share few cache sets, so all that the products
/// touch more than once is dense.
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
        dropped_(scratch<T>(weights_.stride)),
        rows_(scratch<T>(attention_tile * std::max(pass.depth, pass.value_depth))),
        grad_key_(scratch<T>(pass.keys * pass.depth)),
        grad_value_(scratch<T>(pass.keys * pass.value_depth)) {}

  /// For `count` items that share their keys. It writes the sums of their gradients to head `target_head` of
  /// `grad_key` and `grad_value`. `grad_bias` is the first item's [queries, keys], or null.
  void run(std::int64_t first_item, std::int64_t count, T* grad_bias, const HeadRows<T>& grad_key,
           const HeadRows<T>& grad_value, std::int64_t target_head) {
    const std::int64_t b = first_item / pass_.heads, key_head = first_item % pass_.heads / pass_.group();
    const std::int64_t keys = pass_.real_keys(b), depth = pass_.depth, value_depth = pass_.value_depth;
    std::fill_n(grad_key_.data(), keys * depth, T(0));
    std::fill_n(grad_value_.data(), keys * value_depth, T(0));
    for (std::int64_t item = first_item; item < first_item + count; ++item) {
      if (weights_.open(item)) {
        values_.assign({pass_.value.at(b, 0, key_head), 1, pass_.value.time_stride}, value_depth, keys);
        keys_.assign({pass_.key.at(b, 0, key_head), pass_.key.time_stride}, keys, depth);
      }
      for (std::int64_t first = 0; first < pass_.real_queries(b); first += attention_tile) {
        add_tile(item, first, std::min(attention_tile, pass_.real_queries(b) - first), grad_bias);
      }
      if (grad_bias != nullptr && pass_.bias_heads > 1) grad_bias += pass_.queries * pass_.keys;
    }
    scale_rows(grad_key.at(b, 0, target_head), grad_key.time_stride, grad_key_.data(), depth, keys, depth);
    scale_rows(grad_value.at(b, 0, target_head), grad_value.time_stride, grad_value_.data(), value_depth, keys,
               value_depth);
  }

 private:
  void add_tile(std::int64_t item, std::int64_t first, std::int64_t rows, T* grad_bias) {
    const std::int64_t b = item / pass_.heads, head = item % pass_.heads;
    const std::int64_t depth = pass_.depth, value_depth = pass_.value_depth, stride = weights_.stride;
    weights_.compute(first, rows);
    const std::int64_t key = weights_.first_key, width = weights_.width;
    scale_rows(rows_.data(), value_depth, pass_.grad_output.at(b, first, head), pass_.grad_output.time_stride, rows,
               value_depth);
    multiply_block(RowsLeft<T>{rows_.data(), value_depth}, values_.from(0, key), {scores_.data(), stride}, rows, width,
                   value_depth);
    for (std::int64_t i = 0; i < rows; ++i) {
      weights_.seen_scores(i).restore(pass_.log_sum_exp[item * pass_.queries + first + i]);
      through_softmax(i, weights_.row(i), scores_.data() + i * stride,
                      grad_bias != nullptr ? grad_bias + (first + i) * pass_.keys + key : nullptr);
    }
    tile_.assign({rows_.data(), value_depth}, rows, value_depth);
    multiply_block(StridedLeft<T>{weights_.row(0), 1, stride}, tile_.from(0, 0),
                   {grad_value_.data() + key * value_depth, value_depth, true}, width, value_depth, rows);
    tile_.assign({weights_.queries(), depth}, rows, depth);
    multiply_block(StridedLeft<T>{scores_.data(), 1, stride}, tile_.from(0, 0),
                   {grad_key_.data() + key * depth, depth, true}, width, depth, rows);
    multiply_block(RowsLeft<T>{scores_.data(), stride}, keys_.from(key, 0), {rows_.data(), depth}, rows, depth, width);
    scale_rows(pass_.grad_query.at(b, first, head), pass_.grad_query.time_stride, rows_.data(), depth, rows, depth,
               pass_.scale);
  }

  /// Turns `grad` from that of the dropped weights into that of the scores, and `weights` into the dropped ones.
  void through_softmax(std::int64_t i, T* weights, T* grad, T* grad_bias) {
    const std::int64_t width = weights_.width;
    const T* whole = weights;
    if (pass_.random_key != nullptr) {
      whole = std::copy_n(weights, width, dropped_.data()) - width;
      weights_.drop(i, weights, grad);
    }
    Vec<T> products(0);
    for_each_vector<T>(width, [&](std::int64_t k, auto extent) TENSORLAB_INLINE_LAMBDA {
      products += load(whole + k, extent) * load(grad + k, extent);
    });
    const Vec<T> expected(sum_lanes<T>(products));
    for_each_vector<T>(width, [=](std::int64_t k, auto extent) TENSORLAB_INLINE_LAMBDA {
      const Vec<T> of_score = load(whole + k, extent) * (load(grad + k, extent) - expected);
      if (grad_bias != nullptr) store(grad_bias + k, load(grad_bias + k, extent) + of_score, extent);
      store(grad + k, of_score, extent);
    });
  }

  const AttentionBackward<T>& pass_;
  WeightTile<T> weights_;
  PackedMatrix<T> values_, keys_, tile_;
  Scratch<T> scores_, dropped_, rows_, grad_key_, grad_value_;
};

/// The gradient of keys or values with `pieces` heads for each of its own, so that threads need not share one.
template <class T>
class GradientPieces {
 public:
  GradientPieces(const AttentionInputs<T>& in, const HeadRows<T>& whole, std::int64_t depth, std::int64_t pieces)
      : rows(whole), in_(in), whole_(whole), depth_(depth), pieces_(pieces) {
    if (pieces == 1) return;
    const std::int64_t frame = in.key_heads * pieces * depth;
    memory_.resize(in.batch * in.keys * frame);
    rows = {memory_.data(), in.keys * frame, frame, depth};
  }

  void add_up() const {
    const std::int64_t heads = in_.key_heads * pieces_;
    for (std::int64_t n = 0; n < std::ssize(memory_) / depth_; ++n) {
      T* const sum = whole_.at(n / heads / in_.keys, n / heads % in_.keys, n % heads / pieces_);
      for (std::int64_t k = 0; k < depth_; ++k) sum[k] += memory_[n * depth_ + k];
    }
  }

  HeadRows<T> rows;

 private:
  const AttentionInputs<T>& in_;
  HeadRows<T> whole_;
  std::int64_t depth_, pieces_;
  std::vector<T> memory_;
};

template <class T>
void attend_backward(const AttentionBackward<T>& pass) {
  const int parts = parts_for(pass.items(), pass.queries * pass.keys * (8 + (pass.depth + pass.value_depth) / 8));
  // A task is a group of heads, or a piece of one if there are fewer groups than threads.
  std::int64_t pieces = 1;
  while (pass.batch * pass.key_heads * pieces < parts || pass.group() % pieces != 0) ++pieces;
  const std::int64_t members = pass.group() / pieces, tasks = pass.items() / members, in_row = tasks / pass.batch;
  const GradientPieces<T> grad_key(pass, pass.grad_key, pass.depth, pieces);
  const GradientPieces<T> grad_value(pass, pass.grad_value, pass.value_depth, pieces);
  // Tasks go in the order of their bias, so a thread can share only its first with another. It sums that one apart.
  const std::int64_t area = pass.queries * pass.keys * (pass.bias_heads > 1 ? members : 1);
  const std::int64_t biases = pass.bias_batch * (pass.bias_heads > 1 ? in_row : 1);
  const std::int64_t sharers = pass.grad_bias != nullptr ? tasks / biases : 1;
  const bool by_head = sharers > 1 && pass.bias_batch == 1;
  std::vector<std::pair<T*, std::vector<T>>> apart(parts);
  parallel_parts(parts, tasks, [&](int part, std::int64_t begin, std::int64_t end) {
    const FlushSubnormals flush;
    if (begin % sharers != 0) apart[part] = {pass.grad_bias + begin / sharers * area, std::vector<T>(area)};
    AttentionGradients<T> gradients(pass);
    for (std::int64_t turn = begin; turn < end; ++turn) {
      const std::int64_t task = by_head ? turn % pass.batch * in_row + turn / pass.batch : turn;
      T* const own = pass.grad_bias != nullptr ? pass.grad_bias + turn / sharers * area : nullptr;
      gradients.run(task * members, members,
                    own != nullptr && own == apart[part].first ? apart[part].second.data() : own, grad_key.rows,
                    grad_value.rows, task % in_row);
    }
  });
  grad_key.add_up();
  grad_value.add_up();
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
    if (detail::has_few_queries(pass)) return detail::cpu::attend_few_queries(pass, pass.key, pass.value);
    detail::cpu::attend(pass);
  }

  template <class T>
  static void run(CpuContext& /*context*/, const detail::AttentionBackward<T>& pass) {
    detail::cpu::attend_backward(pass);
  }
};

}  // namespace tensorlab
