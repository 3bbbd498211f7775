// The models of the ASRT speech recogniser.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <vector>

#include "tensorlab/nn/batch_norm.hpp"
#include "tensorlab/nn/conv.hpp"
#include "tensorlab/nn/dropout.hpp"
#include "tensorlab/nn/init.hpp"
#include "tensorlab/nn/linear.hpp"
#include "tensorlab/nn/recurrent.hpp"
#include "tensorlab/ops/elementwise.hpp"
#include "tensorlab/ops/pool.hpp"
#include "tensorlab/ops/reduce.hpp"
#include "tensorlab/speech/models/asrt/frames.hpp"
#include "tensorlab/speech/models/common.hpp"

namespace tensorlab::detail {

/// He initialisation with a bias of zero. `slope` is 0 before a ReLU, and 1 where none follows.
template <class P, class Device>
void initialise_he(const nn::Parameter<P, Device>& weight, const nn::Parameter<P, Device>& bias, double slope = 0) {
  nn::init::kaiming_normal_(weight, {.a = slope});
  nn::init::zeros_(bias);
}

/// Makes each filter of a He-initialised convolution sum to zero (Brock et al., 2021). A ReLU's output has a positive
/// mean, which other filters turn into a constant for each channel. Ten layers on, those constants outweigh the speech,
/// and CTC never gets past emitting blanks.
template <class P, class Device>
void centre_filters(const Tensor<P, Device>& weight) {
  const NoGrad no_grad;
  // The mean was 1 / pi of the power that He initialisation counts on.
  weight.copy_((weight - mean(weight, {1, 2, 3}, {.keepdim = true})) / std::sqrt(1 - std::numbers::inv_pi));
}

/// ASRT's ten 3x3 convolutions and three 2x2 pools: [batch, frames, bins] -> [batch, frames / 8, bins / 8 * 128], with
/// the channel fastest.
template <class T, class Device>
struct AsrtConvolutions {
  static constexpr std::array<std::int64_t, 10> channels{32, 32, 64, 64, 128, 128, 128, 128, 128, 128};
  static constexpr std::int64_t reduction = asrt_stride;

  std::vector<nn::Conv2d<T, Device>> conv;
  std::vector<nn::BatchNorm<T, Device>> norm;
  nn::Dropout dropout;  ///< After each pair of convolutions.
  TENSORLAB_MEMBERS(conv, norm, dropout)

  explicit AsrtConvolutions(bool batch_norm, double dropout_rate = 0) : dropout{.p = dropout_rate} {
    for (std::size_t i = 0; i < channels.size(); ++i) {
      const Activation activation = batch_norm || is_pooled(i) ? Activation::none : Activation::relu;
      conv.emplace_back(
          i == 0 ? 1 : channels[i - 1], channels[i],
          nn::Conv2dOptions{.kernel = 3, .padding = 1, .bias = batch_norm || i > 0, .activation = activation});
      nn::init::kaiming_normal_(conv.back().weight);
      if (batch_norm) {
        norm.emplace_back(channels[i], nn::BatchNormOptions{.eps = 2e-4, .activation = Activation::relu});
      } else if (i > 0) {
        centre_filters(conv.back().weight);
        nn::init::zeros_(conv.back().bias);
      }
    }
  }

  static std::int64_t output_size(std::int64_t bins) {
    if (bins < reduction) fail<ShapeError>("ASRT: three pools need at least 8 bins, not ", bins);
    return bins / reduction * channels.back();
  }

  Padded<T, Device> operator()(const Padded<T, Device>& features) const {
    Padded<T, Device> x = features.unsqueeze(3);
    for (std::size_t i = 0; i < conv.size(); ++i) {
      x = conv[i](x);
      if (!norm.empty()) x = norm[i](x);
      if (is_pooled(i)) x = max_pool2d(x, 2);
      // The relu commutes with the pool. After it there is a quarter of the work, and a quarter to keep for backward.
      if (is_pooled(i) && norm.empty()) x = relu(x);
      if (i % 2 == 1) x = dropout(x);
    }
    return x.flatten(2);
  }

 private:
  static bool is_pooled(std::size_t layer) { return layer == 1 || layer == 3 || layer == 5; }
};

}  // namespace tensorlab::detail

namespace tensorlab::speech {

struct Asrt251Options {
  std::int64_t bins = 200;
  std::int64_t classes = 1424;
  bool batch_norm = false;  ///< ASRT's model 251bn.
  double dropout = 0;
};

/// ASRT's convolutional model 251. It takes any number of frames, and gives one for every eight.
template <class T = float, class Device = Cpu>
struct Asrt251 {
  Asrt251Options options;
  detail::AsrtConvolutions<T, Device> cnn;
  nn::Linear<T, Device> hidden;
  nn::Dropout dropout;
  nn::Linear<T, Device> output;
  TENSORLAB_MEMBERS(cnn, hidden, dropout, output)

  explicit Asrt251(const Asrt251Options& given = {})
      : options(given),
        cnn(given.batch_norm, given.dropout),
        hidden(cnn.output_size(given.bins), 128, {.activation = Activation::relu}),
        dropout{.p = given.dropout},
        output(128, given.classes) {
    if (!given.batch_norm) detail::initialise_he(hidden.weight, hidden.bias);
  }

  static constexpr std::int64_t output_frames(std::int64_t frames) { return detail::asrt_frames(frames); }

  Padded<T, Device> operator()(const Padded<T, Device>& features) const {
    detail::check_features("Asrt251", features.shape(), options.bins);
    return output(dropout(hidden(cnn(features))));
  }
};

struct Asrt261Options {
  std::int64_t bins = 200;
  std::int64_t classes = 1422;
  double dropout = 0;
  bool reset_before = true;  ///< Keras's GRU, which ASRT trained with. False gives PyTorch's.
};

/// ASRT's model 261: the same convolutions, then two bidirectional GRUs. The first sums its directions.
template <class T = float, class Device = Cpu>
struct Asrt261 {
  Asrt261Options options;
  detail::AsrtConvolutions<T, Device> cnn;
  nn::Linear<T, Device> project;
  std::array<nn::Gru<T, Device>, 2> gru;
  nn::Linear<T, Device> hidden;
  nn::Dropout dropout;
  nn::Linear<T, Device> output;
  TENSORLAB_MEMBERS(cnn, project, gru, hidden, dropout, output)

  explicit Asrt261(const Asrt261Options& given = {})
      : options(given),
        cnn(false, given.dropout),
        project(cnn.output_size(given.bins), 128, {.activation = Activation::relu}),
        gru{make_gru(), make_gru()},
        hidden(256, 128, {.activation = Activation::relu}),
        dropout{.p = given.dropout},
        output(128, given.classes) {
    // The layers' own initialisation would leave a twentieth of the signal.
    detail::initialise_he(project.weight, project.bias);
    for (const auto& layer : gru) {
      for (const auto& direction : layer.weights) detail::initialise_he(direction.weight_ih, direction.bias_ih, 1);
    }
    detail::initialise_he(hidden.weight, hidden.bias);
  }

  static constexpr std::int64_t output_frames(std::int64_t frames) { return detail::asrt_frames(frames); }

  Padded<T, Device> operator()(const Padded<T, Device>& features) const {
    detail::check_features("Asrt261", features.shape(), options.bins);
    const auto x = detail::sum_directions(gru[0](dropout(project(cnn(features)))));
    return output(dropout(hidden(dropout(gru[1](x)))));
  }

 private:
  [[nodiscard]] nn::Gru<T, Device> make_gru() const {
    return {128, 128, {.bidirectional = true, .reset_before = options.reset_before}};
  }
};

}  // namespace tensorlab::speech
