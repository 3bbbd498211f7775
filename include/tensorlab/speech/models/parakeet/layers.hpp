// The parts of Parakeet's encoder. Their members have the names and shapes that transformers gives them.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "tensorlab/nn/batch_norm.hpp"
#include "tensorlab/nn/conv.hpp"
#include "tensorlab/nn/dropout.hpp"
#include "tensorlab/nn/fused.hpp"
#include "tensorlab/nn/linear.hpp"
#include "tensorlab/nn/norm.hpp"
#include "tensorlab/nn/position_cache.hpp"
#include "tensorlab/ops/nonlinear.hpp"
#include "tensorlab/ops/relative_attention.hpp"
#include "tensorlab/speech/models/parakeet/options.hpp"

namespace tensorlab::detail::parakeet {

/// [batch, frames, bins] -> [batch, frames / subsampling_factor, hidden]. A plain convolution halves both axes, and
/// then depthwise separable ones do.
template <class T, class Device>
struct Subsampling {
  std::vector<nn::Conv2d<T, Device>> layers;
  nn::Linear<T, Device> linear;

  /// transformers counts the activations as layers too, which makes these 0, 2, 3, 5, 6 and so on.
  template <class F>
  void for_each_member(F&& f) {
    for (std::size_t i = 0; i < layers.size(); ++i) f("layers." + std::to_string(i + (i + 1) / 2), layers[i]);
    f("linear", linear);
  }
  TENSORLAB_MEMBER_TYPES(layers, linear)

  explicit Subsampling(const speech::ParakeetOptions& options)
      : linear(options.num_mel_bins / options.subsampling_factor * options.subsampling_conv_channels,
               options.hidden_size) {
    const std::int64_t channels = options.subsampling_conv_channels, kernel = options.subsampling_conv_kernel_size;
    layers.emplace_back(
        1, channels,
        nn::Conv2dOptions{.kernel = kernel, .stride = 2, .padding = kernel / 2, .activation = Activation::relu});
    for (std::int64_t stride = 2; stride < options.subsampling_factor; stride *= 2) {
      layers.emplace_back(channels, channels,
                          nn::Conv2dOptions{.kernel = kernel, .stride = 2, .padding = kernel / 2, .groups = channels});
      layers.emplace_back(channels, channels, nn::Conv2dOptions{.kernel = 1, .activation = Activation::relu});
    }
  }

  Padded<T, Device> operator()(const Padded<T, Device>& features) const {
    Padded<T, Device> x = features.unsqueeze(3);
    for (const auto& layer : layers) x = layer(x);
    return linear(x.transpose(2, 3).flatten(2));  // its weight has each channel's bins side by side
  }
};

template <class T, class Device>
struct FeedForward {
  nn::Linear<T, Device> linear1, linear2;
  nn::Dropout dropout;
  TENSORLAB_MEMBERS(linear1, linear2, dropout)

  explicit FeedForward(const speech::ParakeetOptions& options)
      : linear1(options.hidden_size, options.intermediate_size, {.bias = options.attention_bias}),
        linear2(options.intermediate_size, options.hidden_size, {.bias = options.attention_bias}),
        dropout{options.activation_dropout} {}

  Padded<T, Device> operator()(const Padded<T, Device>& x) const { return linear2(expanded(x)); }
  [[nodiscard]] Padded<T, Device> expanded(const Padded<T, Device>& x) const {
    return dropout(nn::fused_silu(linear1, x));
  }
};

/// Transformer-XL's attention. Unlike in nn::MultiheadAttention, each projection is a layer, which can take an adapter.
template <class T, class Device>
struct Attention {
  nn::Linear<T, Device> q_proj, k_proj, v_proj, o_proj, relative_k_proj;
  nn::Parameter<Precise<T>, Device> bias_u, bias_v;  ///< [heads, depth], on the queries for keys and for distances
  double dropout;
  bool training = true;
  GraphWatch graph_watch;
  PositionCache position_cache;
  TENSORLAB_MEMBERS(q_proj, k_proj, v_proj, o_proj, relative_k_proj, bias_u, bias_v)

  Attention(std::int64_t size, std::int64_t heads, bool bias, double p)
      : q_proj(size, size, {.bias = bias}),
        k_proj(size, size, {.bias = bias}),
        v_proj(size, size, {.bias = bias}),
        o_proj(size, size, {.bias = bias}),
        relative_k_proj(size, size, {.bias = false}),
        bias_u(zeros<Precise<T>, Device>({heads, size / heads})),
        bias_v(zeros<Precise<T>, Device>({heads, size / heads})),
        dropout(p) {}

  /// `distances` [2 * time - 1, hidden] are sinusoids from time - 1 down, divided by the root of a head's depth.
  Padded<T, Device> operator()(const Padded<T, Device>& x, const Tensor<T, Device>& distances) const {
    return o_proj(attended(x, distances));
  }

  [[nodiscard]] Padded<T, Device> attended(const Padded<T, Device>& x, const Tensor<T, Device>& distances) const {
    graph_watch.read(*this);
    const Shape by_head{x.size(0), x.size(1), bias_u.size(0), bias_u.size(1)};
    const Padded<T, Device> query = q_proj(x).reshape(by_head);
    const auto project = [&, this] {
      return relative_k_proj(distances).reshape({distances.size(0), by_head[2], by_head[3]});
    };
    // In training the distances have dropout.
    const auto positions =
        training ? project() : position_cache(relative_k_proj, x.size(1) - 1, distances.size(0), project);
    const auto y =
        relative_attention(query + in_dtype<T>(bias_u), k_proj(x).reshape(by_head), v_proj(x).reshape(by_head),
                           query + in_dtype<T>(bias_v), positions, {.dropout_p = training ? dropout : 0});
    return y.flatten(2);
  }
};

template <class T, class Device>
struct Convolution {
  nn::Conv1d<T, Device> pointwise_conv1, depthwise_conv;
  nn::BatchNorm<T, Device> norm;
  nn::Conv1d<T, Device> pointwise_conv2;
  bool is_frozen;
  TENSORLAB_MEMBERS(pointwise_conv1, depthwise_conv, norm, pointwise_conv2)

  explicit Convolution(const speech::ParakeetOptions& options)
      : pointwise_conv1(options.hidden_size, 2 * options.hidden_size, {.kernel = 1, .bias = options.convolution_bias}),
        depthwise_conv(options.hidden_size, options.hidden_size,
                       {.kernel = options.conv_kernel_size,
                        .padding = options.conv_kernel_size / 2,
                        .groups = options.hidden_size,
                        .bias = options.convolution_bias}),
        norm(options.hidden_size),
        pointwise_conv2(options.hidden_size, options.hidden_size, {.kernel = 1, .bias = options.convolution_bias}),
        is_frozen(options.freeze_batch_norm) {}

  Padded<T, Device> operator()(const Padded<T, Device>& x) const { return last_layer()(convolved(x)); }

  [[nodiscard]] Pointwise<T, Device> last_layer() const { return {pointwise_conv2}; }

  [[nodiscard]] Padded<T, Device> convolved(const Padded<T, Device>& input) const {
    Padded<T, Device> x = depthwise_conv(nn::fused_glu(Pointwise<T, Device>{pointwise_conv1}, input));
    const bool keeps_statistics = norm.training && (is_frozen || !norm.weight.requires_grad());
    x = keeps_statistics ? batch_norm(x, norm.running_mean, norm.running_var, norm.weight, norm.bias) : norm(x);
    return silu(x);
  }
};

template <class T, class Device>
struct Block {
  FeedForward<T, Device> feed_forward1;
  Attention<T, Device> self_attn;
  Convolution<T, Device> conv;
  FeedForward<T, Device> feed_forward2;
  nn::LayerNorm<T, Device> norm_feed_forward1, norm_self_att, norm_conv, norm_feed_forward2, norm_out;
  /// The block computes as if its input were this much larger. A real model's would not fit in half, so the branches
  /// and the norms' epsilon are made smaller instead, and the last norm undoes that.
  double input_scale;
  HookSlot hooks;
  TENSORLAB_MEMBERS(feed_forward1, self_attn, conv, feed_forward2, norm_feed_forward1, norm_self_att, norm_conv,
                    norm_feed_forward2, norm_out)

  Block(const speech::ParakeetOptions& options, double scale)
      : feed_forward1(options),
        self_attn(options.hidden_size, options.num_attention_heads, options.attention_bias, options.attention_dropout),
        conv(options),
        feed_forward2(options),
        norm_feed_forward1(options.hidden_size),
        norm_self_att(options.hidden_size),
        norm_conv(options.hidden_size),
        norm_feed_forward2(options.hidden_size),
        norm_out(options.hidden_size),
        input_scale(scale) {
    for (auto* norm : {&norm_feed_forward1, &norm_self_att, &norm_conv, &norm_feed_forward2, &norm_out})
      norm->eps /= scale * scale;
  }

  Padded<T, Device> operator()(Padded<T, Device> x, const Tensor<T, Device>& distances) const {
    const LayerCall call(hooks, x);
    x = call.input();
    Padded<T, Device> y = norm_feed_forward1(x);
    const auto add = [&, this](const auto& last_layer, const Padded<T, Device>& input, double weight,
                               const nn::LayerNorm<T, Device>& next) {
      auto both = nn::fused_add_norm(next, x, last_layer, input, 0, weight / input_scale);
      x = std::move(both.sum);
      y = std::move(both.normalised);
    };
    add(feed_forward1.linear2, feed_forward1.expanded(y), 0.5, norm_self_att);
    add(self_attn.o_proj, self_attn.attended(y, distances), 1, norm_conv);
    add(conv.last_layer(), conv.convolved(y), 1, norm_feed_forward2);
    add(feed_forward2.linear2, feed_forward2.expanded(y), 0.5, norm_out);
    return call.finish(std::move(y));
  }
};

}  // namespace tensorlab::detail::parakeet
