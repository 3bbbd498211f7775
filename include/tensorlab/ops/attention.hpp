// Scaled dot-product attention. Its memory grows with the length of the sequences, not with its square.
#pragma once

#include "tensorlab/ops/activation.hpp"
#include "tensorlab/ops/attention/attend.hpp"

namespace tensorlab {

namespace detail {

template <class T, class Device, Operand Bias, Operand... Others>
constexpr bool gate_attention() {
  constexpr bool is_bias = !std::is_same_v<DtypeOf<Bias>, bool>;
  static_assert(
      is_bias,
      "tensorlab: attention adds a bias to its scores; make one from a mask with where<T>(seen, 0, -INFINITY)");
  if constexpr (is_bias && check_is_tensor<Bias>()) return gate<op::Attention, T, Device, Others..., Bias>();
  return false;
}

/// Checks operands that have their time first.
template <Operand Q, Operand K, Operand V>
AttentionOperands<DtypeOf<Q>, DeviceOf<Q>> attention_operands(const char* op, const Q& query, const K& key,
                                                              const V& value, const TensorOf<Q>& bias,
                                                              const AttentionOptions& options) {
  check_attention_shapes(op, query.shape(), key.shape(), value.shape(), options.enable_gqa);
  if constexpr (PaddedOperand<K> && !PaddedOperand<V>) {
    return attention_operands(op, query, key, key.with_values(value), bias, options);
  } else if constexpr (PaddedOperand<V> && !PaddedOperand<K>) {
    return attention_operands(op, query, value.with_values(key), value, bias, options);
  } else {
    if constexpr (PaddedOperand<K>) check_equal_lengths(op, key.lengths(), value.lengths());
    return {values_of(query), values_of(key), values_of(value), bias, lengths_of(query), lengths_of(key)};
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
    const auto operands = detail::attention_operands(
        name, detail::from_layout(name, query, layout), detail::from_layout(name, key, layout),
        detail::from_layout(name, value, layout), detail::values_of(bias), options);
    return detail::from_layout(name, detail::rewrap<Q>(detail::attend(name, operands, options), operands.query_lengths),
                               layout);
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
