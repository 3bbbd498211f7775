#include <array>
#include <tensorlab/ops/multinomial.hpp>
#include <tensorlab/ops/scan.hpp>
#include <tensorlab/ops/softmax.hpp>
#include <tensorlab/ops/sort.hpp>
#include <tensorlab/ops/statistics.hpp>

#include "support/padded.hpp"
#include "support/reference.hpp"

namespace statistics_test {

using test::Device;
using test::Values;

/// Associative, but not commutative.
struct LastNonzero {
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V a, V b) const {
    return b != 0 ? b : a;
  }
};

struct LastNonzeroGradient {
  TENSORLAB_HOST_DEVICE std::array<double, 2> operator()(double grad, double /*a*/, double b) const {
    return {b != 0 ? 0 : grad, b != 0 ? grad : 0};
  }
};

#define CHECK_OVER_AXES(name, function) \
  CHECK_AS_PYTORCH(name, tl::function(c[0], tl::Shape(c.wholes("axes")), {.keepdim = c.get("keepdim") != 0}))
#define CHECK_ALONG(function, ...) CHECK_AS_PYTORCH(#function, tl::function(c[0], c.get("axis")) __VA_ARGS__)

TEST_CASE("reductions, scans and sorting agree with PyTorch") {
  test::for_each_float([&]<class T>() {
    CHECK_OVER_AXES("sum", sum), CHECK_OVER_AXES("mean", mean), CHECK_OVER_AXES("amax", amax);
    CHECK_OVER_AXES("amin", amin), CHECK_OVER_AXES("logsumexp", logsumexp);
    CHECK_OVER_AXES("var", var), CHECK_OVER_AXES("std", stddev);
    CHECK_AS_PYTORCH("var_of_all", tl::var(c[0]));
    CHECK_AS_PYTORCH("biased_var", tl::var(c[0], 1, {.correction = 0}));
    CHECK_ALONG(argmax), CHECK_ALONG(argmin), CHECK_ALONG(softmax), CHECK_ALONG(log_softmax), CHECK_ALONG(cumsum);
    CHECK_ALONG(cumprod), CHECK_ALONG(logcumsumexp), CHECK_ALONG(argsort);
    CHECK_ALONG(max, .values), CHECK_ALONG(min, .values), CHECK_ALONG(sort, .values);
    CHECK_AS_PYTORCH("argsort_descending", tl::argsort(c[0], 1, {.descending = true}));
    CHECK_AS_PYTORCH("topk", tl::topk(c[0], 2, 1, {c.get("largest") != 0}).values);
    CHECK_AS_PYTORCH("searchsorted", tl::searchsorted(c[0], c[1], {c.get("right") != 0}));
  });
}

#undef CHECK_OVER_AXES
#undef CHECK_ALONG

TEST_CASE("sorting in each dtype, and of long lines") {
  test::for_each_dtype<tl::op::Sort>([&]<class T>() {
    CHECK_CLOSE(tl::argsort(test::make<T>({1, 0, 1, 0, 1, 1}, {2, 3})), {1, 0, 2, 0, 1, 2});
    if constexpr (std::is_signed_v<T>) CHECK_CLOSE(tl::argsort(test::make<T>({1, -2, 0, -1}, {4})), {1, 3, 2, 0});
  });
  test::for_each_dtype<tl::op::Searchsorted>([&]<class T>() {
    CHECK_CLOSE(tl::searchsorted(test::make<T>({-1, 2, 2}, {3}), test::make<T>({2, -5, 3, 0}, {2, 2})), {1, 0, 3, 1});
  });
  Values expected = test::sample_values(2 * 3000, 1);
  const auto x = test::make<float>(expected, {2, 3000});
  std::sort(expected.begin(), expected.begin() + 3000);
  std::sort(expected.begin() + 3000, expected.end());
  CHECK(test::doubles(tl::sort(x).values) == expected);
  CHECK_ERROR(tl::topk(x, 3, 0), "topk: axis 0 of [2, 3000] has no 3 elements");
}

TEST_CASE("a scan keeps the order of a user's operator, over long lines too") {
  Values sparse(2 * 700);
  for (std::size_t i = 3; i < sparse.size(); i += 290) sparse[i] = static_cast<double>(i % 50 + 1);
  Values filled = sparse;
  for (std::size_t i = 1; i < filled.size(); ++i) filled[i] = filled[i] == 0 && i != 700 ? filled[i - 1] : filled[i];
  test::for_each_dtype<tl::op::Scan>([&]<class T>() {
    CHECK(test::doubles(tl::scan(test::make<T>(sparse, {2, 700}), 1, LastNonzero{})) == filled);
    CHECK_CLOSE(tl::scan(test::make<T>({0, 1, 0, 2, 0}, {5}), 0, LastNonzero{}, {.reverse = true}), {1, 1, 2, 2, 0});
  });
  const auto x = test::make<double>({1, 0, 0, 2, 0}, {5}).requires_grad_();
  tl::sum(tl::scan(x, 0, LastNonzero{}, LastNonzeroGradient{})).backward();
  CHECK_CLOSE(x.grad(), {3, 0, 0, 2, 0});
  CHECK_ERROR(tl::scan(x, 0, LastNonzero{}),
              "scan: the input needs a gradient; pass a second functor for it, or detach() the input");
  test::check_gradient([](const test::Inputs& in) { return tl::logcumsumexp(in[0], 1, {true}); },
                       {test::smooth_sample({2, 300}, 1)});
  CHECK_CLOSE(tl::logcumsumexp(test::make<double>({-HUGE_VAL, -HUGE_VAL, 1000, 1000}, {4}), 0),
              {-HUGE_VAL, -HUGE_VAL, 1000, 1000 + std::log(2.0)});
}

TEST_CASE("scans, sorting and statistics see real frames only") {
  test::check_by_utterance([](const auto& x) { return tl::cumprod(x, 1, {true}) + tl::logcumsumexp(x, 2); }, {3});
  test::check_by_utterance([](const auto& x) { return tl::sort(x, 1, {true}).values + tl::sort(x).values; }, {3});
  test::check_by_utterance([](const auto& x) { return tl::stddev(x, 2) + tl::logsumexp(x, 2) + tl::max(x, 2).values; },
                           {3});

  const auto leaf =
      test::with_nan_padding(test::make<double>({-1, -3, 0, -4, 0, 0, 0, 0, 0}, {3, 3}), {2, 1, 0}).requires_grad_();
  const test::Padded<double> x{leaf, test::longs({2, 1, 0})};
  CHECK_CLOSE(tl::var(x, tl::over_time), {2, 0, 0});
  CHECK_CLOSE(tl::var(x), {7.0 / 3});
  CHECK_CLOSE(tl::logsumexp(x, tl::over_time), {std::log(std::exp(-1) + std::exp(-3)), -4, 0});
  CHECK_CLOSE(tl::max(x, tl::over_time).values, {-1, -4, 0});
  CHECK(tl::topk(x, 2, 1, {.largest = false}).values.to_vectors() == std::vector<Values>{{-3, -1}, {-4}, {}});
  CHECK(tl::topk(x, 9, 1).values.to_vectors() == std::vector<Values>{{-1, -3}, {-4}, {}});
  tl::sum(tl::stddev(x, tl::over_time) + tl::min(x, tl::over_time).values).backward();
  CHECK_CLOSE(leaf.grad(), {std::sqrt(0.5), 1 - std::sqrt(0.5), 0, 1, 0, 0, 0, 0, 0});
}

TEST_CASE("multinomial draws by weight, and never a class without one") {
  tl::manual_seed(3);
  test::for_each_dtype<tl::op::Multinomial>([&]<class T>() {
    const Values drawn =
        test::doubles(tl::multinomial(test::make<T>({0, 1, 0, 3, 0}, {5}), 2000, {.replacement = true}));
    CHECK(std::ranges::count(drawn, 1) + std::ranges::count(drawn, 3) == 2000);
    CHECK(std::abs(std::ranges::count(drawn, 1) - 500) < 80);  // four standard deviations
  });
  const auto weights = test::make<float>({1, 0, 3}, {1, 3});
  const auto pairs = tl::multinomial(tl::broadcast_to(weights, {400, 3}), 2);
  CHECK(tl::all((tl::sum(pairs, 1) == 2) & (pairs.select(1, 0) != 1)).item());
  CHECK(std::abs(tl::sum(pairs.select(1, 0) == 0).item() - 100) < 35);
  CHECK_ERROR(tl::multinomial(weights, 3), "multinomial: row 0 has 2 weights above 0, but needs 3");
  CHECK_ERROR(tl::multinomial(weights * -1, 1), "multinomial: row 0 has a weight that is negative, infinite or NaN");
  CHECK_ERROR(tl::multinomial(weights, 4), "multinomial: weights [1, 3] cannot give 4 samples without replacement");
}

}  // namespace statistics_test
