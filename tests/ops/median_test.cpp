#include <tensorlab/ops/median.hpp>
#include <tensorlab/ops/quantile.hpp>

#include "support/padded.hpp"
#include "support/reference.hpp"

namespace median_test {

using test::Values;

TEST_CASE("medians and quantiles agree with PyTorch") {
  test::for_each_float([&]<class T>() {
    CHECK_AS_PYTORCH("median_of_all", tl::median(c[0]));
    CHECK_AS_PYTORCH("nanmedian_of_all", tl::nanmedian(c[0]));
    CHECK_AS_PYTORCH("median", tl::median(c[0], c.get("axis"), {c.get("keep") != 0}).values);
    CHECK_AS_PYTORCH("nanmedian", tl::nanmedian(c[0], c.get("axis"), {c.get("keep") != 0}).values);
    CHECK_AS_PYTORCH("median_indices", tl::median(c[0], 1).indices);
    CHECK_AS_PYTORCH("nanmedian_indices", tl::nanmedian(c[0], 1).indices);
    CHECK_AS_PYTORCH("kthvalue", tl::kthvalue(c[0], c.get("k"), 1).values);
    CHECK_AS_PYTORCH("kthvalue_indices", tl::kthvalue(c[0], 2, -1, {.keepdim = true}).indices);
    CHECK_AS_PYTORCH("quantile",
                     tl::quantile(c[0], c.list("q")[0], 1, {false, c.template get<tl::QuantileInterpolation>("mode")}));
    CHECK_AS_PYTORCH("quantile_of_all", tl::quantile(c[0], 0.25, {.keepdim = c.get("keep") != 0}));
    CHECK_AS_PYTORCH("quantiles", tl::quantile(c[0], c[1], 1, {.keepdim = c.get("keep") != 0}));
    CHECK_AS_PYTORCH("quantiles_of_all", tl::quantile(c[0], c[1], {.keepdim = c.get("keep") != 0}));
  });
}

TEST_CASE("a quantile's rank is rounded as its dtype rounds it") {
  const auto x = test::make<float>({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10}, {11});
  CHECK(tl::quantile(x, 0.3, {.interpolation = tl::QuantileInterpolation::higher}).item() == 3);
  CHECK(tl::quantile(x, 0.7, {.interpolation = tl::QuantileInterpolation::lower}).item() == 7);
  CHECK(tl::quantile(x, 1, 0).item() == 10);
}

TEST_CASE("medians and quantiles see real frames only") {
  test::check_by_utterance(
      [](const auto& x) { return tl::median(x, 2).values + tl::kthvalue(x, 2).values + tl::quantile(x, 0.4, -1); },
      {4});

  const auto leaf =
      test::with_nan_padding(test::make<double>({5, 3, 4, 4, 0, 0, 0, 0, 0}, {3, 3}), {3, 1, 0}).requires_grad_();
  const test::Padded<double> x{leaf, test::longs({3, 1, 0})};
  CHECK_CLOSE(tl::median(x, tl::over_time).values, {4, 4, 0});
  CHECK(tl::nanmedian(x, tl::over_time, {.keepdim = true}).indices.shape() == tl::Shape{3, 1});
  CHECK_CLOSE(tl::kthvalue(x, 9, tl::over_time).values, {0, 0, 0});
  CHECK_CLOSE(tl::quantile(x, 0.75, tl::over_time), {4.5, 4, 0});
  CHECK_CLOSE(tl::median(x), {4});
  CHECK_CLOSE(tl::median(-x), {-4});
  CHECK_CLOSE(tl::median(tl::cast<std::int64_t>(x) + 1), {5});
  (tl::median(x) + tl::sum(tl::quantile(x, 0.75, tl::over_time) + tl::median(x, tl::over_time).values)).backward();
  CHECK_CLOSE(leaf.grad(), {0.5, 0, 2, 2.5, 0, 0, 0, 0, 0});

  const test::Padded<double> spoilt{test::make<double>({test::not_a_number, 7, 8, 0}, {2, 2}), test::longs({2, 1})};
  CHECK_CLOSE(tl::median(spoilt), {test::not_a_number});
  CHECK_CLOSE(tl::nanmedian(spoilt), {7});
  for (const std::int64_t time : {0, 2}) {
    const test::Padded<double> silent{tl::ones<double, test::Device>({2, time}), test::longs({0, 0})};
    CHECK_CLOSE(tl::median(silent), {0});
    CHECK_CLOSE(tl::median(silent, tl::over_time).values + tl::quantile(silent, 0.5, tl::over_time), {0, 0});
  }
}

TEST_CASE("medians and quantiles refuse bad input") {
  const auto x = test::sample<float>({2, 3}, 1);
  CHECK_ERROR(tl::kthvalue(x, 0), "kthvalue: k counts from 1, and cannot be 0");
  CHECK_ERROR(tl::kthvalue(x, 4), "kthvalue: axis 1 of [2, 3] has fewer than 4 elements");
  CHECK_ERROR(tl::median(x.slice(1, 0, 0), 1), "median: axis 1 of [2, 0] has fewer than 1 element");
  CHECK_ERROR(tl::median(test::longs({})), "median: [0] has no elements");
  CHECK_ERROR(tl::median(test::Padded<float>(x), 1),
              "median: axes [1] include the batch or time of the Padded [2, 3]; pass over_time, or use values()");
  CHECK_ERROR(tl::quantile(x, 1.5), "quantile: q must be from 0 to 1, not 1.5");
  CHECK_ERROR(tl::quantile(x, test::make<float>({0.5, -1}, {2})), "quantile: element 1 of q is not from 0 to 1");
  CHECK_ERROR(tl::quantile(x, x), "quantile: q must have at most one axis, not [2, 3]");
  CHECK_ERROR(tl::quantile(x.slice(1, 0, 0), 0.5, 1), "quantile: axis 1 of [2, 0] is empty");
}

}  // namespace median_test
