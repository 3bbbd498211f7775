#include <tensorlab/ops/pool.hpp>

#include "support/padded.hpp"

namespace {

struct PoolCase {
  tl::Shape input;
  tl::Size2 kernel;
  tl::Size2 stride;
  tl::Size2 padding = 0;
  tl::Size2 dilation = 1;
};

template <class T>
void check_max_pool(const PoolCase& c) {
  INFO(c.input, " by ", c.kernel.string());
  const tl::Shape& in = c.input;
  const auto x = test::sample<T>(in, 1).requires_grad_();
  const auto y = tl::max_pool2d(x, c.kernel, {c.stride, c.padding, c.dilation});
  const tl::Shape out{
      in[0], (in[1] + 2 * c.padding.height - c.dilation.height * (c.kernel.height - 1) - 1) / c.stride.height + 1,
      (in[2] + 2 * c.padding.width - c.dilation.width * (c.kernel.width - 1) - 1) / c.stride.width + 1, in[3]};
  REQUIRE(y.shape() == out);
  y.backward(test::sample<T>(out, 2));

  const test::Values values = test::doubles(x);
  const test::Values grad = test::sample_values(out.numel(), 2);
  test::Values expected;
  test::Values expected_grad(values.size());
  for (std::int64_t n = 0; n < out.numel(); ++n) {
    const std::int64_t pixel = n / in[3];
    std::int64_t best = -1;
    for (std::int64_t tap = 0; tap < c.kernel.height * c.kernel.width; ++tap) {
      const std::int64_t row =
          pixel / out[2] % out[1] * c.stride.height + tap / c.kernel.width * c.dilation.height - c.padding.height;
      const std::int64_t column =
          pixel % out[2] * c.stride.width + tap % c.kernel.width * c.dilation.width - c.padding.width;
      if (row < 0 || row >= in[1] || column < 0 || column >= in[2]) continue;
      const std::int64_t at = ((pixel / out[2] / out[1] * in[1] + row) * in[2] + column) * in[3] + n % in[3];
      if (best < 0 || values[at] > values[best]) best = at;
    }
    expected.push_back(values[best]);
    expected_grad[best] += grad[n];
  }
  CHECK(test::doubles(y) == expected);
  CHECK_CLOSE(x.grad(), expected_grad);
}

}  // namespace

TEST_CASE("max_pool2d and its gradient equal the definition in each dtype") {
  test::for_each_dtype<tl::op::MaxPool>([&]<class T>() {
    check_max_pool<T>({{2, 7, 5, 16}, 2, 2});
    check_max_pool<T>({{1, 6, 7, 19}, 3, {2, 1}, 1});
    check_max_pool<T>({{1, 9, 9, 1}, {2, 3}, 3, 0, 2});
    check_max_pool<T>({{1, 18, 17, 2}, 17, 1});
  });
}

TEST_CASE("max_pool2d is right across threads" * doctest::test_suite("large")) {
  check_max_pool<float>({{3, 51, 40, 32}, 3, 2, 1});
}

TEST_CASE("max_pool2d passes a gradient check") {
  test::check_gradient([](const test::Inputs& in) { return tl::max_pool2d(in[0], 3, {.stride = 2, .padding = 1}); },
                       {test::smooth_sample({2, 6, 5, 3}, 1)});
}

TEST_CASE("max_pool2d keeps NaN, and gives a window of minus infinity's gradient to its first real tap") {
  const double lowest = -std::numeric_limits<double>::infinity();
  const auto x = test::make<float>({lowest, test::not_a_number, 5}, {1, 1, 3, 1}).requires_grad_();
  const auto y = tl::max_pool2d(x, {1, 2}, {.padding = {0, 1}});
  CHECK_CLOSE(y, {lowest, test::not_a_number});
  y.backward(test::make<float>({1, 2}, y.shape()));
  CHECK_CLOSE(x.grad(), {1, 2, 0});
}

TEST_CASE("max_pool2d keeps utterances apart, and never takes the padding's zero for a maximum") {
  test::check_utterances_are_independent([](const auto& x, const test::Inputs&) { return tl::max_pool2d(x, 2); },
                                         {4, 9, 4, 4}, {9, 0, 5, 1}, {4, 0, 2, 0}, {});
  test::check_utterances_are_independent(
      [](const auto& x, const test::Inputs&) { return tl::max_pool2d(x, 3, {.stride = 1, .padding = 1}); },
      {4, 9, 1, 5}, {9, 0, 5, 1}, {9, 0, 5, 1}, {});
}

TEST_CASE("max_pool2d names what does not fit") {
  const auto x = test::sample<float>({1, 4, 1, 1}, 1);
  CHECK(test::error_of([&] { (void)tl::max_pool2d(x, 2); }) ==
        "max_pool2d: input [1, 4, 1, 1] with padding (0, 0) is smaller than the window (2, 2)");
  CHECK(test::error_of([&] { (void)tl::max_pool2d(x, 2, {.padding = 2}); }) ==
        "max_pool2d: padding (2, 2) is more than half the kernel (2, 2)");
}
