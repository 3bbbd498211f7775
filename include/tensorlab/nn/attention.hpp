// Multi-head attention, and learned biases by distance.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>

#include "tensorlab/nn/attention_masks.hpp"
#include "tensorlab/nn/kv_cache.hpp"
#include "tensorlab/nn/linear.hpp"
#include "tensorlab/nn/position_cache.hpp"
#include "tensorlab/ops/gather.hpp"
#include "tensorlab/ops/ranges.hpp"
#include "tensorlab/ops/relative_attention.hpp"
#include "tensorlab/ops/window.hpp"

namespace tensorlab::nn {

/// How attention learns where frames are.
enum class Positions : std::uint8_t {
  none,
  rotary,
  /// Transformer-XL's, as in the Conformer. See `relative_attention` for its memory.
  relative,
};

struct MultiheadAttentionOptions {
  double dropout = 0;  ///< On the attention weights, in training.
  bool bias = true;
  AttentionWindow window = {};
  Positions positions = Positions::none;
};

/// [batch, time, features] -> the same. Padding is never attended to. Its weights are those of PyTorch's layer.
template <class T = float, class Device = Cpu>
struct MultiheadAttention {
  Parameter<Precise<T>, Device> in_proj_weight;  ///< [3 * features, features]: query, key and value
  Parameter<Precise<T>, Device> in_proj_bias;
  Linear<T, Device> out_proj;
  std::optional<Linear<T, Device>> linear_pos;  ///< These three are for Positions::relative.
  Parameter<Precise<T>, Device> pos_bias_u;
  Parameter<Precise<T>, Device> pos_bias_v;
  std::int64_t heads;
  MultiheadAttentionOptions options;
  bool training = true;
  detail::GraphWatch graph_watch{};  ///< Internal.
  detail::HookSlot hooks{};          ///< Internal.
  TENSORLAB_MEMBERS(in_proj_weight, in_proj_bias, out_proj, linear_pos, pos_bias_u, pos_bias_v)

  MultiheadAttention(Integer features, Integer num_heads, const MultiheadAttentionOptions& given = {})
      : in_proj_weight(empty<Precise<T>, Device>({3 * features, features})),
        out_proj(features, features, {.bias = given.bias}),
        heads(num_heads),
        options(given) {
    if (heads < 1 || features % heads != 0) {
      detail::fail<ShapeError>("MultiheadAttention: ", features, " features do not divide into ", heads, " heads");
    }
    init::xavier_uniform_(in_proj_weight);
    if (options.bias) {
      in_proj_bias = zeros<Precise<T>, Device>({3 * features});
      init::zeros_(out_proj.bias);
    }
    if (options.positions != Positions::relative) return;
    linear_pos.emplace(features, features, LinearOptions{.bias = false});
    for (auto* parameter : {&pos_bias_u, &pos_bias_v}) {
      *parameter = empty<Precise<T>, Device>({heads, features / heads});
      init::xavier_uniform_(*parameter);
    }
  }

  /// Self-attention.
  template <Operand X>
  auto operator()(const X& x) const {
    if constexpr (gate<op::Attention, T, Device, X>()) {
      const detail::LayerCall call(hooks, x);
      return call.finish(attend_to_self(call.input(), {}, false));
    } else {
      return Like<X>();
    }
  }

  /// `bias` is added to the scores, and broadcasts to [batch, heads, queries, keys]. `query_offset` is the first
  /// query's position among the keys, for the window and the positions: step t of decoding passes t.
  template <Operand Q, Operand K, Operand V, Operand B = Tensor<T, Device>>
  auto operator()(const Q& query, const K& key, const V& value, const B& bias = {}, Integer query_offset = 0) const {
    if constexpr (detail::gate_attention<T, Device, B, Q, K, V>()) {
      const detail::LayerCall call(hooks, query);
      return call.finish(
          attend(project_one(call.input(), 0), project_one(key, 1), project_one(value, 2), bias, query_offset, false));
    } else {
      return Like<Q>();
    }
  }

  /// Self-attention with PyTorch's masks.
  template <Operand X>
  Like<X> operator()(const X& x, const AttentionMasks<T, Device>& masks) const {
    if constexpr (gate<op::Attention, T, Device, X>()) {
      const detail::LayerCall call(hooks, x);
      return call.finish(attend_to_self(call.input(), masks.bias(name, x.shape(), x.shape(), heads), masks.is_causal));
    }
    return {};
  }

  /// The general form with PyTorch's masks.
  template <Operand Q, Operand K, Operand V>
  Like<Q> operator()(const Q& query, const K& key, const V& value, const AttentionMasks<T, Device>& masks) const {
    if constexpr (gate<op::Attention, T, Device, Q, K, V>()) {
      const detail::LayerCall call(hooks, query);
      return call.finish(attend(project_one(call.input(), 0), project_one(key, 1), project_one(value, 2),
                                masks.bias(name, query.shape(), key.shape(), heads), 0, masks.is_causal));
    }
    return {};
  }

  /// An empty cache that fits this layer.
  [[nodiscard]] KvCache<T, Device> make_cache(Integer batch, Integer capacity, const KvCacheOptions& given = {}) const {
    return {batch, capacity, heads, in_proj_weight.size(1) / heads, given};
  }

  /// Self-attention of frames that follow those in `cache`, to which it appends them. It is causal, unless the window
  /// has a `chunk` or a `right`. `bias` broadcasts to [batch, heads, queries, capacity].
  template <Operand X>
  Like<X> operator()(const X& x, const KvCache<T, Device>& cache, Tensor<T, Device> bias = {}) const {
    if constexpr (gate<op::Attention, T, Device, X>()) {
      const detail::LayerCall call(hooks, x);
      const auto all = project(call.input(), 0, 3);
      auto query = all.select(2, 0), key = all.select(2, 1);
      if (options.positions == Positions::rotary) {
        detail::rotate_after(cache, query, key, {});
      } else if (options.positions == Positions::relative && x.size(1) > 0) {
        const auto by_distance = relative_bias(detail::as_tensor(query), cache);
        bias = bias.defined() ? bias + by_distance : by_distance;
        query = query + detail::in_dtype<T>(pos_bias_u);
      }
      cache.append(key, all.select(2, 2));
      return call.finish(out_proj(cache.attend(query, bias, settings(0, false)).flatten(2)));
    }
    return {};
  }

  /// Projects the keys and values of cross-attention once, into the memory of `cache`.
  template <Operand K, Operand V>
  void set_memory(const K& key, const V& value, const KvCache<T, Device>& cache) const {
    if constexpr (gate<op::Attention, T, Device, K, V>()) cache.set_memory(project_one(key, 1), project_one(value, 2));
  }

  /// Cross-attention to the memory of `cache`. The layer must have neither a window nor positions.
  template <Operand X>
  Like<X> attend_to_memory(const X& query, const KvCache<T, Device>& cache, const Tensor<T, Device>& bias = {}) const {
    if constexpr (gate<op::Attention, T, Device, X>()) {
      const detail::LayerCall call(hooks, query);
      if (options.positions != Positions::none) detail::refuse_positions_in_memory(name);
      return call.finish(
          out_proj(cache.attend_to_memory(project_one(call.input(), 0), bias, settings(0, false)).flatten(2)));
    }
    return {};
  }

  /// For `pack_weights` and `quantize`.
  template <class F>
  void for_each_matrix(const F& f) const {
    f(in_proj_weight);
  }

 private:
  static constexpr const char* name = "MultiheadAttention";

  /// [batch, time, count, heads, depth], by `count` of the three projections.
  template <Operand X>
  Like<X> project(const X& x, std::int64_t first, std::int64_t count) const {
    detail::check_is_sequence(name, x.shape());
    const std::int64_t features = in_proj_weight.size(1);
    const auto rows = [&](const Parameter<Precise<T>, Device>& all) {
      return !all.defined() || count == 3 ? Tensor<Precise<T>, Device>(all)
                                          : all.slice(0, first * features, (first + count) * features);
    };
    return detail::apply_linear(x, rows(in_proj_weight), rows(in_proj_bias))
        .reshape({x.size(0), x.size(1), count, heads, features / heads});
  }

  template <Operand X>
  Like<X> project_one(const X& x, std::int64_t which) const {
    return project(x, which, 1).squeeze(2);
  }

  /// [queries + keys - 1, heads, depth], where row c is for a key that lies `farthest` - c before the query.
  Tensor<T, Device> positions_for(std::int64_t queries, std::int64_t keys, std::int64_t farthest) const {
    const std::int64_t distances = queries + keys - 1, depth = pos_bias_v.size(1);
    return position_cache_(*linear_pos, farthest, distances, [&, this] {
      const auto table = sinusoidal_positions<T, Device>(distances, heads * depth, {.offset = farthest, .step = -1});
      return (*linear_pos)(table).reshape({distances, heads, depth}) / std::sqrt(static_cast<double>(depth));
    });
  }

  /// [batch, heads, queries, capacity]. Columns are out of range only for keys that no row has yet.
  Tensor<T, Device> relative_bias(const Tensor<T, Device>& query, const KvCache<T, Device>& cache) const {
    const std::int64_t keys = cache.capacity();
    const auto scores = detail::scores_by_distance(query + detail::in_dtype<T>(pos_bias_v),
                                                   positions_for(query.size(1), keys, keys - 1));
    const auto columns = arange<std::int64_t, Device>(keys - 1, 2 * keys - 1) - cache.positions(query).unsqueeze(2);
    const Shape shape{query.size(0), heads, query.size(1), keys};
    return gather(scores, 3, broadcast_to(clamp(columns, 0, scores.size(3) - 1).unsqueeze(1), shape));
  }

  [[nodiscard]] AttentionOptions settings(std::int64_t offset, bool is_causal) const {
    graph_watch.read(*this);
    AttentionOptions all{.window = options.window, .dropout_p = training ? options.dropout : 0, .query_offset = offset};
    all.window.causal |= is_causal;
    return all;
  }

  template <Operand X>
  Like<X> attend_to_self(const X& x, const Tensor<T, Device>& bias, bool is_causal) const {
    const auto all = project(x, 0, 3);
    return attend(all.select(2, 0), all.select(2, 1), all.select(2, 2), bias, 0, is_causal);
  }

  template <Operand Q, Operand K, Operand V>
  Q attend(Q query, K key, const V& value, const Tensor<T, Device>& bias, std::int64_t offset, bool is_causal) const {
    if (options.positions == Positions::rotary) {
      query = rotary_embedding(query, HeadLayout::time_first, {.offset = offset});
      key = rotary_embedding(key, HeadLayout::time_first);
    } else if (options.positions == Positions::relative && query.size(1) + key.size(1) > 0) {
      const auto positions = positions_for(query.size(1), key.size(1), offset + query.size(1) - 1);
      const Q position_query = query + detail::in_dtype<T>(pos_bias_v);
      return out_proj(relative_attention(query + detail::in_dtype<T>(pos_bias_u), key, value, position_query, positions,
                                         settings(offset, is_causal), bias)
                          .flatten(2));
    }
    return out_proj(
        scaled_dot_product_attention(query, key, value, HeadLayout::time_first, bias, settings(offset, is_causal))
            .flatten(2));
  }

  detail::PositionCache position_cache_;
};

/// A learned bias for each head and each distance from query to key; all beyond `max_distance` share one.
template <class T = float, class Device = Cpu>
struct RelativePositionBias {
  Parameter<Precise<T>, Device> weight;  ///< [heads, 2 * max_distance + 1], from the farthest key before the query on
  TENSORLAB_MEMBERS(weight)

  RelativePositionBias(Integer heads, Integer max_distance)
      : weight(zeros<Precise<T>, Device>({heads, 2 * max_distance + 1})) {}

  /// [heads, queries, keys], for the `bias` of attention.
  Tensor<T, Device> operator()(Integer queries, Integer keys, Integer query_offset = 0) const {
    const std::int64_t first = weight.size(1) / 2 - query_offset - (queries - 1);
    const std::int64_t distances = std::max<std::int64_t>(queries + keys - 1, 0);
    const auto columns = clamp(arange<std::int64_t, Device>(first, first + distances), 0, weight.size(1) - 1);
    const auto by_distance = cast<T>(index_select(weight, 1, columns)).unsqueeze(1);
    return relative_shift(broadcast_to(by_distance, {weight.size(0), queries, distances})).slice(2, 0, keys);
  }
};

}  // namespace tensorlab::nn
