#include <tensorlab/ops/group_norm.hpp>

#include "support/padded.hpp"

namespace group_norm_test {

/// The definition, for one item whose rows have `channels` values in two groups.
test::Values normalised(test::Values values, std::size_t channels) {
  const double count = static_cast<double>(values.size()) / 2;
  const auto group = [=](std::size_t i) { return 2 * (i % channels) / channels; };
  std::array<double, 2> means{}, variances{};
  for (std::size_t i = 0; i < values.size(); ++i) means[group(i)] += values[i] / count;
  for (std::size_t i = 0; i < values.size(); ++i) values[i] -= means[group(i)];
  for (std::size_t i = 0; i < values.size(); ++i) variances[group(i)] += values[i] * values[i] / count;
  for (std::size_t i = 0; i < values.size(); ++i) values[i] /= std::sqrt(variances[group(i)] + 1e-5);
  return values;
}

TEST_CASE("group_norm joins the statistics of many blocks of rows, in each dtype") {
  test::for_each_dtype<tl::op::GroupNorm>([]<class T>() {
    const auto x = test::sample<T>({1, 23, 25, 18}, 1);
    CHECK_CLOSE(tl::group_norm(x, 2), normalised(test::doubles(x), 18));
  });
}

TEST_CASE("group_norm loses no precision to a large mean, or to a first row far from it") {
  const auto x = test::sample<float>({1, 1100, 2}, 1) + 1e4;
  // The mean itself is rounded to float, by up to 5e-4.
  CHECK(
      test::closeness(test::doubles(tl::group_norm(x, 2)), normalised(test::doubles(x), 2), test::Tolerance{1e-3, 0}));
  const auto spike = test::sample<float>({1, 1100, 2}, 1);
  spike.select(1, 0).fill_(1e4);
  CHECK_CLOSE(tl::group_norm(spike, 2), normalised(test::doubles(spike), 2));
}

TEST_CASE("group_norm keeps utterances apart that end in different blocks") {
  test::check_utterances_are_independent(
      [](const test::Padded<double>& x, const test::Inputs& /*weights*/) { return tl::group_norm(x, 2); }, {3, 600, 4},
      {600, 0, 70}, {600, 0, 70}, {});
}

}  // namespace group_norm_test
