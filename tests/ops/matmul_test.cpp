#include <tensorlab/ops/linear.hpp>
#include <tensorlab/ops/matmul.hpp>

#include "support/padded.hpp"

namespace {

/// [batch, rows, depth] x [batch, depth, columns]
template <class T>
test::Values product_by_definition(const test::Tensor<T>& a, const test::Tensor<T>& b) {
  const test::Values left = test::doubles(a);
  const test::Values right = test::doubles(b);
  const std::int64_t rows = a.size(1);
  const std::int64_t depth = a.size(2);
  const std::int64_t columns = b.size(2);
  test::Values result(a.size(0) * rows * columns);
  for (std::int64_t n = 0; n < std::ssize(result); ++n) {
    const std::int64_t row = n / columns;
    for (std::int64_t k = 0; k < depth; ++k) {
      result[n] += left[row * depth + k] * right[(row / rows * depth + k) * columns + n % columns];
    }
  }
  return result;
}

template <class T>
void check_product(std::int64_t batch, std::int64_t rows, std::int64_t depth, std::int64_t columns) {
  INFO(batch, " of ", rows, " x ", depth, " x ", columns);
  const auto operand = [&](std::int64_t height, std::int64_t width, bool turned, unsigned seed) {
    return turned ? test::sample<T>({batch, width, height}, seed).transpose(1, 2)
                  : test::sample<T>({batch, height, width}, seed);
  };
  for (int turned = 0; turned < 4; ++turned) {
    const auto a = operand(rows, depth, turned % 2 == 1, 1);
    const auto b = operand(depth, columns, turned >= 2, 2);
    CHECK_CLOSE(tl::matmul(a, b), product_by_definition(a, b));
  }
}

}  // namespace

TEST_CASE("matmul equals the definition in each dtype and layout") {
  test::for_each_dtype<tl::op::Matmul>([&]<class T>() {
    check_product<T>(1, 1, 1, 1);
    check_product<T>(1, 23, 9, 45);
    check_product<T>(3, 8, 5, 1);
    check_product<T>(2, 1, 7, 3);
    check_product<T>(2, 3, 261, 19);  // few deep rows, which Cpu does not pack
    check_product<T>(2, 5, 1, 3);
    check_product<T>(1, 3, 0, 2);
    check_product<T>(2, 0, 3, 2);
  });
}

TEST_CASE("linear adds its bias and ReLU to a single deep row") {
  tl::set_allow_tf32(false);
  const auto x = test::sample<float>({1, 1, 300}, 1), weight = test::sample<float>({1, 21, 300}, 2);
  const auto bias = test::sample<float>({21}, 3);
  test::Values expected = product_by_definition(x, weight.transpose(1, 2));
  const test::Values added = test::doubles(bias);
  for (std::size_t i = 0; i < expected.size(); ++i) expected[i] = std::max(expected[i] + added[i], 0.0);
  CHECK_CLOSE(tl::linear(x, weight.select(0, 0), bias, {.activation = tl::Activation::relu}), expected);
}

TEST_CASE("matmul is right across blocks and threads" * doctest::test_suite("large")) {
  tl::set_allow_tf32(false);
  const int threads = tl::get_num_threads();
  for (const int count : {1, 4}) {
    tl::set_num_threads(count);
    check_product<float>(1, 83, 300, 530);
    check_product<float>(3, 77, 40, 50);
  }
  tl::set_num_threads(threads);
}

TEST_CASE("matmul broadcasts, takes vectors and strided views, and passes a gradient check") {
  const auto product = [](const test::Inputs& in) { return tl::matmul(in[0], in[1]); };
  const std::vector<std::array<tl::Shape, 3>> cases{
      {{{4}, {4}, {}}},
      {{{3, 4}, {4}, {3}}},
      {{{4}, {2, 4, 3}, {2, 3}}},
      {{{2, 3, 4}, {4, 5}, {2, 3, 5}}},
      {{{2, 1, 3, 4}, {5, 4, 2}, {2, 5, 3, 2}}},
  };
  for (const auto& [a, b, result] : cases) {
    const test::Inputs inputs{test::smooth_sample(a, 1), test::smooth_sample(b, 2)};
    CHECK(product(inputs).shape() == result);
    test::check_gradient(product, inputs);
  }
  const auto a = test::sample<double>({1, 6, 8}, 1).slice(1, 1, 6, 2).slice(2, 0, 8, 2);
  const auto b = tl::broadcast_to(test::sample<double>({2, 1, 5}, 2), {2, 4, 5});
  CHECK_CLOSE(tl::matmul(a, b), product_by_definition(tl::broadcast_to(a, {2, 3, 4}), b));
}

TEST_CASE("linear equals a product, a bias and a relu in each dtype") {
  test::for_each_dtype<tl::op::Linear>([&]<class T>() {
    for (const std::int64_t outputs : {5, 24}) {
      const auto x = test::sample<T>({1, 7, 11}, 1);
      const auto weight = test::sample<T>({outputs, 11}, 2);
      const test::Values bias = test::sample_values(outputs, 3);
      test::Values expected = product_by_definition(x, weight.transpose(0, 1).unsqueeze(0));
      CHECK_CLOSE(tl::linear(x, weight), expected);
      for (std::size_t i = 0; i < expected.size(); ++i) expected[i] = std::max(0.0, expected[i] + bias[i % outputs]);
      CHECK_CLOSE(tl::linear(x, weight, test::make<T>(bias, {outputs}), {tl::Activation::relu}), expected);
    }
  });
}

TEST_CASE("linear passes a gradient check") {
  for (const tl::Activation activation : {tl::Activation::none, tl::Activation::relu}) {
    for (const tl::Shape& input : {tl::Shape{6}, tl::Shape{2, 5, 6}}) {
      test::check_gradient(
          [&](const test::Inputs& in) { return tl::linear(in[0], in[1], in[2], {activation}); },
          {test::smooth_sample(input, 1), test::smooth_sample({3, 6}, 2), test::smooth_sample({3}, 3)});
    }
  }
}

TEST_CASE("linear and matmul keep utterances apart") {
  const test::Inputs weights{test::smooth_sample({3, 5}, 3), test::smooth_sample({3}, 4)};
  test::check_utterances_are_independent(
      [](const auto& x, const test::Inputs& w) { return tl::linear(x, w[0], w[1], {tl::Activation::relu}); },
      {4, 7, 2, 5}, {3, 0, 7, 2}, {3, 0, 7, 2}, weights);
  test::check_utterances_are_independent([](const auto& x, const test::Inputs& w) { return tl::matmul(x, w[0]); },
                                         {3, 4, 3}, {4, 0, 1}, {4, 0, 1}, {weights[0]});
}

TEST_CASE("matmul and linear name both shapes") {
  const auto of = [](const tl::Shape& shape) { return test::sample<float>(shape, 1); };
  CHECK(test::error_of([&] { (void)tl::matmul(of({2, 3}), of({4, 5})); }) ==
        "matmul: [2, 3] and [4, 5] have no common inner size");
  CHECK(test::error_of([&] { (void)tl::matmul(of({2, 1, 3}), of({4, 3, 5})); }) ==
        "matmul: the batch axes of [2, 1, 3] and [4, 3, 5] do not broadcast");
  CHECK(test::error_of([&] { (void)tl::matmul(tl::Padded{of({2, 3})}, of({3, 3})); }) ==
        "matmul: the product of the Padded [2, 3] and [3, 3] does not keep its batch and time; use values()");
  CHECK(test::error_of([&] { (void)tl::linear(of({2, 3}), of({4, 5})); }) ==
        "linear: input [2, 3] has 3 features, but weight [4, 5] expects 5");
}
