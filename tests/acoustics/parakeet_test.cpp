#include <tensorlab/speech/features.hpp>
#include <tensorlab/speech/model_folder.hpp>
#include <tensorlab/speech/models/parakeet/family.hpp>
#include <tensorlab/speech/objectives/ctc.hpp>
#include <tensorlab/speech/recognition/batches.hpp>

#include "support/files.hpp"
#include "support/tensors.hpp"

namespace parakeet_test {

using namespace test;
namespace speech = tl::speech;

struct Model {
  speech::Parakeet<float, Device> network;
  std::optional<speech::TdtHead<float, Device>> head;

  template <class F>
  void for_each_member(F&& f) {
    f("", network);
    f("objective", head);
  }
};

/// A tiny model that the transformers library saved, with what that computed.
struct Saved {
  speech::ModelFolder folder;
  tl::io::SafetensorsReader expected;
  const speech::Vocabulary& vocabulary = folder.config().vocabulary;
  std::vector<float> samples = expected.get("samples").to_vector();
  std::vector<std::int64_t> labels = vocabulary.encode("a cat at tac");

  explicit Saved(const std::string& name)
      : folder(beside_program(name)), expected(folder.path() / "expected.safetensors") {
    tl::set_allow_tf32(false);
  }

  [[nodiscard]] Model load(const speech::OptionValues& changes = {}) const {
    const speech::ModelConfig& config = folder.config();
    speech::ParakeetFamily family;
    family.read_options(config);
    family.set_options(changes);
    speech::TdtObjective objective;
    objective.set_options(config.objective_options);
    return tl::nn::with_deferred_init([&, this] {
      Model model{
          family.network<float, Device>({.classes = config.make_objective()->output_width(vocabulary.classes())})};
      if (config.objective == "tdt")
        model.head = objective.head<float, Device>({vocabulary.classes(), vocabulary.blank()});
      folder.load(model);
      tl::nn::set_training(model, false);
      return model;
    });
  }

  [[nodiscard]] Padded<float> input(const std::vector<std::span<const float>>& clips) const {
    return speech::Features<Device>(folder.config().features)(tl::detail::pad_batch<Device, float>(clips, 16));
  }

  [[nodiscard]] Tensor<float> loss(const Model& model, const Padded<float>& outputs) const {
    const Padded<std::int64_t> targets{longs(labels).unsqueeze(0)};
    return model.head ? model.head->loss(outputs, targets)
                      : tl::detail::CtcHead{vocabulary.blank()}.loss(outputs, targets);
  }
};

TEST_CASE("Parakeet gives the logits, tokens, loss and gradients of transformers, with CTC and with TDT") {
  for (const std::string name : {"parakeet-ctc", "parakeet-tdt"}) {
    INFO(name);
    const Saved saved(name);
    const Model model = saved.load();
    CHECK(saved.labels == saved.expected.get<std::int64_t>("labels").to_vector());
    const Padded<float> outputs = model.network(saved.input({saved.samples}));
    const std::int64_t frames = outputs.lengths().to_vector()[0];
    const Tensor<float> real = outputs.values().select(0, 0).slice(0, 0, frames);
    Tensor<float> logits = real;
    if (const auto& head = model.head)
      logits = head->output(
          tl::relu(real.unsqueeze(1) + head->predict(Padded<std::int64_t>{longs(saved.labels).unsqueeze(0)})));
    CHECK(closeness(doubles(logits), doubles(saved.expected.get("logits")), 2e-4));

    const auto search = model.head ? model.head->search(saved.vocabulary) : speech::ctc_search(saved.vocabulary, {});
    const auto decoder = search->start(100);
    decoder->push(tl::to<tl::Cpu>(real.detach()));
    const speech::Transcript transcript = decoder->finish(0.08, 0);
    CHECK(transcript.text == saved.expected.metadata().at("text"));
    if (model.head) {
      // Its one word starts where the steps before its first token lead.
      const auto tokens = saved.expected.get<std::int64_t>("tokens").to_vector();
      const auto durations = saved.expected.get<std::int64_t>("durations").to_vector();
      double begin = 0;
      for (std::size_t i = 0; saved.vocabulary.is_control(tokens.at(i)); ++i)
        begin += 0.08 * static_cast<double>(durations[i]);
      CHECK(transcript.words.at(0).begin == doctest::Approx(begin));
    }

    const Tensor<float> loss = saved.loss(model, outputs);
    CHECK(closeness(doubles(loss), doubles(saved.expected.get("loss")), 2e-4));
    loss.backward();
    int compared = 0;
    tl::nn::for_each_parameter(model, [&](const std::string& key, const auto& parameter) {
      // A softmax does not change with the keys' bias, so its gradient is only rounding.
      if (key.ends_with("k_proj.bias")) return;
      INFO(key);
      const std::string stored = tl::detail::parakeet::format().stored_key(key);
      CHECK(closeness(doubles(parameter.grad()), doubles(saved.expected.get(stored)), 2e-4));
      ++compared;
    });
    CHECK(compared == std::ssize(saved.expected.keys()) - 6);
  }
}

TEST_CASE(
    "Parakeet: a clip keeps its logits beside a longer one, in training too, and one that is too short gives none") {
  const Saved saved("parakeet-ctc");
  Model model = saved.load({{"dropout", "0"}, {"activation_dropout", "0"}, {"attention_dropout", "0"}});
  const Values noise = sample_values(std::ssize(saved.samples) * 3 / 2, 1);
  const std::vector<float> longer(noise.begin(), noise.end());
  const Padded<float> batch = saved.input({longer, saved.samples, std::span(longer).first(50)});
  const tl::NoGrad no_grad;
  // The second pass would show any change that training made to the statistics.
  for (const bool training : {true, false}) {
    tl::nn::set_training(model, training);
    const auto rows = model.network(batch).to_vectors();
    CHECK(closeness(doubles(tl::tensor(rows[1])), doubles(saved.expected.get("logits")), 2e-4));
    CHECK(rows[2].empty());
  }
}

TEST_CASE("Parakeet drops layers and updates batch norm if it is asked to") {
  const Saved saved("parakeet-ctc");
  Model model = saved.load({{"layerdrop", "1"}, {"freeze_batch_norm", "false"}});
  tl::nn::set_training(model, true);
  const auto& block = model.network.layers.at(1);
  const Values before = doubles(block.conv.norm.running_mean);
  saved.loss(model, model.network(saved.input({saved.samples}))).backward();
  CHECK(doubles(block.conv.norm.running_mean) != before);
  CHECK(largest_finite(doubles(block.self_attn.q_proj.weight.grad())) == 0);
  CHECK(largest_finite(doubles(model.network.subsampling.linear.weight.grad())) > 0);

  tl::nn::requires_grad_(block, false);
  const Values frozen = doubles(block.conv.norm.running_mean);
  (void)model.network(saved.input({saved.samples}));
  CHECK(doubles(block.conv.norm.running_mean) == frozen);
}

// In parakeet-ctc-0.6b, the subsampled frames reach 5,000, and the factor is 32.
TEST_CASE("Parakeet in half is as exact as ever where its scaled input is too large for half" *
          doctest::skip(std::is_same_v<Device, tl::Cpu>)) {
  using T = std::conditional_t<std::is_same_v<Device, tl::Cpu>, float, tl::half>;
  const Saved saved("parakeet-ctc");
  Model model = saved.load();
  REQUIRE(model.network.options.scale_input);
  const tl::NoGrad no_grad;
  const Padded<float> features = saved.input({saved.samples});
  const auto mean_error = [&] {
    speech::Parakeet<T, Device> narrow(model.network.options);
    tl::nn::copy_state(narrow, model.network);
    tl::nn::set_training(narrow, false);
    const Tensor<float> logits = tl::cast<float>(narrow(tl::cast<T>(features)).values());
    return tl::mean(tl::abs(logits - model.network(features).values())).item();
  };
  const float usual = mean_error();
  auto& linear = model.network.subsampling.linear;
  const double gain = 40'000 / largest_finite(doubles(model.network.subsampling(features).values()));
  linear.weight = linear.weight * gain, linear.bias = linear.bias * gain;
  CHECK(mean_error() < 2 * usual);
}

}  // namespace parakeet_test
