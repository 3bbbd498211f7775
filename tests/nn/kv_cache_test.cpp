#include <tensorlab/diagnostics/profiler.hpp>
#include <tensorlab/nn/grouped_query_attention.hpp>
#include <tensorlab/nn/transformer.hpp>
#include <tensorlab/ops/cat.hpp>
#include <tensorlab/train/graphed.hpp>

#include "support/tensors.hpp"

namespace kv_cache_test {

namespace nn = tl::nn;
using test::Device;
using Tensor = test::Tensor<double>;
using Padded = test::Padded<double>;
using Cache = nn::KvCache<double, Device>;
using Lengths = std::vector<std::int64_t>;

TEST_CASE("a cache appends real frames, reorders and resets, and keeps zeros past each length") {
  test::for_each_dtype<tl::op::KvCache>([&]<class T>() {
    for (const std::int64_t depth : {1, 8}) {  // by elements, and by whole vectors
      const nn::KvCache<T, Device> cache(3, 3, 2, depth);
      const auto frames = [&](const test::Values& values) {
        return tl::broadcast_to(test::make<T>(values, {3, std::ssize(values) / 3, 1, 1}),
                                {3, std::ssize(values) / 3, 2, depth})
            .contiguous();
      };
      const auto check_holds = [&](const test::Values& expected, const Lengths& lengths) {
        CHECK_CLOSE(cache.keys(), test::doubles(frames(expected)));
        CHECK_CLOSE(cache.values(), test::doubles(frames(expected) * 2));
        CHECK(cache.lengths().to_vector() == lengths);
      };
      const test::Padded<T> prompt{frames({1, 2, 9, 9, 3, 9}), test::longs({2, 0, 1})};
      cache.append(prompt, prompt.values() * 2);
      CHECK(cache.positions(prompt).values().to_vector() == Lengths{2, 3, 0, 0, 1, 0});
      cache.append(frames({4, 5, 6}), frames({8, 10, 12}));
      check_holds({1, 2, 4, 5, 0, 0, 3, 6, 0}, {3, 1, 2});
      cache.reorder(test::longs({1, 0, 0}));
      check_holds({5, 0, 0, 1, 2, 4, 1, 2, 4}, {1, 3, 3});
      cache.reorder(test::longs({2, 2, 0}));
      check_holds({1, 2, 4, 1, 2, 4, 5, 0, 0}, {3, 3, 1});
      cache.reset(test::longs({0, 1, 0}) == 1);
      check_holds({1, 2, 4, 0, 0, 0, 5, 0, 0}, {3, 0, 1});
      cache.reorder(test::longs({1, 0, 2}));
      check_holds({0, 0, 0, 1, 2, 4, 5, 0, 0}, {0, 3, 1});
      cache.reset();
      check_holds(test::Values(9, 0), {0, 0, 0});
    }
  });
}

/// Feeds each row of x in pieces of the given lengths, and compares each result with the same frames of `whole`.
void check_in_pieces(const Tensor& x, const Tensor& whole, const std::vector<Lengths>& pieces,
                     const std::function<Padded(const Padded&)>& step) {
  Lengths done(x.size(0));
  for (const Lengths& lengths : pieces) {
    std::vector<Tensor> given, expected;
    for (std::size_t b = 0; b < lengths.size(); ++b) {
      given.push_back(x.select(0, b).slice(0, done[b], done[b] + lengths[b]));
      expected.push_back(whole.select(0, b).slice(0, done[b], done[b] + lengths[b]));
      done[b] += lengths[b];
    }
    CHECK_CLOSE(step(tl::pad_sequence(given)).values(), test::doubles(tl::pad_sequence(expected).values()));
  }
}

/// Prompts of many frames and of few, single steps, and a row that waits.
std::vector<Lengths> ragged_pieces() { return {{1, 3}, {10, 2}, {1, 1}, {0, 1}, {2, 1}}; }

template <class Layer>
void check_equals_causal_pass(const Layer& layer, std::int64_t features) {
  const auto x = test::smooth_sample({2, 14, features}, 1);
  const Cache cache = layer.make_cache(2, 15);
  check_in_pieces(x, layer(x, {.is_causal = true}), ragged_pieces(), [&](const Padded& y) { return layer(y, cache); });
}

TEST_CASE("attention layers give with a cache what their causal pass gives, with each kind of position") {
  const tl::NoGrad no_grad;
  for (const auto positions : {nn::Positions::none, nn::Positions::rotary, nn::Positions::relative}) {
    check_equals_causal_pass(nn::MultiheadAttention<double, Device>(4, 2, {.positions = positions}), 4);
  }
  check_equals_causal_pass(
      nn::GroupedQueryAttention<double, Device>(
          8, 4, {.kv_heads = 2, .window = {.left = 3}, .rotary = tl::RotaryOptions{.interleaved = true}}),
      8);
  check_equals_causal_pass(nn::TransformerEncoder<double, Device>({4, 2, {.dim_feedforward = 3, .dropout = 0}}, 2,
                                                                  nn::LayerNorm<double, Device>(4)),
                           4);
}

TEST_CASE("attention in chunks streams through a cache") {
  const tl::NoGrad no_grad;
  const nn::MultiheadAttention<double, Device> layer(
      4, 2, {.window = {.chunk = 3, .left_chunks = 1}, .positions = nn::Positions::relative});
  const auto x = test::smooth_sample({2, 9, 4}, 1);
  const Cache cache = layer.make_cache(2, 9);
  check_in_pieces(x, layer(x), {{3, 6}, {6, 3}}, [&](const Padded& y) { return layer(y, cache); });
}

TEST_CASE("decoders give with a cache what their causal pass gives, also with a second memory") {
  const tl::NoGrad no_grad;
  const nn::Transformer<double, Device> model(4, 2, 1, 2, {.dim_feedforward = 3, .dropout = 0, .norm_first = true});
  const auto x = test::smooth_sample({2, 14, 4}, 1);
  const Padded source{test::smooth_sample({2, 5, 4}, 2), test::longs({5, 2})};
  const Cache cache = model.make_cache(source, 14);
  const auto step = [&](const Padded& y) { return model(y, cache); };
  check_in_pieces(x, model(source, x, {}, {.is_causal = true}), ragged_pieces(), step);

  const Padded memory{test::smooth_sample({2, 4, 4}, 3), test::longs({1, 4})};
  cache.reset();
  model.decoder.set_memory(memory, cache);
  check_in_pieces(x, model.decoder(x, memory, {.is_causal = true}), {{9, 1}, {1, 1}}, step);

  const auto& layer = model.decoder.layers[0];
  const Cache own = layer.make_cache(memory, 3);
  check_in_pieces(x, layer(x, memory, {.is_causal = true}), {{2, 1}, {1, 1}},
                  [&](const Padded& y) { return layer(y, own); });

  const nn::GroupedQueryAttention<double, Device> cross(4, 2, {.kv_heads = 1});
  const Cache projected = cross.make_cache(2, 0, {.memory_capacity = 6});
  cross.set_memory(memory, memory, projected);
  CHECK_CLOSE(cross.attend_to_memory(x, projected), test::doubles(cross(x, memory, memory)));
}

TEST_CASE("a graphed step follows each row's length, also across reorders and a reset") {
  const tl::NoGrad no_grad;
  const nn::TransformerDecoder<double, Device> decoder(
      {4, 2, {.dim_feedforward = 3, .dropout = 0, .positions = nn::Positions::rotary}}, 2);
  const Padded memory{test::smooth_sample({3, 4, 4}, 1), test::longs({4, 1, 2})};
  const auto decode = [&](const auto& x, const Cache& cache) {
    return decoder(x + tl::sinusoidal_positions<double>(cache.positions(x), 4), cache);
  };
  const Padded prompt{test::smooth_sample({3, 3, 4}, 2), test::longs({1, 3, 2})};
  const Cache eager = decoder.make_cache(memory, 9);
  Cache replayed = decoder.make_cache(memory, 9);
  int runs = 0;
  auto step = tl::train::graphed<Device>([&](const Tensor& x, const test::Tensor<std::int64_t>& beams) {
    ++runs;
    replayed.reorder(beams);
    return decode(x, replayed);
  });

  const auto generate = [&](const std::vector<Lengths>& orders) {
    CHECK_CLOSE(decode(prompt, replayed).values(), test::doubles(decode(prompt, eager).values()));
    // Each beam's history, for the pass without a cache.
    std::vector<Tensor> rows{prompt.values().select(0, 0).slice(0, 0, 1), prompt.values().select(0, 1),
                             prompt.values().select(0, 2).slice(0, 0, 2)};
    auto owners = test::longs({0, 1, 2});
    Tensor last;
    unsigned seed = 3;
    for (const Lengths& order : orders) {
      const auto x = test::smooth_sample({3, 1, 4}, ++seed);
      eager.reorder(test::longs(order));
      last = step(x, test::longs(order));
      CHECK(last.to_vector() == decode(x, eager).to_vector());
      const auto before = rows;
      for (int b = 0; b < 3; ++b) rows[b] = tl::cat({before[order[b]], x.select(0, b)}, 0);
      owners = tl::index_select(owners, 0, test::longs(order));
    }
    const Padded all = tl::pad_sequence(rows);
    const Padded memories{tl::index_select(memory.values(), 0, owners), tl::index_select(memory.lengths(), 0, owners)};
    const Tensor whole =
        decoder(all + tl::sinusoidal_positions<double, Device>(all.size(1), 4), memories, {.is_causal = true}).values();
    for (int b = 0; b < 3; ++b)
      CHECK_CLOSE(last.select(0, b), test::doubles(whole.select(0, b).select(0, rows[b].size(0) - 1)));
  };
  generate({{0, 1, 2}, {0, 1, 2}, {2, 0, 1}, {1, 1, 2}, {2, 0, 1}});
  for (const Cache& cache : {eager, replayed}) {
    cache.reset();
    decoder.set_memory(memory, cache);
  }
  generate({{1, 2, 0}});
  if (tl::detail::has_graphs<Device> && tl::detail::caching_enabled()) {
    CHECK(step.graph_count() == 1);
    CHECK(runs == 2);
  }

  // The graph holds the addresses of the old cache, and must not run again.
  replayed = decoder.make_cache(memory, 9);
  eager.reset();
  decoder.set_memory(memory, eager);
  generate({{0, 2, 2}});
}

TEST_CASE("a prompt costs its own length and not the capacity, and eager calls see what replays appended") {
  const tl::NoGrad no_grad;
  const nn::MultiheadAttention<double, Device> layer(4, 2);
  const auto x = test::smooth_sample({1, 14, 4}, 1);
  const auto bias = test::smooth_sample({2, 1, 300}, 2);
  const Tensor whole = layer(x, {.attn_mask = bias.slice(2, 0, 14).unsqueeze(0), .is_causal = true});
  const Cache cache = layer.make_cache(1, 300);
  auto step = tl::train::graphed<Device>([&](const Tensor& frame) { return layer(frame, cache, bias); });
  for (int round = 0; round < 2; ++round) {  // the second has replays only
    for (int t = 0; t < 4; ++t) CHECK_CLOSE(step(x.slice(1, t, t + 1)), test::doubles(whole.select(1, t)));
    CHECK_CLOSE(layer(x.slice(1, 4), cache, bias), test::doubles(whole.slice(1, 4)));
    cache.reset();
  }
  tl::Profiler profiler;
  CHECK_CLOSE(layer(x, cache, bias), test::doubles(whole));
  double flops = 0;
  for (const auto& event : profiler.stop().events) flops += event.name == "Attention" ? event.flops : 0;
  CHECK(flops == 2 * 2 * 14 * 14 * (2 + 2));
}

#if defined(TENSORLAB_HAS_CUDA)
TEST_CASE("eager calls see what a graph that was captured by hand appended") {
  const auto frame = tl::ones<double, Device>({1, 1, 1, 1});
  const Cache cache(1, 4, 1, 1);
  tl::detail::gpu::GraphRecorder<Device> recorder;
  cache.append(frame, frame);
  const decltype(recorder)::Recording recording{recorder.record([&] { cache.append(frame, frame); }), {}, {}};
  cache.reset();
  for (int i = 0; i < 3; ++i) REQUIRE(recorder.replay(recording, {}, {}));
  cache.append(frame, frame * 5);
  CHECK_CLOSE(cache.attend(frame), {2});
}
#endif

TEST_CASE("a step copies no keys, and moves nothing between devices") {
  const tl::NoGrad no_grad;
  constexpr std::int64_t frames = 500, depth = 32;
  const nn::GroupedQueryAttention<double, Device> layer(4, 2, {.kv_heads = 1, .head_dim = depth});
  const Cache cache = layer.make_cache(1, frames + 1, {.memory_capacity = frames});
  const auto held = test::smooth_sample({1, frames, 1, depth}, 1);
  cache.append(held, held);
  cache.set_memory(held, held);
  const auto x = test::smooth_sample({1, 1, 4}, 2);
  const double* const place = cache.keys().data();

  tl::Profiler profiler;
  (void)layer.attend_to_memory(layer(x, cache), cache);
  std::vector<std::string> kernels;
  std::int64_t bytes = 0;
  for (const auto& event : profiler.stop().events) {
    if (event.name == "Linear") continue;
    kernels.push_back(event.name);
    bytes += event.bytes;
  }
  CHECK(kernels == std::vector<std::string>{"KvCache", "KvCache", "Attention", "Attention"});
  CHECK(bytes < frames * depth * 8 / 8);
  CHECK(cache.keys().data() == place);
}

TEST_CASE("a cache names what does not fit, and refuses gradients") {
  const nn::MultiheadAttention<double, Device> layer(4, 2);
  const Cache cache = layer.make_cache(2, 3);
  const auto x = test::smooth_sample({2, 2, 4}, 1);
  const std::string no_gradients = "KvCache: it keeps no gradients, but one is needed; use it under NoGrad";
  CHECK_ERROR(layer(x, cache), no_gradients);
  CHECK_ERROR(cache.attend(x.reshape({2, 2, 2, 2}).requires_grad_()), no_gradients);

  const tl::NoGrad no_grad;
  (void)layer(Padded{x, test::longs({0, 2})}, cache);
  CHECK_ERROR(layer(Padded{x, test::longs({0, 2})}, cache),
              "KvCache: row 1 would have 4 frames, but the capacity is 3");
  CHECK_ERROR(cache.reorder(test::longs({0, 2})), "KvCache: reorder got the index 2 for a batch of 2");
  CHECK(cache.lengths().to_vector() == Lengths{0, 2});
  CHECK_ERROR(cache.reorder(test::longs({0})), "KvCache: reorder takes one element for each of the 2 rows, not [1]");
  CHECK_ERROR(layer(x.slice(0, 1), cache),
              "KvCache: key [1, 2, 2, 2] and value [1, 2, 2, 2] are not both [2, time, 2, 2]");
  CHECK_ERROR(layer(x, layer.make_cache(2, 3, {.layers = 2})),
              "KvCache: one layer cannot use a cache for 2; give layer i cache[i]");
  CHECK_ERROR(cache[1], "KvCache: there is no layer 1 among 1");
  CHECK_ERROR(layer.attend_to_memory(x, cache), "KvCache: it has no memory for cross-attention; call set_memory first");
  CHECK_ERROR(layer.set_memory(Padded{x, test::longs({0, 2})}, x, cache),
              "KvCache: the memory of row 1 has 2 frames, but memory_capacity is 0");
  CHECK_ERROR(layer.make_cache(2, -1), "KvCache: capacity must be at least 0 and below 2^31, not -1");
}

TEST_CASE("a cache takes an empty batch and a piece without frames") {
  const tl::NoGrad no_grad;
  const nn::MultiheadAttention<double, Device> layer(4, 2, {.positions = nn::Positions::rotary});
  for (const tl::Shape& shape : {tl::Shape{0, 2, 4}, tl::Shape{2, 0, 4}}) {
    const Cache cache = layer.make_cache(shape[0], 3);
    CHECK(layer(tl::zeros<double, Device>(shape), cache).shape() == shape);
    CHECK(cache.lengths().to_vector() == Lengths(shape[0], 0));
  }
}

}  // namespace kv_cache_test
