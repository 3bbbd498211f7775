// The attention kernels on tensor cores, against Cpu.
#include <tensorlab/ops/cat.hpp>
#include <tensorlab/ops/ranges.hpp>
#include <tensorlab/ops/relative_attention.hpp>

#include "support/against_cpu.hpp"

namespace fused_attention_test {

using test::Device;
using Lengths = std::vector<std::int64_t>;

bool has_mma() { return tl::detail::shared_bytes_for_mma<Device>() > 0; }

template <class Body>
void for_half_and_bf16(const Body& body) {
  if (!has_mma()) return test::skip("this GPU, or this build, is older than sm_80");
  test::for_each_float([&]<class T>() {
    if constexpr (sizeof(T) == 2) body.template operator()<T>();
  });
}

struct Case {
  std::int64_t batch = 1, queries = 9, keys = 9, heads = 1, key_heads = 1, depth = 32, value_depth = depth;
  bool relative = false, masked = false;
  Lengths query_lengths = Lengths(batch, queries), key_lengths = Lengths(batch, keys);
  tl::AttentionOptions options = {};

  [[nodiscard]] std::vector<tl::Shape> shapes() const {
    std::vector<tl::Shape> all{
        {batch, queries, heads, depth}, {batch, keys, key_heads, depth}, {batch, keys, key_heads, value_depth}};
    if (relative) all.insert(all.end(), {all[0], {queries + keys - 1, heads, depth}});
    return all;
  }

  template <class T, class On>
  tl::Tensor<T, On> operator()(const std::vector<tl::Tensor<T, On>>& x) const {
    tl::AttentionOptions all = options;
    all.enable_gqa = true;
    tl::Tensor<T, On> bias;
    if (masked) {
      test::Values values = test::sample_values(heads * queries * keys, 7);
      for (double& value : values) value = value < -1 ? -HUGE_VAL : value;
      bias = tl::to<On>(tl::cast<T>(tl::tensor<double>(values).reshape({heads, queries, keys})));
    }
    const auto query = test::with_lengths(x[0], query_lengths), key = test::with_lengths(x[1], key_lengths);
    if (!relative) return tl::scaled_dot_product_attention(query, key, x[2], bias, all).values();
    // A power of two leaves the positions exact, and their scores as large as the keys'.
    return tl::relative_attention(query, key, x[2], query.with_values(x[3]), x[4] * 0.125, all, bias).values();
  }
};

template <class T>
void check(const Case& c) {
  INFO(c.batch, " x ", c.queries, " queries, ", c.keys, " keys, ", c.heads, " / ", c.key_heads, " heads of ", c.depth,
       " and ", c.value_depth, ", relative ", c.relative, ", masked ", c.masked, ", dropout ", c.options.dropout_p);
  test::check_against_cpu<T>(c.shapes(), c, 2);
}

TEST_CASE("fused attention equals Cpu over random sizes, lengths, windows, groups, masks and dropout") {
  for_half_and_bf16([]<class T>() {
    test::Draws draw(sizeof(T) + std::is_same_v<T, tl::half>);
    for (int i = 0; i < 24; ++i) {
      const std::int64_t key_heads = draw.between(1, 2), largest = std::array{32, 64, 128}[i % 3];
      const std::int64_t depth = largest - 4 * draw.between(0, largest / 8 - 1);
      Case c{draw.between(1, 2),
             draw.between(9, 140),
             draw.between(1, 140),
             key_heads * draw.between(1, 2),
             key_heads,
             depth,
             draw.coin() ? depth : 4 * draw.between(1, depth / 4),
             i % 2 == 1,
             i % 5 == 0};
      c.query_lengths = draw.lengths(c.batch, c.queries);
      c.key_lengths = draw.lengths(c.batch, c.keys);
      c.options.dropout_p = draw.coin() ? 0.25 : 0;
      c.options.query_offset = draw.coin() ? draw.between(0, 40) : 0;
      const std::array<tl::AttentionWindow, 4> windows{
          {{},
           {.causal = true},
           {.left = draw.between(0, 70), .right = draw.between(0, 20)},
           {.chunk = draw.between(1, 50), .left_chunks = draw.between(0, 2)}}};
      c.options.window = windows[i / 6];
      check<T>(c);
    }
  });
}

TEST_CASE("fused attention equals Cpu at the smallest sizes, at the edges of its tiles and on a long row") {
  for_half_and_bf16([]<class T>() {
    for (const bool relative : {false, true}) {
      check<T>({.queries = 1, .keys = 1, .depth = 4, .relative = relative, .options = {.dropout_p = 0.01}});
      for (const std::int64_t size : {63, 64, 65})
        check<T>({.queries = size, .keys = 128 - size, .depth = 128, .relative = relative});
      check<T>({.batch = 2, .relative = relative, .query_lengths = {0, 9}, .key_lengths = {9, 0}});
      check<T>({.relative = relative, .options = {.dropout_p = 1}});
      check<T>({.queries = 10, .keys = 1500, .depth = 64, .relative = relative});
      check<T>({.queries = 700,
                .keys = 700,
                .depth = 8,
                .relative = relative,
                .options = {.window = {.left = 3, .right = 0}}});
    }
  });
}

TEST_CASE("fused attention drops exactly the weights that Cpu drops") {
  constexpr std::int64_t queries = 70, keys = 101;
  // With equal scores and a unit vector for each value, the result is the matrix of kept weights.
  const auto kept = []<class T, class On>(const tl::Tensor<T, On>& /*kind*/) {
    const auto values = tl::to<On>(tl::cast<T>(tl::eye<double>(104).slice(0, 0, keys).reshape({1, keys, 1, 104})));
    tl::manual_seed(3);
    test::Values flags = test::doubles(
        tl::scaled_dot_product_attention(tl::zeros<T, On>({1, queries, 2, 8}), tl::zeros<T, On>({1, keys, 1, 8}),
                                         values, tl::HeadLayout::time_first, {.dropout_p = 0.5}));
    for (double& flag : flags) flag = flag != 0;
    return flags;
  };
  const test::Values expected = kept(tl::Tensor<float>());
  CHECK(std::abs(std::ranges::count(expected, 1) - queries * keys) < 300);
  test::for_each_float([&]<class T>() { CHECK(kept(test::Tensor<T>()) == expected); });
}

TEST_CASE("fused attention leaves zeros in the padding of its result and its gradients where real frames overflow") {
  for_half_and_bf16([]<class T>() {
    for (const bool relative : {false, true}) {
      const Case c{.batch = 2, .relative = relative, .query_lengths = {9, 5}, .key_lengths = {9, 5}};
      std::vector<test::Tensor<T>> x;
      for (const tl::Shape& shape : c.shapes()) x.push_back(test::sample<T>(shape, 1));
      x[1].select(1, 2).fill_(HUGE_VAL);
      if (relative) x[4].select(0, 8).fill_(HUGE_VAL);
      for (auto& each : x) each.requires_grad_();
      const test::Tensor<T> y = c(x);
      y.backward(tl::ones_like(y));
      const auto padding = [](const test::Tensor<T>& z) { return test::doubles(z.select(0, 1).slice(0, 5)); };
      const test::Values zeros(4 * c.depth);
      CHECK(padding(y) == zeros);
      for (int i = 0; i < (relative ? 4 : 3); ++i) CHECK(padding(x[i].grad()) == zeros);
    }
  });
}

TEST_CASE("fused attention reads views in place, and takes a gradient that is not aligned") {
  for_half_and_bf16([]<class T>() {
    const auto packed = [](const auto& x) {
      const auto y = tl::scaled_dot_product_attention(x[0].select(2, 0), x[0].select(2, 1), x[0].select(2, 2),
                                                      tl::HeadLayout::time_first);
      return tl::cat(std::vector{x[1], y.flatten()});
    };
    test::check_against_cpu<T>({{2, 20, 3, 2, 36}, {1}}, packed, 2);
  });
}

TEST_CASE("one function says which kernels take an attention") {
  using tl::detail::attention_path;
  using enum tl::detail::AttentionPath;
  constexpr std::int64_t large = 163 << 10, small = 99 << 10;
  tl::detail::AttentionInputs<tl::half> in{
      .batch = 2, .heads = 4, .key_heads = 4, .queries = 100, .keys = 100, .depth = 128, .value_depth = 128};
  CHECK(attention_path(in, {.gradient = true}, small) == fused);
  CHECK(attention_path(in, {}, 0) == tiled);
  CHECK(attention_path(in, {true, true}, large) == tiled);
  in.has_positions = true;
  CHECK(attention_path(in, {.gradient = true}, large) == fused);
  CHECK(attention_path(in, {.gradient = true}, small) == tiled);
  CHECK(attention_path(in, {}, small) == fused);
  in.has_positions = false;
  for (const std::int64_t depth : {30, 132}) {
    in.depth = depth;
    CHECK(attention_path(in, {}, large) == tiled);
  }
  in.queries = 8;
  CHECK(attention_path(in, {}, large) == few_queries);
  const tl::detail::AttentionInputs<float> wide{
      .batch = 1, .heads = 1, .key_heads = 1, .queries = 9, .keys = 9, .depth = 64, .value_depth = 64};
  CHECK(attention_path(wide, {}, large) == tiled);
}

TEST_CASE("the memory of fused attention is linear in the length, with relative positions too") {
  if (!has_mma()) return test::skip("this GPU, or this build, is older than sm_80");
  // With these, the gradient of the positions has four buffers for each head at both lengths, on any GPU.
  const std::int64_t heads = tl::CudaContext(0).properties().multiProcessorCount *
                             tl::detail::gpu::tuning.position_blocks_per_multiprocessor / 4;
  for (const bool relative : {false, true}) {
    const auto peak_at = [&](std::int64_t length) {
      const Case c{.queries = length,
                   .keys = length,
                   .heads = heads,
                   .key_heads = heads,
                   .relative = relative,
                   .options = {.window = {.left = 8, .right = 8}}};
      const std::int64_t before = tl::memory_stats<Device>().allocated_bytes;
      tl::reset_peak_memory<Device>();
      std::vector<test::Tensor<tl::half>> x;
      for (const tl::Shape& shape : c.shapes()) x.push_back(test::sample<tl::half>(shape, 1).requires_grad_());
      const auto y = c(x);
      y.backward(y.detach());
      return tl::memory_stats<Device>().peak_bytes - before;
    };
    CHECK(static_cast<double>(peak_at(1024)) < 4.1 * static_cast<double>(peak_at(256)));
  }
}

}  // namespace fused_attention_test
