// A small Conformer (Gulati et al., 2020): log-mel features in, CTC logits out.
#pragma once

#include <tensorlab/tensorlab.hpp>
#include <vector>

namespace tl = tensorlab;
namespace nn = tensorlab::nn;

template <class T, class Device>
struct ConformerBlock {
  std::int64_t d_model;
  double dropout;
  using Norm = nn::LayerNorm<T, Device>;
  using Linear = nn::Linear<T, Device>;
  using FeedForward = nn::Sequential<Norm, Linear, nn::Silu, Linear, nn::Dropout>;

  FeedForward before{d_model, {d_model, 4 * d_model}, {}, {4 * d_model, d_model}, {dropout}};
  nn::Sequential<Norm, nn::MultiheadAttention<T, Device>, nn::Dropout> attention{
      d_model, {d_model, 4, {.positions = nn::Positions::relative}}, {dropout}};
  nn::Sequential<Norm, Linear, nn::Glu, nn::Conv1d<T, Device>, nn::BatchNorm<T, Device>, nn::Silu, Linear> convolution{
      d_model,
      {d_model, 2 * d_model},
      {},
      {d_model, d_model, {.kernel = 15, .padding = 7, .groups = d_model}},
      nn::BatchNorm<T, Device>(d_model),
      {},
      {d_model, d_model}};
  FeedForward after{d_model, {d_model, 4 * d_model}, {}, {4 * d_model, d_model}, {dropout}};
  Norm norm{d_model};
  TENSORLAB_MEMBERS(before, attention, convolution, after, norm)

  // No layer is told the lengths: they travel with x.
  tl::Padded<T, Device> operator()(tl::Padded<T, Device> x) const {
    x = x + 0.5 * before(x);
    x = x + attention(x);
    x = x + convolution(x);
    return norm(x + 0.5 * after(x));
  }
};

struct ConformerSizes {
  std::int64_t bins = 40, classes = 11, d_model = 96, layers = 3;
  double dropout = 0.1;
};

template <class T, class Device>
struct Conformer {
  static constexpr nn::Conv2dOptions halve{.kernel = 3, .stride = 2, .padding = 1, .activation = tl::Activation::relu};
  nn::Sequential<nn::Conv2d<T, Device>, nn::Conv2d<T, Device>, nn::Flatten, nn::Linear<T, Device>> subsample;
  std::vector<ConformerBlock<T, Device>> blocks;
  nn::Linear<T, Device> output;
  TENSORLAB_MEMBERS(subsample, blocks, output)

  explicit Conformer(const ConformerSizes& sizes)
      : subsample{{1, 32, halve},
                  {32, 32, halve},
                  {.channels_first = false},
                  {(sizes.bins + 3) / 4 * 32, sizes.d_model}},
        output(sizes.d_model, sizes.classes) {
    for (std::int64_t i = 0; i < sizes.layers; ++i) blocks.push_back({sizes.d_model, sizes.dropout});
  }

  tl::Padded<T, Device> operator()(const tl::Padded<T, Device>& features) const {
    auto x = subsample(features.unsqueeze(3));
    for (const auto& block : blocks) x = block(x);
    return output(x);
  }
};
