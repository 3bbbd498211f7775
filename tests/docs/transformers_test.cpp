// Samples of docs/transformers.md. scripts/make-docs copies the marked parts into it.
#include <doctest/doctest.h>

#include <tensorlab/nn/grouped_query_attention.hpp>
#include <tensorlab/nn/transformer.hpp>
#include <tensorlab/tensorlab.hpp>
#include <tensorlab/train/graphed.hpp>

namespace transformer_samples {

namespace tl = tensorlab;
namespace nn = tensorlab::nn;
using Device = tl::Cpu;

bool are_close(const tl::Tensor<>& a, const tl::Tensor<>& b) { return tl::amax(tl::abs(a - b)).item() < 1e-4; }

TEST_CASE("the first frame of causal attention with grouped queries sees only itself") {
  const auto query = tl::randn({1, 5, 2, 4}), key = tl::randn({1, 5, 1, 4}), value = tl::randn({1, 5, 1, 4});
  const auto bias = tl::randn({5, 5});
  // [function]
  const auto layout = tl::HeadLayout::time_first;  // [batch, time, heads, depth]; PyTorch's is heads_first
  // bias may be {}, and broadcasts to [batch, heads, queries, keys]
  const auto y = tl::scaled_dot_product_attention(query, key, value, layout, bias, {.window = {.causal = true}});
  // [/function]
  CHECK(are_close(y.select(1, 0), value.select(1, 0)));
}

TEST_CASE("a decoder with a cache gives what its causal pass gives") {
  const auto source = tl::randn({2, 7, 64}), target = tl::randn({2, 5, 64});
  // [stacks]
  const nn::TransformerOptions options{.dim_feedforward = 256, .norm_first = true};
  nn::TransformerEncoder<float, Device> encoder({64, 4, options}, 2, nn::LayerNorm<float, Device>(64));
  nn::TransformerDecoder<float, Device> decoder({64, 4, options}, 2);
  nn::set_training(encoder, false);
  nn::set_training(decoder, false);
  const auto memory = encoder(source);
  const auto y = decoder(target, memory, {.is_causal = true});
  // [/stacks]
  // [cache]
  const tl::NoGrad no_grad;
  const auto cache = decoder.make_cache(memory, 448);        // projects the memory, and has room for 448 frames a row
  const auto first = decoder(target.slice(1, 0, 4), cache);  // the prompt
  auto step = tl::train::graphed<Device>([&](const tl::Tensor<float, Device>& x) { return decoder(x, cache); });
  cache.reorder(tl::tensor<std::int64_t, Device>({1, 1}));  // both beams continue row 1
  const auto next = step(target.slice(1, 4, 5));
  // [/cache]
  CHECK(are_close(first, y.slice(1, 0, 4)));
  CHECK(are_close(next.select(0, 1), y.slice(1, 4).select(0, 1)));
}

TEST_CASE("one cache serves the layers of a model of one's own") {
  const tl::NoGrad no_grad;
  auto x = tl::randn({2, 5, 64});
  // [own]
  std::vector<nn::GroupedQueryAttention<float, Device>> layers;
  const nn::GroupedQueryAttentionOptions llama{.kv_heads = 2, .bias = false, .rotary = tl::RotaryOptions{.base = 5e5}};
  layers.emplace_back(64, 8, llama);
  layers.emplace_back(64, 8, llama);
  const auto cache = layers[0].make_cache(x.size(0), 128, {.layers = 2});
  for (int i = 0; i < 2; ++i) x = x + layers[i](x, cache[i]);
  // [/own]
  CHECK(cache[1].lengths().to_vector() == std::vector<std::int64_t>{5, 5});
}

}  // namespace transformer_samples
