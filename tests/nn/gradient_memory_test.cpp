// An op writes a parameter's gradient in place only where nobody could tell.
#include <tensorlab/autograd/grad.hpp>
#include <tensorlab/nn/linear.hpp>

#include "support/against_cpu.hpp"

namespace gradient_memory_test {

using test::Values;

struct Fixture {
  tl::nn::Linear<double, test::Device> layer{1, 1};

  Fixture() { layer.weight = test::make<double>({3}, {1, 1}); }
  [[nodiscard]] test::Tensor<double> of(double x) const { return layer(test::make<double>({x}, {1, 1})); }
  [[nodiscard]] Values gradient() const { return test::doubles(layer.weight.grad()); }
};

TEST_CASE_FIXTURE(Fixture, "a layer that is used once copies no gradient, and keeps its memory") {
  const auto first = of(2);
  CHECK(test::launches_of("Copy", [&] { first.backward(); }) == 0);
  CHECK(gradient() == Values{2});
  const double* const place = layer.weight.grad().data();
  tl::nn::zero_grad(layer);
  of(5).backward();
  CHECK(gradient() == Values{5});
  CHECK(layer.weight.grad().data() == place);
}

TEST_CASE_FIXTURE(Fixture, "gradients still add up within a pass and over passes") {
  (of(2) + of(5)).backward();
  CHECK(gradient() == Values{7});
  of(1).backward();
  CHECK(gradient() == Values{8});
}

TEST_CASE_FIXTURE(Fixture, "a gradient that someone holds keeps its values, and grad leaves the parameter's alone") {
  of(2).backward();
  const auto held = layer.weight.grad();
  tl::nn::zero_grad(layer);
  const auto asked = tl::grad(of(4), std::vector<test::Tensor<double>>{layer.weight});
  of(5).backward();
  CHECK(test::doubles(held) == Values{2});
  CHECK(test::doubles(asked[0]) == Values{4});
  CHECK(gradient() == Values{5});
}

}  // namespace gradient_memory_test
