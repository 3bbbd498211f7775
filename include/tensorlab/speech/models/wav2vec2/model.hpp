// wav2vec 2.0 (Baevski et al., 2020) and its relatives for CTC, with the keys that they have in transformers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tensorlab/nn/conv.hpp"
#include "tensorlab/nn/dropout.hpp"
#include "tensorlab/nn/fused.hpp"
#include "tensorlab/nn/init.hpp"
#include "tensorlab/nn/linear.hpp"
#include "tensorlab/nn/norm.hpp"
#include "tensorlab/ops/compare.hpp"
#include "tensorlab/ops/nonlinear.hpp"
#include "tensorlab/ops/random_spans.hpp"
#include "tensorlab/speech/models/common.hpp"
#include "tensorlab/speech/models/wav2vec2/attention.hpp"
#include "tensorlab/speech/models/wav2vec2/options.hpp"
#include "tensorlab/speech/models/wav2vec2/positions.hpp"

namespace tensorlab::detail::wav2vec2 {

template <class T, class Device>
struct ConvLayer {
  nn::Conv1d<T, Device> conv;
  std::optional<nn::GroupNorm<T, Device>> group_norm;
  std::optional<nn::LayerNorm<T, Device>> layer_norm;
  HookSlot hooks;

  template <class F>
  void for_each_member(F&& f) {
    f("conv", conv);
    f("layer_norm", group_norm);
    f("layer_norm", layer_norm);
  }
  TENSORLAB_MEMBER_TYPES(conv, group_norm, layer_norm)

  ConvLayer(const speech::Wav2Vec2Options& options, std::size_t i)
      : conv(i == 0 ? 1 : options.conv_dim[i - 1], options.conv_dim[i],
             {.kernel = options.conv_kernel[i], .stride = options.conv_stride[i], .bias = options.conv_bias}) {
    if (options.conv_layer_norm) {
      layer_norm.emplace(options.conv_dim[i]);
    } else if (i == 0) {
      group_norm.emplace(options.conv_dim[i], options.conv_dim[i]);
    }
  }

  Padded<T, Device> operator()(Padded<T, Device> x) const {
    const LayerCall call(hooks, x);
    if (!group_norm && !layer_norm) return call.finish(nn::fused_gelu(conv, call.input()));
    x = conv(call.input());
    if (group_norm) x = (*group_norm)(x);
    if (layer_norm) x = (*layer_norm)(x);
    return call.finish(gelu(x));
  }
};

/// What a layer of MMS has for one language. A new one adds nothing, until it is trained.
template <class T, class Device>
struct Adapter {
  nn::LayerNorm<T, Device> norm;
  nn::Linear<T, Device> linear_1, linear_2;
  TENSORLAB_MEMBERS(norm, linear_1, linear_2)

  Adapter(std::int64_t size, std::int64_t width) : norm(size), linear_1(size, width), linear_2(width, size) {
    nn::init::zeros_(linear_2.weight);
    nn::init::zeros_(linear_2.bias);
  }

  Padded<T, Device> operator()(const Padded<T, Device>& x) const { return linear_2(relu(linear_1(norm(x)))); }
};

template <class T, class Device>
struct EncoderLayer {
  Attention<T, Device> attention;
  nn::Linear<T, Device> expand, contract;
  nn::LayerNorm<T, Device> layer_norm, final_layer_norm;
  nn::Dropout dropout, activation_dropout;
  std::optional<Adapter<T, Device>> adapter;
  bool norms_first;
  HookSlot hooks;

  template <class F>
  void for_each_member(F&& f) {
    f("attention", attention);
    f("feed_forward.intermediate_dense", expand);
    f("feed_forward.output_dense", contract);
    f("layer_norm", layer_norm);
    f("final_layer_norm", final_layer_norm);
    f("dropout", dropout);
    f("activation_dropout", activation_dropout);
    f("adapter_layer", adapter);
  }
  TENSORLAB_MEMBER_TYPES(attention, expand, contract, layer_norm, final_layer_norm, dropout, activation_dropout,
                         adapter)

  EncoderLayer(const speech::Wav2Vec2Options& options, bool is_first)
      : attention(options, is_first),
        expand(options.hidden_size, options.intermediate_size),
        contract(options.intermediate_size, options.hidden_size),
        layer_norm(options.hidden_size, {.eps = options.layer_norm_eps}),
        final_layer_norm(options.hidden_size, {.eps = options.layer_norm_eps}),
        dropout{options.hidden_dropout},
        activation_dropout{options.activation_dropout},
        norms_first(options.do_stable_layer_norm) {
    if (options.adapter_attn_dim > 0) adapter.emplace(options.hidden_size, options.adapter_attn_dim);
  }

  Padded<T, Device> operator()(Padded<T, Device> x, const Tensor<T, Device>& bias_by_distance = {}) const {
    const LayerCall call(hooks, x);
    x = call.input();
    const double p = dropout.rate();
    const auto both = (norms_first ? final_layer_norm : layer_norm)
                          .after_adding(x, attention(norms_first ? layer_norm(x) : x, bias_by_distance), p);
    x = norms_first ? both.sum : both.normalised;
    const Padded<T, Device> inner = activation_dropout(nn::fused_gelu(expand, both.normalised));
    if (!norms_first && !adapter)
      return call.finish(nn::fused_add_norm(final_layer_norm, x, contract, inner, p).normalised);
    x = nn::fused_add(x, contract, inner, p);
    if (adapter) x = x + (*adapter)(x);
    return call.finish(norms_first ? x : final_layer_norm(x));
  }
};

}  // namespace tensorlab::detail::wav2vec2

namespace tensorlab::speech {

/// Normalised samples [batch, samples, 1] -> logits [batch, frames, vocab_size]; the usual sizes give a frame for 320
/// samples. Unlike in transformers, the base model's group norm ignores padding too. The options can also make it
/// HuBERT, WavLM, data2vec or MMS.
template <class T = float, class Device = Cpu>
struct Wav2Vec2 {
  Wav2Vec2Options options;
  std::vector<detail::wav2vec2::ConvLayer<T, Device>> feature_encoder;
  nn::LayerNorm<T, Device> projection_norm;
  nn::Linear<T, Device> projection;
  nn::Parameter<Precise<T>, Device> masked_spec_embed;  ///< Takes the place of masked frames in training.
  detail::wav2vec2::PositionalConv<T, Device> positions;
  nn::LayerNorm<T, Device> encoder_norm;
  std::vector<detail::wav2vec2::EncoderLayer<T, Device>> layers;
  nn::Linear<T, Device> lm_head;
  bool training = true;
  detail::GraphWatch graph_watch{};  ///< Internal.

  template <class F>
  void for_each_member(F&& f) {
    const std::string prefix = detail::key_prefix(options);
    f(prefix + "feature_extractor.conv_layers", feature_encoder);
    f(prefix + "feature_projection.layer_norm", projection_norm);
    f(prefix + "feature_projection.projection", projection);
    f(prefix + "masked_spec_embed", masked_spec_embed);
    f(prefix + "encoder.pos_conv_embed", positions);
    f(prefix + "encoder.layer_norm", encoder_norm);
    f(prefix + "encoder.layers", layers);
    f("lm_head", lm_head);
  }
  TENSORLAB_MEMBER_TYPES(feature_encoder, projection_norm, projection, masked_spec_embed, positions, encoder_norm,
                         layers, lm_head)

  explicit Wav2Vec2(const Wav2Vec2Options& given = {})
      : options(detail::checked(given)),
        projection_norm(given.conv_dim.back(), {.eps = given.layer_norm_eps, .affine = given.feat_proj_layer_norm}),
        projection(given.conv_dim.back(), given.hidden_size),
        positions(given),
        encoder_norm(given.hidden_size, {.eps = given.layer_norm_eps}),
        lm_head(given.hidden_size, given.vocab_size) {
    for (std::size_t i = 0; i < given.conv_dim.size(); ++i) feature_encoder.emplace_back(given, i);
    for (std::int64_t i = 0; i < given.num_hidden_layers; ++i) layers.emplace_back(given, i == 0);
    if (given.mask_time_prob > 0 || given.mask_feature_prob > 0) {
      masked_spec_embed = rand<Precise<T>, Device>({given.hidden_size});
    }
  }

  [[nodiscard]] std::int64_t output_frames(std::int64_t samples) const { return options.output_frames(samples); }

  Padded<T, Device> operator()(Padded<T, Device> x) const {
    detail::check_features("Wav2Vec2", x.shape(), 1);
    graph_watch.read(*this);
    for (const auto& layer : feature_encoder) x = layer(std::move(x));
    x = dropout(projection(options.feat_proj_layer_norm ? projection_norm(x) : x), options.feat_proj_dropout, training);
    if (training && options.apply_spec_augment) x = masked(std::move(x));
    x = x + positions(x);
    x = dropout(options.do_stable_layer_norm ? x : encoder_norm(x), options.hidden_dropout, training);
    const auto bias = layers.empty() ? Tensor<T, Device>() : layers[0].attention.bias_by_distance(x.size(1));
    for (const auto& layer : layers) {
      const Padded<T, Device> next = layer(x, bias);
      // WavLM never drops the layer that holds the bias.
      const bool may_drop = training && options.layerdrop > 0 && !layer.attention.rel_attn_embed;
      // LayerDrop is drawn on the device, so that the host need not wait for it. A dropped layer is still computed.
      x = may_drop ? where(rand<float, Device>({}) < options.layerdrop, x, next) : next;
    }
    return lm_head(dropout(options.do_stable_layer_norm ? encoder_norm(x) : x, options.final_dropout, training));
  }

 private:
  /// `share` of the positions in spans of one length; shorter ones where a span would take over a fifth of the row.
  static RandomSpansOptions spans(double share, std::int64_t length, std::int64_t fewest) {
    return {fewest, share / static_cast<double>(length), length, length, 0.2};
  }

  [[nodiscard]] Padded<T, Device> masked(Padded<T, Device> x) const {
    if (options.mask_time_prob > 0) {
      const auto mask =
          random_spans(x, 1, spans(options.mask_time_prob, options.mask_time_length, options.mask_time_min_masks));
      x = where(mask, cast<T>(masked_spec_embed), x);
    }
    if (options.mask_feature_prob == 0) return x;
    const auto bands = spans(options.mask_feature_prob, options.mask_feature_length, options.mask_feature_min_masks);
    return masked_fill(x, random_spans(x, 2, bands), 0);
  }
};

}  // namespace tensorlab::speech
