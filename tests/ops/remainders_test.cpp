#include <tensorlab/ops/closeness.hpp>
#include <tensorlab/ops/diff.hpp>
#include <tensorlab/ops/lerp.hpp>
#include <tensorlab/ops/nan_to_num.hpp>
#include <tensorlab/ops/remainder.hpp>

#include "support/padded.hpp"
#include "support/reference.hpp"

namespace remainders_test {

using test::Device;
using test::Values;

TEST_CASE("remainders, closeness and differences agree with PyTorch") {
  test::for_each_float([&]<class T>() {
    CHECK_AS_PYTORCH("remainder", c[0] % c[1]);
    CHECK_AS_PYTORCH("fmod", tl::fmod(c[0], c[1]));
    CHECK_AS_PYTORCH("floor_divide", tl::floor_divide(c[0], c[1]));
    CHECK_AS_PYTORCH("remainder_scalar", tl::remainder(c[0], -0.75));
    CHECK_AS_PYTORCH("fmod_scalar", tl::fmod(c[0], -0.75));
    CHECK_AS_PYTORCH("floor_divide_scalar", tl::floor_divide(c[0], -0.75));
    CHECK_AS_PYTORCH("scalar_remainder", 5 % c[0]);
    CHECK_AS_PYTORCH("nan_to_num", tl::nan_to_num(c[0], {.nan = 0.5, .posinf = 7, .neginf = -9}));
    CHECK_AS_PYTORCH("isclose", tl::isclose(c[0], c[1], {c.list("rtol")[0], c.list("atol")[0], c.get("nan") != 0}));
    CHECK_AS_PYTORCH("lerp", tl::lerp(c[0], c[1], c[2]));
    CHECK_AS_PYTORCH("lerp_scalar", tl::lerp(c[0], c[1], c.list("weight")[0]));
    CHECK_AS_PYTORCH("diff", tl::diff(c[0], c.get("n"), c.get("axis")));
  });
}

TEST_CASE("fmod is exact, also just beside a multiple and for a huge quotient") {
  std::vector<float> tops, bottoms, expected;
  for (const float b : {0.1F, -3.3F, 7e-42F, 1e30F}) {
    for (const float multiple : {1.0F, -3.0F, 1001.0F, 8388607.0F, 3e7F}) {
      for (const float a : {std::nextafter(b * multiple, 0.0F), b * multiple, std::nextafter(b * multiple, 1e38F)}) {
        tops.push_back(a), bottoms.push_back(b), expected.push_back(std::fmod(a, b));
      }
    }
  }
  CHECK(tl::fmod(tl::tensor<float, Device>(tops), tl::tensor<float, Device>(bottoms)).to_vector() == expected);
  CHECK(tl::floor_divide(test::make<double>({1}, {}), 0.1).item() == 9);
}

TEST_CASE("integers divide in each dtype, and nothing traps") {
  tl::IntegerTypes::for_each([]<class T>(std::type_identity<T>) {
    CHECK_CLOSE(test::make<T>({7, 6, 100}, {3}) % test::make<T>({3}, {1}), {1, 0, 1});
    if constexpr (std::is_same_v<T, std::int8_t> || std::is_same_v<T, std::int64_t>) {
      constexpr double lowest = std::numeric_limits<T>::min();
      const auto a = test::make<T>({7, -7, 7, -7, -6, lowest}, {6}), b = test::make<T>({2, 2, -2, -2, 3, -1}, {6});
      CHECK_CLOSE(tl::floor_divide(a, b), {3, -4, -4, 3, -2, lowest});
      CHECK_CLOSE(tl::remainder(a, b), {1, 1, -1, -1, 0, 0});
      CHECK_CLOSE(tl::fmod(a, b), {1, -1, 1, -1, 0, 0});
    }
  });
  CHECK_CLOSE(tl::floor_divide(test::make<std::uint8_t>({254, 255}, {2}), 255), {0, 1});
  const auto x = test::longs({4, 0});
  CHECK_ERROR(x % x, "remainder: integer division by zero");
  CHECK_ERROR(tl::floor_divide(x, 0), "floor_divide: integer division by zero");
  CHECK_ERROR(tl::fmod(3, x), "fmod: integer division by zero");
  CHECK((x.slice(0, 0, 0) % x.slice(0, 1)).numel() == 0);
}

TEST_CASE("padding is no divisor, and stays zero") {
  const auto lengths = test::longs({2, 1});
  const test::Padded<std::int64_t> a{test::longs({7, 8, 9, 1}).reshape({2, 2}), lengths};
  const test::Padded<std::int64_t> b{test::longs({2, 3, 5, 0}).reshape({2, 2}), lengths};
  CHECK_CLOSE((a % b).values(), {1, 2, 4, 0});
  CHECK_CLOSE((a % b.values()).values(), {1, 2, 4, 0});
  CHECK_CLOSE(tl::floor_divide(10, b).values(), {5, 3, 2, 0});
  CHECK_ERROR(a % (b - 5), "remainder: integer division by zero");
  const auto other = test::smooth_sample({3}, 4);
  test::check_by_utterance([&](const auto& x) { return other % x; }, {3});
  test::check_by_utterance([&](const auto& x) { return tl::lerp(x, other, x); }, {3});
  test::check_by_utterance([&](const auto& x) { return tl::nan_to_num(x); }, {3});
  test::check_by_utterance([&](const auto& x) { return tl::diff(x, 2, 1); }, {3}, {3, 0, 0, 5});
}

TEST_CASE("by default, infinities become the extremes of the dtype") {
  test::for_each_float([&]<class T>() {
    const double largest = std::is_same_v<T, tl::half>   ? 65504
                           : std::is_same_v<T, tl::bf16> ? 3.3895313892515355e38
                                                         : std::numeric_limits<tl::Precise<T>>::max();
    const auto x = test::make<T>({test::not_a_number, INFINITY, -INFINITY, 2}, {4});
    CHECK(test::doubles(tl::nan_to_num(x)) == Values{0, largest, -largest, 2});
  });
}

TEST_CASE("allclose and equal") {
  const auto x = test::make<double>({1, 2, 0, 0}, {2, 2});
  CHECK(tl::allclose(x, x + 5e-9));
  CHECK(!tl::allclose(x, x + 2e-8));
  CHECK(tl::allclose(test::longs({100, 101}), test::longs({101}), {.rtol = 0.01}));
  CHECK(tl::equal(x, x.clone()));
  CHECK(!tl::equal(x, x.flatten()));
  CHECK(!tl::equal(x / x, x / x));
  const test::Padded<double> padded{x, test::longs({2, 1})};
  CHECK(tl::allclose(padded, padded));
  CHECK(tl::equal(padded, padded));
  CHECK(!tl::equal(padded, test::Padded<double>(x)));
  CHECK_CLOSE(tl::diff(test::make<bool>({1, 1, 0}, {3})), {0, 1});
  CHECK_ERROR(tl::allclose(x, x, {.rtol = -1}), "allclose: rtol and atol must be at least 0, but are -1 and 1e-08");
}

}  // namespace remainders_test
