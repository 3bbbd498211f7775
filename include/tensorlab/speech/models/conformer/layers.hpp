// The parts of the Conformer.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "tensorlab/nn/attention.hpp"
#include "tensorlab/nn/batch_norm.hpp"
#include "tensorlab/nn/conv.hpp"
#include "tensorlab/nn/dropout.hpp"
#include "tensorlab/nn/fused.hpp"
#include "tensorlab/nn/linear.hpp"
#include "tensorlab/nn/norm.hpp"
#include "tensorlab/ops/nonlinear.hpp"
#include "tensorlab/speech/models/conformer/options.hpp"

namespace tensorlab::detail::conformer {

/// [batch, frames, bins] -> [batch, frames / subsampling, hidden]. Each stride makes frame t from the frames 2t - 1 to
/// 2t + 1. So no output looks past the frames that it stands for, and a causal model needs no other form.
template <class T, class Device>
struct Subsampling {
  std::vector<nn::Conv2d<T, Device>> conv;
  nn::Linear<T, Device> projection;
  TENSORLAB_MEMBERS(conv, projection)

  explicit Subsampling(const speech::ConformerOptions& options)
      : projection(ceil_div(options.bins, options.subsampling) * options.subsampling_channels, options.hidden) {
    constexpr nn::Conv2dOptions halve{.kernel = 3, .stride = 2, .padding = 1, .activation = Activation::relu};
    const std::int64_t channels = options.subsampling_channels;
    conv.emplace_back(1, channels, halve);
    for (std::int64_t stride = 2; stride < options.subsampling; stride *= 2) {
      if (options.separable_subsampling) {
        conv.emplace_back(channels, channels,
                          nn::Conv2dOptions{.kernel = 3, .stride = 2, .padding = 1, .groups = channels});
        conv.emplace_back(channels, channels, nn::Conv2dOptions{.kernel = 1, .activation = Activation::relu});
      } else {
        conv.emplace_back(channels, channels, halve);
      }
    }
  }

  Padded<T, Device> operator()(const Padded<T, Device>& features) const {
    Padded<T, Device> x = features.unsqueeze(3);
    for (const auto& layer : conv) x = layer(x);
    x = projection(x.flatten(2));
    // Unscaled, the first block's modules would drown the input at the start of training.
    return x * std::sqrt(static_cast<double>(x.size(2)));
  }
};

template <class T, class Device>
struct FeedForward {
  nn::LayerNorm<T, Device> norm;
  nn::Linear<T, Device> expand, contract;
  nn::Dropout dropout;
  TENSORLAB_MEMBERS(norm, expand, contract, dropout)

  explicit FeedForward(const speech::ConformerOptions& options)
      : norm(options.hidden),
        expand(options.hidden, options.feed_forward),
        contract(options.feed_forward, options.hidden),
        dropout{options.inner_dropout ? options.dropout : 0} {}

  Padded<T, Device> operator()(const Padded<T, Device>& x) const { return after_norm(norm(x)); }
  [[nodiscard]] Padded<T, Device> after_norm(const Padded<T, Device>& x) const {
    return contract(dropout(nn::fused_silu(expand, x)));
  }
};

template <class T, class Device>
struct Convolution {
  nn::LayerNorm<T, Device> norm;
  nn::Linear<T, Device> expand;
  nn::Conv1d<T, Device> depthwise;
  std::optional<nn::BatchNorm<T, Device>> batch_norm;
  std::optional<nn::LayerNorm<T, Device>> layer_norm;
  nn::Linear<T, Device> projection;
  TENSORLAB_MEMBERS(norm, expand, depthwise, batch_norm, layer_norm, projection)

  explicit Convolution(const speech::ConformerOptions& options)
      : norm(options.hidden),
        expand(options.hidden, 2 * options.hidden),
        depthwise(options.hidden, options.hidden,
                  {.kernel = options.kernel,
                   .padding = options.causal ? 0 : options.kernel / 2,
                   .groups = options.hidden,
                   .causal = options.causal,
                   .bias = false}),
        projection(options.hidden, options.hidden) {
    // In training, batch norm would let a frame see the statistics of later ones.
    if (options.batch_norm && !options.causal) {
      batch_norm.emplace(options.hidden);
    } else {
      layer_norm.emplace(options.hidden);
    }
  }

  /// The block applies `norm`, together with the residual connection before it.
  [[nodiscard]] Padded<T, Device> after_norm(const Padded<T, Device>& input) const {
    const Padded<T, Device> x = depthwise(nn::fused_glu(expand, input));
    return projection(silu(batch_norm ? (*batch_norm)(x) : (*layer_norm)(x)));
  }
};

inline nn::MultiheadAttentionOptions attention_options(const speech::ConformerOptions& options) {
  AttentionWindow window;
  if (options.causal) {
    window = {.chunk = options.chunk, .left_chunks = options.left_chunks};
  } else if (options.window > 0) {
    window = {.left = options.window, .right = options.window};
  }
  return {.dropout = options.attention_dropout,
          .window = window,
          .positions = options.positions == "rotary" ? nn::Positions::rotary : nn::Positions::relative};
}

template <class T, class Device>
struct Block {
  FeedForward<T, Device> feed_forward1;
  nn::LayerNorm<T, Device> attention_norm;
  nn::MultiheadAttention<T, Device> attention;
  Convolution<T, Device> convolution;
  FeedForward<T, Device> feed_forward2;
  nn::LayerNorm<T, Device> norm;
  nn::Dropout dropout;
  HookSlot hooks;
  TENSORLAB_MEMBERS(feed_forward1, attention_norm, attention, convolution, feed_forward2, norm, dropout)

  explicit Block(const speech::ConformerOptions& options)
      : feed_forward1(options),
        attention_norm(options.hidden),
        attention(options.hidden, options.heads, attention_options(options)),
        convolution(options),
        feed_forward2(options),
        norm(options.hidden),
        dropout{options.dropout} {}

  Padded<T, Device> operator()(const Padded<T, Device>& x) const {
    const LayerCall call(hooks, x);
    const double p = dropout.rate();
    auto both = attention_norm.after_adding(call.input(), feed_forward1(call.input()), p, 0.5);
    both = convolution.norm.after_adding(both.sum, attention(both.normalised), p);
    both = feed_forward2.norm.after_adding(both.sum, convolution.after_norm(both.normalised), p);
    return call.finish(norm.after_adding(both.sum, feed_forward2.after_norm(both.normalised), p, 0.5).normalised);
  }
};

}  // namespace tensorlab::detail::conformer
