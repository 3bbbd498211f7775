// Attention's kernels against the whole score matrix: grouped queries, few queries, and operands in place.
#include <climits>
#include <tensorlab/diagnostics/profiler.hpp>
#include <tensorlab/ops/attention.hpp>
#include <tensorlab/ops/compare.hpp>
#include <tensorlab/ops/matmul.hpp>
#include <tensorlab/ops/positions.hpp>
#include <tensorlab/ops/ranges.hpp>
#include <tensorlab/ops/rearrange.hpp>
#include <tensorlab/ops/relative_attention.hpp>
#include <tensorlab/ops/softmax.hpp>

#include "support/padded.hpp"
#include "support/reference.hpp"

namespace attention_kernels_test {

using test::Device;
using test::Inputs;
constexpr auto time_first = tl::HeadLayout::time_first;

TEST_CASE("grouped queries and given positions agree with PyTorch") {
  test::for_each_float([&]<class T>() {
    CHECK_AS_PYTORCH_WITHIN(2, "grouped_attention",
                            tl::scaled_dot_product_attention(c[0], c[1], c[2], time_first, c[3],
                                                             {.window = {c.has("causal")}, .enable_gqa = true}));
    CHECK_AS_PYTORCH("rotary_at_positions", tl::rotary_embedding(c[0], time_first, c.index(1), {1, 100}));
  });
}

/// With repeated keys and the whole score matrix, all on Cpu.
tl::Tensor<double> plain_attention(const std::vector<tl::Tensor<double>>& x, const tl::AttentionOptions& options) {
  const std::int64_t group = x[0].size(2) / x[1].size(2), keys = x[1].size(1);
  const auto ahead = tl::arange<double>(keys) - tl::arange<double>(x[0].size(1)).unsqueeze(1) - options.query_offset;
  const auto seen =
      (ahead <= options.window.right.value_or(INT_MAX)) & (ahead >= -options.window.left.value_or(INT_MAX));
  const auto products = tl::matmul(x[0].transpose(1, 2), tl::repeat_interleave(x[1], group, 2).permute({0, 2, 3, 1}));
  const auto weights = tl::softmax(tl::where(seen, products / std::sqrt(x[0].size(3)) + x[3], -HUGE_VAL), -1);
  return tl::matmul(weights, tl::repeat_interleave(x[2], group, 2).transpose(1, 2)).transpose(1, 2);
}

struct Sizes {
  std::int64_t batch, queries, keys, heads, key_heads, depth, value_depth;

  [[nodiscard]] std::vector<tl::Shape> operands(const tl::Shape& bias) const {
    return {
        {batch, queries, heads, depth}, {batch, keys, key_heads, depth}, {batch, keys, key_heads, value_depth}, bias};
  }
};

/// The gradients are compared in double only, where their sums have no rounding to speak of.
template <class T>
void check_against_plain(const Sizes& sizes, const tl::Shape& bias, tl::AttentionOptions options = {}) {
  INFO(sizes.queries, " queries, ", sizes.keys, " keys, depth ", sizes.depth, ", bias ", tl::detail::message(bias));
  options.enable_gqa = true;
  std::vector<test::Tensor<T>> x;
  std::vector<tl::Tensor<double>> exact;
  for (const tl::Shape& shape : sizes.operands(bias)) {
    x.push_back(test::sample<T>(shape, x.size()).requires_grad_());
    exact.push_back(tl::tensor<double>(test::doubles(x.back())).reshape(shape).requires_grad_());
  }
  const auto found = tl::scaled_dot_product_attention(x[0], x[1], x[2], time_first, x[3], options);
  const auto expected = plain_attention(exact, options);
  CHECK(test::closeness(test::doubles(found), test::doubles(expected), 2 * test::tolerance<T>));
  if constexpr (std::is_same_v<T, double>) {
    const auto seed = test::smooth_sample(found.shape(), 5);
    found.backward(seed);
    expected.backward(tl::to<tl::Cpu>(seed));
    for (int i = 0; i < 4; ++i) CHECK_CLOSE(x[i].grad(), test::doubles(exact[i].grad()));
  }
}

TEST_CASE("few queries over keys in several parts equal the whole score matrix") {
  test::for_each_float([&]<class T>() {
    check_against_plain<T>({1, 1, 261, 2, 2, 72, 80}, {261});
    check_against_plain<T>({2, 3, 131, 3, 1, 16, 16}, {3, 3, 131});
    check_against_plain<T>({1, 2, 300, 2, 1, 11, 19}, {2, 300},
                           {.window = {.left = 127, .right = 0}, .query_offset = 290});
  });
}

TEST_CASE("many grouped queries equal the whole score matrix, however a bias is shared") {
  test::for_each_float([&]<class T>() { check_against_plain<T>({2, 9, 12, 4, 2, 8, 16}, {12}); });
  for (const tl::Shape& bias :
       {tl::Shape{50, 35}, tl::Shape{4, 1, 35}, tl::Shape{3, 1, 50, 35}, tl::Shape{3, 4, 1, 35}}) {
    check_against_plain<double>({3, 50, 35, 4, 2, 4, 3}, bias);
  }
  // One group, which threads have to share.
  for (const tl::Shape& bias : {tl::Shape{70}, tl::Shape{6, 1, 70}}) {
    check_against_plain<double>({1, 70, 70, 6, 1, 2, 2}, bias, {.window = {.right = 0}});
  }
}

TEST_CASE("grouped queries keep utterances apart, and drop the same weights backward") {
  const auto attend = [](const auto& x) {
    return tl::scaled_dot_product_attention(x, x.slice(2, 0, 2), x.slice(2, 2), time_first, {.enable_gqa = true});
  };
  test::check_by_utterance(attend, {4, 2});
  test::check_utterances_are_independent([&](const auto& x, const Inputs&) { return attend(x); }, {2, 12, 4, 2},
                                         {12, 3}, {12, 3}, {});
  const auto dropped = [](const Inputs& x) {
    tl::manual_seed(1);
    return tl::scaled_dot_product_attention(x[0], x[1], x[1], time_first, {.dropout_p = 0.25, .enable_gqa = true});
  };
  test::check_gradient(dropped, {test::smooth_sample({2, 3, 4, 2}, 1), test::smooth_sample({2, 5, 2, 2}, 2)});
}

TEST_CASE("relative attention adds each query's product with the position of each key's distance") {
  // Query 0 has the distances 1 and 2, and query 1 has 0 and 1.
  const auto zeros = tl::zeros<double, Device>({1, 2, 1, 1});
  const auto value = test::make<double>({1, 0}, {1, 2, 1, 1}), by_query = test::make<double>({1, 2}, {1, 2, 1, 1});
  const auto positions = test::make<double>({std::log(2), 0, std::log(3)}, {3, 1, 1});
  CHECK_CLOSE(tl::relative_attention(zeros, zeros, value, by_query, positions), {1 / 4.0, 4 / 5.0});
  CHECK_ERROR(tl::relative_attention(zeros, zeros, value, by_query, positions.slice(0, 1)),
              "relative_attention: for the query [1, 2, 1, 1] and the key [1, 2, 1, 1], position_query must be "
              "[1, 2, 1, 1] and positions [3, 1, 1], not [1, 2, 1, 1] and [2, 1, 1]");
}

TEST_CASE("backward has the weights of a row whose keys all have a huge negative bias") {
  for (const std::int64_t queries : {1, 12}) {
    const auto value = test::sample<float>({1, 4, 1, 1}, 1).requires_grad_();
    const auto query = tl::zeros<float, Device>({1, queries, 1, 1});
    const auto mask = tl::full<float, Device>({4}, -1e30);
    tl::sum(tl::scaled_dot_product_attention(query, value.detach(), value, time_first, mask)).backward();
    CHECK_CLOSE(value.grad(), test::Values(4, static_cast<double>(queries) / 4));
  }
}

TEST_CASE("attention copies no operand whose last axis is dense") {
  for (const std::int64_t queries : {2, 10}) {
    const auto fused = test::smooth_sample({2, 10, 3, 2, 4}, 1).requires_grad_();
    const auto query = fused.select(2, 0).slice(1, 0, queries), key = fused.select(2, 1), value = fused.select(2, 2);
    const auto heads_first = [](const auto& x) { return x.transpose(1, 2).contiguous(); };
    const auto q = heads_first(query), k = heads_first(key), v = heads_first(value);
    const auto shared = tl::broadcast_to(key.slice(0, 0, 1), key.shape());

    tl::Profiler profiler;
    const auto in_place = tl::scaled_dot_product_attention(query, key, value, time_first).flatten(2);
    const auto swapped = tl::scaled_dot_product_attention(q, k, v, tl::HeadLayout::heads_first);
    const auto broadcast = tl::scaled_dot_product_attention(query, shared, value, time_first);
    const tl::Profile profile = profiler.stop();
    CHECK(profile.events.size() == 3);
    for (const auto& event : profile.events) CHECK(event.name == "Attention");
    CHECK_CLOSE(in_place, test::doubles(swapped.transpose(1, 2)));
    CHECK_CLOSE(broadcast,
                test::doubles(tl::scaled_dot_product_attention(query, shared.contiguous(), value, time_first)));
  }
}

TEST_CASE("sinusoids at given positions are rows of the table") {
  const auto table = tl::sinusoidal_positions<double, Device>(4, 6, {.offset = 1, .step = 2});
  const test::Padded<std::int64_t> positions{test::longs({3, 2}).reshape({1, 2}), test::longs({1})};
  const auto rows = tl::sinusoidal_positions<double>(positions, 6, {.offset = 1, .step = 2}).values();
  CHECK_CLOSE(rows.select(1, 0), test::doubles(table.select(0, 3)));
  CHECK_CLOSE(rows.select(1, 1), test::Values(6, 0));
}

TEST_CASE("grouped queries and positions name what does not fit") {
  const auto x = test::sample<double>({1, 3, 4, 2}, 1);
  CHECK_ERROR(tl::scaled_dot_product_attention(x, x.slice(2, 2), x.slice(2, 2), time_first),
              "scaled_dot_product_attention: the query has 4 heads and the key 2; for grouped queries, pass "
              ".enable_gqa = true");
  CHECK_ERROR(tl::scaled_dot_product_attention(x, x.slice(2, 1), x.slice(2, 1), time_first, {.enable_gqa = true}),
              "scaled_dot_product_attention: query [1, 3, 4, 2], key [1, 3, 3, 2] and value [1, 3, 3, 2] do not fit "
              "together as [batch, time, heads, depth]");
  CHECK_ERROR(tl::rotary_embedding(x, time_first, test::longs({0, 1})),
              "rotary_embedding: the positions [2] are not [batch, time] or [time] for [1, 3, 4, 2]");
}

}  // namespace attention_kernels_test
