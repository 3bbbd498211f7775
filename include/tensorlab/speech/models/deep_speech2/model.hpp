// Deep Speech 2 (Amodei et al., 2015).
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "tensorlab/nn/batch_norm.hpp"
#include "tensorlab/nn/conv.hpp"
#include "tensorlab/nn/dropout.hpp"
#include "tensorlab/nn/linear.hpp"
#include "tensorlab/nn/recurrent.hpp"
#include "tensorlab/speech/models/common.hpp"

namespace tensorlab::speech {

struct DeepSpeech2Options {
  std::int64_t bins = 161;
  std::int64_t classes = 29;
  std::int64_t hidden = 512;
  std::int64_t layers = 3;
  double dropout = 0;  ///< After each recurrent layer.
};

/// Two strided convolutions, then bidirectional GRUs with summed directions. It gives one frame for every two.
template <class T = float, class Device = Cpu>
struct DeepSpeech2 {
  static constexpr std::int64_t channels = 32;

  DeepSpeech2Options options;
  std::array<nn::Conv2d<T, Device>, 2> conv{
      {{1, channels, {.kernel = {11, 41}, .stride = 2, .padding = {5, 20}, .bias = false}},
       {channels, channels, {.kernel = {11, 21}, .stride = {1, 2}, .padding = {5, 10}, .bias = false}}}};
  std::array<nn::BatchNorm<T, Device>, 2> conv_norm{nn::BatchNorm<T, Device>(channels),
                                                    nn::BatchNorm<T, Device>(channels)};
  std::vector<nn::Gru<T, Device>> gru;
  std::vector<nn::BatchNorm<T, Device>> gru_norm;
  nn::Dropout dropout;
  nn::Linear<T, Device> output;
  TENSORLAB_MEMBERS(conv, conv_norm, gru, gru_norm, dropout, output)

  explicit DeepSpeech2(const DeepSpeech2Options& given = {})
      : options(given), dropout{.p = given.dropout}, output(given.hidden, given.classes) {
    if (given.bins < 1 || given.layers < 1) {
      detail::fail("DeepSpeech2: bins and layers must be at least 1, not ", given.bins, " and ", given.layers);
    }
    for (std::int64_t i = 0; i < given.layers; ++i) {
      const std::int64_t inputs = i == 0 ? (given.bins + 3) / 4 * channels : given.hidden;
      gru.emplace_back(inputs, given.hidden, nn::GruOptions{.bidirectional = true});
      gru_norm.emplace_back(given.hidden);
    }
  }

  static constexpr std::int64_t output_frames(std::int64_t frames) { return (frames + 1) / 2; }

  Padded<T, Device> operator()(const Padded<T, Device>& features) const {
    detail::check_features("DeepSpeech2", features.shape(), options.bins);
    Padded<T, Device> x = features.unsqueeze(3);
    for (std::size_t i = 0; i < conv.size(); ++i) x = clamp(conv_norm[i](conv[i](x)), 0, 20);
    x = x.flatten(2);
    for (std::size_t i = 0; i < gru.size(); ++i) x = dropout(gru_norm[i](detail::sum_directions(gru[i](x))));
    return output(x);
  }
};

}  // namespace tensorlab::speech
