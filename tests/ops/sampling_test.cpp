#include <map>
#include <tensorlab/ops/sampling.hpp>
#include <tensorlab/train/graphed.hpp>

#include "support/tensors.hpp"

namespace sampling_test {

using test::Device;
using test::Values;

template <class On>
Values seeded_draws() {
  tl::manual_seed(11);
  Values all = test::doubles(tl::randperm<std::int64_t, On>(500));
  const auto chances = tl::rand<float, On>({301});
  for (const auto& drawn : {tl::bernoulli(chances), tl::bernoulli(chances, 0.5), tl::randint_like(chances, -3, 9)}) {
    for (const double value : test::doubles(drawn)) all.push_back(value);
  }
  return all;
}

TEST_CASE("one seed gives the same permutations and coins on every device") {
  const Values all = seeded_draws<Device>();
  CHECK(all == seeded_draws<tl::Cpu>());
  Values order(all.begin(), all.begin() + 500), each(500);
  std::iota(each.begin(), each.end(), 0);
  CHECK(order != each);
  tl::manual_seed(11);
  CHECK(test::doubles(tl::randperm<std::int16_t, Device>(500)) == order);
  std::sort(order.begin(), order.end());
  CHECK(order == each);
  CHECK(tl::randperm<std::int64_t, Device>(0).shape() == tl::Shape{0});
}

TEST_CASE("all permutations are equally likely") {
  tl::manual_seed(1);
  std::map<Values, int> seen;
  for (int draw = 0; draw < 600; ++draw) ++seen[test::doubles(tl::randperm<std::int64_t, Device>(3))];
  CHECK(seen.size() == 6);
  for (const auto& entry : seen) CHECK(std::abs(entry.second - 100) < 37);  // four standard deviations
}

TEST_CASE("bernoulli draws with each element's probability") {
  tl::manual_seed(2);
  test::for_each_dtype<tl::op::Bernoulli>([&]<class T>() {
    const auto drawn = tl::bernoulli(tl::broadcast_to(test::make<T>({0, 0.25, 1}, {3}), {2000, 3}));
    const Values ones = test::doubles(tl::sum(tl::cast<float>(drawn), 0));
    CHECK(ones[0] == 0);
    CHECK(std::abs(ones[1] - 500) < 80);  // four standard deviations
    CHECK(ones[2] == 2000);
    CHECK_ERROR(tl::bernoulli(test::make<T>({1, test::not_a_number}, {2})),
                "bernoulli: the probability of element 1 is not from 0 to 1");
  });
  const test::Padded<float> x{tl::ones<float, Device>({2, 2}).requires_grad_(), test::longs({2, 1})};
  for (const auto& drawn : {tl::bernoulli(x), tl::bernoulli(x, 1), tl::randint_like(x, 1, 2), tl::normal(x, 0)}) {
    CHECK_CLOSE(drawn.values(), {1, 1, 1, 0});
    CHECK(!drawn.requires_grad());
  }
}

TEST_CASE("normal scales and shifts randn") {
  const auto mean = test::make<double>({1, -2}, {2, 1}), deviation = test::make<double>({0, 1, 3}, {3});
  const auto seeded = [](const std::function<test::Tensor<double>()>& draw) {
    tl::manual_seed(3);
    return draw();
  };
  const auto noise = seeded([] { return tl::randn<double, Device>({2, 3}); });
  CHECK_CLOSE(seeded([&] { return tl::normal(mean, deviation); }), test::doubles(mean + deviation * noise));
  CHECK_CLOSE(seeded([&] { return tl::normal(5, deviation); }), test::doubles(5 + deviation * noise.select(0, 0)));
  CHECK_CLOSE(seeded([&] { return tl::normal<double, Device>(1, 2, {2, 3}); }), test::doubles(1 + 2 * noise));
  CHECK_ERROR(tl::normal(0, mean), "normal: the standard deviation of element 1 is negative or NaN");
  CHECK_ERROR(tl::normal(mean, -1), "normal: the standard deviation must be at least 0, not -1");
}

TEST_CASE("a graph draws and selects anew at each replay") {
  const auto step = [](const test::Tensor<float>& chances) {
    const auto order = tl::cast<float>(tl::randperm<std::int64_t, Device>(300));
    return order * tl::bernoulli(chances) + tl::topk(tl::rand<float, Device>({4200}), 300).values;
  };
  const auto chances = tl::full<float, Device>({300}, 0.5);
  tl::manual_seed(4);
  std::vector<Values> expected(4);
  for (Values& values : expected) values = test::doubles(step(chances));
  auto replayed = tl::train::graphed<Device>(step);
  tl::manual_seed(4);
  for (const Values& values : expected) CHECK(test::doubles(replayed(chances)) == values);
}

TEST_CASE("draws refuse bad arguments") {
  const auto x = tl::ones<float, Device>({2});
  CHECK_ERROR((tl::randperm<std::int64_t, Device>(-1)), "randperm: n must be at least 0, not -1");
  CHECK_ERROR((tl::randperm<std::int8_t, Device>(129)), "randperm: 128 does not fit int8");
  CHECK_ERROR(tl::bernoulli(x, 2), "bernoulli: the probability must be from 0 to 1, not 2");
  CHECK_ERROR(tl::randint_like(x, 0), "randint_like: the range [0, 0) is empty");
  CHECK_ERROR(tl::randint_like(x, 1 << 30), "randint_like: the range [0, 1073741824) does not fit float");
}

}  // namespace sampling_test
