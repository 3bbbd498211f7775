#include <algorithm>
#include <limits>
#include <tensorlab/ops/cumsum.hpp>

#include "support/ragged.hpp"

namespace {

using test::Values;

const std::vector<tl::CumsumOptions> every_scan{{false, false}, {true, false}, {false, true}, {true, true}};

Values running_sums(const Values& values, const tl::Shape& shape, int axis, tl::CumsumOptions options,
                    const test::ragged::Lengths& lengths = {}) {
  Values sums(values.size());
  test::ragged::for_each_line(shape, axis, lengths, [&](std::vector<std::int64_t> line) {
    if (options.reverse) std::ranges::reverse(line);
    double total = 0;
    for (const std::int64_t i : line) {
      total += values[i];
      sums[i] = options.exclusive ? total - values[i] : total;
    }
  });
  return sums;
}

TEST_CASE("cumsum matches a plain loop, on every dtype") {
  test::for_each_dtype<tl::op::Cumsum>([&]<class T>() {
    // Short rows, rows of several tiles, columns, and one long row.
    for (const tl::Shape& shape : {tl::Shape{9, 5, 1}, {2, 1030, 1}, {2, 3, 260}, {1, 4200, 1}}) {
      INFO("shape ", shape);
      const auto x = test::sample<T>(shape, 1);
      for (const tl::CumsumOptions options : every_scan) {
        CHECK_CLOSE(tl::cumsum(x, 1, options), running_sums(test::doubles(x), shape, 1, options));
      }
    }
  });
}

TEST_CASE("cumsum of a very long row is right, and bitwise equal on every run" * doctest::test_suite("large")) {
  const tl::Shape shape{1, (1 << 20) + 77, 1};
  const auto counts = tl::cast<std::int32_t>(test::sample<float>(shape, 4));
  CHECK(test::doubles(tl::cumsum(counts, 1)) == running_sums(test::doubles(counts), shape, 1, {}));
  const auto x = tl::cast<float>(test::smooth_sample(shape, 5));
  const auto first = tl::cumsum(x, 1).to_vector();
  for (int run = 0; run < 10; ++run) CHECK(tl::cumsum(x, 1).to_vector() == first);
}

TEST_CASE("cumsum works per utterance") {
  const test::ragged::Lengths lengths{40, 0, 7};
  for (const tl::Shape& shape : {tl::Shape{3, 40, 1}, {3, 40, 2}}) {
    const auto x = test::smooth_sample(shape, 2);
    for (const tl::CumsumOptions options : every_scan) {
      for (const int axis : {1, 2}) {
        const auto scan = [=](const test::Padded<double>& batch) { return tl::cumsum(batch, axis, options); };
        CHECK_CLOSE(scan({x, test::longs(lengths)}).values(),
                    running_sums(test::doubles(x), shape, axis, options, lengths));
        test::ragged::check_padded(scan, x, lengths);
      }
    }
  }
}

TEST_CASE("cumsum's gradient matches central differences") {
  for (const tl::CumsumOptions options : every_scan) {
    test::check_gradient([=](const test::Inputs& in) { return tl::cumsum(in[0].transpose(0, 1), -1, options); },
                         {test::smooth_sample({4, 3}, 3)});
  }
}

TEST_CASE("int64 lengths become int32 offsets on the device") {
  CHECK(tl::cumsum(tl::cast<std::int32_t>(test::longs({4, 0, 2, 5})), 0, {.exclusive = true}).to_vector() ==
        std::vector<std::int32_t>{0, 4, 4, 6});
}

TEST_CASE("cumsum's edge cases and errors") {
  constexpr auto most = std::numeric_limits<std::int64_t>::max();
  CHECK(tl::cumsum(test::longs({most, 1}), 0).to_vector() == std::vector<std::int64_t>{most, -most - 1});
  const double inf = std::numeric_limits<double>::infinity();
  CHECK_CLOSE(tl::cumsum(test::make<double>({1, inf, 2}, {3}), 0, {.exclusive = true}), {0, 1, inf});

  const auto none = tl::ones<double, test::Device>({2, 0});
  CHECK(tl::cumsum(none, 0).shape() == none.shape());
  CHECK(tl::cumsum(none, 1).shape() == none.shape());
  CHECK(test::error_of<tl::ShapeError>([&] { (void)tl::cumsum(none, -3); }) ==
        "cumsum: axis -3 is out of range for shape [2, 0]");
  CHECK(test::error_of<tl::ShapeError>([&] { (void)tl::cumsum(tl::Padded{none}, 0); }) ==
        "cumsum: axis 0 of the Padded [2, 0] is its batch; use values()");
}

}  // namespace
