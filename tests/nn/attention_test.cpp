#include <tensorlab/tensorlab.hpp>

#include "support/padded.hpp"
#include "support/reference.hpp"

namespace attention_test {

namespace nn = tl::nn;
using test::Device;
using test::Inputs;
constexpr auto time_first = tl::HeadLayout::time_first;

tl::AttentionOptions options_of(const test::reference::Given& given) {
  const auto limit = [&](const char* name) {
    return given.has(name) ? std::optional<std::int64_t>(given.get(name)) : std::nullopt;
  };
  return {.window = {given.has("causal"), limit("left"), limit("right"), limit("chunk"), limit("left_chunks")},
          .query_offset = limit("offset").value_or(0)};
}

template <class T>
test::Tensor<T> cross_attend(test::reference::Case<T>& c) {
  const auto memory = c[1];
  return c.loaded(nn::MultiheadAttention<T, Device>(4, 2))(c[0], memory, memory, c[2]);
}

TEST_CASE("attention and rotary positions take PyTorch's layout when it is named") {
  constexpr auto heads_first = tl::HeadLayout::heads_first;
  // One head and two frames, whose scores are all 0: each query gets the mean of the values that it sees.
  const auto flat = tl::zeros<double, Device>({1, 1, 2, 1});
  const auto values = test::make<double>({2, 6}, {1, 1, 2, 1});
  CHECK_CLOSE(tl::scaled_dot_product_attention(flat, flat, values, heads_first), {4, 4});
  CHECK_CLOSE(tl::scaled_dot_product_attention(flat, flat, values, heads_first, {.window = {.causal = true}}), {2, 4});
  CHECK_CLOSE(tl::scaled_dot_product_attention(flat, flat, values, time_first), {2, 6});

  const auto x = test::smooth_sample({2, 3, 5, 4}, 1);
  const auto turned = tl::rotary_embedding(x.transpose(1, 2), time_first, {.offset = 2}).transpose(1, 2);
  CHECK_CLOSE(tl::rotary_embedding(x, heads_first, {.offset = 2}), test::doubles(turned));
  test::check_gradient(
      [](const Inputs& in) { return tl::scaled_dot_product_attention(in[0], in[1], in[1], heads_first, in[2]); },
      {x, test::smooth_sample({2, 3, 2, 4}, 2), test::smooth_sample({3, 5, 2}, 3)});

  CHECK(test::error_of([&] { (void)tl::rotary_embedding(x); }).starts_with("rotary_embedding: name the layout"));
  CHECK_ERROR(tl::rotary_embedding(test::Padded<double>(x), heads_first),
              "rotary_embedding: the Padded [2, 3, 5, 4] has its time on axis 1, so its layout cannot be heads_first");
}

TEST_CASE("attention and positions agree with PyTorch") {
  test::for_each_float([&]<class T>() {
    using Layer = nn::MultiheadAttention<T, Device>;
    CHECK_AS_PYTORCH_WITHIN(2, "attention",
                            tl::scaled_dot_product_attention(c[0], c[1], c[2], time_first, c[3], options_of(c)));
    CHECK_AS_PYTORCH("rotary_embedding", tl::rotary_embedding(c[0], time_first, {3, 100, c.get("interleaved") != 0}));
    CHECK_AS_PYTORCH_WITHIN(4, "MultiheadAttention", c.loaded(Layer(4, 2))(c[0]));
    CHECK_AS_PYTORCH_WITHIN(4, "cross_attention", cross_attend(c));
    CHECK_AS_PYTORCH_WITHIN(4, "relative_attention",
                            c.loaded(Layer(4, 2, {0, true, {}, nn::Positions::relative}))(c[0]));
  });
}

/// With the whole score matrix.
test::Tensor<double> plain_attention(const Inputs& x, const test::Tensor<bool>& seen) {
  const auto scores = tl::matmul(x[0].transpose(1, 2), x[1].permute({0, 2, 3, 1})) * 0.5 + x[3];
  return tl::matmul(tl::softmax(tl::where(seen, scores, -HUGE_VAL), -1), x[2].transpose(1, 2)).transpose(1, 2);
}

void check_against_plain(const tl::Shape& shape, const tl::Shape& bias, const tl::AttentionWindow& window) {
  const std::int64_t time = shape[1];
  const auto at = tl::arange<std::int64_t, Device>(time);
  const auto ahead = at - at.unsqueeze(1);
  const auto seen = (ahead <= window.right.value_or(time)) & (ahead >= -window.left.value_or(time));
  std::array<Inputs, 2> leaves;
  for (Inputs& x : leaves) {
    for (unsigned i = 0; i < 3; ++i) x.push_back(test::smooth_sample(shape, i).requires_grad_());
    x.push_back(test::smooth_sample(bias, 4).requires_grad_());
  }
  const Inputs& x = leaves[0];
  const auto found =
      tl::scaled_dot_product_attention(x[0], x[1], x[2], time_first, x[3], {.window = window, .scale = 0.5});
  const auto expected = plain_attention(leaves[1], seen);
  CHECK_CLOSE(found, test::doubles(expected));
  found.backward(test::smooth_sample(found.shape(), 5));
  expected.backward(test::smooth_sample(found.shape(), 5));
  for (int i = 0; i < 4; ++i) CHECK_CLOSE(x[i].grad(), test::doubles(leaves[1][i].grad()));
}

TEST_CASE("attention over several tiles equals the whole score matrix") {
  check_against_plain({1, 270, 1, 3}, {270, 270}, {.left = 41, .right = 2});
  // Each way of sharing a bias, among threads and among tiles of utterances.
  for (const tl::Shape& bias : {tl::Shape{53, 53}, tl::Shape{2, 1, 53}, tl::Shape{2, 1, 1, 53}}) {
    check_against_plain({2, 53, 2, 19}, bias, {});
  }
  check_against_plain({257, 2, 2, 1}, {257, 1, 2, 2}, {});
  check_against_plain({257, 2, 2, 1}, {2, 2, 2}, {});
}

TEST_CASE("attention reads neither the unused part of a cache nor the tail of a Tensor beside a Padded") {
  const auto cache = test::with_nan_padding(tl::ones<double, Device>({1, 8, 1, 1}), {3});
  const auto query = cache.slice(1, 2, 3);
  CHECK_CLOSE(tl::scaled_dot_product_attention(query, cache, cache, time_first,
                                               {.window = {.causal = true}, .query_offset = 2}),
              {1});
  CHECK_CLOSE(tl::scaled_dot_product_attention(query, test::Padded<double>(cache, test::longs({3})), cache), {1});
}

TEST_CASE("attention keeps utterances apart and takes late queries, with each kind of position") {
  for (const auto positions : {nn::Positions::none, nn::Positions::rotary, nn::Positions::relative}) {
    const nn::MultiheadAttention<double, Device> layer(4, 2, {.window = {.chunk = 3}, .positions = positions});
    test::check_by_utterance([&](const auto& x) { return layer(x); }, {4});
    const auto x = test::smooth_sample({1, 7, 4}, 1);
    CHECK_CLOSE(layer(x.slice(1, 4), x, x, {}, 4), test::doubles(layer(x).slice(1, 4)));
  }
  // Two queries, and a memory that is empty in the first row.
  const auto query = test::smooth_sample({2, 2, 1, 2}, 1).requires_grad_();
  const test::Padded<double> memory{test::make<double>({9, 9, 9, 9, 1, 2, 9, 9}, {2, 2, 1, 2}), test::longs({0, 1})};
  const test::Tensor<double> result = tl::scaled_dot_product_attention(query, memory, memory);
  CHECK_CLOSE(result, {0, 0, 0, 0, 1, 2, 1, 2});
  tl::sum(result).backward();
  CHECK_CLOSE(query.grad(), test::Values(8, 0));
}

TEST_CASE("attention drops weights at the given rate, and the same ones backward") {
  const auto flat = tl::zeros<double, Device>({1, 60, 1, 60});
  const auto identity = tl::eye<double, Device>(60).reshape(flat.shape());
  const test::Values weights =
      test::doubles(tl::scaled_dot_product_attention(flat, flat, identity, time_first, {.dropout_p = 0.25}));
  CHECK(std::abs(std::ranges::count(weights, 0) - 900) < 104);  // four standard deviations
  CHECK(std::ranges::max(weights) == doctest::Approx(1 / (60 * 0.75)));
  const auto dropped = [](const Inputs& x) {
    tl::manual_seed(1);
    return tl::scaled_dot_product_attention(x[0], x[0], x[1], time_first, x[2],
                                            {.window = {.left = 5}, .dropout_p = 0.25});
  };
  test::check_gradient(dropped, {test::smooth_sample({1, 51, 2, 2}, 1), test::smooth_sample({1, 51, 2, 3}, 2),
                                 test::smooth_sample({51}, 3)});
}

TEST_CASE("attention keeps no score matrix") {
  using Meta = tl::Meta<Device>;
  const auto x = tl::empty<float, Meta>({1, 100'000, 1, 8}).requires_grad_();
  tl::reset_peak_memory<Meta>();
  const std::int64_t before = tl::memory_stats<Meta>().peak_bytes;
  tl::sum(tl::scaled_dot_product_attention(x, x, x, time_first)).backward();
  CHECK(tl::memory_stats<Meta>().peak_bytes - before < 10 * x.numel() * 4);
#if !defined(TENSORLAB_HAS_CUDA)
  // Meta does not see what kernels take for themselves.
  const auto real = tl::zeros({1, 4000, 1, 8}).requires_grad_();
  tl::reset_peak_memory<Device>();
  const std::int64_t held = tl::memory_stats<Device>().peak_bytes;
  tl::sum(tl::scaled_dot_product_attention(real, real, real, time_first)).backward();
  CHECK(tl::memory_stats<Device>().peak_bytes - held < 4000 * 4000 * 4 / 10);
#endif
}

TEST_CASE("a relative bias depends on the distance only, and sinusoids are those of the Transformer") {
  const nn::RelativePositionBias<double, Device> bias(1, 1);
  bias.weight.detach().copy_(test::make<double>({1, 2, 3}, {1, 3}));
  CHECK_CLOSE(bias(2, 4), {2, 3, 3, 3, 1, 2, 3, 3});
  CHECK_CLOSE(bias(1, 4, 2), {1, 1, 2, 3});
  tl::sum(bias(2, 4)).backward();
  CHECK_CLOSE(bias.weight.grad(), {1, 2, 5});
  CHECK_CLOSE((tl::sinusoidal_positions<double, Device>(2, 4)),
              {0, 1, 0, 1, std::sin(1), std::cos(1), std::sin(0.01), std::cos(0.01)});
}

TEST_CASE("attention names what does not fit") {
  const auto x = test::sample<double>({1, 3, 2, 4}, 1);
  CHECK_ERROR(tl::scaled_dot_product_attention(x, x.transpose(1, 2), x, time_first),
              "scaled_dot_product_attention: query [1, 3, 2, 4], key [1, 2, 3, 4] and value [1, 3, 2, 4] do not fit "
              "together as [batch, time, heads, depth]");
  CHECK_ERROR(tl::scaled_dot_product_attention(x, x, x, time_first, x),
              "scaled_dot_product_attention: [1, 3, 2, 4] does not broadcast to [1, 2, 3, 3]");
  CHECK_ERROR(tl::scaled_dot_product_attention(x, x, x, time_first, {.window = {.chunk = 0}}),
              "scaled_dot_product_attention: chunk must be at least 1, not 0");
  CHECK_ERROR((nn::MultiheadAttention<double, Device>(10, 4)),
              "MultiheadAttention: 10 features do not divide into 4 heads");
}

}  // namespace attention_test
