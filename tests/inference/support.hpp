// What the tests of packed and quantised weights share.
#pragma once

#include <tensorlab/tensorlab.hpp>

#include "support/files.hpp"
#include "support/tensors.hpp"

namespace test {

inline bool is_packed(const Tensor<float>& weight) { return tl::detail::is_only_packed(*weight.handle()->storage); }

/// It leaves a packed weight as it is.
inline Values values_in(const Tensor<float>& weight) {
  return doubles(Tensor<float>(tl::detail::unpacked(weight.handle())));
}

/// |actual - expected| / |expected|
inline double relative_distance(const Tensor<float>& actual, const Tensor<float>& expected) {
  REQUIRE(actual.shape() == expected.shape());
  const auto difference = tl::cast<double>(actual) - tl::cast<double>(expected);
  return std::sqrt(tl::sum(difference * difference).item() / tl::sum(tl::pow(tl::cast<double>(expected), 2)).item());
}

/// Each kind of layer whose weights are packed.
struct EveryLayer {
  tl::nn::Embedding<> embedding{40, 64};
  tl::nn::Conv1d<> conv{64, 48, {.kernel = 3, .stride = 2, .padding = 1}};
  tl::nn::Conv2d<> image{16, 16, {.kernel = {3, 2}, .padding = {1, 0}}};
  tl::nn::MultiheadAttention<> attention{32, 2, {.positions = tl::nn::Positions::relative}};
  tl::nn::Lstm<> lstm{32, 20, {.bidirectional = true}};
  tl::nn::Gru<> gru{40, 24, {.reset_before = true}};
  tl::nn::Linear<> up{24, 64}, head{64, 40};
  TENSORLAB_MEMBERS(embedding, conv, image, attention, lstm, gru, up, head)

  EveryLayer() { head.weight.tie_to(embedding.weight); }

  Padded<float> operator()(const Padded<std::int64_t>& tokens) const {
    Padded<float> x = conv(embedding(tokens));
    x = image(x.reshape({x.size(0), x.size(1), 3, 16})).flatten(2);
    return head(up(gru(lstm(x + attention(x, x, x)))));
  }

  static Padded<std::int64_t> tokens() {
    return {tl::remainder(tl::arange<std::int64_t>(3 * 21) * 7, 40).reshape({3, 21}), longs({21, 0, 8})};
  }

  [[nodiscard]] Tensor<float> result() const {
    const tl::NoGrad no_grad;
    return (*this)(tokens()).values();
  }
};

}  // namespace test
