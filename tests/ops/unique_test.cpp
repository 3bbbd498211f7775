#include <set>
#include <tensorlab/ops/bincount.hpp>
#include <tensorlab/ops/unique.hpp>

#include "support/reference.hpp"

namespace unique_test {

using test::Values;

template <class T>
test::Tensor<T> distinct_part(test::reference::Case<T>& c, bool sorts) {
  tl::UniqueOptions options{.return_inverse = true, .return_counts = true};
  if (!c.list("axis").empty()) options.axis = c.get("axis");
  const auto [values, inverse, counts] = sorts ? tl::unique(c[0], options) : tl::unique_consecutive(c[0], options);
  return c.get("which") == 0 ? values : tl::cast<T>(c.get("which") == 1 ? inverse : counts);
}

TEST_CASE("distinct elements, counts and buckets agree with PyTorch") {
  test::for_each_float([&]<class T>() {
    CHECK_AS_PYTORCH("unique", distinct_part(c, true));
    CHECK_AS_PYTORCH("unique_consecutive", distinct_part(c, false));
    CHECK_AS_PYTORCH("nonzero", tl::nonzero(c[0]));
    CHECK_AS_PYTORCH("bincount", tl::bincount(c.index(0), {.minlength = c.get("minlength")}));
    CHECK_AS_PYTORCH("weighted_bincount", tl::bincount(c.index(0), c[1], {.minlength = c.get("minlength")}));
    CHECK_AS_PYTORCH("bucketize", tl::bucketize(c[0], c[1], {.right = c.get("right") != 0}));
    CHECK_AS_PYTORCH("searchsorted_number", tl::searchsorted(c[0], 0, {.right = c.get("right") != 0}));
    CHECK_AS_PYTORCH("searchsorted_sorter", tl::searchsorted(c[0], c[1], tl::argsort(c[0])));
  });
}

TEST_CASE("unique gives only what it is asked for, and orders wide rows") {
  const auto x = test::longs({3, 3, -1, 3});
  CHECK_CLOSE(tl::unique(x), {-1, 3});
  CHECK_CLOSE(tl::unique_consecutive(x), {3, -1, 3});
  CHECK(!tl::unique(x, {.return_counts = true}).inverse.defined());
  CHECK(!tl::unique(x, {.return_inverse = true}).counts.defined());

  Values bits = test::sample_values(60 * 7, 2), expected;
  for (double& bit : bits) bit = bit > 1 ? 1 : 0;
  std::set<Values> rows;
  for (auto row = bits.begin(); row != bits.end(); row += 7) rows.emplace(row, row + 7);
  for (const Values& row : rows) expected.insert(expected.end(), row.begin(), row.end());
  const auto table = test::make<float>(bits, {60, 7});
  const auto found = tl::unique(table, {.return_inverse = true, .axis = 0});
  CHECK(test::doubles(found.values) == expected);
  CHECK(test::doubles(tl::index_select(found.values, 0, found.inverse)) == bits);
}

TEST_CASE("bincount counts each dtype, into few bins and into many") {
  test::for_each_dtype<tl::op::Bincount>(
      [&]<class T>() { CHECK_CLOSE(tl::bincount(test::make<T>({3, 0, 3}, {3})), {1, 0, 0, 2}); });
  const std::int64_t count = std::is_same_v<test::Device, tl::Cpu> ? 100000 : 9000;  // several threads or blocks
  for (const std::int64_t bins : {1, 3, 255, 256, 257, 1000}) {
    std::vector<std::int64_t> values(count), expected(bins);
    for (std::int64_t i = 0; i < count; ++i) ++expected[values[i] = i * i / 3 % bins];
    CHECK(tl::bincount(test::longs(values), {.minlength = bins}).to_vector() == expected);
  }
  test::check_gradient([](const test::Inputs& in) { return tl::bincount(test::longs({2, 0, 2}), in[0]); },
                       {test::smooth_sample({3}, 1)});
}

TEST_CASE("padding is neither found nor counted") {
  const test::Padded<std::int64_t> x{test::longs({2, 0, 2, 1, 9, 9}).reshape({2, 3}), test::longs({3, 1})};
  CHECK_CLOSE(tl::nonzero(x), {0, 0, 0, 2, 1, 0});
  CHECK_CLOSE(tl::unique(x + 1), {1, 2, 3});
  const auto found = tl::unique(x, {.return_inverse = true, .return_counts = true});
  CHECK_CLOSE(found.inverse, {2, 0, 2, 1});
  CHECK_CLOSE(found.counts, {1, 1, 2});
  CHECK_CLOSE(tl::bincount(x), {1, 1, 2});
  CHECK_CLOSE(tl::bincount(x, test::make<float>({1, 2, 3, 4, 5, 6}, {2, 3})), {2, 4, 4});
  CHECK_CLOSE(tl::bucketize(x, test::longs({-1, 1})).values(), {2, 1, 2, 1, 0, 0});
  CHECK_ERROR(tl::unique(x, {.axis = 1}), "unique: the slices of the Padded [2, 3] hold padding; use values()");
}

TEST_CASE("counting and searching refuse bad input") {
  const auto x = test::longs({1, -2});
  CHECK_ERROR(tl::bincount(x), "bincount: the values must be at least 0, but one is -2");
  CHECK_ERROR(tl::bincount(test::longs({INT64_MAX})), "bincount: the value 9223372036854775807 needs too many bins");
  CHECK_ERROR(tl::bincount(x, {.minlength = -1}), "bincount: minlength must be at least 0, not -1");
  CHECK_ERROR(tl::bincount(x.unsqueeze(0)),
              "bincount: the input must have one axis, or be a Padded [batch, time], not [1, 2]");
  CHECK_ERROR(tl::bincount(x, test::longs({1})), "bincount: the weights [1] do not fit the input [2]");
  CHECK_ERROR(tl::unique(x.slice(0, 0, 0).unsqueeze(0), {.axis = 0}),
              "unique: the slices along axis 0 of [1, 0] are empty");
  CHECK_ERROR(tl::bucketize(x, x.unsqueeze(0)), "bucketize: the boundaries must have one axis, not [1, 2]");
  CHECK_ERROR(tl::searchsorted(x, 0.5), "searchsorted: 0.5 does not fit int64");
  CHECK_ERROR(tl::searchsorted(x, x, test::longs({0})), "searchsorted: the sorter [1] does not fit the sequence [2]");
  CHECK_ERROR(tl::searchsorted(x, x, test::longs({0, 2})),
              "searchsorted: index 2 is out of range for an axis of size 2");
}

}  // namespace unique_test
