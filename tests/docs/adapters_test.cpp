// Samples of docs/adapters.md and docs/file-formats.md. scripts/make-docs copies the marked parts into them.
#include <doctest/doctest.h>

#include <tensorlab/io/lora.hpp>
#include <tensorlab/nn/hooks.hpp>
#include <tensorlab/nn/spectral_norm.hpp>
#include <tensorlab/nn/weight_norm.hpp>
#include <tensorlab/tensorlab.hpp>

#include "support/files.hpp"

namespace adapter_samples {

namespace tl = tensorlab;
namespace nn = tensorlab::nn;

struct Block {
  nn::Linear<> q_proj{8, 8}, v_proj{8, 8};
  TENSORLAB_MEMBERS(q_proj, v_proj)
  tl::Tensor<float> operator()(const tl::Tensor<float>& x) const { return x + tl::tanh(q_proj(x)) * v_proj(x); }
};

struct Classifier {
  // [hooked]
  std::array<nn::Hooked<Block>, 2> blocks;  // the keys are still blocks.0.q_proj.weight and so on
  // [/hooked]
  nn::Linear<> head;
  TENSORLAB_MEMBERS(blocks, head)
  explicit Classifier(int classes) : head(8, classes) {}
  tl::Tensor<float> operator()(const tl::Tensor<float>& x) const { return head(blocks[1](blocks[0](x))); }
};

TEST_CASE("manual: hooks") {
  Classifier model(3);
  const auto x = tl::randn({4, 8});
  // [hooks]
  tl::Tensor<float> features;
  const tl::HookHandle reading = nn::register_forward_hook(
      model, "blocks.1", [&](const tl::Tensor<float>& output) { features = output.detach(); });
  nn::register_forward_hook(model.head, [](const auto& output) { return output / 2; });
  const auto logits = model(x);
  reading.remove();
  // [/hooks]
  CHECK(logits.to_vector() == (tl::linear(features, model.head.weight, model.head.bias) / 2).to_vector());
}

TEST_CASE("manual: loading, and low-rank adapters") {
  const test::TemporaryFolder folder;
  const auto path = folder / "base.safetensors";
  tl::io::save(Classifier(3), path);
  // [load]
  const auto same = tl::io::load<Classifier>(path, 3);                     // 3 is the constructor's argument
  auto model = tl::io::load<Classifier>(path, {.fresh = {"head.*"}}, 10);  // with a new head, initialised as usual
  // [/load]
  CHECK(same.blocks[1].v_proj.bias.to_vector() == model.blocks[1].v_proj.bias.to_vector());

  const auto x = tl::randn({4, 8});
  const auto labels = tl::tensor<std::int64_t>({1, 9, 4, 0});
  // [lora]
  nn::add_lora(model, [](const std::string& key) { return key.ends_with("_proj"); }, {.rank = 4, .alpha = 8});
  nn::requires_grad_(model.head);  // a new head is trained whole
  tl::optim::AdamW optimizer(model, {.lr = 1e-2});
  for (int step = 0; step < 50; ++step) {
    optimizer.zero_grad();
    tl::cross_entropy(model(x), labels).backward();
    optimizer.step();
  }
  tl::io::save_lora(model, folder / "adapter");  // the adapters and the head

  auto served = tl::io::load<Classifier>(path, {.fresh = {"head.*"}}, 10);
  tl::io::load_lora(served, folder / "adapter");
  nn::merge_lora(served);
  // [/lora]
  CHECK(tl::argmax(served(x), -1).to_vector() == labels.to_vector());
}

// [norms]
struct Discriminator {
  nn::Conv1d<> conv = nn::weight_norm(nn::Conv1d<>(1, 16, {.kernel = 5}));  // conv.weight_g and conv.weight_v
  nn::Linear<> score = nn::spectral_norm(nn::Linear<>(16, 1));  // score.weight_orig, .weight_u and .weight_v
  TENSORLAB_MEMBERS(conv, score)

  auto operator()(const auto& x) const { return score(tl::leaky_relu(conv(x))); }
};
// [/norms]

TEST_CASE("manual: weight norm and spectral norm") {
  const Discriminator model;
  CHECK(model(tl::randn({2, 9, 1})).shape() == tl::Shape{2, 5, 1});
  CHECK(nn::count_parameters(model) == (80 + 16 + 16) + (16 + 1));
}

}  // namespace adapter_samples
