// Sorting and selection against std::stable_sort, at sizes that reach each path of both back ends.
#include <array>
#include <tensorlab/ops/math.hpp>
#include <tensorlab/ops/median.hpp>
#include <tensorlab/ops/ranges.hpp>

#include "support/padded.hpp"

namespace topk_test {

using test::Values;
using Positions = std::vector<std::int64_t>;

enum class Pattern : std::uint8_t { distinct, ties, ascending, constant, periodic, special, clustered };

Values line_of(Pattern pattern, std::int64_t size, unsigned seed) {
  constexpr std::array specials{test::not_a_number, -test::not_a_number, HUGE_VAL, -HUGE_VAL, 0.0, -0.0, 1e-40, -1.0};
  std::mt19937 bits(seed);
  Values line(size);
  for (std::int64_t i = 0; i < size; ++i) {
    const double uniform = static_cast<double>(bits()) / 0x1p31 - 1;
    switch (pattern) {
      case Pattern::distinct:
        line[i] = 100 * uniform;
        break;
      case Pattern::ties:
        line[i] = std::round(4 * uniform);
        break;
      case Pattern::ascending:
        line[i] = static_cast<double>(i);
        break;
      case Pattern::constant:
        line[i] = 3;
        break;
      case Pattern::periodic:
        line[i] = (i % 16 == 0 ? 50 : 0) + uniform;
        break;
      case Pattern::special:
        line[i] = bits() % 4 == 0 ? specials[bits() % specials.size()] : uniform;
        break;
      case Pattern::clustered:
        line[i] = static_cast<double>(bits() % 3) - 1 + uniform * 1e-9;
        break;
    }
  }
  return line;
}

Positions stable_order(const Values& line, bool descending) {
  const auto is_less = [](double a, double b) { return !std::isnan(a) && (std::isnan(b) || a < b); };
  Positions order(line.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](std::int64_t a, std::int64_t b) {
    return descending ? is_less(line[b], line[a]) : is_less(line[a], line[b]);
  });
  return order;
}

/// `first` gives the positions of topk, and `kth` those of kthvalue, for all lines. A k of 0 asks for the median.
void check_lines(const Values& all, std::int64_t size, const Positions& ks,
                 const std::function<Positions(std::int64_t, bool)>& first,
                 const std::function<Positions(std::int64_t)>& kth) {
  std::array<std::vector<Positions>, 2> orders;
  Positions medians;
  for (auto start = all.begin(); start != all.end(); start += size) {
    const Values line(start, start + size);
    for (const bool descending : {false, true}) orders[descending].push_back(stable_order(line, descending));
    const auto nan = std::find_if(start, start + size, [](double value) { return std::isnan(value); });
    medians.push_back(nan != start + size ? nan - start : orders[0].back()[(size - 1) / 2]);
  }
  CHECK(kth(0) == medians);
  bool largest = false;
  for (const std::int64_t k : ks) {
    largest = !largest;
    INFO("k ", k, " of ", size);
    Positions firsts, kths;
    for (const Positions& order : orders[largest]) firsts.insert(firsts.end(), order.begin(), order.begin() + k);
    for (const Positions& order : orders[0]) kths.push_back(order[k - 1]);
    CHECK(first(k, largest) == firsts);
    CHECK(kth(k) == kths);
  }
}

/// One line for each pattern.
template <class T>
void check(const std::vector<Pattern>& patterns, std::int64_t size, const Positions& ks, bool as_columns = false) {
  Values all;
  for (const Pattern pattern : patterns) {
    const Values line = line_of(pattern, size, static_cast<unsigned>(size + all.size()));
    all.insert(all.end(), line.begin(), line.end());
  }
  const auto rows = test::make<T>(all, {std::ssize(patterns), size});
  const auto x = as_columns ? rows.transpose(0, 1) : rows;
  const int axis = as_columns ? 0 : 1;
  check_lines(
      test::doubles(rows), size, ks,
      [&](std::int64_t k, bool largest) {
        return tl::topk(x, k, axis, {largest}).indices.transpose(axis, 1).to_vector();
      },
      [&](std::int64_t k) { return (k == 0 ? tl::median(x, axis) : tl::kthvalue(x, k, axis)).indices.to_vector(); });
}

using enum Pattern;
const std::vector<Pattern> all_patterns{distinct, ties, ascending, constant, periodic, special, clustered};

TEST_CASE("selection is stable in each dtype") {
  test::for_each_dtype<tl::op::Kthvalue>([&]<class T>() { check<T>({distinct, special}, 300, {3, 40}); });
}

TEST_CASE("selection from short and middling lines") {
  for (const std::int64_t size : {1, 16, 17, 64, 65, 130}) check<float>(all_patterns, size, {1, (size + 2) / 3, size});
  check<float>(all_patterns, 1100, {1, 5, 300, 900});
  check<double>(all_patterns, 700, {7, 290, 700}, true);
}

TEST_CASE("several blocks share a few long lines") {
  check<float>({ties, special}, 6200, {5, 2500});
  check<double>({clustered}, 4500, {100});
  check<std::int8_t>({constant, distinct}, 4200, {2, 2100}, true);
}

TEST_CASE("selection from very long lines" * doctest::test_suite("large")) {
  check<float>(all_patterns, 70001, {1, 5, 900, 20000, 70001, 70001});
  check<double>({clustered}, 140000, {3, 1500, 140000});
  check<std::int64_t>({distinct}, 131072, {64, 131072});
}

TEST_CASE("selection along time sees real frames only") {
  for (const std::int64_t time : {20, 400, 4300}) {
    const Positions lengths{time, 0, 3, time - 7};
    Values all = line_of(distinct, 4 * time, 1);
    for (double& value : all) value = -std::abs(std::round(value)) - 1;  // below the padding
    const test::Padded<float> x{test::make<float>(all, {4, time}), test::longs(lengths)};
    for (const std::int64_t k : {std::int64_t{5}, time / 10}) {
      const auto found = tl::topk(x, k, 1).indices.to_vectors();
      const auto kth = tl::kthvalue(x, k, tl::over_time);
      const Positions middle = tl::median(x, tl::over_time).indices.to_vector();
      for (std::int64_t b = 0; b < 4; ++b) {
        const Values line(all.begin() + b * time, all.begin() + b * time + lengths[b]);
        const Positions up = stable_order(line, false), down = stable_order(line, true);
        CHECK(found[b] == Positions(down.begin(), down.begin() + std::min(k, lengths[b])));
        CHECK(kth.indices.to_vector()[b] == (k <= lengths[b] ? up[k - 1] : 0));
        CHECK(kth.values.to_vector()[b] == (k <= lengths[b] ? line[up[k - 1]] : 0));
        CHECK(middle[b] == (lengths[b] > 0 ? up[(lengths[b] - 1) / 2] : 0));
      }
    }
  }
  test::check_by_utterance([](const auto& x) { return tl::topk(x, 2).values; }, {300});
}

TEST_CASE("pieces of a long utterance end with it" * doctest::test_suite("large")) {
  constexpr std::int64_t time = 70000;
  const Positions lengths{32770, 0, 65536, 2};
  const auto x =
      test::Padded<float>{-tl::arange<float, test::Device>(4 * time).reshape({4, time}), test::longs(lengths)};
  CHECK(tl::topk(x, 3, 1, {.largest = false}).indices.to_vectors() ==
        std::vector<Positions>{{32769, 32768, 32767}, {}, {65535, 65534, 65533}, {1, 0}});
}

TEST_CASE("searchsorted finds each place in sequences of any size") {
  for (std::int64_t size = 0; size < 10; ++size) {
    const auto sorted = tl::arange<std::int64_t, test::Device>(size);
    Positions before, after;
    for (std::int64_t value = -1; value <= size; ++value) {
      before.push_back(std::clamp<std::int64_t>(value, 0, size));
      after.push_back(std::min(value + 1, size));
    }
    const auto values = tl::arange<std::int64_t, test::Device>(-1, size + 1);
    CHECK(tl::searchsorted(sorted, values).to_vector() == before);
    CHECK(tl::searchsorted(sorted, values, {.right = true}).to_vector() == after);
  }
  const auto special = test::make<float>({-0.0, HUGE_VAL, test::not_a_number}, {3});
  CHECK_CLOSE(tl::searchsorted(special, tl::abs(special)), {0, 1, 2});
  CHECK_CLOSE(tl::searchsorted(special, tl::abs(special), {.right = true}), {1, 2, 3});
}

}  // namespace topk_test
