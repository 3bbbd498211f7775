#include <cmath>
#include <limits>
#include <tensorlab/ops/softmax.hpp>

#include "support/ragged.hpp"

namespace {

using test::Values;

Values plain_softmax(const Values& values, const tl::Shape& shape, int axis, bool logarithm,
                     const test::ragged::Lengths& lengths = {}) {
  Values results(values.size());
  test::ragged::for_each_line(shape, axis, lengths, [&](const std::vector<std::int64_t>& line) {
    double total = 0;
    for (const std::int64_t i : line) total += std::exp(values[i]);
    for (const std::int64_t i : line)
      results[i] = logarithm ? values[i] - std::log(total) : std::exp(values[i]) / total;
  });
  return results;
}

// Short, medium and long rows; few and many columns.
const std::vector<tl::Shape> softmax_shapes{{3, 5, 1}, {3, 43, 1}, {2, 1030, 1}, {2, 11, 3}, {1, 9, 291}};

TEST_CASE("softmax and log_softmax match a plain loop, on every dtype") {
  test::for_each_dtype<tl::op::LogSoftmax>([&]<class T>() {
    for (const tl::Shape& shape : softmax_shapes) {
      INFO("shape ", shape);
      const auto x = test::sample<T>(shape, 1).requires_grad_();
      const Values probabilities = plain_softmax(test::doubles(x), shape, 1, false);
      const auto logs = tl::log_softmax(x, 1);
      CHECK_CLOSE(tl::softmax(x, 1), probabilities);
      CHECK_CLOSE(logs, plain_softmax(test::doubles(x), shape, 1, true));

      // The gradient of a cross entropy whose label is the first class.
      const auto labels = tl::zeros_like(x);
      labels.select(1, 0).fill_(T(1));
      logs.backward(labels);
      Values expected = test::doubles(labels);
      for (std::size_t i = 0; i < expected.size(); ++i) expected[i] -= probabilities[i];
      CHECK_CLOSE(x.grad(), expected);
    }
  });
}

TEST_CASE("softmax neither overflows nor hides NaN") {
  const double inf = std::numeric_limits<double>::infinity();
  const double nan = test::not_a_number;
  const auto rows = test::make<float>({1000, 1000, -inf, 0, -2000, -1000, nan, 0, -inf, -inf}, {5, 2});
  const Values logs{-std::log(2.0), -std::log(2.0), -inf, 0, -1000, 0, nan, nan, nan, nan};
  CHECK_CLOSE(tl::softmax(rows, 1), {0.5, 0.5, 0, 1, 0, 1, nan, nan, nan, nan});
  CHECK_CLOSE(tl::log_softmax(rows, -1), logs);
  CHECK_CLOSE(tl::log_softmax(rows.transpose(0, 1), 0).transpose(0, 1), logs);
}

TEST_CASE("softmax gradients match central differences") {
  for (const tl::Shape& shape : softmax_shapes) {
    const auto x = test::smooth_sample(shape, 2);
    test::check_gradient([](const test::Inputs& in) { return tl::softmax(in[0], 1); }, {x});
    test::check_gradient([](const test::Inputs& in) { return tl::log_softmax(in[0], 1); }, {x});
  }
}

TEST_CASE("softmax works per utterance") {
  const test::ragged::Lengths lengths{10, 0, 3};
  for (const tl::Shape& shape : {tl::Shape{3, 10}, {3, 10, 2, 3}}) {
    const auto x = test::smooth_sample(shape, 3);
    for (int axis = 1; axis < shape.rank(); ++axis) {
      for (const bool logarithm : {false, true}) {
        const auto f = [=](const test::Padded<double>& batch) {
          return logarithm ? tl::log_softmax(batch, axis) : tl::softmax(batch, axis);
        };
        CHECK_CLOSE(f({x, test::longs(lengths)}).values(),
                    plain_softmax(test::doubles(x), shape, axis, logarithm, lengths));
        test::ragged::check_padded(f, x, lengths);
      }
    }
  }
}

TEST_CASE("softmax's edge cases and errors") {
  const auto none = tl::ones<double, test::Device>({2, 0});
  CHECK(tl::softmax(none, 0).shape() == none.shape());
  CHECK(tl::softmax(none, 1).shape() == none.shape());
  CHECK(test::error_of<tl::ShapeError>([&] { (void)tl::softmax(none, 2); }) ==
        "softmax: axis 2 is out of range for shape [2, 0]");
  CHECK(test::error_of<tl::ShapeError>([&] { (void)tl::log_softmax(tl::Padded{none}, 0); }) ==
        "log_softmax: axis 0 of the Padded [2, 0] is its batch; use values()");
}

}  // namespace
