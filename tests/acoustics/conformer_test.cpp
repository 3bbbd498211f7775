#include <tensorlab/io/safetensors.hpp>
#include <tensorlab/nn/state.hpp>
#include <tensorlab/ops/ctc_loss.hpp>
#include <tensorlab/optim/adam.hpp>
#include <tensorlab/optim/memory_plan.hpp>
#include <tensorlab/speech/models/conformer/model.hpp>
#include <tensorlab/train/graphed.hpp>

#include "support/files.hpp"
#include "support/tensors.hpp"

namespace conformer_test {

using namespace test;
using Options = tl::speech::ConformerOptions;
using Model = tl::speech::Conformer<float, Device>;

constexpr std::int64_t bins = 10, classes = 5;

/// The two models of write_conformer.py, which between them have every kind of layer.
Options options_of(const std::string& name) {
  Options options{.bins = bins, .classes = classes, .hidden = 8, .layers = 2, .heads = 2, .feed_forward = 12};
  options.kernel = 5;
  options.subsampling_channels = 3;
  options.dropout = 0;
  options.causal = options.separable_subsampling = name == "causal";
  options.subsampling = options.causal ? 8 : 4;
  options.positions = options.causal ? "relative" : "rotary";
  options.window = 3;
  options.chunk = 2;
  options.left_chunks = 1;
  return options;
}

template <class T = float>
tl::speech::Conformer<T, Device> load(const std::string& name, const Options& options) {
  tl::set_allow_tf32(false);
  return tl::io::load<tl::speech::Conformer<T, Device>>(beside_program("conformer") / (name + ".safetensors"), options);
}

Model load(const std::string& name) { return load(name, options_of(name)); }

tl::io::SafetensorsReader expected_of(const std::string& name) {
  return tl::io::SafetensorsReader(beside_program("conformer") / (name + "-expected.safetensors"));
}

TEST_CASE("the Conformer gives the logits and gradients of its twin in PyTorch") {
  for (const std::string name : {"offline", "causal"}) {
    INFO(name);
    const Model model = load(name);
    const auto expected = expected_of(name);
    const Tensor<float> logits = model(Padded<float>(tl::to<Device>(expected.get("features")))).values();
    CHECK_CLOSE(logits, doubles(expected.get("logits")));

    tl::sum(logits * logits).backward();
    int compared = 0;
    tl::nn::for_each_parameter(model, [&](const std::string& key, const auto& parameter) {
      INFO(key);
      CHECK(closeness(doubles(parameter.grad()), doubles(expected.get(key)), 2e-4));
      ++compared;
    });
    CHECK(compared == std::ssize(expected.keys()) - 2);
  }
}

TEST_CASE("the Conformer's intermediate logits are those of its lower half") {
  const Model model = load("offline");
  Model lower = load("offline");
  lower.layers.pop_back();
  const Padded<float> features(sample<float>({2, 30, bins}, 6), longs({30, 11}));
  const auto [logits, intermediate] = model.with_intermediate(features);
  CHECK_CLOSE(logits.values(), doubles(model(features).values()));
  CHECK_CLOSE(intermediate.values(), doubles(lower(features).values()));
}

TEST_CASE("Conformer: an utterance has the same logits alone and in a batch, and an empty one has none") {
  for (const std::string name : {"offline", "causal"}) {
    Model model = load(name);
    tl::nn::set_training(model, false);
    const tl::NoGrad no_grad;
    const std::vector<std::int64_t> lengths{17, 0, 70, 1, 32};
    const auto features = sample<float>({5, 70, bins}, 1);
    const auto rows = model(Padded<float>(features, longs(lengths))).to_vectors();
    for (std::int64_t b = 0; b < 5; ++b) {
      INFO(name, ", row ", b);
      const auto alone = model(Padded<float>(features.slice(0, b, b + 1).slice(1, 0, lengths[b]))).values();
      CHECK(alone.shape() == tl::Shape{1, model.output_frames(lengths[b]), classes});
      CHECK_CLOSE(alone, Values(rows[b].begin(), rows[b].end()));
    }
  }
}

TEST_CASE("Conformer: in training, padding and empty rows change no gradient") {
  for (const std::string name : {"offline", "causal"}) {
    const auto features = sample<float>({2, 40, bins}, 2);
    const auto gradients_for = [&](const Padded<float>& batch) {
      const Model model = load(name);
      const auto logits = model(batch).values();
      tl::sum(logits * logits).backward();
      return doubles(model.subsampling.conv[0].weight.grad());
    };
    CHECK(closeness(gradients_for({features, longs({27, 0})}),
                    gradients_for(Padded<float>(features.slice(0, 0, 1).slice(1, 0, 27))), 2e-4));
  }
}

TEST_CASE("a frame of the causal Conformer depends on its own chunk and a bounded past, in training too") {
  for (const std::int64_t subsampling : {4, 8}) {
    INFO("subsampling ", subsampling);
    Options options = options_of("causal");
    options.subsampling = subsampling;
    options.subsampling_channels = 8;
    options.kernel = 2;
    tl::manual_seed(0);
    const Model model(options);
    const auto features = sample<float>({1, 16 * subsampling, bins}, 3).requires_grad_();
    tl::sum(model(Padded<float>(features)).values().slice(1, 10, 11).slice(2, 0, 1)).backward();
    const Values influence = doubles(tl::sum(features.grad() * features.grad(), 2));
    std::vector<std::int64_t> seen;
    for (std::int64_t t = 0; t < std::ssize(influence); ++t) {
      if (influence[t] != 0) seen.push_back(t);
    }
    // Frame 10 lies in the chunk 10-11. In the last layer it convolves frame 9, which attends back to 6; in the first,
    // 6 convolves 5, which attends back to 2. The subsampling of frame 2 starts within the input of frame 1.
    REQUIRE(!seen.empty());
    CHECK(seen.front() == subsampling + 1);
    CHECK(seen.back() == 12 * subsampling - 1);
  }
}

TEST_CASE("the causal Conformer gives a recording's first chunks their logits before the rest has arrived") {
  const Model model = load("causal");
  const auto features = sample<float>({1, 61, bins}, 4);
  const auto whole = model(Padded<float>(features)).values();
  for (std::int64_t frames = 2; frames < 8; frames += 2) {
    CHECK_CLOSE(model(Padded<float>(features.slice(1, 0, 8 * frames))).values(), doubles(whole.slice(1, 0, frames)));
  }
}

TEST_CASE("the Conformer runs in each narrow dtype") {
  for_each_float([]<class T> {
    if constexpr (sizeof(T) == 2) {
      for (const std::string name : {"offline", "causal"}) {
        INFO(name);
        const auto model = load<T>(name, options_of(name));
        const auto expected = expected_of(name);
        const auto logits = model(Padded<T>(tl::cast<T>(tl::to<Device>(expected.get("features"))))).values();
        // Some forty layers each round their result.
        CHECK(closeness(doubles(logits), doubles(expected.get("logits")), 20 * tolerance<T>));
        tl::sum(logits * logits).backward();
        CHECK(closeness(doubles(model.output.bias.grad()), doubles(expected.get("output.bias")), 20 * tolerance<T>));
      }
    }
  });
}

TEST_CASE("a Conformer's step with dropout replays as a graph, for other lengths too") {
  for (const std::string name : {"offline", "causal"}) {
    INFO(name);
    Options options = options_of(name);
    options.dropout = options.attention_dropout = 0.2;
    const Model model = load(name, options);
    const auto gradient = [&](const Padded<float>& features) {
      tl::nn::zero_grad(model);
      const auto logits = model(features).values();
      tl::sum(logits * logits).backward();
      return model.subsampling.projection.bias.grad().clone();
    };
    const auto run = [&](auto& step) {
      tl::manual_seed(1);
      Values all;
      for (const std::int64_t length : {24, 9, 0, 17}) {
        const Values one = doubles(step(Padded<float>(sample<float>({2, 24, bins}, 5), longs({20, length}))));
        all.insert(all.end(), one.begin(), one.end());
      }
      return all;
    };
    auto graphed = tl::train::graphed<Device>(gradient);
    CHECK(closeness(run(graphed), run(gradient), 2e-4));
    CHECK(graphed.graph_count() == (tl::detail::has_graphs<Device> && tl::detail::caching_enabled() ? 1 : 0));
  }
}

TEST_CASE("the named Conformers can be planned on Meta, and keep their numbers of parameters") {
  using Meta = tl::Meta<Device>;
  using T = std::conditional_t<std::is_same_v<Device, tl::Cpu>, float, tl::half>;
  for (const auto& [size, millions] : {std::pair{"tiny", 0.61}, {"small", 8.5}, {"medium", 26.8}, {"large", 110.0}}) {
    INFO(std::string(size));
    const tl::speech::Conformer<T, Meta> model(Options::of_size(size));
    const std::int64_t parameters = tl::nn::count_parameters(model);
    CHECK(static_cast<double>(parameters) / (millions * 1e6) == doctest::Approx(1).epsilon(0.01));
    tl::optim::Adam optimizer(model);
    const auto plan = tl::optim::plan_memory(optimizer, [&] {
      const tl::Padded<T, Meta> features(tl::zeros<T, Meta>({4, 400, model.options.bins}));
      return tl::ctc_loss(model(features), tl::Padded(tl::ones<std::int64_t, Meta>({4, 20})), {.blank = 0});
    });
    CHECK(plan.gradients == 4 * parameters);
  }
}

TEST_CASE("the Conformer refuses senseless options by name") {
  const auto refusal = [](const Options& options) { return error_of([&] { const Model model(options); }); };
  CHECK(refusal({.layers = 1'000'000'000}) == "Conformer: layers is 1000000000, outside 1 to 128");
  CHECK(refusal({.heads = 0}) == "Conformer: heads is 0, outside 1 to 256");
  CHECK(refusal({.dropout = not_a_number}) == "Conformer: dropout is nan, outside 0 to 1");
  CHECK(refusal({.subsampling = 6}) == "Conformer: subsampling must be 4 or 8, not 6");
  CHECK(refusal({.positions = "absolute"}) == "Conformer: positions must be relative or rotary");
  CHECK(refusal({.hidden = 30}) == "Conformer: hidden is 30, but must be even and a multiple of the 4 heads");
  CHECK(refusal({.hidden = 12, .positions = "rotary"}) ==
        "Conformer: hidden is 12, but must be a multiple of twice the 4 heads");
  CHECK(refusal({.kernel = 8}) == "Conformer: kernel is 8, but must be odd unless the model is causal");
  CHECK_THROWS_SAYING(tl::Error, Options::of_size("huge"), "size must be tiny, small, medium or large");
  CHECK_THROWS_SAYING(tl::ShapeError, load("offline")(Padded<float>(sample<float>({1, 8, 7}, 0))),
                      "are not [batch, frames, 10]");
}

}  // namespace conformer_test
