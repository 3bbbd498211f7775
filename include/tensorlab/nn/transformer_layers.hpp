// The layers of the Transformer's encoder and decoder, with PyTorch's weights. They are always batch first.
#pragma once

#include <cstdint>

#include "tensorlab/nn/attention.hpp"
#include "tensorlab/nn/dropout.hpp"
#include "tensorlab/nn/norm.hpp"
#include "tensorlab/ops/nonlinear.hpp"

namespace tensorlab {
namespace nn {

/// What stands between the two linear layers of a transformer layer.
enum class TransformerActivation : std::uint8_t { relu, gelu, gelu_tanh, silu };

struct TransformerOptions {
  std::int64_t dim_feedforward = 2048;
  double dropout = 0.1;
  TransformerActivation activation = TransformerActivation::relu;
  double layer_norm_eps = 1e-5;
  bool norm_first = false;
  bool bias = true;
  AttentionWindow window = {};            ///< Of self-attention.
  Positions positions = Positions::none;  ///< Of self-attention.
};

}  // namespace nn

namespace detail {

/// x plus `block` of it, with the norm before the block or after the sum.
template <Operand X, class Norm, class Block>
Like<X> residual(const X& x, bool norm_first, const Norm& norm, const nn::Dropout& dropout, const Block& block) {
  if (norm_first) return x + dropout(block(norm(x)));
  return norm.after_adding(x, block(x), dropout.rate()).normalised;
}

/// The last part of either layer.
template <class Layer, Operand X, class Norm>
X feed_forward(const Layer& layer, const X& x, const Norm& norm, const nn::Dropout& dropout) {
  using enum nn::TransformerActivation;
  layer.graph_watch.read(layer.options);
  const auto activated = [kind = layer.options.activation](const X& y) {
    if (kind == relu) return tensorlab::relu(y);
    if (kind == silu) return tensorlab::silu(y);
    return tensorlab::gelu(y, kind == gelu ? GeluApproximation::none : GeluApproximation::tanh);
  };
  return residual(x, layer.options.norm_first, norm, dropout,
                  [&](const X& y) { return layer.linear2(layer.dropout(activated(layer.linear1(y)))); });
}

}  // namespace detail

namespace nn {

/// Self-attention and a feed-forward network: [batch, time, d_model] -> the same.
template <class T = float, class Device = Cpu>
struct TransformerEncoderLayer {
  MultiheadAttention<T, Device> self_attn;
  Linear<T, Device> linear1;
  Dropout dropout;
  Linear<T, Device> linear2;
  LayerNorm<T, Device> norm1;
  LayerNorm<T, Device> norm2;
  Dropout dropout1;
  Dropout dropout2;
  TransformerOptions options;
  detail::GraphWatch graph_watch{};  ///< Internal.
  detail::HookSlot hooks{};          ///< Internal.
  TENSORLAB_MEMBERS(self_attn, linear1, dropout, linear2, norm1, norm2, dropout1, dropout2)

  TransformerEncoderLayer(Integer d_model, Integer nhead, const TransformerOptions& given = {})
      : self_attn(d_model, nhead, {given.dropout, given.bias, given.window, given.positions}),
        linear1(d_model, given.dim_feedforward, {.bias = given.bias}),
        dropout{given.dropout},
        linear2(given.dim_feedforward, d_model, {.bias = given.bias}),
        norm1(d_model, {.eps = given.layer_norm_eps, .bias = given.bias}),
        norm2(d_model, {.eps = given.layer_norm_eps, .bias = given.bias}),
        dropout1{given.dropout},
        dropout2{given.dropout},
        options(given) {}

  template <Operand X>
  Like<X> operator()(const X& src, const AttentionMasks<T, Device>& masks = {}) const {
    return run(src, masks);
  }

  /// An empty cache that fits this layer.
  [[nodiscard]] KvCache<T, Device> make_cache(Integer batch, Integer capacity) const {
    return self_attn.make_cache(batch, capacity);
  }

  /// For frames that follow those in `cache`. It is causal, unless the window has a `chunk` or a `right`.
  template <Operand X>
  Like<X> operator()(const X& src, const KvCache<T, Device>& cache) const {
    return run(src, cache);
  }

 private:
  template <Operand X, class MasksOrCache>
  Like<X> run(const X& src, const MasksOrCache& context) const {
    if constexpr (gate<op::Attention, T, Device, X>()) {
      const detail::LayerCall call(hooks, src);
      const auto x = detail::residual(call.input(), options.norm_first, norm1, dropout1,
                                      [this, &context](const Like<X>& y) { return self_attn(y, context); });
      return call.finish(detail::feed_forward(*this, x, norm2, dropout2));
    }
    return {};
  }
};

/// Self-attention, attention to a memory [batch, frames, d_model], and a feed-forward network:
/// [batch, time, d_model] -> the same.
template <class T = float, class Device = Cpu>
struct TransformerDecoderLayer {
  MultiheadAttention<T, Device> self_attn;
  MultiheadAttention<T, Device> multihead_attn;
  Linear<T, Device> linear1;
  Dropout dropout;
  Linear<T, Device> linear2;
  LayerNorm<T, Device> norm1;
  LayerNorm<T, Device> norm2;
  LayerNorm<T, Device> norm3;
  Dropout dropout1;
  Dropout dropout2;
  Dropout dropout3;
  TransformerOptions options;
  detail::GraphWatch graph_watch{};  ///< Internal.
  detail::HookSlot hooks{};          ///< Internal.
  TENSORLAB_MEMBERS(self_attn, multihead_attn, linear1, dropout, linear2, norm1, norm2, norm3, dropout1, dropout2,
                    dropout3)

  TransformerDecoderLayer(Integer d_model, Integer nhead, const TransformerOptions& given = {})
      : self_attn(d_model, nhead, {given.dropout, given.bias, given.window, given.positions}),
        multihead_attn(d_model, nhead, {given.dropout, given.bias}),
        linear1(d_model, given.dim_feedforward, {.bias = given.bias}),
        dropout{given.dropout},
        linear2(given.dim_feedforward, d_model, {.bias = given.bias}),
        norm1(d_model, {.eps = given.layer_norm_eps, .bias = given.bias}),
        norm2(d_model, {.eps = given.layer_norm_eps, .bias = given.bias}),
        norm3(d_model, {.eps = given.layer_norm_eps, .bias = given.bias}),
        dropout1{given.dropout},
        dropout2{given.dropout},
        dropout3{given.dropout},
        options(given) {}

  /// As in PyTorch, it is causal only when asked: `layer(tgt, memory, {.is_causal = true})`.
  template <Operand X, Operand M>
  Like<X> operator()(const X& tgt, const M& memory, const AttentionMasks<T, Device>& tgt_masks = {},
                     const AttentionMasks<T, Device>& memory_masks = {}) const {
    return run(tgt, tgt_masks, [this, &memory, &memory_masks](const Like<X>& y) {
      return multihead_attn(y, memory, memory, memory_masks);
    });
  }

  /// A cache for `capacity` frames in each row, which holds the keys and values of `memory` already.
  template <Operand M>
  [[nodiscard]] KvCache<T, Device> make_cache(const M& memory, Integer capacity) const {
    detail::check_is_sequence("TransformerDecoderLayer", memory.shape());
    auto cache = self_attn.make_cache(memory.size(0), capacity, {.memory_capacity = memory.size(1)});
    set_memory(memory, cache);
    return cache;
  }

  /// Gives `cache` another memory, which is no longer than its first.
  template <Operand M>
  void set_memory(const M& memory, const KvCache<T, Device>& cache) const {
    multihead_attn.set_memory(memory, memory, cache);
  }

  /// For frames that follow those in `cache`, with its memory. It is causal, unless the window has a `chunk` or a
  /// `right`.
  template <Operand X>
  Like<X> operator()(const X& tgt, const KvCache<T, Device>& cache) const {
    return run(tgt, cache, [this, &cache](const Like<X>& y) { return multihead_attn.attend_to_memory(y, cache); });
  }

 private:
  template <Operand X, class MasksOrCache, class CrossAttention>
  Like<X> run(const X& tgt, const MasksOrCache& context, const CrossAttention& cross_attention) const {
    if constexpr (gate<op::Attention, T, Device, X>()) {
      const detail::LayerCall call(hooks, tgt);
      auto x = detail::residual(call.input(), options.norm_first, norm1, dropout1,
                                [this, &context](const Like<X>& y) { return self_attn(y, context); });
      x = detail::residual(x, options.norm_first, norm2, dropout2, cross_attention);
      return call.finish(detail::feed_forward(*this, x, norm3, dropout3));
    }
    return {};
  }
};

}  // namespace nn
}  // namespace tensorlab
