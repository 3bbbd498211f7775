#include <tensorlab/nn/hooks.hpp>
#include <tensorlab/speech/features.hpp>
#include <tensorlab/speech/model_folder.hpp>
#include <tensorlab/speech/models/wav2vec2/model.hpp>
#include <tensorlab/speech/recognition/batches.hpp>

#include "support/files.hpp"
#include "support/tensors.hpp"

namespace wav2vec2_test {

using namespace test;
using Model = tl::speech::Wav2Vec2<float, Device>;

/// A tiny model that the transformers library saved, with what that computed.
struct Saved {
  tl::speech::ModelFolder folder;
  tl::io::SafetensorsReader expected;
  std::vector<float> samples = expected.get("samples").to_vector();

  explicit Saved(const std::string& name)
      : folder(beside_program(name)), expected(folder.path() / "expected.safetensors") {
    tl::set_allow_tf32(false);
  }

  [[nodiscard]] Model load(const tl::speech::Wav2Vec2Options& options) const {
    return tl::nn::with_deferred_init([&, this] {
      Model model(options);
      folder.load(model);
      tl::nn::set_training(model, false);
      return model;
    });
  }

  [[nodiscard]] Padded<float> input(const std::vector<std::span<const float>>& clips) const {
    return tl::speech::Features<Device>(folder.config().features)(tl::detail::pad_batch<Device, float>(clips, 16));
  }
};

TEST_CASE("wav2vec2 gives the logits and gradients of transformers, with either norm and either name of weight norm") {
  for (const std::string name : {"wav2vec2-base", "wav2vec2-large"}) {
    INFO(name);
    const Saved saved(name);
    const Model model = saved.load(saved.folder.config().wav2vec2);
    const Padded<float> logits = model(saved.input({saved.samples}));
    const Tensor<float> real = logits.values().slice(1, 0, model.output_frames(std::ssize(saved.samples)));
    CHECK(logits.lengths().to_vector()[0] == saved.expected.shape("logits")[0]);
    CHECK_CLOSE(real, doubles(saved.expected.get("logits")));

    tl::sum(real * real).backward();
    int compared = 0;
    tl::nn::for_each_parameter(model, [&](const std::string& key, const auto& parameter) {
      // A softmax does not change with the keys' bias, so its gradient is only rounding.
      if (!saved.expected.contains(key) || key.ends_with("k_proj.bias")) return;
      INFO(key);
      CHECK(closeness(doubles(parameter.grad()), doubles(saved.expected.get(key)), 2e-4));
      ++compared;
    });
    CHECK(compared == std::ssize(saved.expected.keys()) - 4);
  }
}

TEST_CASE("wav2vec2: a clip keeps its logits beside one ten times as long, and one that is too short gives none") {
  for (const std::string name : {"wav2vec2-base", "wav2vec2-large"}) {
    const Saved saved(name);
    const Model model = saved.load(saved.folder.config().wav2vec2);
    const Values noise = sample_values(10 * std::ssize(saved.samples), 1);
    const std::vector<float> longer(noise.begin(), noise.end());
    const tl::NoGrad no_grad;
    const auto rows = model(saved.input({longer, saved.samples, std::span(longer).first(50)})).to_vectors();
    CHECK_CLOSE(tl::tensor(rows[1]), doubles(saved.expected.get("logits")));
    CHECK(rows[2].empty());
  }
}

TEST_CASE("wav2vec2 calls the hooks of its blocks") {
  const Saved saved("wav2vec2-base");
  Model model = saved.load(saved.folder.config().wav2vec2);
  const std::vector<std::string> keys{"feature_extractor.conv_layers.0", "encoder.pos_conv_embed.conv",
                                      "encoder.layers.0.attention", "encoder.layers.0"};
  std::vector<std::string> called;
  for (const std::string& key : keys)
    tl::nn::register_forward_hook(model, "wav2vec2." + key, [&](const Padded<float>& /*y*/) { called.push_back(key); });
  (void)model(saved.input({saved.samples}));
  CHECK(called == keys);
}

TEST_CASE("wav2vec2 masks frames and drops layers only in training") {
  const Saved saved("wav2vec2-large");
  tl::speech::Wav2Vec2Options options = saved.folder.config().wav2vec2;
  options.hidden_dropout = options.activation_dropout = options.attention_dropout = options.final_dropout = 0;
  const auto gradient_of = [&](const std::string& wanted, double layerdrop, bool masks) {
    options.layerdrop = layerdrop;
    options.apply_spec_augment = masks;
    Model model = saved.load(options);
    tl::nn::set_training(model, true);
    const Tensor<float> logits = model(saved.input({saved.samples})).values();
    tl::sum(logits * logits).backward();
    double total = 0;
    tl::nn::for_each_parameter(model, [&](const std::string& key, const auto& parameter) {
      if (!key.ends_with(wanted) || !parameter.grad().defined()) return;
      for (const double value : doubles(parameter.grad())) total += std::abs(value);
    });
    return total;
  };
  CHECK(gradient_of("masked_spec_embed", 0, true) > 0);
  CHECK(gradient_of("masked_spec_embed", 0, false) == 0);
  CHECK(gradient_of("q_proj.weight", 0, false) > 0);
  CHECK(gradient_of("q_proj.weight", 1, false) == 0);
  options.conv_kernel.pop_back();
  CHECK_THROWS_SAYING(tl::Error, Model(options), "conv_dim, conv_kernel and conv_stride must be equally long");
}

}  // namespace wav2vec2_test
