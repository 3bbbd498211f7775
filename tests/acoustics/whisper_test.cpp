#include <tensorlab/diagnostics/profiler.hpp>
#include <tensorlab/speech/decoding/seq2seq/beam.hpp>
#include <tensorlab/speech/features.hpp>
#include <tensorlab/speech/model_folder.hpp>
#include <tensorlab/speech/models/whisper/family.hpp>
#include <tensorlab/speech/recognition/batches.hpp>

#include "support/files.hpp"
#include "support/tensors.hpp"

namespace whisper_test {

using namespace test;
using Ids = std::vector<std::int64_t>;
using Clips = std::vector<std::span<const float>>;

template <class Configured>
Configured configured(const tl::speech::OptionValues& options) {
  Configured made;
  made.set_options(options);
  return made;
}

/// A tiny model that the transformers library saved, with what that computed.
struct Saved {
  tl::speech::ModelFolder folder{beside_program("whisper"), {}, "de"};
  const tl::speech::ModelConfig& config = folder.config();
  tl::io::SafetensorsReader expected{folder.path() / "expected.safetensors"};
  std::vector<float> samples = expected.get("samples").to_vector();
  Ids tokens = ids("tokens");
  tl::speech::WhisperEncoder<float, Device> encoder{configured<tl::speech::WhisperFamily>(config.options).settings};
  tl::detail::whisper::Head<float, Device> head{configured<tl::speech::WhisperObjective>(config.objective_options)};

  template <class F>
  void for_each_member(F&& f) {
    f("model.encoder", encoder);
    f("objective", head);
  }

  Saved() {
    tl::set_allow_tf32(false);
    folder.load(*this);
  }

  [[nodiscard]] Ids ids(const std::string& key) const { return expected.get<std::int64_t>(key).to_vector(); }

  [[nodiscard]] Padded<float> encode(const Clips& clips) const {
    return encoder(tl::speech::Features<Device>(config.features)(tl::detail::pad_batch<Device, float>(clips, 16)));
  }

  [[nodiscard]] std::shared_ptr<const tl::detail::Seq2SeqModel> for_search() const {
    return head.seq2seq([this](std::span<const float> clip) { return encode({clip}).values(); });
  }

  [[nodiscard]] Tensor<float> loss(const Clips& clips, const std::vector<Ids>& texts) const {
    return head.loss(encode(clips), tl::detail::pad_batch<Device, std::int64_t>(texts, 16));
  }
};

TEST_CASE("Whisper gives the logits, the loss and the gradients of transformers") {
  const Saved saved;
  const auto tokens = tl::tensor<std::int64_t, Device>(saved.tokens).unsqueeze(0);
  CHECK_CLOSE(saved.head(tokens, saved.encode({saved.samples}).values()), doubles(saved.expected.get("logits")));

  const Ids text = saved.config.vocabulary.encode("low mid");
  CHECK(text == Ids(saved.tokens.begin() + 4, saved.tokens.end()));
  const Tensor<float> loss = saved.loss({saved.samples}, {text});
  CHECK_CLOSE(loss, doubles(saved.expected.get("loss")));
  loss.backward();
  int found = 0;
  tl::nn::for_each_parameter(saved, [&](const std::string& key, const auto& parameter) {
    const std::string stored = tl::detail::whisper::format().stored_key(key);
    if (!saved.expected.contains(stored)) return;
    ++found;
    INFO(key);
    CHECK(closeness(doubles(parameter.grad()), doubles(saved.expected.get(stored)), 2e-4));
  });
  CHECK(found ==
        std::ranges::count_if(saved.expected.keys(), [](const auto& key) { return key.starts_with("model."); }));
}

TEST_CASE("Whisper's loss for a batch is the mean of its rows' own, and an empty row adds nothing") {
  const Saved saved;
  const tl::NoGrad no_grad;
  const auto start = std::span(saved.samples).first(3000);
  const Ids text = saved.config.vocabulary.encode("low mid");
  const double sum = saved.loss({saved.samples}, {text}).item() + saved.loss({start}, {{}}).item();
  CHECK_CLOSE(saved.loss({saved.samples, start, {}}, {text, {}, {}}) * 3, Values{sum});
}

TEST_CASE("Whisper's searches give the tokens of transformers from the cache, alone and in a batch") {
  const Saved saved;
  const auto model = saved.for_search();
  const tl::detail::WindowPrompt prompt{saved.head.settings.training_task, 9}, brief{prompt.tokens, 2};
  const auto windows = model->encode(Clips{std::span(saved.samples).first(3000), saved.samples});
  for (const auto& [name, width] : {std::pair{"greedy", 1}, {"beam", 3}}) {
    INFO(name);
    const tl::detail::Seq2SeqBeam search(model->tokens(), saved.config.vocabulary, width);
    const auto both = search(*windows, std::vector{brief, prompt});
    CHECK(both[0][0].tokens.size() == 2);
    CHECK(both[1][0].tokens == saved.ids(name));
    if (width > 1) continue;
    CHECK(search(*model->encode(Clips{saved.samples}), {&prompt, 1})[0][0].tokens == saved.ids(name));
    Ids all = prompt.tokens;
    all.insert(all.end(), both[1][0].tokens.begin(), both[1][0].tokens.end());
    const std::vector<float> forced = windows->log_probs(1, all, 4), &cached = both[1][0].log_probs;
    CHECK(closeness(Values(forced.begin(), forced.end()), Values(cached.begin(), cached.end()), 1e-4));
  }
  CHECK_CLOSE(windows->attention(1, saved.tokens, 50), doubles(saved.expected.get("attention")));
}

/// The largest difference between the scores of 200 tokens from the cache, and those from one pass.
template <class Where>
double cache_error(bool quantizes) {
  const tl::NoGrad no_grad;
  tl::manual_seed(1);
  tl::set_allow_tf32(false);
  tl::speech::WhisperOptions options;
  options.vocab_size = options.decoder_ffn_dim = 32;
  options.d_model = 48;
  options.decoder_layers = 2;
  options.encoder_attention_heads = options.decoder_attention_heads = 4;
  tl::speech::WhisperDecoder<float, Where> decoder(options);
  if constexpr (std::is_same_v<Where, tl::Cpu>) {
    // Only these, so that both ways round the same values.
    if (quantizes) {
      tl::nn::quantize(decoder, [](const std::string& key) {
        return key.ends_with("encoder_attn.k_proj") || key.ends_with("encoder_attn.v_proj");
      });
    }
  }
  auto audio = tl::randn<float, Where>({1, 150, 48});
  const Ids no_heads;
  tl::detail::whisper::Windows<float, Where> windows(decoder, no_heads, [&](auto /*clip*/) { return audio; }, Clips(1));
  const auto tokens = tl::remainder(tl::arange<std::int64_t>(400) * 7, 31).reshape({2, 200});
  const auto expected = tl::to<tl::Cpu>(
      tl::log_softmax(decoder(tl::to<Where>(tokens), tl::broadcast_to(audio, {2, 150, 48}).contiguous()), 2));
  windows.start(2, 200);
  double largest = 0;
  std::int64_t done = 0;
  for (const std::int64_t count : {5, 1, 58, 1, 1, 133, 1}) {
    const auto scores = windows.step(tokens.slice(1, done, done + count).contiguous(), {true});
    done += count;
    const auto wanted = expected.select(1, done - 1);
    largest = std::max<double>(largest, (tl::amax(tl::abs(scores - wanted)) / tl::amax(tl::abs(wanted))).item());
  }
  return largest;
}

TEST_CASE("Whisper's cache holds a long text, and a quantised model's holds the audio in half") {
  CHECK(cache_error<Device>(false) < 1e-5);
  if constexpr (std::is_same_v<Device, tl::Cpu>) CHECK(cache_error<Device>(true) < 1e-3);
}

TEST_CASE("Whisper's greedy search waits for a GPU once after the prompt, and then once in 8 tokens") {
  const Saved saved;
  const auto model = saved.for_search();
  const auto windows = model->encode(Clips{saved.samples});
  const tl::detail::WindowPrompt prompt{saved.head.settings.training_task, 9};
  tl::Profiler profiler;
  const auto texts = tl::detail::Seq2SeqBeam(model->tokens(), saved.config.vocabulary, 1)(*windows, {&prompt, 1});
  const auto is_wait = [](const auto& event) { return event.name == "Cuda<0> to Cpu"; };
  CHECK(texts[0][0].tokens.size() == 9);
  CHECK(std::ranges::count_if(profiler.stop().events, is_wait) == (tl::detail::has_graphs<Device> ? 2 : 0));
}

}  // namespace whisper_test
