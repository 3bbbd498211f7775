// Attention with a linear layer for each projection, as in Whisper and Llama.
#pragma once

#include <cstdint>
#include <optional>

#include "tensorlab/nn/attention_masks.hpp"
#include "tensorlab/nn/kv_cache.hpp"
#include "tensorlab/nn/linear.hpp"

namespace tensorlab::nn {

struct GroupedQueryAttentionOptions {
  OptionalInteger kv_heads = std::nullopt;  ///< Heads of keys and values, which divide `heads`. By default as many.
  OptionalInteger head_dim = std::nullopt;  ///< By default features / heads.
  OptionalInteger kdim = std::nullopt;      ///< The features of the key that is passed in, if they differ.
  OptionalInteger vdim = std::nullopt;      ///< And of the value.
  double dropout = 0;                       ///< On the attention weights, in training.
  bool bias = true;                         ///< For each projection that does not say otherwise below.
  std::optional<bool> q_bias = std::nullopt;
  std::optional<bool> k_bias = std::nullopt;  ///< Whisper's is false.
  std::optional<bool> v_bias = std::nullopt;
  std::optional<bool> out_bias = std::nullopt;
  AttentionWindow window = {};
  std::optional<RotaryOptions> rotary = std::nullopt;
  std::optional<double> scale = std::nullopt;  ///< 1 / sqrt(head_dim) by default.
};

/// [batch, time, features] -> the same. Padding is never attended to. It is called as MultiheadAttention is.
template <class T = float, class Device = Cpu>
struct GroupedQueryAttention {
  std::int64_t heads;
  GroupedQueryAttentionOptions options;  ///< With all sizes filled in.
  Linear<T, Device> q_proj;
  Linear<T, Device> k_proj;
  Linear<T, Device> v_proj;
  Linear<T, Device> out_proj;
  bool training = true;
  detail::GraphWatch graph_watch{};  ///< Internal.
  detail::HookSlot hooks{};          ///< Internal.
  TENSORLAB_MEMBERS(q_proj, k_proj, v_proj, out_proj)

  GroupedQueryAttention(Integer features, Integer num_heads, const GroupedQueryAttentionOptions& given = {})
      : heads(num_heads),
        options(completed(features, heads, given)),
        q_proj(features, heads * depth(), {.bias = given.q_bias.value_or(given.bias)}),
        k_proj(given.kdim.value_or(features), kv_heads() * depth(), {.bias = given.k_bias.value_or(given.bias)}),
        v_proj(given.vdim.value_or(features), kv_heads() * depth(), {.bias = given.v_bias.value_or(given.bias)}),
        out_proj(heads * depth(), features, {.bias = given.out_bias.value_or(given.bias)}) {}

  /// Self-attention.
  template <Operand X>
  Like<X> operator()(const X& x, const AttentionMasks<T, Device>& masks = {}) const {
    if constexpr (gate<op::Attention, T, Device, X>()) {
      const detail::LayerCall call(hooks, x);
      return call.finish(attend(call.input(), call.input(), call.input(), masks));
    }
    return {};
  }

  /// query [batch, queries, features], key [batch, keys, kdim] and value [batch, keys, vdim].
  template <Operand Q, Operand K, Operand V>
  Like<Q> operator()(const Q& query, const K& key, const V& value, const AttentionMasks<T, Device>& masks = {}) const {
    if constexpr (gate<op::Attention, T, Device, Q, K, V>()) {
      const detail::LayerCall call(hooks, query);
      return call.finish(attend(call.input(), key, value, masks));
    }
    return {};
  }

  /// An empty cache that fits this layer.
  [[nodiscard]] KvCache<T, Device> make_cache(Integer batch, Integer capacity, const KvCacheOptions& given = {}) const {
    return {batch, capacity, kv_heads(), depth(), given};
  }

  /// Self-attention of frames that follow those in `cache`, to which it appends them. It is causal, unless the window
  /// has a `chunk` or a `right`. `bias` broadcasts to [batch, heads, queries, capacity].
  template <Operand X>
  Like<X> operator()(const X& x, const KvCache<T, Device>& cache, const Tensor<T, Device>& bias = {}) const {
    if constexpr (gate<op::Attention, T, Device, X>()) {
      const detail::LayerCall call(hooks, x);
      auto query = project(q_proj, call.input(), heads), key = project(k_proj, call.input(), kv_heads());
      if (options.rotary) detail::rotate_after(cache, query, key, *options.rotary);
      cache.append(key, project(v_proj, call.input(), kv_heads()));
      return call.finish(out_proj(cache.attend(query, bias, settings(false)).flatten(2)));
    }
    return {};
  }

  /// Projects the keys and values of cross-attention once, into the memory of `cache`.
  template <Operand K, Operand V>
  void set_memory(const K& key, const V& value, const KvCache<T, Device>& cache) const {
    if constexpr (gate<op::Attention, T, Device, K, V>()) {
      cache.set_memory(project(k_proj, key, kv_heads()), project(v_proj, value, kv_heads()));
    }
  }

  /// Cross-attention to the memory of `cache`. The layer must have neither a window nor rotary positions.
  template <Operand X>
  Like<X> attend_to_memory(const X& query, const KvCache<T, Device>& cache, const Tensor<T, Device>& bias = {}) const {
    if constexpr (gate<op::Attention, T, Device, X>()) {
      const detail::LayerCall call(hooks, query);
      if (options.rotary) detail::refuse_positions_in_memory(name);
      return call.finish(
          out_proj(cache.attend_to_memory(project(q_proj, call.input(), heads), bias, settings(false)).flatten(2)));
    }
    return {};
  }

 private:
  template <Operand Q, Operand K, Operand V>
  Like<Q> attend(const Q& query, const K& key, const V& value, const AttentionMasks<T, Device>& masks) const {
    auto queries = project(q_proj, query, heads);
    auto keys = project(k_proj, key, kv_heads());
    if (options.rotary) {
      queries = rotary_embedding(queries, HeadLayout::time_first, *options.rotary);
      keys = rotary_embedding(keys, HeadLayout::time_first, *options.rotary);
    }
    const auto attended =
        scaled_dot_product_attention(queries, keys, project(v_proj, value, kv_heads()), HeadLayout::time_first,
                                     masks.bias(name, query.shape(), key.shape(), heads), settings(masks.is_causal));
    return out_proj(attended.flatten(2));
  }

  static constexpr const char* name = "GroupedQueryAttention";

  static GroupedQueryAttentionOptions completed(std::int64_t features, std::int64_t heads,
                                                GroupedQueryAttentionOptions given) {
    if (heads < 1 || (!given.head_dim && features % heads != 0)) {
      detail::fail<ShapeError>(name, ": ", features, " features do not divide into ", heads, " heads");
    }
    const std::int64_t groups = given.kv_heads.value_or(heads), size = given.head_dim.value_or(features / heads);
    if (groups < 1 || heads % groups != 0) {
      detail::fail<ShapeError>(name, ": ", heads, " heads do not divide into ", groups, " groups, as kv_heads asks");
    }
    if (size < 1 || (given.rotary && size % 2 != 0)) {
      detail::fail<ShapeError>(name, ": head_dim must be above 0, and even for rotary positions, not ", size);
    }
    given.kv_heads = groups;
    given.head_dim = size;
    return given;
  }

  [[nodiscard]] std::int64_t kv_heads() const { return options.kv_heads.value_or(0); }
  [[nodiscard]] std::int64_t depth() const { return options.head_dim.value_or(0); }

  /// [batch, time, count, depth]
  template <Operand X>
  Like<X> project(const Linear<T, Device>& projection, const X& x, std::int64_t count) const {
    detail::check_is_sequence(name, x.shape());
    return projection(x).reshape({x.size(0), x.size(1), count, depth()});
  }

  [[nodiscard]] AttentionOptions settings(bool is_causal) const {
    graph_watch.read(*this);
    AttentionOptions all{options.window, training ? options.dropout : 0, options.scale, 0, true};
    all.window.causal |= is_causal;
    return all;
  }
};

}  // namespace tensorlab::nn
