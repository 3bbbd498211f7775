#include "support/reference.hpp"

#include <tensorlab/tensorlab.hpp>

#include "support/padded.hpp"

namespace reference_test {

namespace nn = tl::nn;
using test::Device;

template <class T>
test::Tensor<T> layer_norm_by_weight(const test::Tensor<T>& x, const test::Tensor<tl::Precise<T>>& weight,
                                     const test::Tensor<tl::Precise<T>>& bias) {
  return tl::layer_norm(x, weight.shape(), weight, bias);
}

TEST_CASE("pools and interpolation agree with PyTorch") {
  test::for_each_float([&]<class T>() {
    CHECK_AS_PYTORCH("max_pool1d", nn::MaxPool1d{3, 2, 1}(c[0]));
    CHECK_AS_PYTORCH("max_pool2d", nn::MaxPool2d{{2, 3}, tl::Size2(1, 2), 1}(c[0]));
    CHECK_AS_PYTORCH("avg_pool1d", nn::AvgPool1d{3, 2, 1, c.get("counts") != 0}(c[0]));
    CHECK_AS_PYTORCH("avg_pool2d", nn::AvgPool2d{{2, 3}, tl::Size2(1, 2), 1, false}(c[0]));
    CHECK_AS_PYTORCH("adaptive_avg_pool1d", nn::AdaptiveAvgPool1d{3}(c[0]));
    CHECK_AS_PYTORCH("adaptive_avg_pool2d", nn::AdaptiveAvgPool2d{{2, 4}}(c[0]));
    CHECK_AS_PYTORCH("adaptive_max_pool1d", nn::AdaptiveMaxPool1d{3}(c[0]));
    CHECK_AS_PYTORCH("adaptive_max_pool2d", nn::AdaptiveMaxPool2d{{2, 4}}(c[0]));
    CHECK_AS_PYTORCH("interpolate",
                     tl::interpolate(c[0], {c.wholes("size"), c.list("scale"),
                                            c.template get<tl::InterpolateMode>("linear"), c.get("corners") != 0}));
  });
}

TEST_CASE("norms agree with PyTorch") {
  test::for_each_float([&]<class T>() {
    CHECK_AS_PYTORCH("layer_norm", layer_norm_by_weight(c[0], c.precise(1), c.precise(2)));
    CHECK_AS_PYTORCH("bare_layer_norm", tl::layer_norm(c[0], {19}, {}, {}, 0.5));
    CHECK_AS_PYTORCH("bare_group_norm", tl::group_norm(c[0], 2));
    CHECK_AS_PYTORCH("local_response_norm", nn::LocalResponseNorm{c.get("size"), 0.5, 0.75, 2}(c[0]));
    CHECK_AS_PYTORCH("LayerNorm", c.loaded(nn::LayerNorm<T, Device>(3, {1e-5, true, false}))(c[0]));
    CHECK_AS_PYTORCH("RmsNorm", c.loaded(nn::RmsNorm<T, Device>(3, {0.125}))(c[0]));
    CHECK_AS_PYTORCH("GroupNorm", c.loaded(nn::GroupNorm<T, Device>(2, 4))(c[0]));
    CHECK_AS_PYTORCH("BatchNorm", c.loaded(nn::BatchNorm<T, Device>(2))(c[0]));
  });
}

TEST_CASE("layers take PyTorch's weights, and agree with it") {
  test::for_each_float([&]<class T>() {
    using Linear = nn::Linear<T, Device>;
    CHECK_AS_PYTORCH("matmul", tl::matmul(c[0], c[1]));
    CHECK_AS_PYTORCH("Linear", c.loaded(Linear(3, 2))(c[0]));
    CHECK_AS_PYTORCH("Conv1d", c.loaded(nn::Conv1d<T, Device>(4, 2, {3, 2, 2, 2, 2}))(c[0]));
    CHECK_AS_PYTORCH("Conv2d", c.loaded(nn::Conv2d<T, Device>(2, 3, {{3, 2}, {2, 1}, 1}))(c[0]));
    CHECK_AS_PYTORCH("depthwise", c.loaded(nn::Conv2d<T, Device>(3, 3, {3, {1, 2}, 1, 1, 3}))(c[0]));
    CHECK_AS_PYTORCH("ConvTranspose1d", c.loaded(nn::ConvTranspose1d<T, Device>(4, 2, {3, 2, 1, 1, 2, true, 2}))(c[0]));
    CHECK_AS_PYTORCH("ConvTranspose2d",
                     c.loaded(nn::ConvTranspose2d<T, Device>(2, 1, {{3, 2}, {2, 3}, {1, 0}, {0, 2}}))(c[0]));
    CHECK_AS_PYTORCH("Embedding", c.loaded(nn::Embedding<T, Device>(4, 3, {-1}))(c.index(0)));
    using Stack = nn::Sequential<Linear, nn::Gelu, nn::Prelu<T, Device>, nn::Glu, Linear>;
    CHECK_AS_PYTORCH_WITHIN(5, "Sequential", c.loaded(Stack({3, 4}, {}, nn::Prelu<T, Device>(4), {}, {2, 1}))(c[0]));
    CHECK_AS_PYTORCH_WITHIN(4, "Gru", c.loaded(nn::Gru<T, Device>(3, 4, {1, true, 0, true}))(c[0]));
    CHECK_AS_PYTORCH_WITHIN(4, "Lstm", c.loaded(nn::Lstm<T, Device>(3, 4, {1, true, 0, true}))(c[0]));
    CHECK_AS_PYTORCH_WITHIN(4, "Rnn", c.loaded(nn::Rnn<T, Device>(3, 4, {.bidirectional = true}))(c[0]));
  });
}

TEST_CASE("pools, interpolation and norms treat each utterance by itself") {
  using test::check_by_utterance;
  check_by_utterance([](const auto& x) { return tl::avg_pool1d(x, 3, {2, 1, false}); }, {3}, {3, 0, 1, 4});
  check_by_utterance([](const auto& x) { return tl::avg_pool2d(x, {3, 2}); }, {4, 2}, {1, 0, 0, 2});
  check_by_utterance([](const auto& x) { return tl::adaptive_avg_pool1d(x, 3); }, {3}, {3, 0, 3, 3});
  check_by_utterance([](const auto& x) { return tl::adaptive_max_pool2d(x, {3, 2}); }, {3, 2}, {3, 0, 3, 3});
  check_by_utterance([](const auto& x) { return tl::interpolate(x, {{}, {1.5}, tl::InterpolateMode::linear}); }, {3},
                     {7, 0, 3, 10});
  check_by_utterance([](const auto& x) { return tl::local_response_norm(x, 3, {1, 0.5, 2}); }, {4});

  const test::Inputs affine{test::smooth_sample({4}, 1), test::smooth_sample({4}, 2)};
  const auto check = [](const test::PaddedFunction& f, const test::Inputs& weights,
                        const std::vector<std::int32_t>& lengths) {
    test::check_utterances_are_independent(f, {3, 15, 2, 4}, {15, 0, 1}, lengths, weights);
  };
  check([](const auto& x, const auto& w) { return tl::layer_norm(x, {4}, w[0], w[1]); }, affine, {15, 0, 1});
  check([](const auto& x, const auto& w) { return tl::rms_norm(x, {4}, w[0]); }, {affine[0]}, {15, 0, 1});
  check([](const auto& x, const auto& w) { return tl::group_norm(x, 2, w[0], w[1], 0); }, affine, {15, 0, 1});
  const test::Inputs filters{test::smooth_sample({4, 4, 3, 3}, 3), affine[1]};
  check([](const auto& x, const auto& w) { return tl::conv_transpose2d(x, w[0], w[1], {2, 1, {1, 0}}); }, filters,
        {30, 0, 2});
  check([](const auto& x, const auto& w) { return tl::conv_transpose2d(x, w[0], w[1], {1, {2, 0}}); }, filters,
        {13, 0, 0});
  check([](const auto& x, const auto& w) { return tl::conv2d(x, w[0], w[1], {{2, 1}, 1, 1, 4}); },
        {test::smooth_sample({4, 1, 3, 3}, 4), affine[1]}, {8, 0, 1});
}

TEST_CASE("a wide depthwise convolution equals a dense one with a diagonal weight") {
  const test::Inputs inputs{test::smooth_sample({2, 9, 37}, 1), test::smooth_sample({37, 1, 5}, 2),
                            test::smooth_sample({37}, 3)};
  const auto depthwise = [](const test::Inputs& x) {
    return tl::conv1d(x[0], x[1], x[2],
                      {.dilation = 2, .groups = 37, .causal = true, .activation = tl::Activation::relu});
  };
  const auto dense = inputs[1] * tl::eye<double, Device>(37).unsqueeze(2);
  CHECK_CLOSE(depthwise(inputs),
              test::doubles(tl::relu(tl::conv1d(inputs[0], dense, inputs[2], {.dilation = 2, .causal = true}))));
  test::check_gradient(depthwise, inputs);
}

TEST_CASE("Sequential hands on lengths, training mode and frozen weights") {
  nn::Sequential model{nn::Linear<double, Device>(3, 3), nn::Dropout{}, nn::Silu{}, nn::LayerNorm<double, Device>(3)};
  nn::set_training(model, false);
  nn::requires_grad_(model.get<0>(), false);
  test::check_by_utterance([&](const auto& x) { return model(x); }, {3});
  CHECK(!model.get<0>().weight.grad().defined());
  CHECK(model.get<3>().weight.grad().defined());
}

TEST_CASE("a parameter takes new values in place, joins tensors, and may live in a map") {
  std::map<std::string, nn::Parameter<double, Device>> weights;
  auto& weight = weights["token"] = tl::ones<double, Device>({1, 2});
  const test::Tensor<double> held = weight;
  weight = weight * 3;
  CHECK_CLOSE(held, {3, 3});
  CHECK_ERROR(weight = held.flatten(),
              "Parameter: [1, 2] cannot take the values [2]; assign a new nn::Parameter, before any optimizer is made");
  const auto [first, second] = tl::chunk<2>(tl::cat({weight, tl::zeros_like(held)}));
  tl::sum(first - second).backward();
  CHECK_CLOSE(held.grad(), {1, 1});
  nn::for_each_parameter(weights, [](const std::string& key, const auto&) { CHECK(key == "token"); });
  CHECK(nn::count_parameters(weights) == 2);
  CHECK_CLOSE(nn::Upsample{.scale_factor = 2}(nn::Softmax{}(weight).unsqueeze(0)), {0.5, 0.5, 0.5, 0.5});
}

TEST_CASE("pools and norms name what does not fit") {
  const auto x = test::sample<double>({2, 3, 4}, 1);
  CHECK_ERROR(tl::avg_pool1d(x, 4), "avg_pool1d: axis 1 of input [2, 3, 4] would give 0 outputs");
  CHECK_ERROR(tl::avg_pool2d(x, 2), "avg_pool2d: input [2, 3, 4] is not [batch, height, width, channels]");
  CHECK_ERROR(tl::interpolate(x, {.scale_factor = {-1}}),
              "interpolate: axis 1 of [2, 3, 4] cannot take the scale_factor -1");
  CHECK_ERROR(tl::layer_norm(x, {3}), "layer_norm: the features of input [2, 3, 4] do not end in [3]");
  CHECK_ERROR(tl::layer_norm(x, {4}, x), "layer_norm: the weight must be [4], not [2, 3, 4]");
  CHECK_ERROR(tl::group_norm(x, 3), "group_norm: input [2, 3, 4] has no last axis of channels for 3 groups");
  CHECK_ERROR(tl::conv_transpose1d(x, x),
              "conv_transpose1d: weight [2, 3, 4] is not [inputs, outputs / groups, kernel sizes] for input [2, 3, 4] "
              "and 1 group");
}

}  // namespace reference_test
