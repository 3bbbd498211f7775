#include <atomic>
#include <tensorlab/ops/rearrange.hpp>

#include "core/support.hpp"

namespace scalars_test {

using test::Device;

TEST_CASE("a value that the dtype cannot hold is refused, and nothing is written") {
  const auto integers = test::longs({1, 2});
  CHECK_ERROR(integers.fill_(0.5), "fill_: 0.5 does not fit int64");
  CHECK_CLOSE(integers, {1, 2});
  CHECK_ERROR(integers.fill_(0x1p63), "fill_: 9.22337e+18 does not fit int64");
  CHECK_ERROR(tl::full_like(integers, -INFINITY), "full_like: -inf does not fit int64");
  CHECK_ERROR(tl::pad(integers, {1, 0}, {.value = 2.5}), "pad: 2.5 does not fit int64");
  CHECK_ERROR((tl::full<std::uint8_t, Device>({1}, -1)), "full: -1 does not fit uint8");
  CHECK_ERROR((tl::full<bool, Device>({1}, 2)), "full: 2 does not fit bool");
  CHECK_ERROR((tl::full<tl::half, Device>({1}, 1e5)), "full: 100000 does not fit half");
  CHECK_ERROR(tl::clamp_max(tl::cast<std::uint8_t>(integers), 256), "clamp: 256 does not fit uint8");
  const auto x = test::floats({1, 2});
  CHECK_ERROR(tl::masked_fill(x, x > 1, -1e300), "masked_fill: -1e+300 does not fit float");
}

TEST_CASE("a value that the dtype holds may have any type") {
  CHECK_CLOSE((tl::full<std::int32_t, Device>({1}, 1e6)), {1e6});
  CHECK_CLOSE((tl::full<bool, Device>({1}, 1)), {1});
  CHECK_CLOSE((tl::full<tl::half, Device>({1}, -INFINITY)), {-std::numeric_limits<double>::infinity()});
  CHECK(tl::full<std::int64_t, Device>({}, tl::to_end).item() == tl::to_end);
  CHECK(tl::full<std::complex<float>, Device>({}, {1, 2}).item() == std::complex<float>(1, 2));
  CHECK_CLOSE(tl::clamp(test::floats({0, 1, 3}), 0.5, 2), {0.5, 1, 2});
  CHECK_CLOSE(tl::clamp_min(test::longs({-2, 3}), std::size_t{1}), {1, 3});
}

TEST_CASE("an axis may have any integer type, and does not wrap into range") {
  enum : std::uint8_t { rows, columns };
  const auto x = test::counting({2, 3});
  CHECK(x.size(columns) == 3);
  CHECK_CLOSE(tl::sum(x, std::size_t{1}), {3, 12});
  CHECK_THROWS_AS((void)x.size(std::int64_t{1} << 32), tl::ShapeError);
}

TEST_CASE("a lambda uses constexpr numbers without capturing them") {
  constexpr int size = 3, axis = 0;
  constexpr double value = 2, bound = 1.5;
  const auto total = [] { return tl::sum(tl::clamp(tl::full<float, Device>({size}, value), -bound, bound), axis); };
  CHECK_CLOSE(total(), {4.5});
  CHECK([] { return tl::zeros<float, Device>({size}).size(axis); }() == 3);
}

TEST_CASE("an atomic counter serves as a size or an index") {
  const std::atomic<int> counter = 2;
  CHECK_CLOSE(test::counting({counter, 3}).select(1, counter), {2, 5});
}

TEST_CASE("writing to the values of a Padded leaves its padding zero") {
  test::Padded<float> x{test::counting({2, 3}), test::longs({3, 1})};
  const auto values = x.values();
  values.fill_(2);
  CHECK_CLOSE(tl::sum(x), {8});
  values.select(0, 1).copy_(test::floats({4, 5, 6}));
  CHECK_CLOSE(values, {2, 2, 2, 4, 0, 0});
  x = {};
  CHECK_CLOSE(values.fill_(1), test::Values(6, 1));
}

TEST_CASE("the lengths of a Padded cannot be changed in place") {
  const test::Padded<float> x{test::counting({1, 3}), test::longs({2})};
  CHECK(test::error_of([&] { x.lengths().fill_(3); }).starts_with("fill_: the lengths of a Padded are shared"));
  CHECK_CLOSE(x.lengths(), {2});
  CHECK_CLOSE(x.lengths().clone().fill_(3), {3});
}

}  // namespace scalars_test
