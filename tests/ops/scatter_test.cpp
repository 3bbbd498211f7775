#include <tensorlab/ops/scatter.hpp>

#include "support/padded.hpp"
#include "support/reference.hpp"

namespace scatter_test {

using test::Device, test::longs;
using tl::ScatterReduction;

TEST_CASE("writing by index agrees with PyTorch") {
  test::for_each_float([&]<class T>() {
    CHECK_AS_PYTORCH("scatter", tl::scatter(c[0], 1, c.index(1), c[2]));
    CHECK_AS_PYTORCH("scatter_number", tl::scatter(c[0], 1, c.index(1), 0.5));
    CHECK_AS_PYTORCH("index_fill", tl::index_fill(c[0], 1, c.index(1), 0.5));
    CHECK_AS_PYTORCH("index_fill_tensor", tl::index_fill(c[0], 1, c.index(1), c[2]));
    CHECK_AS_PYTORCH("index_copy", tl::index_copy(c[0], 1, c.index(1), c[2]));
    CHECK_AS_PYTORCH("index_put", tl::index_put(c[0], {c.index(1), c.index(2)}, c[3]));
    CHECK_AS_PYTORCH("index_put_accumulate", tl::index_put(c[0], {c.index(1)}, c[2], {.accumulate = true}));
    CHECK_AS_PYTORCH("index_put_mask",
                     tl::index_put(c[0], {c.mask(1)}, c[2], {.accumulate = c.get("accumulate") == 1}));
    CHECK_AS_PYTORCH("take_along_dim", tl::take_along_dim(c[0], c.index(1), 1));
    CHECK_AS_PYTORCH("take_along_dim_flat", tl::take_along_dim(c[0], c.index(1)));
    CHECK_AS_PYTORCH("masked_scatter", tl::masked_scatter(c[0], c.mask(1), c[2]));
    CHECK_AS_PYTORCH("scatter_reduce",
                     tl::scatter_reduce(c[0], 1, c.index(1), c[2], c.template get<ScatterReduction>("reduce"),
                                        {.include_self = c.get("include_self") == 1}));
  });
}

TEST_CASE("the scatter kernels in each dtype") {
  const tl::detail::Picks<Device> picks({"scatter"}, {3}, 0, longs({2, 0, 2}));
  test::for_each_dtype<tl::op::Scatter>([&]<class T>() {
    const auto x = test::make<T>({0, 1, 1}, {3});
    picks.without_repeats().copy_to(x, test::make<T>({1, 1, 0}, {3}));
    CHECK_CLOSE(x, {1, 1, 0});
  });
  test::for_each_dtype<tl::op::ScatterReduce>([&]<class T>() {
    using enum tl::detail::Combine::Kind;
    const auto combined = [&](tl::detail::Combine::Kind kind) {
      auto x = test::make<T>({1, 7, 2}, {3});
      picks.combine_with(x, test::make<T>({-3, 4, 5}, {3}), {kind});
      return x;
    };
    CHECK_CLOSE(combined(product), {4, 7, -30});
    CHECK_CLOSE(combined(largest), {4, 7, 5});
    CHECK_CLOSE(combined(smallest), {1, 7, -3});
  });
}

TEST_CASE("integers: a mean is rounded down, and narrow sums wrap") {
  const auto index = longs({0, 0, 1, 1});
  CHECK_CLOSE(tl::scatter_reduce(longs({9, 9, 9}), 0, index, longs({-1, -2, 1, 2}), ScatterReduction::mean,
                                 {.include_self = false}),
              {-2, 1, 9});
  const auto bytes = test::make<std::uint8_t>({250, 0, 0}, {3});
  tl::index_put_(bytes, {index}, 5, {.accumulate = true});
  CHECK_CLOSE(bytes, {4, 10, 0});
}

TEST_CASE("many indices that meet give what a loop gives") {
  constexpr std::int64_t count = 300, size = 7, width = 130;
  std::vector<std::int64_t> index(count * width);
  for (std::int64_t n = 0; n < count * width; ++n) index[n] = (n * n / 11 + n / 3) % size;
  const test::Values terms = test::sample_values(count * width, 1);
  test::Values last(size * width), largest(size * width), rows(size * width);
  for (std::int64_t n = 0; n < count * width; ++n) {
    const std::int64_t at = index[n] * width + n % width;
    last[at] = terms[n];
    largest[at] = std::max(largest[at], terms[n]);
    rows[index[n / width] * width + n % width] = terms[n];
  }
  const auto x = tl::zeros<double, Device>({size, width});
  const auto at = longs(index).reshape({count, width});
  const auto source = test::make<double>(terms, {count, width});
  CHECK_CLOSE(tl::scatter(x, 0, at, source), last);
  CHECK_CLOSE(tl::scatter(x, 0, at, source.detach().requires_grad_()), last);
  CHECK_CLOSE(tl::scatter_reduce(x, 0, at, source, ScatterReduction::amax), largest);
  CHECK_CLOSE(tl::index_copy(x, 0, at.flatten().slice(0, 0, count), source), rows);
}

TEST_CASE("without include_self, an old value that equals the extreme takes no share of its gradient") {
  const auto terms = test::make<double>({0, -1}, {2}).requires_grad_();
  tl::sum(tl::scatter_reduce(tl::zeros<double, Device>({1}), 0, longs({0, 0}), terms, ScatterReduction::amax,
                             {.include_self = false}))
      .backward();
  CHECK_CLOSE(terms.grad(), {1, 0});
}

TEST_CASE("writing by index leaves the padding alone") {
  using Batch = test::Padded<double>;
  const auto check = [](const std::function<Batch(const Batch&)>& f) {
    test::check_utterances_are_independent([&](const Batch& x, const test::Inputs&) { return f(x); }, {4, 7, 3},
                                           {5, 0, 2, 7}, {5, 0, 2, 7}, {});
  };
  const auto index_for = [](const Batch& x) { return tl::cast<std::int64_t>(x > 0); };
  check([](const Batch& x) { return tl::index_fill(x, 2, longs({-1}), 3); });
  check([](const Batch& x) { return tl::index_copy(x, 2, longs({1, 1, 0}), x); });
  check([](const Batch& x) { return tl::index_put(x, {x < 0}, 1); });
  check([&](const Batch& x) { return tl::scatter(x, 2, index_for(x), x * x); });
  check([&](const Batch& x) { return tl::take_along_dim(x, index_for(x), 2); });
  for (const auto reduce : {ScatterReduction::prod, ScatterReduction::mean, ScatterReduction::amin}) {
    check([&](const Batch& x) { return tl::scatter_reduce(x, 2, index_for(x), x * 2, reduce); });
  }

  const test::Padded<std::int64_t> ids{longs({2, 99, 1, 2}).reshape({2, 2}), longs({1, 2})};
  CHECK_CLOSE(tl::scatter(tl::zeros<double, Device>({2, 3}), 1, ids, 1), {0, 0, 1, 0, 1, 1});
  const Batch x{tl::ones<double, Device>({2, 2}), longs({1, 2})};
  CHECK_CLOSE(tl::masked_scatter(x, tl::ones<bool, Device>({2}), test::make<double>({5, 6, 7}, {3})).values(),
              {5, 0, 6, 7});
}

TEST_CASE("writing by index names a bad index or shape") {
  const auto x = test::sample<double>({2, 3}, 1);
  const auto beyond = longs({0, 3});
  CHECK_ERROR(tl::scatter(x, 1, beyond.unsqueeze(0), x), "scatter: index 3 is out of range for an axis of size 3");
  CHECK_ERROR(tl::scatter(x, 1, beyond, 1), "scatter: index [2] has another rank than [2, 3], or is larger");
  CHECK_ERROR(tl::scatter_reduce(x, 1, beyond.unsqueeze(0), x, ScatterReduction::amax),
              "scatter_reduce: index 3 is out of range for an axis of size 3");
  CHECK_ERROR(tl::index_fill(x, 1, longs({-4}), 1), "index_fill: index -4 is out of range for an axis of size 3");
  CHECK_ERROR(tl::index_fill(x, 1, longs({0}), x), "index_fill: the value must have no axes, not [2, 3]");
  CHECK_ERROR(tl::index_copy(x, 1, beyond, x), "index_copy: the source must be [2, 2], not [2, 3]");
  CHECK_ERROR(tl::index_put(x, {beyond}, 1), "index_put: index 3 is out of range for an axis of size 2");
  CHECK_ERROR(tl::index_put_(x, {tl::ones<bool, Device>({3})}, 1),
              "index_put_: the mask [3] does not match [2, 3] from axis 0 on");
  CHECK_ERROR(tl::take_along_dim(x, beyond, 1),
              "take_along_dim: index [2] and [2, 3] must have one rank, and broadcast outside axis 1");
  for (const std::int64_t size : {0, 5}) {
    CHECK_ERROR(tl::masked_scatter(x, x == x, tl::ones<double, Device>({size})),
                "masked_scatter: the mask selects more elements than the source has");
  }
}

}  // namespace scatter_test
