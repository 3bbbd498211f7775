#include <tensorlab/ops/cat.hpp>

#include "support/padded.hpp"

TEST_CASE("cat and stack join strided and empty parts of every dtype") {
  test::for_each_dtype<tl::op::Copy>([&]<class T>() {
    const auto a = test::make<T>({1, 1, 0, 1}, {2, 2});
    CHECK_CLOSE(tl::cat({a, a.slice(1, 0, 0), a.transpose(0, 1)}, -1), {1, 1, 1, 0, 0, 1, 1, 1});
  });
  const auto row = test::make<double>({1, 2}, {2});
  const auto other = test::make<double>({3, 4}, {2});
  CHECK_CLOSE(tl::stack({row, other}), {1, 2, 3, 4});
  CHECK_CLOSE(tl::stack({row, other}, 1), {1, 3, 2, 4});
}

TEST_CASE("split and chunk cut as PyTorch's do") {
  const auto sizes = [](const std::vector<test::Tensor<double>>& parts) {
    tl::Shape each;
    for (const auto& part : parts) each.push_back(part.size(0));
    return each;
  };
  const auto x = test::make<double>({1, 2, 3, 4, 5}, {5});
  CHECK(sizes(tl::split(x, 2)) == tl::Shape{2, 2, 1});
  CHECK(sizes(tl::chunk(x, 4)) == tl::Shape{2, 2, 1});
  CHECK(sizes(tl::chunk(x.slice(0, 0, 0), 2)) == tl::Shape{0, 0});
  CHECK_CLOSE(tl::split_with_sizes(x, {1, 0, 4})[2], {2, 3, 4, 5});
}

TEST_CASE("cat, stack and split pass a gradient check, and keep utterances apart") {
  const auto constant = test::sample<double>({2, 1}, 3);
  test::check_gradient(
      [&](const test::Inputs& in) {
        return tl::stack(tl::chunk(tl::cat({in[0], constant, in[1], in[0]}, 1), 2, 1), 2);
      },
      {test::smooth_sample({2, 3}, 1), test::smooth_sample({2, 1}, 2)});
  test::check_utterances_are_independent(
      [](const auto& x, const test::Inputs&) { return tl::stack(tl::split(tl::cat({x, x}, 2), 2, 2), 2); }, {3, 4, 3},
      {2, 0, 4}, {2, 0, 4}, {});
}

TEST_CASE("cat, stack and split name what does not fit") {
  const auto a = test::sample<double>({2, 3}, 1);
  const auto b = a.transpose(0, 1);
  CHECK(test::error_of([&] { (void)tl::cat({a, b}); }) == "cat: [2, 3] and [3, 2] differ outside axis 0");
  CHECK(test::error_of([&] { (void)tl::stack({a, b}); }) == "stack: [2, 3] and [3, 2] differ");
  CHECK(test::error_of([&] { (void)tl::split_with_sizes(a, {1, 1}, 1); }) ==
        "split: the sizes add up to 2, not to axis 1 of [2, 3]");
  CHECK(test::error_of([&] { (void)tl::cat({tl::Padded{a}, tl::Padded{a}}, 1); }) ==
        "cat: axis 1 of the Padded [2, 3] is its batch or time; use values()");
}
