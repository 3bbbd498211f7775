#include <tensorlab/ops/conv1d.hpp>

#include "support/padded.hpp"

namespace {

struct ConvCase {
  tl::Shape input;
  tl::Shape weight;
  tl::Conv2dOptions options;
};

struct ConvReference {
  tl::Shape shape;
  test::Values output, grad_input, grad_weight, grad_bias;
};

/// The definition, with the samples of seeds 1 to 4 as input, weight, bias and the output's gradient.
ConvReference conv_by_definition(const ConvCase& c) {
  const auto& [stride, padding, dilation, groups, activation] = c.options;
  const tl::Shape& in = c.input;
  const tl::Shape& w = c.weight;
  ConvReference r;
  r.shape = {in[0], (in[1] + 2 * padding.height - dilation.height * (w[2] - 1) - 1) / stride.height + 1,
             (in[2] + 2 * padding.width - dilation.width * (w[3] - 1) - 1) / stride.width + 1, w[0]};
  const auto x = test::sample_values(in.numel(), 1);
  const auto weight = test::sample_values(w.numel(), 2);
  const auto bias = test::sample_values(w[0], 3);
  const auto grad = test::sample_values(r.shape.numel(), 4);
  r.grad_input.resize(x.size());
  r.grad_weight.resize(weight.size());
  r.grad_bias.resize(bias.size());
  for (std::int64_t n = 0; n < r.shape.numel(); ++n) {
    const std::int64_t k = n % w[0];
    const std::int64_t pixel = n / w[0];
    double sum = bias[k];
    for (std::int64_t tap = 0; tap < w[2] * w[3]; ++tap) {
      const std::int64_t row =
          pixel / r.shape[2] % r.shape[1] * stride.height + tap / w[3] * dilation.height - padding.height;
      const std::int64_t column = pixel % r.shape[2] * stride.width + tap % w[3] * dilation.width - padding.width;
      if (row < 0 || row >= in[1] || column < 0 || column >= in[2]) continue;
      const std::int64_t b = pixel / r.shape[2] / r.shape[1];
      for (std::int64_t channel = 0; channel < w[1]; ++channel) {
        const std::int64_t at = ((b * in[1] + row) * in[2] + column) * in[3] + k / (w[0] / groups) * w[1] + channel;
        const std::int64_t which = (k * w[1] + channel) * w[2] * w[3] + tap;
        sum += x[at] * weight[which];
        r.grad_input[at] += grad[n] * weight[which];
        r.grad_weight[which] += grad[n] * x[at];
      }
    }
    r.output.push_back(sum);
    r.grad_bias[k] += grad[n];
  }
  return r;
}

template <class T>
void check_conv(const ConvCase& c) {
  INFO(c.input, " with ", c.weight, ", stride ", c.options.stride.string(), ", padding ", c.options.padding.string(),
       ", dilation ", c.options.dilation.string());
  const ConvReference expected = conv_by_definition(c);
  const auto x = test::sample<T>(c.input, 1).requires_grad_();
  const auto weight = test::sample<T>(c.weight, 2).requires_grad_();
  const auto bias = test::sample<T>({c.weight[0]}, 3).requires_grad_();
  const auto y = tl::conv2d(x, weight, bias, c.options);
  REQUIRE(y.shape() == expected.shape);
  // A sum of n products of about 1 reaches the size sqrt(n) on its way, even if it ends near 0.
  const std::int64_t products = y.numel() * weight.numel() / c.weight[0];
  const auto sum_size = [&](const auto& result) {
    return std::sqrt(static_cast<double>(products) / static_cast<double>(result.numel()));
  };
  CHECK_CLOSE(y, expected.output, sum_size(y));
  y.backward(test::sample<T>(y.shape(), 4));
  CHECK_CLOSE(x.grad(), expected.grad_input, sum_size(x));
  CHECK_CLOSE(weight.grad(), expected.grad_weight, sum_size(weight));
  CHECK_CLOSE(bias.grad(), expected.grad_bias);
}

}  // namespace

TEST_CASE("conv2d and its gradients equal the definition in each dtype") {
  const std::vector<ConvCase> cases{
      {{2, 9, 7, 1}, {32, 1, 3, 3}, {.padding = 1}},
      {{2, 9, 6, 16}, {48, 16, 3, 3}, {.padding = 1}},
      {{1, 7, 11, 32}, {16, 32, 3, 3}, {.padding = {0, 3}}},
      {{1, 1, 1, 16}, {16, 16, 3, 3}, {.padding = {1, 2}}},
      {{2, 12, 13, 3}, {5, 3, 5, 4}, {.stride = {2, 3}, .padding = {2, 1}}},
      {{1, 10, 9, 6}, {9, 2, 2, 3}, {.stride = 2, .padding = 3, .dilation = {3, 2}, .groups = 3}},
      {{1, 6, 5, 4}, {8, 1, 3, 3}, {.padding = 1, .groups = 4}},
      {{3, 7, 7, 5}, {3, 5, 1, 1}, {.stride = 3}},
      {{1, 4, 3, 70}, {19, 70, 2, 2}, {}},
  };
  test::for_each_dtype<tl::op::Conv>([&]<class T>() {
    for (const ConvCase& c : cases) check_conv<T>(c);
  });
}

TEST_CASE("conv2d equals the definition on random geometries") {
  tl::set_allow_tf32(false);
  std::mt19937 bits(7);
  const auto draw = [&](std::int64_t low, std::int64_t high) -> std::int64_t {
    return low + bits() % (high - low + 1);
  };
  for (int trial = 0; trial < 40; ++trial) {
    const std::int64_t groups = draw(1, 2);
    const tl::Shape weight{groups * draw(1, 9), draw(1, 4), draw(1, 4), draw(1, 4)};
    const tl::Conv2dOptions options{
        {draw(1, 4), draw(1, 4)}, {draw(0, 4), draw(0, 4)}, {draw(1, 3), draw(1, 3)}, groups};
    const auto size = [&](std::int64_t kernel, std::int64_t padding, std::int64_t dilation) {
      return std::max<std::int64_t>(1, (kernel - 1) * dilation + 1 - 2 * padding) + draw(0, 5);
    };
    check_conv<float>({{draw(1, 2), size(weight[2], options.padding.height, options.dilation.height),
                        size(weight[3], options.padding.width, options.dilation.width), groups * weight[1]},
                       weight,
                       options});
  }
}

TEST_CASE("depthwise conv2d equals the definition along rows and down a single column") {
  tl::set_allow_tf32(false);
  check_conv<float>({{2, 3, 16, 67}, {67, 1, 3, 3}, {.padding = 1, .groups = 67}});
  check_conv<float>({{1, 3, 31, 3}, {3, 1, 2, 3}, {.stride = 2, .padding = {3, 4}, .dilation = {1, 2}, .groups = 3}});
  check_conv<float>({{2, 23, 1, 18}, {18, 1, 5, 1}, {.padding = {4, 0}, .dilation = {2, 1}, .groups = 18}});
  check_conv<float>({{2, 25, 3, 2}, {2, 1, 3, 3}, {.stride = {3, 1}, .groups = 2}});
  check_conv<float>({{2, 15, 1, 2}, {2, 1, 2, 2}, {.padding = 1, .groups = 2}});
}

TEST_CASE("conv2d is right across blocks and threads" * doctest::test_suite("large")) {
  tl::set_allow_tf32(false);
  const int threads = tl::get_num_threads();
  tl::set_num_threads(3);
  check_conv<float>({{3, 45, 37, 32}, {64, 32, 3, 3}, {.padding = 1}});
  check_conv<float>({{2, 40, 450, 2}, {20, 2, 3, 5}, {.stride = {2, 1}, .padding = 1}});
  check_conv<float>({{1, 9, 2, 400}, {5, 400, 3, 1}, {}});
  check_conv<float>({{2, 19, 53, 40}, {40, 1, 3, 3}, {.padding = 1, .groups = 40}});
  tl::set_num_threads(threads);
}

TEST_CASE("conv2d passes a numerical gradient check, with a fused relu and with either gradient alone") {
  for (const std::int64_t channels : {3, 8}) {
    const tl::Conv2dOptions options{.padding = 1, .activation = tl::Activation::relu};
    const test::Inputs all{test::smooth_sample({2, 6, 5, channels}, 1), test::smooth_sample({8, channels, 3, 3}, 2),
                           test::smooth_sample({8}, 3)};
    test::check_gradient([&](const test::Inputs& in) { return tl::conv2d(in[0], in[1], in[2], options); }, all);
    test::check_gradient([&](const test::Inputs& in) { return tl::conv2d(in[0], all[1], options); }, {all[0]});
    test::check_gradient([&](const test::Inputs& in) { return tl::conv2d(all[0], in[0], {}, options); }, {all[1]});

    test::Values expected = test::doubles(tl::conv2d(all[0], all[1], all[2], {.padding = 1}));
    for (double& value : expected) value = std::max(value, 0.0);
    CHECK_CLOSE(tl::conv2d(all[0], all[1], all[2], options), expected);
  }
}

TEST_CASE("conv2d reads views that are strided or start between vectors") {
  tl::set_allow_tf32(false);
  const auto weight = test::sample<float>({16, 16, 3, 3}, 2);
  const auto shifted = test::sample<float>({1 + 5 * 4 * 16}, 1).slice(0, 1, 999).reshape({1, 5, 4, 16});
  CHECK_CLOSE(tl::conv2d(shifted, weight), test::doubles(tl::conv2d(shifted.clone(), weight)));
  const auto turned = shifted.transpose(1, 2);
  CHECK_CLOSE(tl::conv2d(turned, weight), test::doubles(tl::conv2d(turned.contiguous(), weight)));
}

TEST_CASE("conv2d with a bias and a relu passes NaN on and leaves the padding zero, wherever the bias starts") {
  test::for_each_dtype<tl::op::Conv>([]<class T>() {
    const tl::Padded x{test::make<T>({1, test::not_a_number, -1, 7}, {1, 4, 1, 1}), test::longs({3})};
    const auto weight = test::make<T>({2, -2}, {2, 1, 1, 1});
    const auto shifted = test::make<T>({0, 1, 0.5}, {3}).slice(0, 1, 3);
    for (const auto& bias : {shifted.clone(), shifted}) {
      CHECK_CLOSE(tl::conv2d(x, weight, bias, {.activation = tl::Activation::relu}).values(),
                  {3, 0, test::not_a_number, test::not_a_number, 0, 2.5, 0, 0});
    }
  });
}

// With 64 channels, cuDNN takes its fused kernels for tensor cores.
TEST_CASE("conv2d with a bias and a relu passes NaN on at 64 channels") {
  test::for_each_dtype<tl::op::Conv>([]<class T>() {
    constexpr std::int64_t channels = 64, side = 8, size = side * side * channels;
    test::Values values(2 * size, 1);
    values[(3 * side + 3) * channels + 5] = test::not_a_number;
    const auto x = test::make<T>(values, {2, side, side, channels});
    const auto bias = test::sample<T>({channels}, 3);
    for (const bool tf32 : {true, false}) {
      tl::set_allow_tf32(tf32);
      for (const std::int64_t kernel : {1, 3}) {
        INFO("TF32 ", tf32, ", kernel ", kernel);
        const auto weight = test::sample<T>({channels, channels, kernel, kernel}, 2);
        const auto y = tl::conv2d(x, weight, bias, {.padding = kernel / 2, .activation = tl::Activation::relu});
        const auto count_nan = [](const test::Tensor<T>& part) {
          return std::ranges::count_if(test::doubles(part), [](double value) { return std::isnan(value); });
        };
        const std::int64_t first = 3 - kernel / 2;
        CHECK(count_nan(y.select(0, 0).slice(0, first, first + kernel).slice(1, first, first + kernel)) ==
              kernel * kernel * channels);
        CHECK(count_nan(y.select(0, 1)) == 0);
      }
    }
  });
}

TEST_CASE("conv2d keeps utterances apart") {
  const auto check = [](const tl::Shape& weight, tl::Conv2dOptions options, const std::vector<std::int32_t>& lengths) {
    test::check_utterances_are_independent(
        [&](const auto& x, const test::Inputs& w) { return tl::conv2d(x, w[0], w[1], options); }, {4, 11, 5, weight[1]},
        {11, 0, 6, 2}, lengths, {test::smooth_sample(weight, 3), test::smooth_sample({weight[0]}, 4)});
  };
  check({8, 8, 3, 3}, {.padding = 1, .activation = tl::Activation::relu}, {11, 0, 6, 2});
  check({8, 8, 3, 3}, {}, {9, 0, 4, 0});
  check({3, 2, 4, 2}, {.stride = 2, .padding = {3, 0}}, {7, 0, 5, 3});
}

TEST_CASE("two unpadded convolutions of kernel 3 and stride 2 turn lengths 100 and 37 into 24 and 8") {
  const auto weight = test::sample<float>({1, 1, 3, 1}, 1);
  const tl::Padded x{test::sample<float>({2, 100, 1, 1}, 2), test::longs({100, 37})};
  const auto y = tl::conv2d(tl::conv2d(x, weight, {.stride = 2}), weight, {.stride = 2});
  CHECK(y.lengths().to_vector() == std::vector{24, 8});
  CHECK(y.size(1) == 24);
}

TEST_CASE("conv2d of an empty batch is empty, and gives its weight a zero gradient") {
  const auto weight = test::sample<float>({16, 16, 3, 3}, 1).requires_grad_();
  const auto y = tl::conv2d(tl::zeros<float, test::Device>({0, 4, 4, 16}), weight);
  CHECK(y.shape() == tl::Shape{0, 2, 2, 16});
  y.backward(y.detach());
  CHECK_CLOSE(weight.grad(), test::Values(weight.numel()));
}

TEST_CASE("conv1d slides over time, and a causal one sees no later frame") {
  const auto x = test::make<double>({1, 2, 3, 4, 5}, {1, 5, 1});
  const auto weight = test::make<double>({100, 10, 1}, {1, 1, 3});
  CHECK_CLOSE(tl::conv1d(x, weight), {123, 234, 345});
  CHECK_CLOSE(tl::conv1d(x, weight, {.stride = 2, .padding = 1}), {12, 234, 450});
  CHECK_CLOSE(tl::conv1d(x, weight, {.causal = true}), {1, 12, 123, 234, 345});
  CHECK_CLOSE(tl::conv1d(x, weight, {.stride = 2, .dilation = 2, .causal = true}), {1, 13, 135});
  CHECK(test::error_of([&] { (void)tl::conv1d(x.reshape({1, 1, 5}), weight); }) ==
        "conv1d: input [1, 1, 5] has 5 channels, but weight [1, 1, 3] expects 1; channels go last, so if they are on "
        "axis 1, pass x.permute({0, 2, 1})");

  const tl::Conv1dOptions options{.stride = 2, .groups = 2, .causal = true, .activation = tl::Activation::relu};
  const test::Inputs weights{test::smooth_sample({4, 3, 3}, 3), test::smooth_sample({4}, 4)};
  test::check_utterances_are_independent(
      [&](const auto& in, const test::Inputs& w) { return tl::conv1d(in, w[0], w[1], options); }, {4, 8, 6},
      {8, 0, 5, 1}, {4, 0, 3, 1}, weights);
  test::check_gradient([&](const test::Inputs& in) { return tl::conv1d(in[0], in[1], in[2], options); },
                       {test::smooth_sample({2, 7, 6}, 1), weights[0], weights[1]});
}

TEST_CASE("conv2d names what does not fit") {
  const auto error = [](const tl::Shape& input, const tl::Shape& weight, tl::Conv2dOptions options = {}) {
    return test::error_of<tl::ShapeError>(
        [&] { (void)tl::conv2d(test::sample<float>(input, 1), test::sample<float>(weight, 2), options); });
  };
  CHECK(error({4, 6, 2, 1}, {32, 3, 3, 3}) ==
        "conv2d: input [4, 6, 2, 1] has 1 channel, but weight [32, 3, 3, 3] expects 3");
  CHECK(error({6, 2, 1}, {1, 1, 1, 1}) == "conv2d: input [6, 2, 1] is not [batch, height, width, channels]");
  CHECK(error({1, 2, 5, 1}, {1, 1, 3, 3}) ==
        "conv2d: input [1, 2, 5, 1] with padding (0, 0) is smaller than the window (3, 3)");
  CHECK(error({1, 5, 5, 1}, {1, 1, 3, 3}, {.stride = 0}) == "conv2d: stride (0, 0) must be at least 1 and below 2^31");
  CHECK(error({1, 5, 5, 2}, {3, 1, 1, 1}, {.groups = 2}) ==
        "conv2d: the 3 outputs of weight [3, 1, 1, 1] do not divide into 2 groups");
  const auto one = test::sample<float>({1, 1, 1, 1}, 1);
  CHECK(test::error_of([&] { (void)tl::conv2d(one, one, test::sample<float>({2}, 1)); }) ==
        "conv2d: weight [1, 1, 1, 1] needs a bias [1], not [2]");
}
