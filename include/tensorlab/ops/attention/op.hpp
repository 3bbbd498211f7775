// The tag, geometry and passes of attention.
#pragma once

#include <array>
#include <cstdint>

#include "tensorlab/base/built_in_ops.hpp"
#include "tensorlab/base/math.hpp"
#include "tensorlab/ops/attention/head_rows.hpp"
#include "tensorlab/ops/dropout/op.hpp"

namespace tensorlab {
namespace op {
/// run(AttentionForward<T>) and run(AttentionBackward<T>), and in half and bf16 run(FusedAttentionBackward<T>). No size
/// is 0.
struct Attention {
  static constexpr auto numbers = detail::Numbers::floating;
};
}  // namespace op

namespace detail {

struct KeyRange {
  std::int64_t begin, end;
};

/// Which keys a query may see. Both ends never fall from one query to the next.
struct KeyWindow {
  static constexpr std::int64_t unlimited = std::int64_t{1} << 60;
  std::int64_t offset = 0, left = unlimited, right = unlimited, chunk = 0, left_chunks = unlimited;

  [[nodiscard]] TENSORLAB_HOST_DEVICE KeyRange of(std::int64_t query, std::int64_t keys) const {
    const std::int64_t at = query + offset;
    std::int64_t begin = math::larger<std::int64_t>(at - left, 0);
    std::int64_t end = math::smaller(at + right + 1, keys);
    if (chunk > 0) {
      begin = math::larger(begin, math::larger<std::int64_t>(at / chunk - left_chunks, 0) * chunk);
      end = math::smaller(end, (at / chunk + 1) * chunk);
    }
    return {math::smaller(begin, end), end};
  }

  /// All that the queries from `first` to below `last` see.
  [[nodiscard]] TENSORLAB_HOST_DEVICE KeyRange of(std::int64_t first, std::int64_t last, std::int64_t keys) const {
    return {of(first, keys).begin, of(last - 1, keys).end};
  }
};

/// What is taken from a row's scores before exp. A row with no finite score then gives zeros, or NaN if it has one.
template <class R>
TENSORLAB_HOST_DEVICE R score_shift(R largest) {
  return largest == -math::infinity<R> ? 0 : largest;
}

/// Of some scores of a row: the largest, and the sum of exp(score - score_shift(largest)).
template <class R>
struct ScoreSum {
  R largest, total;
};

/// A row's log-sum-exp, as shift - log(normaliser). In one number, a mask of -1e9 would round the second term away.
template <class R>
struct LogSumExp {
  R shift, normaliser;

  TENSORLAB_HOST_DEVICE static LogSumExp of(ScoreSum<R> sum) {
    return {score_shift(sum.largest), sum.total == 0 ? 0 : 1 / sum.total};
  }

  TENSORLAB_ALSO_SIMD
  template <class V>
  [[nodiscard]] TENSORLAB_HOST_DEVICE TENSORLAB_INLINE V weight(V score) const {
    return math::exp(score - V(shift)) * V(normaliser);
  }
};

/// An item is one query head of one utterance. Each `group()` neighbouring items share their keys and values.
template <class T>
struct AttentionInputs {
  std::int64_t batch, heads, key_heads, queries, keys, depth, value_depth;
  const std::int32_t* query_lengths;  ///< These three have a number for each utterance, or are null.
  const std::int32_t* key_lengths;    ///< Values past them are finite.
  const std::int32_t* query_offsets;  ///< They add to the window's offset.
  KeyWindow window;
  Precise<T> scale;
  HeadRows<const T> query, key, value;
  bool has_positions;  ///< Only on the fused path.
  HeadRows<const T> position_query, positions;
  const T* bias;                             ///< May be null. Its keys are adjacent.
  std::array<std::int64_t, 3> bias_strides;  ///< For batch, head and query.
  bool has_dropout;
  const std::uint64_t* random_key;  ///< Null without dropout.
  DropoutRule<Precise<T>> dropout = DropoutRule<Precise<T>>();
  /// [items, queries]. Forward writes those of real queries unless this is null, and backward reads them.
  LogSumExp<Precise<T>>* log_sum_exp;

  [[nodiscard]] std::array<HeadRows<const T>, 5> operands() const {
    return {query, key, value, position_query, positions};
  }
  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t distances() const { return queries + keys - 1; }
  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t items() const { return batch * heads; }
  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t group() const { return heads / key_heads; }
  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t real_queries(std::int64_t b) const {
    return query_lengths != nullptr ? query_lengths[b] : queries;
  }
  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t real_keys(std::int64_t b) const {
    return key_lengths != nullptr ? key_lengths[b] : keys;
  }
  /// All that utterance b's queries from `first` to below `last` see. Queries in the padding see nothing.
  [[nodiscard]] TENSORLAB_HOST_DEVICE KeyRange seen(std::int64_t b, std::int64_t first, std::int64_t last) const {
    last = math::smaller(last, real_queries(b));
    if (first >= last) return {0, 0};
    const std::int64_t offset = query_offsets != nullptr ? query_offsets[b] : 0;
    return window.of(first + offset, last + offset, real_keys(b));
  }
  [[nodiscard]] TENSORLAB_HOST_DEVICE const T* bias_row(std::int64_t item, std::int64_t row) const {
    if (bias == nullptr) return nullptr;
    return bias + item / heads * bias_strides[0] + item % heads * bias_strides[1] + row * bias_strides[2];
  }
  /// Key k of a row draws word k % 4 of the Philox block that is k / 4 after this.
  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t first_block(std::int64_t item, std::int64_t row) const {
    return (item * queries + row) * ((keys + 3) / 4);
  }
};

/// On Cuda; see path.hpp.
enum class AttentionPath : std::uint8_t {
  few_queries,  ///< For decoding: the keys are split among blocks.
  fused,        ///< On tensor cores, with the scores in registers.
  tiled         ///< Any other: cuBLAS and a softmax kernel, with a tile of scores in memory.
};

template <class T>
struct AttentionForward : AttentionInputs<T> {
  HeadRows<T> output;
  AttentionPath path;

  /// As if every query saw every key.
  [[nodiscard]] double flops() const {
    return 2.0 * this->items() * this->queries * this->keys *
           ((this->has_positions ? 2 : 1) * this->depth + this->value_depth);
  }
};

/// All gradients hold zeros at first.
template <class T>
struct AttentionBackward : AttentionInputs<T> {
  HeadRows<const T> grad_output;
  HeadRows<T> grad_query;
  HeadRows<Precise<T>> grad_key, grad_value;
  Precise<T>* grad_bias;  ///< [bias_batch, bias_heads, queries, keys], or null.
  std::int64_t bias_batch, bias_heads;

  [[nodiscard]] double flops() const {
    return 2.0 * this->items() * this->queries * this->keys * (3 * this->depth + 2 * this->value_depth);
  }
};

/// After a forward pass on the fused path. It writes all of each gradient.
template <class T>
struct FusedAttentionBackward : AttentionInputs<T> {
  HeadRows<const T> output, grad_output;
  HeadRows<T> grad_query, grad_key, grad_value, grad_position_query;
  T* grad_positions;  ///< Contiguous, or null.

  [[nodiscard]] double flops() const {
    return 2.0 * this->items() * this->queries * this->keys *
           ((this->has_positions ? 5 : 3) * this->depth + 2 * this->value_depth);
  }
};

template <class T>
struct KernelCalls<op::Attention, T> : Calls<void(AttentionForward<T>), void(AttentionBackward<T>),
                                             CallsIf<sizeof(T) == 2, void(FusedAttentionBackward<T>)>> {};

}  // namespace detail
}  // namespace tensorlab
