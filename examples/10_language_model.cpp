// A small transformer language model that learns sums as text, and then generates their results with a key/value cache.
// Usage: 10_language_model auto|cpu|cuda [tiny]
// The tiny model is too small to learn anything, and only shows that the cache changes no result.
#include <algorithm>
#include <cstdint>
#include <iostream>
#include <string>
#include <tensorlab/nn/transformer.hpp>
#include <tensorlab/tensorlab.hpp>
#include <tensorlab/train/graphed.hpp>
#include <vector>

#include "run.hpp"

namespace nn = tensorlab::nn;

constexpr std::int64_t characters = 128, context = 26;

std::string sum_as_text(std::size_t a, std::size_t b) {
  const std::vector<std::string> words{"zero", "one", "two", "three", "four", "five", "six", "seven", "eight"};
  std::string text = words[a] + " plus " + words[b] + " is " + words[a + b];
  text.resize(context + 1, '.');
  return text;
}

template <class Device>
tl::Padded<std::int64_t, Device> encode(const std::vector<std::string>& texts) {
  std::vector<tl::Tensor<std::int64_t, Device>> rows;
  rows.reserve(texts.size());
  for (const auto& text : texts)
    rows.push_back(tl::tensor<std::int64_t, Device>(std::vector<std::int64_t>(text.begin(), text.end())));
  return tl::pad_sequence(rows);
}

template <class Device>
struct LanguageModel {
  nn::Embedding<float, Device> tokens, positions;
  nn::TransformerEncoder<float, Device> body;
  nn::Linear<float, Device> output;
  TENSORLAB_MEMBERS(tokens, positions, body, output)

  explicit LanguageModel(std::int64_t width)
      : tokens(characters, width),
        positions(context, width),
        body({width, 4, {.dim_feedforward = 2 * width, .dropout = 0, .norm_first = true}}, 2,
             nn::LayerNorm<float, Device>(width)),
        output(width, characters) {}

  /// [batch, time] -> the logits of each next character.
  tl::Tensor<float, Device> operator()(const tl::Tensor<std::int64_t, Device>& text) const {
    return output(body(tokens(text) + positions(tl::arange<std::int64_t, Device>(text.size(1))), {.is_causal = true}));
  }

  /// The same for a Tensor or a Padded that continues the text in `cache`.
  template <class Text>
  auto operator()(const Text& text, const nn::KvCache<float, Device>& cache) const {
    return output(body(tokens(text) + positions(cache.positions(text)), cache));
  }
};

/// [batch, 1, characters]: the logits after each row's last character.
template <class Device>
tl::Tensor<float, Device> last_frames(const tl::Tensor<float, Device>& logits, const tl::Tensor<int, Device>& lengths) {
  return tl::gather(logits, 1, tl::broadcast_to((lengths - 1).reshape({-1, 1, 1}), {logits.size(0), 1, characters}));
}

template <class Device>
bool learn_and_generate(bool tiny) {
  std::vector<std::string> sums(tiny ? 2 : 25);
  for (std::size_t n = 0; n < sums.size(); ++n) sums[n] = sum_as_text(n / 5, n % 5);
  const auto text = encode<Device>(sums).values();

  tl::manual_seed(0);
  LanguageModel<Device> model(tiny ? 8 : 64);
  tl::optim::Adam optimizer(model);
  const std::int64_t steps = tiny ? 2 : 400;
  const tl::optim::OneCycle schedule{.max_lr = 5e-3, .total_steps = steps};
  for (std::int64_t step = 0; step < steps; ++step) {
    optimizer.set_lr(schedule(step));
    optimizer.zero_grad();
    const auto loss = tl::cross_entropy(model(text.slice(1, 0, context)), text.slice(1, 1));
    loss.backward();
    optimizer.step();
    if (step % 100 == 0 || step + 1 == steps) std::cout << "step " << step << ": loss " << loss.item() << '\n';
  }

  const tl::NoGrad no_grad;
  std::vector<std::string> cached = sums;
  for (auto& prompt : cached) prompt.resize(prompt.find(" is ") + 4);  // they differ in length
  std::vector<std::string> uncached = cached;
  const auto prompts = encode<Device>(cached);
  const auto cache = model.body.make_cache(prompts.size(0), context);
  auto logits = last_frames(model(prompts, cache).values(), prompts.lengths());
  // On Cuda, this step is captured once and then replayed as one graph.
  auto decode =
      tl::train::graphed<Device>([&](const tl::Tensor<std::int64_t, Device>& next) { return model(next, cache); });

  float difference = 0;
  for (int count = 0; count < 5; ++count) {
    if (count > 0) logits = decode(tl::argmax(logits, -1));
    const auto so_far = encode<Device>(uncached);
    const auto expected = last_frames(model(so_far.values()), so_far.lengths());
    difference = std::max(tl::amax(tl::abs(logits - expected)).item(), difference);
    const auto from_cache = tl::argmax(logits, -1).to_vector(), from_whole = tl::argmax(expected, -1).to_vector();
    for (std::size_t row = 0; row < sums.size(); ++row) {
      cached[row] += static_cast<char>(from_cache[row]);
      uncached[row] += static_cast<char>(from_whole[row]);
    }
  }

  std::size_t right = 0;
  for (std::size_t row = 0; row < sums.size(); ++row) right += sums[row].starts_with(cached[row]) ? 1 : 0;
  if (!tiny) std::cout << cached[7] << '\n' << cached[19] << '\n';
  std::cout << right << " of " << sums.size() << " sums are right; the cache changes a logit by at most " << difference
            << '\n';
  return cached == uncached && difference < 1e-4 && (tiny || right == sums.size());
}

int main(int argc, char** argv) {
  return run(argc, argv, [&]<class Device>(Device) {
    if (argc > 2 && std::string(argv[2]) != "tiny") throw tl::Error("usage: 10_language_model auto|cpu|cuda [tiny]");
    return learn_and_generate<Device>(argc > 2);
  });
}
