// Whisper (Radford et al., 2022). Its members have the names of transformers' WhisperForConditionalGeneration.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "tensorlab/nn/conv.hpp"
#include "tensorlab/nn/dropout.hpp"
#include "tensorlab/nn/embedding.hpp"
#include "tensorlab/nn/fused.hpp"
#include "tensorlab/nn/kv_cache.hpp"
#include "tensorlab/nn/linear.hpp"
#include "tensorlab/nn/norm.hpp"
#include "tensorlab/ops/attention.hpp"
#include "tensorlab/ops/nonlinear.hpp"
#include "tensorlab/speech/models/common.hpp"
#include "tensorlab/speech/models/whisper/options.hpp"

namespace tensorlab::detail::whisper {

/// Each is [batch, time, heads, depth].
template <class T, class Device>
struct KeysAndValues {
  Tensor<T, Device> keys, values;
};

template <class T, class Device>
struct Attention {
  using Value = Tensor<T, Device>;
  nn::Linear<T, Device> q_proj, k_proj, v_proj, out_proj;
  nn::Dropout dropout;
  std::int64_t heads;
  TENSORLAB_MEMBERS(q_proj, k_proj, v_proj, out_proj, dropout)

  Attention(const speech::WhisperOptions& options, std::int64_t num_heads)
      : q_proj(options.d_model, options.d_model),
        k_proj(options.d_model, options.d_model, {.bias = false}),
        v_proj(options.d_model, options.d_model),
        out_proj(options.d_model, options.d_model),
        dropout{options.attention_dropout},
        heads(num_heads) {}

  [[nodiscard]] Value queries(const Value& x) const { return by_head(q_proj(x)); }
  [[nodiscard]] KeysAndValues<T, Device> memory(const Value& x) const {
    return {by_head(k_proj(x)), by_head(v_proj(x))};
  }

  /// [batch, time, heads, depth] -> [batch, time, features]
  [[nodiscard]] Value merged(const Value& y) const { return out_proj(y.flatten(2)); }

  Value operator()(const Value& x, const KeysAndValues<T, Device>& seen, bool causal = false) const {
    const AttentionOptions options{.window = {.causal = causal}, .dropout_p = dropout.training ? dropout.p : 0};
    return merged(scaled_dot_product_attention(queries(x), seen.keys, seen.values, HeadLayout::time_first, options));
  }

  [[nodiscard]] Value by_head(const Value& x) const {
    return x.reshape({x.size(0), x.size(1), heads, x.size(2) / heads});
  }
};

/// A layer of the decoder is one of the encoder with cross-attention.
template <class T, class Device>
struct Layer {
  using Value = Tensor<T, Device>;
  nn::LayerNorm<T, Device> self_attn_layer_norm;
  Attention<T, Device> self_attn;
  std::optional<nn::LayerNorm<T, Device>> encoder_attn_layer_norm;
  std::optional<Attention<T, Device>> encoder_attn;
  nn::LayerNorm<T, Device> final_layer_norm;
  nn::Linear<T, Device> fc1, fc2;
  nn::Dropout dropout, activation_dropout;
  TENSORLAB_MEMBERS(self_attn_layer_norm, self_attn, encoder_attn_layer_norm, encoder_attn, final_layer_norm, fc1, fc2,
                    dropout, activation_dropout)

  Layer(const speech::WhisperOptions& options, std::int64_t heads, std::int64_t inner_size, bool decodes)
      : self_attn_layer_norm(options.d_model),
        self_attn(options, heads),
        final_layer_norm(options.d_model),
        fc1(options.d_model, inner_size),
        fc2(inner_size, options.d_model),
        dropout{options.dropout},
        activation_dropout{options.activation_dropout} {
    if (!decodes) return;
    encoder_attn_layer_norm.emplace(options.d_model);
    encoder_attn.emplace(options, heads);
  }

  /// An encoder's layer.
  Value operator()(const Value& x) const {
    Value y = self_attn_layer_norm(x);
    y = self_attn(y, self_attn.memory(y));  // the keys and values are freed before the feed-forward network runs
    return after_attention(x, y);
  }

  // The rest are the parts of a decoder's layer. Each residual connection comes with the norm that follows it.
  // NOLINTBEGIN(bugprone-unchecked-optional-access): only the decoder calls these
  [[nodiscard]] NormalisedSum<Value> add_self_attention(const Value& x) const {
    const Value y = self_attn_layer_norm(x);
    return encoder_attn_layer_norm->after_adding(x, self_attn(y, self_attn.memory(y), true), dropout.rate());
  }

  /// The same for tokens that follow those in `cache`.
  [[nodiscard]] NormalisedSum<Value> add_self_attention(const Value& x, const nn::KvCache<T, Device>& cache) const {
    const Value y = self_attn_layer_norm(x);
    const auto [keys, values] = self_attn.memory(y);
    cache.append(keys, values);
    return encoder_attn_layer_norm->after_adding(x, self_attn.merged(cache.attend(self_attn.queries(y))));
  }

  [[nodiscard]] const Attention<T, Device>& cross_attention() const { return *encoder_attn; }
  // NOLINTEND(bugprone-unchecked-optional-access)

  /// Adds the result of the layer's last attention to x, and goes on through the feed-forward network.
  [[nodiscard]] Value after_attention(const Value& x, const Value& attended) const {
    const auto both = final_layer_norm.after_adding(x, attended, dropout.rate());
    return nn::fused_add(both.sum, fc2, activation_dropout(nn::fused_gelu(fc1, both.normalised)), dropout.rate());
  }
};

}  // namespace tensorlab::detail::whisper

namespace tensorlab::speech {

/// Features [batch, frames, num_mel_bins] -> [batch, ceil(frames / 2), d_model]. The pretrained models need whole
/// windows of 3,000 frames, so the rows must all have that length, or else be empty.
template <class T = float, class Device = Cpu>
struct WhisperEncoder {
  nn::Conv1d<T, Device> conv1, conv2;
  nn::Embedding<T, Device> embed_positions;
  nn::Dropout dropout;
  std::vector<detail::whisper::Layer<T, Device>> layers;
  nn::LayerNorm<T, Device> layer_norm;
  TENSORLAB_MEMBERS(conv1, conv2, embed_positions, dropout, layers, layer_norm)

  explicit WhisperEncoder(const WhisperOptions& options = {})
      : conv1(detail::checked(options).num_mel_bins, options.d_model, {.kernel = 3, .padding = 1}),
        conv2(options.d_model, options.d_model, {.kernel = 3, .stride = 2, .padding = 1}),
        embed_positions(options.max_source_positions, options.d_model),
        dropout{options.dropout},
        layer_norm(options.d_model) {
    for (std::int64_t i = 0; i < options.encoder_layers; ++i)
      layers.emplace_back(options, options.encoder_attention_heads, options.encoder_ffn_dim, false);
  }

  Padded<T, Device> operator()(const Padded<T, Device>& features) const {
    detail::check_features("Whisper", features.shape(), conv1.weight.size(1));
    const Padded<T, Device> frames = nn::fused_gelu(conv2, nn::fused_gelu(conv1, features));
    if (const std::int64_t most = embed_positions.weight.size(0); frames.size(1) > most)
      detail::fail<ShapeError>("Whisper: features ", features.shape(), " have more than ", 2 * most, " frames");
    Tensor<T, Device> x = dropout(frames.values() + cast<T>(embed_positions.weight.slice(0, 0, frames.size(1))));
    for (const auto& layer : layers) x = layer(x);
    return frames.with_values(layer_norm(x));
  }
};

/// The last layer's weight is that of the embedding.
template <class T = float, class Device = Cpu>
struct WhisperDecoder {
  using Value = Tensor<T, Device>;
  using Tokens = Tensor<std::int64_t, Device>;
  nn::Embedding<T, Device> embed_tokens, embed_positions;
  nn::Dropout dropout;
  std::vector<detail::whisper::Layer<T, Device>> layers;
  nn::LayerNorm<T, Device> layer_norm;
  TENSORLAB_MEMBERS(embed_tokens, embed_positions, dropout, layers, layer_norm)

  explicit WhisperDecoder(const WhisperOptions& options = {})
      : embed_tokens(detail::checked(options).vocab_size, options.d_model),
        embed_positions(options.max_target_positions, options.d_model),
        dropout{options.dropout},
        layer_norm(options.d_model) {
    for (std::int64_t i = 0; i < options.decoder_layers; ++i)
      layers.emplace_back(options, options.decoder_attention_heads, options.decoder_ffn_dim, true);
  }

  /// Tokens [batch, count] and the encoder's result -> logits [batch, count, vocab_size], each for the next token.
  Value operator()(const Tokens& tokens, const Value& audio) const { return logits(states(tokens, audio)); }

  /// The same without the last layer: [batch, count, d_model].
  [[nodiscard]] Value states(const Tokens& tokens, const Value& audio) const {
    Value x = embed(tokens);
    for (const auto& layer : layers) {
      const auto both = layer.add_self_attention(x);
      x = layer.after_attention(both.sum,
                                layer.cross_attention()(both.normalised, layer.cross_attention().memory(audio)));
    }
    return x;
  }

  /// The input of the first layer, for tokens from the position `first` on.
  [[nodiscard]] Value embed(const Tokens& tokens, std::int64_t first = 0) const {
    if (const std::int64_t most = embed_positions.weight.size(0); tokens.dim() != 2 || first + tokens.size(1) > most)
      detail::fail<ShapeError>("Whisper: tokens ", tokens.shape(), " are not [batch, at most ", most - first, "]");
    return dropout(embed_tokens(tokens) + cast<T>(embed_positions.weight.slice(0, first, first + tokens.size(1))));
  }

  [[nodiscard]] Value logits(const Value& x) const { return detail::apply_linear(layer_norm(x), embed_tokens.weight); }

  /// For `pack_weights` and `quantize`.
  template <class F>
  void for_each_matrix(const F& f) const {
    f(embed_tokens.weight);
  }
};

/// Both halves, with the keys of a Hugging Face folder's model.safetensors.
template <class T = float, class Device = Cpu>
struct Whisper {
  WhisperEncoder<T, Device> encoder;
  WhisperDecoder<T, Device> decoder;

  template <class F>
  void for_each_member(F&& f) {
    f("model.encoder", encoder);
    f("model.decoder", decoder);
  }
  TENSORLAB_MEMBER_TYPES(encoder, decoder)

  explicit Whisper(const WhisperOptions& options = {}) : encoder(options), decoder(options) {}

  /// Features [batch, frames, num_mel_bins] and tokens [batch, count] -> logits [batch, count, vocab_size]
  Tensor<T, Device> operator()(const Padded<T, Device>& features, const Tensor<std::int64_t, Device>& tokens) const {
    return decoder(tokens, encoder(features).values());
  }
};

}  // namespace tensorlab::speech
