#include <cmath>
#include <tensorlab/nn/init.hpp>
#include <tensorlab/nn/module.hpp>
#include <tensorlab/ops/matmul.hpp>
#include <tensorlab/ops/statistics.hpp>

#include "support/tensors.hpp"

namespace {

namespace init = tl::nn::init;
using InitWeight = tl::nn::Parameter<double, test::Device>;

test::Values scaled_draws(const test::Tensor<double>& draws, double scale, double shift) {
  test::Values values = test::doubles(draws);
  for (double& value : values) value = value * scale + shift;
  return values;
}

TEST_CASE("initialisers scale the generator's draws by PyTorch's formulas, whatever the strides") {
  const tl::Shape shape{4, 5, 3, 2};  // fan_in 30, fan_out 24
  tl::manual_seed(2);
  const auto uniform = tl::rand<double, test::Device>(shape);
  tl::manual_seed(2);
  const auto normal = tl::randn<double, test::Device>(shape);

  const InitWeight plain(tl::empty<double, test::Device>(shape));
  const InitWeight channels_last(tl::empty<double, test::Device>({4, 3, 2, 5}).permute({0, 3, 1, 2}));
  for (const InitWeight* weight : {&plain, &channels_last}) {
    const auto after = [&](const auto& initialise) {
      tl::manual_seed(2);
      initialise(*weight);
      return weight->detach();
    };
    const auto within = [&](double bound) { return scaled_draws(uniform, 2 * bound, -bound); };
    CHECK_CLOSE(after([](auto& w) { init::uniform_(w, -1, 3); }), scaled_draws(uniform, 4, -1));
    CHECK_CLOSE(after([](auto& w) { init::normal_(w, 5, 2); }), scaled_draws(normal, 2, 5));
    CHECK_CLOSE(after([](auto& w) { init::kaiming_normal_(w); }), scaled_draws(normal, std::sqrt(2.0 / 30), 0));
    CHECK_CLOSE(after([](auto& w) { init::kaiming_normal_(w, {.mode = init::FanMode::fan_out}); }),
                scaled_draws(normal, std::sqrt(2.0 / 24), 0));
    CHECK_CLOSE(after([](auto& w) { init::kaiming_uniform_(w, {.a = std::sqrt(5.0)}); }), within(1 / std::sqrt(30.0)));
    CHECK_CLOSE(after([](auto& w) { init::xavier_uniform_(w, 2); }), within(2 * std::sqrt(6.0 / 54)));
    CHECK(weight->requires_grad());
  }
}

TEST_CASE("an initialiser writes only to its view, and counts as a change in place") {
  const auto x = tl::zeros<double, test::Device>({2, 3});
  const tl::Saved saved("earlier", x);
  init::uniform_(x.select(1, 1), 2, 2);
  CHECK_CLOSE(x, {0, 2, 0, 0, 2, 0});
  CHECK_THROWS_AS(*saved, tl::Error);
}

TEST_CASE("initialisers refuse what has no meaning") {
  const auto x = tl::zeros<double, test::Device>({3});
  CHECK(test::error_of([&] { init::uniform_(x, 2, 1); }) == "uniform_: [2, 1) is not a finite range");
  CHECK(test::error_of([&] { init::normal_(x, 0, -1); }) ==
        "normal_: no normal distribution has mean 0 and standard deviation -1");
  CHECK(test::error_of<tl::ShapeError>([&] { init::kaiming_normal_(x); }) ==
        "kaiming_normal_: a weight must be [out, in, ...], not [3]");
  CHECK_NOTHROW(init::kaiming_uniform_(tl::zeros<double, test::Device>({3, 0})));
}

TEST_CASE("trunc_normal_ has the moments of its distribution, far in a tail too") {
  const InitWeight x = tl::zeros<double, test::Device>({400});
  const auto check = [&](double low, double high, double mean, double deviation) {
    init::trunc_normal_(x, 0, 1, low, high);
    const test::Values values = test::doubles(x);
    CHECK(std::ranges::min(values) >= low);
    CHECK(std::ranges::max(values) <= high);
    CHECK(std::abs(std::accumulate(values.begin(), values.end(), 0.0) / 400 - mean) < 4 * deviation / 20);
  };
  tl::manual_seed(0);
  check(0, HUGE_VAL, std::sqrt(2 / std::numbers::pi), 0.61);
  check(10, 11, 10.098, 0.1);
}

TEST_CASE("xavier_normal_ has Glorot's variance, and ones_ overwrites it") {
  const InitWeight weight = tl::zeros<double, test::Device>({30, 70});
  tl::manual_seed(0);
  init::xavier_normal_(weight, 2);
  CHECK(std::abs(tl::var(weight).item() / (4 * 2.0 / 100) - 1) < 0.12);
  init::ones_(weight);
  CHECK(tl::sum(weight).item() == 2100);
}

TEST_CASE("orthogonal_ makes the rows or the columns orthogonal, whichever are fewer") {
  for (const tl::Shape& shape : {tl::Shape{2, 3, 2}, tl::Shape{5, 2}}) {
    const InitWeight weight = tl::zeros<double, test::Device>(shape);
    init::orthogonal_(weight, 3);
    const auto rows = shape[0] == 2 ? weight.flatten(1) : weight.transpose(0, 1);
    CHECK_CLOSE(tl::matmul(rows, rows.transpose(0, 1)), {9, 0, 0, 9});
  }
}

}  // namespace
