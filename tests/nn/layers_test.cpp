#include <tensorlab/speech/models.hpp>

#include "support/tensors.hpp"

namespace {

template <class Module>
std::string keys_and_shapes(const Module& module) {
  std::string text;
  tl::nn::for_each_tensor(module,
                          [&](const std::string& key, const auto& x) { text += key + x.shape().string() + ' '; });
  return text;
}

template <class T>
tl::speech::Asrt251<T, test::Device> small_asrt(bool batch_norm, double dropout = 0) {
  tl::set_allow_tf32(false);
  tl::manual_seed(1);
  return tl::speech::Asrt251<T, test::Device>({.bins = 8, .classes = 5, .batch_norm = batch_norm, .dropout = dropout});
}

}  // namespace

TEST_CASE("layers have PyTorch's keys and shapes") {
  using test::Device;
  CHECK(keys_and_shapes(tl::nn::Linear<float, Device>(3, 5)) == "weight[5, 3] bias[5] ");
  CHECK(keys_and_shapes(tl::nn::Conv2d<float, Device>(4, 6, {.kernel = {3, 5}, .groups = 2, .bias = false})) ==
        "weight[6, 2, 3, 5] ");
  CHECK(keys_and_shapes(tl::nn::Conv1d<float, Device>(4, 6, {.kernel = 5})) == "weight[6, 4, 5] bias[6] ");
  CHECK(keys_and_shapes(tl::nn::BatchNorm<float, Device>(2)) ==
        "weight[2] bias[2] running_mean[2] running_var[2] num_batches_tracked[] ");
  CHECK(test::error_of([] { tl::nn::Conv2d<float, Device>(4, 6, {.kernel = 1, .groups = 4}); }) ==
        "Conv2d: 4 inputs and 6 outputs do not divide into 4 groups");
}

TEST_CASE("a layer's weights start uniform within 1 / sqrt(fan_in)") {
  const tl::nn::Conv2d<float, test::Device> conv(4, 30, {.kernel = 2});
  const auto [least, most] = std::ranges::minmax(test::doubles(conv.weight));
  CHECK((least >= -0.25 && least < -0.23));
  CHECK((most <= 0.25 && most > 0.23));
}

TEST_CASE("BatchNorm learns and counts batches in training mode only") {
  tl::nn::BatchNorm<float, test::Device> norm(1, {.momentum = 0.5});
  const auto x = test::make<float>({1, 3}, {2, 1});
  CHECK_CLOSE(norm(x), {-1, 1});
  tl::nn::set_training(norm, false);
  CHECK_CLOSE(norm(x), {0, 2 / std::sqrt(1.5)});
  CHECK(norm.num_batches_tracked.item() == 1);
}

TEST_CASE("Asrt251 has 1,470,160 parameters, and Meta gives its shapes without data") {
  using Meta = tl::Meta<test::Device>;
  const tl::speech::Asrt251<float, Meta> model;
  CHECK(tl::nn::count_parameters(model) == 1'470'160);
  const auto logits = model(tl::Padded{tl::empty<float, Meta>({4, 2007, 200})});
  CHECK(logits.shape() == tl::Shape{4, model.output_frames(2007), 1424});
  CHECK(test::error_of([&] { (void)model(tl::Padded{tl::empty<float, Meta>({4, 100, 80})}); }) ==
        "Asrt251: features [4, 100, 80] are not [batch, frames, 200]");
}

TEST_CASE("Asrt261 has 1,897,550 parameters, and the recurrent models run both ways on Meta") {
  using Meta = tl::Meta<test::Device>;
  const auto logits_of = [](const auto& model) {
    const auto logits = model(tl::Padded{tl::empty<float, Meta>({2, 1601, model.options.bins})}).values();
    logits.backward(logits.detach());
    CHECK(model.gru[0].weights[1].weight_hh.grad().defined());
    CHECK(logits.size(1) == model.output_frames(1601));
    return logits.shape();
  };
  const tl::speech::Asrt261<float, Meta> asrt;
  CHECK(tl::nn::count_parameters(asrt) == 1'897'550);
  CHECK(logits_of(asrt) == tl::Shape{2, 200, 1422});
  CHECK(logits_of(tl::speech::DeepSpeech2<float, Meta>()) == tl::Shape{2, 801, 29});
}

TEST_CASE("the recurrent models give an utterance the same logits alone as beside a longer one") {
  const auto check = [](auto model) {
    tl::nn::set_training(model, false);
    const tl::NoGrad no_grad;
    const auto features = test::sample<float>({2, 50, 8}, 1);
    const auto alone = model(tl::Padded{features.slice(0, 1, 2).slice(1, 0, 25)}).values();
    const auto together = model({features, test::longs({50, 25})}).values();
    CHECK_CLOSE(together.slice(0, 1, 2).slice(1, 0, alone.size(1)), test::doubles(alone));
  };
  tl::set_allow_tf32(false);
  check(tl::speech::Asrt261<float, test::Device>({.bins = 8, .classes = 5}));
  check(tl::speech::DeepSpeech2<float, test::Device>({.bins = 8, .classes = 5, .hidden = 8, .layers = 2}));
}

TEST_CASE("a 50-frame utterance gets the same logits alone as beside a 500-frame one") {
  for (const bool batch_norm : {false, true}) {
    auto model = small_asrt<float>(batch_norm, 0.3);
    tl::nn::set_training(model, false);
    const tl::NoGrad no_grad;
    const auto features = test::sample<float>({3, 500, 8}, 1);
    const auto together = model({features, test::longs({500, 50, 7})});
    CHECK(together.lengths().to_vector() == std::vector{62, 6, 0});
    const auto alone = model(tl::Padded{features.slice(0, 1, 2).slice(1, 0, 50)});
    CHECK_CLOSE(together.values().slice(0, 1, 2).slice(1, 0, 6), test::doubles(alone.values()));
    CHECK(model(tl::Padded{features.slice(1, 0, 7)}).shape() == tl::Shape{3, 0, 5});
  }
}

TEST_CASE("Asrt251 trains alike however far its batch is padded, and with NaN there") {
  const auto gradients = [](std::int64_t frames) {
    const auto model = small_asrt<float>(true);
    const auto features = tl::full<float, test::Device>({2, frames, 8}, test::not_a_number);
    features.select(0, 0).slice(0, 0, 33).copy_(test::sample<float>({33, 8}, 1));
    features.select(0, 1).slice(0, 0, 18).copy_(test::sample<float>({18, 8}, 2));
    model({features, test::longs({33, 18})}).values().slice(1, 0, 4).backward(test::sample<float>({2, 4, 5}, 3));
    return model.cnn.conv[0].weight.grad();
  };
  const test::Values expected = test::doubles(gradients(33));
  CHECK(std::ranges::all_of(expected, [](double value) { return std::isfinite(value) && value != 0; }));
  CHECK_CLOSE(gradients(50), expected, 20);  // each is a sum over 400 places, whose order the padding changes
}

TEST_CASE("Asrt251's dropout acts in training") {
  const auto model = small_asrt<float>(false, 0.3);
  const tl::Padded features{test::sample<float>({1, 16, 8}, 1)};
  CHECK(test::doubles(model(features).values()) != test::doubles(model(features).values()));
}
