#include <algorithm>
#include <limits>
#include <numeric>
#include <tensorlab/ops/reduce.hpp>

#include "support/ragged.hpp"

namespace {

using test::Inputs;
using test::Values;
using LineRule = double (*)(const Values&);

double line_sum(const Values& line) { return std::accumulate(line.begin(), line.end(), 0.0); }
double line_mean(const Values& line) { return line_sum(line) / static_cast<double>(line.size()); }
double line_max(const Values& line) { return std::ranges::max(line); }
double line_min(const Values& line) { return std::ranges::min(line); }
double line_argmax(const Values& line) { return static_cast<double>(std::ranges::max_element(line) - line.begin()); }
double line_argmin(const Values& line) { return static_cast<double>(std::ranges::min_element(line) - line.begin()); }

Values reduce_lines(const Values& values, const tl::Shape& shape, int axis, LineRule rule,
                    const test::ragged::Lengths& lengths = {}) {
  Values results;
  test::ragged::for_each_line(shape, axis, lengths, [&](const std::vector<std::int64_t>& indices) {
    Values line;
    line.reserve(indices.size());
    for (const std::int64_t i : indices) line.push_back(values[i]);
    results.push_back(line.empty() ? 0 : rule(line));
  });
  return results;
}

/// Short and long rows, columns, and a whole tensor: each way that a kernel can take.
template <class Op, class F>
void check_reduction(const F& f, LineRule rule) {
  test::for_each_dtype<Op>([&]<class T>() {
    for (const tl::Shape& shape : {tl::Shape{4, 5, 1}, {3, 71, 1}, {2, 70, 3}, {1, 2100, 1}}) {
      INFO("shape ", shape);
      const auto x = test::sample<T>(shape, 1);
      CHECK_CLOSE(f(x, 1), reduce_lines(test::doubles(x), shape, 1, rule));
    }
  });
  for (const tl::Shape& shape : {tl::Shape{2, 17000, 1}, {2, 600, 3}, {1, 3, 1030}}) {
    const auto x = test::smooth_sample(shape, 2);
    CHECK_CLOSE(f(x, 1), reduce_lines(test::doubles(x), shape, 1, rule));
  }

  const test::ragged::Lengths lengths{70, 0, 9};
  for (const tl::Shape& shape : {tl::Shape{3, 70, 1}, {3, 70, 10}}) {
    // The zeros of the padding would beat all of these, or else none.
    for (const double shift : {-3, 3}) {
      Values values = test::sample_values(shape.numel(), 3);
      for (double& value : values) value += shift;
      const auto x = test::make<double>(test::ragged::with_tails(values, shape, lengths, test::not_a_number), shape);
      const tl::Padded batch{x, test::longs(lengths)};
      CHECK_CLOSE(f(batch, tl::over_time), reduce_lines(values, shape, 1, rule, lengths));
      CHECK_CLOSE(f(batch, 2).values(), reduce_lines(values, shape, 2, rule, lengths));
    }
  }
}

TEST_CASE("reductions match a plain loop, on every dtype and for Padded") {
  check_reduction<tl::op::Sum>([](const auto& x, auto axis) { return tl::sum(x, axis); }, line_sum);
  check_reduction<tl::op::Mean>([](const auto& x, auto axis) { return tl::mean(x, axis); }, line_mean);
  check_reduction<tl::op::Amax>([](const auto& x, auto axis) { return tl::amax(x, axis); }, line_max);
  check_reduction<tl::op::Amin>([](const auto& x, auto axis) { return tl::amin(x, axis); }, line_min);
  check_reduction<tl::op::Argmax>([](const auto& x, auto axis) { return tl::argmax(x, axis); }, line_argmax);
  check_reduction<tl::op::Argmin>([](const auto& x, auto axis) { return tl::argmin(x, axis); }, line_argmin);
}

TEST_CASE("reductions take any set of axes and any strides") {
  const auto x = test::make<double>({1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}, {2, 3, 2});
  CHECK_CLOSE(tl::sum(x, {0, -1}), {18, 26, 34});
  CHECK_CLOSE(tl::mean(x, {1, 0}), {6, 7});
  CHECK_CLOSE(tl::amax(x.transpose(0, 2), 1), {5, 11, 6, 12});
  CHECK(tl::sum(x, {0, 2}, {.keepdim = true}).shape() == tl::Shape{1, 3, 1});
  CHECK(tl::sum(x, {}, {.keepdim = true}).shape() == tl::Shape{1, 1, 1});
  CHECK(tl::sum(x).dim() == 0);
  CHECK(tl::sum(tl::sum(x)).item() == 78);
  CHECK(tl::argmin(x.transpose(0, 1).slice(0, 1, 3)).item() == 0);
  CHECK(tl::argmax(x).item() == 11);
  CHECK(tl::mean(tl::ones<float, tl::Meta<test::Device>>({4, 5, 6}), 1).shape() == tl::Shape{4, 6});
}

TEST_CASE("a whole Padded reduces over its real frames") {
  const auto values = test::make<double>({-1, -2, -3, -4, -5, -6, test::not_a_number, 9}, {2, 2, 2});
  const tl::Padded batch{values, test::longs({2, 1})};
  CHECK(tl::sum(batch).item() == -21);
  CHECK(tl::mean(batch).item() == -3.5);
  CHECK(tl::amax(batch).item() == -1);
  CHECK(tl::amin(batch).item() == -6);
  CHECK(tl::mean(batch, tl::over_time, {.keepdim = true}).shape() == tl::Shape{2, 1, 2});

  const tl::Padded silent{values, test::longs({0, 0})};
  CHECK(tl::mean(silent).item() == 0);
  CHECK(tl::amax(silent).item() == 0);
  CHECK_CLOSE(tl::amax(tl::Padded{values.slice(1, 0, 0)}, tl::over_time), {0, 0, 0, 0});
}

TEST_CASE("sums are wide and accurate") {
  CHECK(tl::sum(tl::full<std::int8_t, test::Device>({300}, -100)).item() == -30000);
  CHECK(tl::sum(tl::ones<bool, test::Device>({300})).item() == 300);
  // Added one by one in float, these are off by more than 1e-4.
  const auto tenths = tl::full<float, test::Device>({100000, 2}, 0.1F);
  CHECK_CLOSE(tl::sum(tenths), {20000});
  CHECK_CLOSE(tl::sum(tenths, 0), {10000, 10000});
  CHECK_CLOSE(tl::mean(tenths.reshape({2, -1}), 1), {0.1, 0.1});
}

TEST_CASE("NaN wins a reduction, and the first of equals does") {
  const double nan = test::not_a_number;
  Values values(80, -std::numeric_limits<double>::infinity());
  values[45] = values[70] = nan;
  const auto rows = test::make<float>(values, {2, 40});
  for (const auto& [x, axis] : {std::pair(rows, 1), std::pair(rows.transpose(0, 1), 0)}) {
    CHECK_CLOSE(tl::amax(x, axis), {values[0], nan});
    CHECK_CLOSE(tl::amin(x, axis), {values[0], nan});
    CHECK_CLOSE(tl::argmax(x, axis), {0, 5});
    CHECK_CLOSE(tl::argmin(x, axis), {0, 5});
  }
}

TEST_CASE("argmax finds the first of equals, or the first NaN, far into a row") {
  Values values(900, 0);
  values[191] = values[192] = values[300 + 299] = values[600 + 3] = 1;
  values[600 + 128] = values[600 + 200] = test::not_a_number;
  CHECK_CLOSE(tl::argmax(test::make<float>(values, {3, 300}), 1), {191, 299, 128});
}

TEST_CASE("reduction gradients match central differences") {
  const auto x = test::smooth_sample({3, 4, 2, 3}, 1);
  const test::ragged::Lengths lengths{4, 0, 2};
  const auto check_forms = [&](const auto& f) {
    test::check_gradient([&](const Inputs& in) { return f(in[0]); }, {x});
    test::check_gradient([&](const Inputs& in) { return f(in[0], tl::Axes{0, 2}); }, {x});
    test::check_gradient([&](const Inputs& in) { return f(in[0], tl::Axes(1), tl::ReduceOptions{true}); }, {x});
    test::ragged::check_padded([&](const test::Padded<double>& p) { return f(p, tl::Axes(2)); }, x, lengths);
    test::check_gradient([&](const Inputs& in) { return f(tl::Padded{in[0], test::longs(lengths)}); }, {x});
    test::check_gradient([&](const Inputs& in) { return f(tl::Padded{in[0], test::longs(lengths)}, tl::over_time); },
                         {x});
  };
  check_forms([](const auto&... arguments) { return tl::sum(arguments...); });
  check_forms([](const auto&... arguments) { return tl::mean(arguments...); });
  check_forms([](const auto&... arguments) { return tl::amax(arguments...); });
  check_forms([](const auto&... arguments) { return tl::amin(arguments...); });
}

TEST_CASE("ties share the gradient, and the padding's zeros are no tie") {
  test::for_each_dtype<tl::op::Mean>([&]<class T>() {
    const auto x = test::make<T>({0, -1, 0, 0}, {1, 4}).requires_grad_();
    const tl::Padded batch{x, test::longs({3})};
    tl::amax(batch, tl::over_time).backward();
    CHECK_CLOSE(x.grad(), {0.5, 0, 0.5, 0});
  });
}

TEST_CASE("empty axes and bad axes of reductions") {
  const auto none = tl::ones<double, test::Device>({2, 0});
  CHECK_CLOSE(tl::sum(none, 1), {0, 0});
  CHECK_CLOSE(tl::mean(none, 1), {test::not_a_number, test::not_a_number});
  CHECK(tl::amax(none, 0).shape() == tl::Shape{0});

  const auto error = test::error_of<tl::ShapeError>;
  CHECK(error([&] { (void)tl::amax(none, 1); }) == "amax: a reduced axis of [2, 0] is empty");
  CHECK(error([&] { (void)tl::sum(none, 2); }) == "sum: axis 2 is out of range for shape [2, 0]");
  CHECK(error([&] { (void)tl::sum(none, {1, -1}); }) == "sum: axes [1, -1] name an axis of [2, 0] twice");
  CHECK(error([&] { (void)tl::mean(tl::Padded{none}, 1); }) ==
        "mean: axes [1] include the batch or time of the Padded [2, 0]; pass over_time, or use values()");
}

}  // namespace
