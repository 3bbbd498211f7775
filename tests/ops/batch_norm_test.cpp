#include <tensorlab/ops/batch_norm.hpp>
#include <tensorlab/ops/elementwise.hpp>

#include "support/padded.hpp"

namespace {

template <class T>
void check_batch_norm(const tl::Shape& shape) {
  using A = tl::Precise<T>;
  INFO(shape);
  const std::int64_t channels = shape.back();
  const std::int64_t rows = shape.numel() / channels;
  const auto x = test::sample<T>(shape, 1).requires_grad_();
  const auto weight = test::sample<A>({channels}, 2).requires_grad_();
  const auto bias = test::sample<A>({channels}, 3).requires_grad_();
  const auto running_mean = tl::zeros<A, test::Device>({channels});
  const auto running_var = tl::ones<A, test::Device>({channels});
  const auto y = tl::batch_norm(x, running_mean, running_var, weight, bias, {.training = true, .momentum = 0.25});
  y.backward(test::sample<T>(shape, 4));

  const test::Values in = test::doubles(x);
  const test::Values scale = test::doubles(weight);
  const test::Values shift = test::doubles(bias);
  const test::Values grad = test::sample_values(shape.numel(), 4);
  test::Values trained(in.size()), evaluated(in.size()), grad_input(in.size());
  test::Values means, variances, grad_weight(channels), grad_bias(channels);
  for (std::int64_t c = 0; c < channels; ++c) {
    const auto each = [&](const std::function<void(std::int64_t)>& f) {
      for (std::int64_t i = c; i < shape.numel(); i += channels) f(i);
    };
    double mean = 0;
    double variance = 0;
    each([&](std::int64_t i) { mean += in[i] / rows; });
    each([&](std::int64_t i) { variance += (in[i] - mean) * (in[i] - mean) / rows; });
    means.push_back(0.25 * mean);
    variances.push_back(0.75 + 0.25 * variance * rows / (rows - 1));
    const auto unit = [&](std::int64_t i) { return (in[i] - mean) / std::sqrt(variance + 1e-5); };
    each([&](std::int64_t i) {
      trained[i] = unit(i) * scale[c] + shift[c];
      evaluated[i] = std::max(0.0, (in[i] - means[c]) / std::sqrt(variances[c] + 1e-5) * scale[c] + shift[c]);
      grad_weight[c] += grad[i] * unit(i);
      grad_bias[c] += grad[i];
    });
    each([&](std::int64_t i) {
      grad_input[i] =
          (grad[i] - (grad_bias[c] + unit(i) * grad_weight[c]) / rows) * scale[c] / std::sqrt(variance + 1e-5);
    });
  }
  CHECK_CLOSE(y, trained);
  CHECK_CLOSE(running_mean, means);
  CHECK_CLOSE(running_var, variances);
  CHECK_CLOSE(x.grad(), grad_input);
  CHECK_CLOSE(weight.grad(), grad_weight);
  CHECK_CLOSE(bias.grad(), grad_bias);
  CHECK_CLOSE(tl::batch_norm(x, running_mean, running_var, weight, bias, {.activation = tl::Activation::relu}),
              evaluated);
}

}  // namespace

TEST_CASE("batch_norm, its statistics and its gradients equal the definition in each dtype") {
  test::for_each_dtype<tl::op::BatchNorm>([&]<class T>() {
    check_batch_norm<T>({3, 13, 5, 16});
    check_batch_norm<T>({9, 37});
  });
}

TEST_CASE("batch_norm is right over many rows and threads" * doctest::test_suite("large")) {
  check_batch_norm<float>({4, 300, 50, 12});
}

TEST_CASE("batch_norm passes a gradient check in both modes, with NaN in the padding") {
  const std::vector<std::int64_t> lengths{5, 0, 2};
  for (const bool training : {true, false}) {
    const auto f = [&](const test::Inputs& in) {
      const tl::Padded x{in[0], test::longs(lengths)};
      return tl::batch_norm(x, test::sample<double>({3}, 4), tl::full<double, test::Device>({3}, 2), in[1], in[2],
                            {.training = training, .activation = tl::Activation::relu})
          .values();
    };
    test::check_gradient(f, {test::with_nan_padding(test::smooth_sample({3, 6, 2, 3}, 1), lengths),
                             test::smooth_sample({3}, 2), test::smooth_sample({3}, 3)});
  }
}

TEST_CASE("batch_norm keeps utterances apart in evaluation") {
  const auto f = [](const auto& x, const test::Inputs& w) {
    return tl::batch_norm(x, test::sample<double>({4}, 4), tl::full<double, test::Device>({4}, 2), w[0], w[1]);
  };
  test::check_utterances_are_independent(f, {3, 6, 4}, {2, 0, 6}, {2, 0, 6},
                                         {test::smooth_sample({4}, 2), test::smooth_sample({4}, 3)});
}

TEST_CASE("batch_norm counts real frames only: 1 3 and 1 3 1 3 have mean 2 and variance 1") {
  const double nan = test::not_a_number;
  const tl::Padded x{test::make<float>({1, 3, nan, nan, nan, 1, 3, 1, 3, nan}, {2, 5, 1}), test::longs({2, 4})};
  const auto mean = tl::zeros<float, test::Device>({1});
  const auto variance = tl::zeros<float, test::Device>({1});
  const auto y = tl::batch_norm(x, mean, variance, {}, {}, {.training = true, .momentum = 1});
  CHECK_CLOSE(y.values(), {-1, 1, 0, 0, 0, -1, 1, -1, 1, 0});
  CHECK_CLOSE(mean, {2});
  CHECK_CLOSE(variance, {6.0 / 5});  // the running variance is the unbiased one
}

TEST_CASE("batch_norm turns silence and a constant 1000 into zeros, and keeps a small variance about a large mean") {
  test::Values values;
  test::Values expected;
  for (int row = 0; row < 300; ++row) {
    const double sign = row % 2 == 0 ? 1 : -1;
    values.insert(values.end(), {0, 1000, 10000 + sign / 8});
    expected.insert(expected.end(), {0, 0, sign / 8 / std::sqrt(1.0 / 64 + 1e-5)});
  }
  CHECK_CLOSE(tl::batch_norm(test::make<float>(values, {300, 3}), {}, {}, {}, {}, {.training = true}), expected);
}

TEST_CASE("batch_norm's running statistics survive a batch that is empty, or not finite") {
  const auto mean = test::make<float>({4, 4}, {2});
  const auto variance = test::make<float>({2, 2}, {2});
  const tl::Padded silent{test::sample<float>({2, 3, 2}, 1), test::longs({0, 0})};
  CHECK_CLOSE(tl::batch_norm(silent, mean, variance, {}, {}, {.training = true}).values(), test::Values(12));
  const auto broken = test::make<float>({1, 1, test::not_a_number, std::numeric_limits<double>::infinity()}, {2, 2});
  (void)tl::batch_norm(broken, mean, variance, {}, {}, {.training = true});
  CHECK_CLOSE(mean, {4, 4});
  CHECK_CLOSE(variance, {2, 2});
}

TEST_CASE("batch_norm names what does not fit") {
  const auto x = test::sample<float>({2, 3}, 1);
  const auto four = test::sample<float>({4}, 1);
  CHECK(test::error_of([&] { (void)tl::batch_norm(x, four, four); }) ==
        "batch_norm: input [2, 3] has 3 channels, but running_mean is [4]");
  CHECK(test::error_of([&] { (void)tl::batch_norm(x, {}, {}); }) ==
        "batch_norm: give both running_mean and running_var; only training can do without them");
}

TEST_CASE("a later op's backward sees batch_norm's result, which Cpu does not keep for it") {
  const auto held = [] { return tl::memory_stats<test::Device>().allocated_bytes; };
  const test::Padded<float> x{test::sample<float>({2, 500, 8}, 1), test::longs({500, 300})};
  const auto weight = test::sample<float>({8}, 3).requires_grad_();
  const auto normalized = [&] { return tl::batch_norm(x, {}, {}, weight, {}, {.training = true}); };
  const auto factor = test::sample<float>({2, 500, 8}, 2).requires_grad_();
  const test::Values expected = test::doubles(normalized().values());
  const std::int64_t result_bytes = x.shape().numel() * 4;

  const std::int64_t before = held();
  const auto product = normalized() * factor;
  CHECK((held() - before) / result_bytes == (std::is_same_v<test::Device, tl::Cpu> ? 1 : 2));
  product.values().backward(tl::ones_like(factor));
  CHECK(test::doubles(factor.grad()) == expected);

  // Outside the graph it is kept, so that its input may change.
  factor.zero_grad();
  const auto again = normalized().detach() * factor;
  x.values().zero_();
  again.values().backward(tl::ones_like(factor));
  CHECK(test::doubles(factor.grad()) == expected);
}
