// Stacks of transformer layers, and the whole Transformer, with PyTorch's weights.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tensorlab/nn/state.hpp"
#include "tensorlab/nn/transformer_layers.hpp"

namespace tensorlab {
namespace detail {

/// `first`, and then copies that start with its weights.
template <class Layer>
std::vector<Layer> stack_of(const char* op, Layer first, std::int64_t count) {
  if (count < 1) fail(op, ": num_layers must be at least 1, not ", count);
  std::vector<Layer> layers;
  layers.reserve(count);
  const Layer& model = layers.emplace_back(std::move(first));
  while (std::ssize(layers) < count) {
    nn::copy_state(layers.emplace_back(model.self_attn.in_proj_weight.size(1), model.self_attn.heads, model.options),
                   model);
  }
  return layers;
}

inline void check_cache_layers(const char* op, std::int64_t cached, std::int64_t layers) {
  if (cached != layers) fail(op, ": the cache is for ", count_of(cached, "layer"), ", but there are ", layers);
}

/// x through each layer with its part of `cache`, and then through the final norm.
template <class Stack, Operand X, class T, class Device>
X run_cached(const char* op, const Stack& stack, const X& input, const nn::KvCache<T, Device>& cache) {
  check_cache_layers(op, cache.layers(), std::ssize(stack.layers));
  const LayerCall call(stack.hooks, input);
  X x = call.input();
  for (std::int64_t i = 0; i < cache.layers(); ++i) x = stack.layers[i](x, cache[i]);
  return call.finish(stack.norm ? (*stack.norm)(x) : x);
}

}  // namespace detail

namespace nn {

/// Encoder layers, and then an optional norm: [batch, time, d_model] -> the same. With `.is_causal` or a cache, it is
/// the body of a language model.
template <class T = float, class Device = Cpu>
struct TransformerEncoder {
  std::vector<TransformerEncoderLayer<T, Device>> layers;
  std::optional<LayerNorm<T, Device>> norm;
  detail::HookSlot hooks{};  ///< Internal.
  TENSORLAB_MEMBERS(layers, norm)

  /// As in PyTorch, all layers start with the weights of `layer`: TransformerEncoder<> encoder({512, 8}, 6).
  TransformerEncoder(TransformerEncoderLayer<T, Device> layer, Integer num_layers,
                     std::optional<LayerNorm<T, Device>> final_norm = std::nullopt)
      : layers(detail::stack_of(name, std::move(layer), num_layers)), norm(std::move(final_norm)) {}

  template <Operand X>
  Like<X> operator()(const X& src, const AttentionMasks<T, Device>& masks = {}) const {
    if constexpr (gate<op::Attention, T, Device, X>()) {
      const detail::LayerCall call(hooks, src);
      Like<X> x = call.input();
      for (const auto& layer : layers) x = layer(x, masks);
      return call.finish(norm ? (*norm)(x) : x);
    }
    return {};
  }

  /// An empty cache for all layers.
  [[nodiscard]] KvCache<T, Device> make_cache(Integer batch, Integer capacity) const {
    return layers.at(0).self_attn.make_cache(batch, capacity, {.layers = std::ssize(layers)});
  }

  /// For frames that follow those in `cache`. It is causal, unless the window has a `chunk` or a `right`.
  template <Operand X>
  Like<X> operator()(const X& src, const KvCache<T, Device>& cache) const {
    if constexpr (gate<op::Attention, T, Device, X>()) return detail::run_cached(name, *this, Like<X>(src), cache);
    return {};
  }

 private:
  static constexpr const char* name = "TransformerEncoder";
};

/// Decoder layers, and then an optional norm: [batch, time, d_model] -> the same.
template <class T = float, class Device = Cpu>
struct TransformerDecoder {
  std::vector<TransformerDecoderLayer<T, Device>> layers;
  std::optional<LayerNorm<T, Device>> norm;
  detail::HookSlot hooks{};  ///< Internal.
  TENSORLAB_MEMBERS(layers, norm)

  /// As in PyTorch, all layers start with the weights of `layer`.
  TransformerDecoder(TransformerDecoderLayer<T, Device> layer, Integer num_layers,
                     std::optional<LayerNorm<T, Device>> final_norm = std::nullopt)
      : layers(detail::stack_of(name, std::move(layer), num_layers)), norm(std::move(final_norm)) {}

  /// As in PyTorch, it is causal only when asked: `decoder(tgt, memory, {.is_causal = true})`.
  template <Operand X, Operand M>
  Like<X> operator()(const X& tgt, const M& memory, const AttentionMasks<T, Device>& tgt_masks = {},
                     const AttentionMasks<T, Device>& memory_masks = {}) const {
    if constexpr (gate<op::Attention, T, Device, X, M>()) {
      const detail::LayerCall call(hooks, tgt);
      Like<X> x = call.input();
      for (const auto& layer : layers) x = layer(x, memory, tgt_masks, memory_masks);
      return call.finish(norm ? (*norm)(x) : x);
    }
    return {};
  }

  /// A cache for `capacity` frames in each row and layer, which holds the keys and values of `memory` already.
  template <Operand M>
  [[nodiscard]] KvCache<T, Device> make_cache(const M& memory, Integer capacity) const {
    detail::check_is_sequence(name, memory.shape());
    auto cache = layers.at(0).self_attn.make_cache(memory.size(0), capacity, {std::ssize(layers), memory.size(1)});
    set_memory(memory, cache);
    return cache;
  }

  /// Gives `cache` another memory, which is no longer than its first.
  template <Operand M>
  void set_memory(const M& memory, const KvCache<T, Device>& cache) const {
    detail::check_cache_layers(name, cache.layers(), std::ssize(layers));
    for (std::int64_t i = 0; i < cache.layers(); ++i) layers[i].set_memory(memory, cache[i]);
  }

  /// For frames that follow those in `cache`, with its memory. It is causal, unless the window has a `chunk` or a
  /// `right`.
  template <Operand X>
  Like<X> operator()(const X& tgt, const KvCache<T, Device>& cache) const {
    if constexpr (gate<op::Attention, T, Device, X>()) return detail::run_cached(name, *this, Like<X>(tgt), cache);
    return {};
  }

 private:
  static constexpr const char* name = "TransformerDecoder";
};

/// An encoder and a decoder, each with a final norm. It has no embeddings, and adds no positions to its inputs.
template <class T = float, class Device = Cpu>
struct Transformer {
  TransformerEncoder<T, Device> encoder;
  TransformerDecoder<T, Device> decoder;
  TENSORLAB_MEMBERS(encoder, decoder)

  Transformer() : Transformer(512, 8) {}

  Transformer(Integer d_model, Integer nhead, Integer num_encoder_layers = 6, Integer num_decoder_layers = 6,
              const TransformerOptions& options = {})
      : encoder({d_model, nhead, options}, num_encoder_layers, final_norm(d_model, options)),
        decoder({d_model, nhead, options}, num_decoder_layers, final_norm(d_model, options)) {
    for_each_parameter(*this, [](const std::string& /*key*/, const auto& parameter) {
      if (parameter.dim() > 1) init::xavier_uniform_(parameter);
    });
  }

  /// src [batch, frames, d_model] and tgt [batch, time, d_model] -> [batch, time, d_model]
  template <Operand S, Operand X>
  Like<X> operator()(const S& src, const X& tgt, const AttentionMasks<T, Device>& src_masks = {},
                     const AttentionMasks<T, Device>& tgt_masks = {},
                     const AttentionMasks<T, Device>& memory_masks = {}) const {
    return decoder(tgt, encoder(src, src_masks), tgt_masks, memory_masks);
  }

  /// Encodes `src`, and gives the decoder's cache for `capacity` frames in each row. If the rows of `src` differ in
  /// length, pass a Padded.
  template <Operand S>
  [[nodiscard]] KvCache<T, Device> make_cache(const S& src, Integer capacity) const {
    return decoder.make_cache(encoder(src), capacity);
  }

  /// The decoder, for frames that follow those in `cache`.
  template <Operand X>
  Like<X> operator()(const X& tgt, const KvCache<T, Device>& cache) const {
    return decoder(tgt, cache);
  }

 private:
  static LayerNorm<T, Device> final_norm(std::int64_t d_model, const TransformerOptions& options) {
    return {d_model, {.eps = options.layer_norm_eps, .bias = options.bias}};
  }
};

}  // namespace nn
}  // namespace tensorlab
