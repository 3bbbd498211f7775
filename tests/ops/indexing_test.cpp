#include <tensorlab/ops/cat.hpp>
#include <tensorlab/ops/gather.hpp>
#include <tensorlab/ops/rearrange.hpp>

#include "support/padded.hpp"
#include "support/reference.hpp"

namespace indexing_test {

using test::Device;

template <class T>
test::Tensor<T> joined_three(const test::Tensor<T>& a, const test::Tensor<T>& b) {
  return tl::cat({a, b, a}, 1);
}

/// The parts are joined in full precision, so that the result is rounded once.
template <class T>
test::Tensor<tl::Precise<T>> from_parts(const test::Tensor<T>& x) {
  const auto wide = [](const test::Tensor<T>& part) { return tl::cast<tl::Precise<T>>(part); };
  return wide(tl::split(x, 2, 1)[2]) * wide(tl::chunk(x, 2, 1)[0]) + wide(tl::unbind(x, 1)[3].unsqueeze(1));
}

TEST_CASE("views and rearrangements agree with PyTorch") {
  test::for_each_float([&]<class T>() {
    CHECK_AS_PYTORCH("views", c[0].permute({2, 0, 1}).slice(2, 0, 3, 2).flatten(1).select(0, -1));
    CHECK_AS_PYTORCH("expand", tl::expand(c[0], {2, -1, 3, -1}));
    CHECK_AS_PYTORCH("cat", joined_three(c[0], c[1]));
    CHECK_AS_PYTORCH("stack", tl::stack({c[0], c[1]}, -1));
    CHECK_AS_PYTORCH("split", from_parts(c[0]));
    CHECK_AS_PYTORCH("flip", tl::flip(c[0], {0, 2}));
    CHECK_AS_PYTORCH("roll", tl::roll(c[0], -7, 1));
    CHECK_AS_PYTORCH("repeat", tl::repeat(c[0], {2, 1, 3}));
    CHECK_AS_PYTORCH("repeat_interleave", tl::repeat_interleave(c[0], 3, 1));
    CHECK_AS_PYTORCH("tril", tl::tril(c[0], c.get("diagonal")));
    CHECK_AS_PYTORCH("triu", tl::triu(c[0], c.get("diagonal")));
    CHECK_AS_PYTORCH("pad", tl::pad(c[0], c.wholes("amounts"), {c.template get<tl::PadMode>("mode"), 0.5}));
  });
}

TEST_CASE("indexing agrees with PyTorch") {
  test::for_each_float([&]<class T>() {
    CHECK_AS_PYTORCH("gather", tl::gather(c[0], 1, c.index(1)));
    CHECK_AS_PYTORCH("index_select", tl::index_select(c[0], 1, c.template input<std::uint8_t>(1)));
    CHECK_AS_PYTORCH("scatter_add", tl::scatter_add(c[0], 1, c.index(1), c[2]));
    CHECK_AS_PYTORCH("index_add", tl::index_add(c[0], 1, c.index(1), c[2]));
    CHECK_AS_PYTORCH("masked_select", tl::masked_select(c[0], c.mask(1)));
    CHECK_AS_PYTORCH("one_hot", tl::one_hot(c.index(0), 4));
    CHECK_AS_PYTORCH("embedding", tl::embedding(c.index(0), c[1], 1));
  });
}

TEST_CASE("indexing and ranges in each dtype") {
  test::for_each_dtype<tl::op::Gather>([&]<class T>() {
    CHECK_CLOSE(tl::index_select(test::make<T>({1, 0, 0, 1}, {2, 2}), 0, test::longs({1, 1, 0})), {0, 1, 0, 1, 1, 0});
  });
  test::for_each_dtype<tl::op::ScatterAdd>([&]<class T>() {
    const auto terms = test::make<T>({1, -2, 4}, {3});
    CHECK_CLOSE(tl::scatter_add(terms, 0, test::longs({2, 0, 2}), terms), {-1, -2, 9});
  });
  test::for_each_dtype<tl::op::Arange>([&]<class T>() {
    CHECK_CLOSE((tl::arange<T, Device>(7, 0, -3)), {7, 4, 1});
    CHECK(tl::arange<T, Device>(0).shape() == tl::Shape{0});
  });
  CHECK_CLOSE((tl::arange<double, Device>(0, 1, 0.375)), {0, 0.375, 0.75});
  CHECK(tl::arange<std::int64_t, Device>((1LL << 62) + 1, (1LL << 62) + 3).to_vector() ==
        std::vector<std::int64_t>{(1LL << 62) + 1, (1LL << 62) + 2});
  CHECK(tl::linspace<double, Device>(0.1, 0.3, 50).to_vector().back() == 0.3);
  CHECK_CLOSE((tl::linspace<float, Device>(1, 0, 3)), {1, 0.5, 0});
  CHECK_CLOSE((tl::eye<float, Device>(2, 3)), {1, 0, 0, 0, 1, 0});
  CHECK_CLOSE(tl::ones_like(tl::eye<float, Device>(2)), {1, 1, 1, 1});
}

TEST_CASE("rearrangements over time treat each utterance by itself") {
  using tl::PadMode;
  test::check_by_utterance([](const auto& x) { return tl::flip(x, {1, 2}); }, {3});
  test::check_by_utterance([](const auto& x) { return tl::roll(x, 3, 1); }, {3});
  test::check_by_utterance([](const auto& x) { return tl::repeat_interleave(x, 2, 1); }, {3}, {10, 0, 4, 14});
  test::check_by_utterance([](const auto& x) { return tl::pad(x, {0, 0, -1, -2}); }, {3}, {2, 0, 0, 4});
  for (const PadMode mode : {PadMode::constant, PadMode::reflect, PadMode::replicate, PadMode::circular}) {
    test::check_by_utterance([=](const auto& x) { return tl::pad(x, {1, 0, 2, 1}, {mode, 3}); }, {3},
                             {8, mode == PadMode::constant ? 3 : 0, 5, 10});
  }
  const test::Padded<std::int64_t> labels{test::longs({4, 5, 0, 0}).reshape({2, 2}), test::longs({2, 0})};
  using Rows = std::vector<std::vector<std::int64_t>>;
  CHECK(tl::pad(labels, {1, 1}, {.value = 7}).to_vectors() == Rows{{7, 4, 5, 7}, {7, 7}});
  const test::Padded<std::int64_t> no_labels{tl::zeros<std::int64_t, test::Device>({2, 0})};
  CHECK(tl::pad(no_labels, {0, 1}, {.value = 7}).to_vectors() == Rows{{7}, {7}});
  test::check_by_utterance([](const auto& x) { return tl::index_select(x, 2, test::longs({2, 2, 0})); }, {3});
  test::check_by_utterance([](const auto& x) { return tl::index_add(x, 2, test::longs({1, 1, 0}), x); }, {3});
}

TEST_CASE("Padded indices give Padded results, and padding is never selected") {
  const test::Padded<std::int64_t> ids{test::longs({2, 99, 1, 0}).reshape({2, 2}), test::longs({1, 2})};
  const auto table = test::make<double>({5, 6, 7}, {3, 1}).requires_grad_();
  const test::Padded<double> rows = tl::embedding(ids, table);
  CHECK_CLOSE(rows.values(), {7, 0, 6, 5});
  tl::sum(rows).backward();
  CHECK_CLOSE(table.grad(), {1, 1, 1});
  CHECK_CLOSE(tl::one_hot(ids, 3).values(), {0, 0, 1, 0, 0, 0, 0, 1, 0, 1, 0, 0});
  CHECK_CLOSE(tl::scatter_add(tl::zeros<double, Device>({2, 3}), 1, ids, tl::ones<double, Device>({2, 2})),
              {0, 0, 1, 1, 1, 0});
  CHECK_CLOSE(tl::masked_select(rows, tl::ones<bool, Device>({1})), {7, 6, 5});
}

TEST_CASE("indexing names a bad index, axis or shape") {
  const auto x = test::sample<double>({2, 3}, 1);
  const auto beyond = test::longs({0, 3});
  CHECK_ERROR(tl::index_select(x, 1, beyond), "index_select: index 3 is out of range for an axis of size 3");
  CHECK_ERROR(tl::gather(x, 0, test::longs({-1}).reshape({1, 1})),
              "gather: index -1 is out of range for an axis of size 2");
  CHECK_ERROR(tl::scatter_add(x, 1, beyond.unsqueeze(0), x),
              "scatter_add: index 3 is out of range for an axis of size 3");
  CHECK_ERROR(tl::one_hot(beyond, 3), "one_hot: index 3 is out of range for an axis of size 3");
  CHECK_ERROR(tl::embedding(beyond, x), "embedding: index 3 is out of range for an axis of size 2");
  CHECK_ERROR(tl::index_select(x.slice(0, 0, 0), 0, test::longs({0})),
              "index_select: index 0 is out of range for an axis of size 0");
  CHECK_ERROR(tl::gather(x, 1, beyond), "gather: index [2] has another rank than [2, 3], or is larger");
  CHECK_ERROR(tl::index_select(x, 2, beyond), "index_select: axis 2 is out of range for shape [2, 3]");
  CHECK_ERROR(tl::index_add(x, 1, beyond, x), "index_add: the source must be [2, 2], not [2, 3]");
  CHECK_ERROR(tl::pad(x, {1}), "pad: 1 amounts are not pairs for the last axes of [2, 3]");
  CHECK_ERROR(tl::pad(x, {-2, -2}), "pad: axis 1 of [2, 3] cannot be padded by -2 and -2");
  CHECK_ERROR(tl::flip(test::Padded<double>(x), 0), "flip: axis 0 of the Padded [2, 3] is its batch; use values()");
  CHECK_ERROR((tl::arange<std::int8_t, Device>(200)), "arange: the numbers from 0 to 199 do not fit int8");
  CHECK_ERROR((tl::arange<float, Device>(0, 1, 0)), "arange: steps of 0 do not lead from 0 to 1");
}

TEST_CASE("match_lengths cuts and fills each utterance, and passes gradients to the frames that stay") {
  const auto leaf = test::make<double>({1, 2, 3, 4, 5, 6}, {2, 3, 1}).requires_grad_();
  const test::Padded<double> x(leaf, test::longs({3, 1}));
  const auto like = [](std::int64_t time, std::int64_t first) {
    return test::Padded<double>(tl::zeros<double, Device>({2, time}), test::longs({first, 2}));
  };
  CHECK_CLOSE(tl::match_lengths(x, like(4, 4)).values(), {1, 2, 3, 0, 4, 0, 0, 0});
  const auto cut = tl::match_lengths(x, like(2, 1));
  CHECK_CLOSE(cut.values(), {1, 0, 4, 0});
  CHECK_CLOSE(cut.lengths(), {1, 2});
  tl::sum(cut).backward();
  CHECK_CLOSE(leaf.grad(), {1, 0, 0, 1, 0, 0});
  CHECK_CLOSE(tl::match_lengths(leaf, like(2, 1).values()), {1, 2, 4, 5});
  CHECK_ERROR(tl::match_lengths(x, leaf.select(0, 0)),
              "match_lengths: [2, 3, 1] and [3, 1] are not [batch, time, ...] of one batch");
}

}  // namespace indexing_test
