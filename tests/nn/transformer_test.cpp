#include <tensorlab/nn/grouped_query_attention.hpp>
#include <tensorlab/nn/transformer.hpp>

#include "support/padded.hpp"
#include "support/reference.hpp"

namespace transformer_test {

namespace nn = tl::nn;
using test::Device;

nn::TransformerOptions options_of(const test::reference::Given& given) {
  return {.dim_feedforward = 3,
          .dropout = 0,
          .activation = given.get("gelu") != 0 ? nn::TransformerActivation::gelu : nn::TransformerActivation::relu,
          .norm_first = given.get("norm_first") != 0,
          .bias = given.get("bias") != 0};
}

template <class T>
test::Tensor<T> run_transformer(test::reference::Case<T>& c) {
  const auto padding = c.mask(2);
  const auto model =
      c.loaded(nn::Transformer<T, Device>(4, 2, 1, 2, {.dim_feedforward = 3, .dropout = 0, .layer_norm_eps = 0x1p-4}));
  return model(c[0], c[1], {.key_padding_mask = padding}, {.is_causal = true}, {.key_padding_mask = padding});
}

TEST_CASE("transformer layers and stacks agree with PyTorch's, given their weights") {
  using T = double;
  CHECK_AS_PYTORCH_WITHIN(
      4, "TransformerEncoderLayer",
      c.loaded(nn::TransformerEncoderLayer<T, Device>(4, 2, options_of(c)))(c[0], {.attn_mask = c[1]}));
  CHECK_AS_PYTORCH_WITHIN(4, "TransformerDecoderLayer",
                          c.loaded(nn::TransformerDecoderLayer<T, Device>(4, 2, options_of(c)))(
                              c[0], c[1], {.is_causal = true}, {.attn_mask = c[2]}));
  CHECK_AS_PYTORCH_WITHIN(4, "TransformerEncoder",
                          c.loaded(nn::TransformerEncoder<T, Device>({4, 2, {.dim_feedforward = 3, .dropout = 0}}, 2))(
                              c[0], {c.mask(1), c.mask(2)}));
  CHECK_AS_PYTORCH_WITHIN(4, "Transformer", run_transformer(c));
}

TEST_CASE("attention with separate projections agrees with PyTorch") {
  test::for_each_float([&]<class T>() {
    using Layer = nn::GroupedQueryAttention<T, Device>;
    CHECK_AS_PYTORCH_WITHIN(
        4, "GroupedQueryAttention",
        c.loaded(
            Layer(3, 4, {.kv_heads = 2, .head_dim = 2, .k_bias = false, .rotary = tl::RotaryOptions{.base = 100}}))(
            c[0], {.is_causal = true}));
    CHECK_AS_PYTORCH_WITHIN(
        4, "grouped_cross_attention",
        c.loaded(Layer(3, 4, {.kv_heads = 2, .head_dim = 2, .kdim = 2, .vdim = 5, .k_bias = false, .scale = 0.25}))(
            c[0], c[1], c[2]));
  });
}

TEST_CASE("a transformer keeps utterances apart") {
  nn::Transformer<double, Device> model(4, 2, 1, 1,
                                        {.dim_feedforward = 3, .activation = nn::TransformerActivation::silu});
  nn::set_training(model, false);
  test::check_by_utterance([&](const auto& x) { return model(x, x, {}, {.is_causal = true}); }, {4});
}

TEST_CASE("stacks start as PyTorch's do, and drop only in training") {
  nn::TransformerEncoder<double, Device> encoder({4, 2, {.dim_feedforward = 8}}, 2, nn::LayerNorm<double, Device>(4));
  CHECK(encoder.layers[0].linear1.weight.to_vector() == encoder.layers[1].linear1.weight.to_vector());
  CHECK(encoder.layers[0].linear1.weight.data() != encoder.layers[1].linear1.weight.data());
  const auto x = test::smooth_sample({2, 5, 4}, 1);
  CHECK(encoder(x).to_vector() != encoder(x).to_vector());
  nn::set_training(encoder, false);
  CHECK(encoder(x).to_vector() == encoder(x).to_vector());

  const nn::Transformer<double, Device> model(4, 2, 2, 1, {.dim_feedforward = 8});
  CHECK(model.encoder.layers[0].linear1.weight.to_vector() != model.encoder.layers[1].linear1.weight.to_vector());
}

TEST_CASE("transformer layers name what does not fit") {
  using Grouped = nn::GroupedQueryAttention<double, Device>;
  CHECK_ERROR(Grouped(8, 4, {.kv_heads = 3}),
              "GroupedQueryAttention: 4 heads do not divide into 3 groups, as kv_heads asks");
  CHECK_ERROR(Grouped(6, 4), "GroupedQueryAttention: 6 features do not divide into 4 heads");
  CHECK_ERROR(Grouped(6, 2, {.rotary = tl::RotaryOptions{}}),
              "GroupedQueryAttention: head_dim must be above 0, and even for rotary positions, not 3");
  CHECK_ERROR((nn::TransformerEncoder<double, Device>({4, 2, {.dim_feedforward = 3}}, 0)),
              "TransformerEncoder: num_layers must be at least 1, not 0");
  const auto x = test::smooth_sample({2, 3, 4}, 1);
  CHECK_ERROR(Grouped(4, 2)(x, {.key_padding_mask = x.select(0, 0)}),
              "GroupedQueryAttention: key_padding_mask [3, 4] is not [batch, keys] for the key [2, 3, 4]");
}

}  // namespace transformer_test
