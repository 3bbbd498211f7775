// Scaled dot-product attention. Its memory grows with the length of the sequences, not with its square.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <tuple>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/ops/activation.hpp"
#include "tensorlab/ops/attention/layout.hpp"
#include "tensorlab/ops/attention/op.hpp"
#include "tensorlab/ops/random.hpp"
#include "tensorlab/ops/reduce.hpp"
#if defined(TENSORLAB_COMPILES_CPU_KERNELS)
#include "tensorlab/ops/attention/cpu.hpp"
#endif
#if defined(TENSORLAB_COMPILES_CUDA_KERNELS)
#include "tensorlab/ops/attention/cuda.cuh"
#endif

namespace tensorlab {

/// Which keys a query sees: those that every given limit allows. Work on the others is skipped.
struct AttentionWindow {
  bool causal = false;                         ///< No key after the query.
  OptionalInteger left = std::nullopt;         ///< At most this many keys before the query.
  OptionalInteger right = std::nullopt;        ///< And after it.
  OptionalInteger chunk = std::nullopt;        ///< No key after the query's own chunk of this size.
  OptionalInteger left_chunks = std::nullopt;  ///< At most this many chunks before that one.
};

struct AttentionOptions {
  AttentionWindow window = {};
  double dropout_p = 0;                        ///< On the weights. It always applies, so pass 0 for evaluation.
  std::optional<double> scale = std::nullopt;  ///< 1 / sqrt(depth) by default.
  std::int64_t query_offset = 0;               ///< The first query's position among the keys, as with cached keys.
  bool enable_gqa = false;  ///< Lets groups of neighbouring query heads share one head of keys and values.
};

namespace detail {

KeyWindow checked_window(const char* op, const AttentionOptions& options);

void check_attention_shapes(const char* op, const Shape& query, const Shape& key, const Shape& value, bool enable_gqa);

template <class T, class Device, Operand Bias, Operand... Others>
constexpr bool gate_attention() {
  constexpr bool is_bias = !std::is_same_v<DtypeOf<Bias>, bool>;
  static_assert(
      is_bias,
      "tensorlab: attention adds a bias to its scores; make one from a mask with where<T>(seen, 0, -INFINITY)");
  if constexpr (is_bias && check_is_tensor<Bias>()) return gate<op::Attention, T, Device, Others..., Bias>();
  return false;
}

/// Operands are [batch, time, heads, depth], and so are the result and the gradients in memory. The lengths and the
/// `query_offsets`, which add to that of the options, have a number for each utterance or are undefined.
template <class T, class Device>
Tensor<T, Device> attend(const char* op, const Tensor<T, Device>& query, const Tensor<T, Device>& key,
                         const Tensor<T, Device>& value, const Tensor<T, Device>& bias,
                         const Lengths<Device>& query_lengths, const Lengths<Device>& key_lengths,
                         const Lengths<Device>& query_offsets, const AttentionOptions& options) {
  using P = Precise<T>;
  using Value = Tensor<T, Device>;
  const KeyWindow window = checked_window(op, options);
  const Shape scores{query.size(0), query.size(2), query.size(1), key.size(1)};
  Value rows;  // the bias as [batch or 1, heads or 1, queries or 1, keys]
  Shape steps{0, 0, 0};
  if (bias.defined()) {
    broadcast_strides(op, bias.shape(), bias.strides(), scores);
    Shape shape = bias.shape();
    while (shape.rank() < 4) shape.insert(0, 1);
    shape[3] = scores[3];
    rows = expanded(op, bias, shape);
    if (rows.stride(3) != 1) rows = packed(rows);
    steps = broadcast_strides(op, shape, rows.strides(), scores);
  }
  const Value q = with_dense_rows(query), k = with_dense_rows(key), v = with_dense_rows(value);
  Tensor<P, Device> log_sum_exp;
  if (needs_gradient(query, key, value, bias)) log_sum_exp = allocate<P, Device>({scores[0], scores[1], scores[2], 2});
  const auto random_key = options.dropout_p > 0 ? take_random_key<Device>() : Tensor<std::uint64_t, Device>();
  const AttentionInputs<T> inputs{
      .batch = scores[0],
      .heads = scores[1],
      .key_heads = k.size(2),
      .queries = scores[2],
      .keys = scores[3],
      .depth = q.size(3),
      .value_depth = v.size(3),
      .query_lengths = query_lengths.data(),
      .key_lengths = key_lengths.data(),
      .query_offsets = query_offsets.data(),
      .window = window,
      .scale = static_cast<P>(options.scale.value_or(1 / std::sqrt(static_cast<double>(q.size(3))))),
      .query = head_rows<const T>(q),
      .key = head_rows<const T>(k),
      .value = head_rows<const T>(v),
      .bias = rows.data(),
      .bias_strides = {steps[0], steps[1], steps[2]},
      .random_key = random_key.data(),
      .dropout = DropoutRule<P>(options.dropout_p),
      .log_sum_exp = reinterpret_cast<LogSumExp<P>*>(log_sum_exp.data())};
  const bool has_work = scores.numel() > 0 && inputs.value_depth > 0;
  const Shape shape{scores[0], scores[2], scores[1], inputs.value_depth};
  Value result = has_work ? allocate<T, Device>(shape) : filled<T, Device>(shape, T(0));
  if (has_work) launch<op::Attention, T, Device>(AttentionForward<T>{inputs, head_rows<T>(result)});
  if (ends_without_gradient(op, result, query, key, value, bias)) return result;

  // `inputs` points into all that is kept.
  const auto backward =
      [inputs, has_work, kept = std::tuple(query_lengths, key_lengths, query_offsets, random_key, log_sum_exp),
       saved = std::array{Saved(op, q), Saved(op, k), Saved(op, v), Saved(op, rows)},
       bias_shape = bias.requires_grad() ? std::optional(bias.shape()) : std::nullopt](const Value& grad) {
        const Value grad_query = filled<T, Device>(saved[0]->shape(), T(0));
        const auto grad_key = filled<P, Device>(saved[1]->shape(), 0);
        const auto grad_value = filled<P, Device>(saved[2]->shape(), 0);
        const Shape shared = saved[3]->defined() ? saved[3]->shape() : Shape{1, 1};
        Tensor<P, Device> grad_bias;
        if (bias_shape) grad_bias = filled<P, Device>({shared[0], shared[1], inputs.queries, inputs.keys}, 0);
        if (has_work) {
          const Value given = with_dense_rows(grad);
          AttentionInputs<T> now = inputs;  // a write in place may have moved what was saved
          now.query = head_rows<const T>(*saved[0]);
          now.key = head_rows<const T>(*saved[1]);
          now.value = head_rows<const T>(*saved[2]);
          now.bias = saved[3]->data();
          for (int axis = 0; now.bias != nullptr && axis < 3; ++axis)
            now.bias_strides[axis] = shared[axis] == 1 ? 0 : saved[3]->stride(axis);
          launch<op::Attention, T, Device>(
              AttentionBackward<T>{now, head_rows<const T>(given), head_rows<T>(grad_query), head_rows<P>(grad_key),
                                   head_rows<P>(grad_value), grad_bias.data(), shared[0], shared[1]});
        }
        return std::tuple(grad_query, cast<T>(grad_key), cast<T>(grad_value),
                          bias_shape ? cast<T>(sum_to(grad_bias, *bias_shape)) : Value());
      };
  attach_gradient(op, result, backward, query, key, value, bias);
  return result;
}

template <Operand Q, Operand K, Operand V>
Q attend_time_first(const char* op, const Q& query, const K& key, const V& value, const TensorOf<Q>& bias,
                    const AttentionOptions& options) {
  check_attention_shapes(op, query.shape(), key.shape(), value.shape(), options.enable_gqa);
  if constexpr (PaddedOperand<K> && !PaddedOperand<V>) {
    return attend_time_first(op, query, key, key.with_values(value), bias, options);
  } else if constexpr (PaddedOperand<V> && !PaddedOperand<K>) {
    return attend_time_first(op, query, value.with_values(key), value, bias, options);
  } else {
    if constexpr (PaddedOperand<K>) check_equal_lengths(op, key.lengths(), value.lengths());
    const auto lengths = lengths_of(query);
    return rewrap<Q>(
        attend(op, values_of(query), values_of(key), values_of(value), bias, lengths, lengths_of(key), {}, options),
        lengths);
  }
}

template <class... Operands>
constexpr bool check_layout_is_known() {
  constexpr bool is_known = (PaddedOperand<Operands> || ...);
  static_assert(is_known,
                "tensorlab: name the layout after the value: HeadLayout::heads_first for PyTorch's "
                "[batch, heads, time, depth], or HeadLayout::time_first");
  return is_known;
}

#if !defined(TENSORLAB_PREBUILT)
TENSORLAB_COMPILED KeyWindow checked_window(const char* op, const AttentionOptions& options) {
  const auto limit = [&](const char* name, std::optional<std::int64_t> value, std::int64_t least) {
    if (value && *value < least) fail(op, ": ", name, " must be at least ", least, ", not ", *value);
    return std::min(value.value_or(KeyWindow::unlimited), KeyWindow::unlimited);
  };
  const AttentionWindow& window = options.window;
  if (window.left_chunks && !window.chunk) fail(op, ": left_chunks needs a chunk size");
  if (!(options.dropout_p >= 0 && options.dropout_p <= 1)) {
    fail(op, ": dropout_p must be from 0 to 1, not ", options.dropout_p);
  }
  const std::int64_t right = limit("right", window.right, 0);
  return {limit("query_offset", options.query_offset, 0), limit("left", window.left, 0), window.causal ? 0 : right,
          window.chunk ? limit("chunk", window.chunk, 1) : 0, limit("left_chunks", window.left_chunks, 0)};
}

TENSORLAB_COMPILED void check_attention_shapes(const char* op, const Shape& query, const Shape& key, const Shape& value,
                                               bool enable_gqa) {
  const bool fits = query.rank() == 4 && key.rank() == 4 && value.rank() == 4 && query[3] > 0 &&
                    (key[2] == query[2] || (key[2] > 0 && query[2] % key[2] == 0)) &&
                    key == Shape{query[0], key[1], key[2], query[3]} &&
                    value == Shape{query[0], key[1], key[2], value[3]};
  if (!fits) {
    fail<ShapeError>(op, ": query ", query, ", key ", key, " and value ", value,
                     " do not fit together as [batch, time, heads, depth]");
  }
  if (key[2] != query[2] && key[2] != 1 && !enable_gqa) {
    fail<ShapeError>(op, ": the query has ", query[2], " heads and the key ", key[2],
                     "; for grouped queries, pass .enable_gqa = true");
  }
}
#endif

}  // namespace detail

/// softmax(query key^T * scale + bias) value, for each head. With HeadLayout::time_first the shapes are
///   query [batch, queries, heads, depth], key [batch, keys, heads, depth], value [batch, keys, heads, depth']
///   -> [batch, queries, heads, depth']
/// and with HeadLayout::heads_first they are PyTorch's, with axes 1 and 2 swapped. The padding of a Padded key or value
/// is never seen. `bias` broadcasts to [batch, heads, queries, keys], may be `{}`, and hides a key with -inf. A query
/// that sees no key gets zeros, and passes on no gradient. Key and value may have one head, or with `enable_gqa` any
/// number that divides the query's. Operands are read in place if the elements of their last axis are adjacent.
template <Operand Q, Operand K, Operand V, Operand B = TensorOf<Q>>
Like<Q> scaled_dot_product_attention(const Q& query, const K& key, const V& value, HeadLayout layout, const B& bias,
                                     const AttentionOptions& options = {}) {
  if constexpr (detail::gate_attention<DtypeOf<Q>, DeviceOf<Q>, B, K, V>()) {
    constexpr const char* name = "scaled_dot_product_attention";
    const auto result = detail::attend_time_first(
        name, detail::from_layout(name, query, layout), detail::from_layout(name, key, layout),
        detail::from_layout(name, value, layout), detail::values_of(bias), options);
    return detail::from_layout(name, result, layout);
  }
  return {};
}

/// Without a bias.
template <Operand Q, Operand K, Operand V>
Like<Q> scaled_dot_product_attention(const Q& query, const K& key, const V& value, HeadLayout layout,
                                     const AttentionOptions& options = {}) {
  return scaled_dot_product_attention(query, key, value, layout, TensorOf<Q>(), options);
}

/// A Padded has its time on axis 1, so the layout may be left out if the query, the key or the value is one.
template <Operand Q, Operand K, Operand V, Operand B = TensorOf<Q>>
Like<Q> scaled_dot_product_attention(const Q& query, const K& key, const V& value, const B& bias,
                                     const AttentionOptions& options = {}) {
  if constexpr (detail::check_layout_is_known<Q, K, V>()) {
    return scaled_dot_product_attention(query, key, value, HeadLayout::time_first, bias, options);
  }
  return {};
}

/// Without a layout and a bias.
template <Operand Q, Operand K, Operand V>
Like<Q> scaled_dot_product_attention(const Q& query, const K& key, const V& value,
                                     const AttentionOptions& options = {}) {
  if constexpr (detail::check_layout_is_known<Q, K, V>()) {
    return scaled_dot_product_attention(query, key, value, HeadLayout::time_first, options);
  }
  return {};
}

}  // namespace tensorlab
