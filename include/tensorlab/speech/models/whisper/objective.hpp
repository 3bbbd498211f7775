// Whisper's decoder as an objective.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tensorlab/base/option_name.hpp"
#include "tensorlab/ops/compare.hpp"
#include "tensorlab/ops/ranges.hpp"
#include "tensorlab/speech/decoding/seq2seq/search.hpp"
#include "tensorlab/speech/models/whisper/inference.hpp"
#include "tensorlab/speech/objective.hpp"
#if !defined(TENSORLAB_PREBUILT_SPEECH)
#include "tensorlab/speech/decoding/seq2seq/languages.hpp"
#endif

namespace tensorlab::detail::whisper {

/// What the folder's config.json and generation_config.json say of the decoder.
struct DecoderSettings : speech::WhisperOptions, DecoderTokens {
  std::vector<std::int64_t> alignment_heads;  ///< A layer and a head for each.
  /// The tokens that a text follows in training.
  std::vector<std::int64_t> training_task;
};

/// Checks the settings, and fills in those that follow from others.
void complete(DecoderSettings& settings);

template <class T, class Device>
struct Head : speech::WhisperDecoder<T, Device> {
  MemberTypes<Head*, speech::WhisperDecoder<T, Device>> tensorlab_member_types();

  DecoderSettings settings;

  explicit Head(DecoderSettings given) : speech::WhisperDecoder<T, Device>(given), settings(std::move(given)) {}

  /// The task's own tokens are given and not learned, so that the model can still detect a language.
  [[nodiscard]] Tensor<Precise<T>, Device> loss(const Padded<T, Device>& outputs,
                                                const Padded<std::int64_t, Device>& labels) const {
    using P = Precise<T>;
    const std::vector<std::int64_t>& task = settings.training_task;
    const std::int64_t rows = labels.size(0), given = std::ssize(task);
    const auto column = [&](std::int64_t token) { return full<std::int64_t, Device>({rows, 1}, token); };
    const auto text = labels.values().slice(1, 0, std::min(labels.size(1), settings.max_target_positions - given));
    std::vector<Tensor<std::int64_t, Device>> inputs;
    inputs.reserve(task.size() + 1);
    for (const std::int64_t token : task) inputs.push_back(column(token));
    inputs.push_back(text);
    const auto logits = this->logits(this->states(cat(inputs, 1), outputs.values()).slice(1, given - 1));

    const auto lengths = cast<std::int64_t>(labels.lengths()).unsqueeze(1);
    const auto places = arange<std::int64_t, Device>(text.size(1) + 1);
    const auto shifted = where(places == lengths, settings.end_token, cat(std::vector{text, column(0)}, 1));
    const auto targets = where(places <= lengths, shifted, CrossEntropyOptions().ignore_index);
    const auto losses = sum(cross_entropy(logits, targets, {.reduction = Reduction::none}), 1);
    return mean(losses * clamp_max(cast<P>(outputs.lengths()), 1) / (cast<P>(labels.lengths()) + 1));
  }

  [[nodiscard]] static std::shared_ptr<const speech::Search> search(
      const speech::Vocabulary& /*vocabulary*/, const std::optional<speech::BeamSearchOptions>& beam) {
    return seq2seq_search(beam);
  }

  [[nodiscard]] std::shared_ptr<const Seq2SeqModel> seq2seq(Encode<T, Device> encode) const {
    return std::make_shared<Inference<T, Device>>(*this, settings, settings, settings.alignment_heads,
                                                  std::move(encode));
  }
};

}  // namespace tensorlab::detail::whisper

namespace tensorlab::speech {

/// The objective "attention": cross-entropy under Whisper's decoder. Its options come from the model's folder.
class WhisperObjective : public Objective, public detail::whisper::DecoderSettings {
 public:
  TENSORLAB_OPTIONS(vocab_size, d_model, max_source_positions, decoder_layers, decoder_attention_heads, decoder_ffn_dim,
                    max_target_positions, attention_dropout, activation_dropout, start_token, end_token, previous_token,
                    transcribe_token, translate_token, no_speech_token, no_timestamps_token, languages, language_tokens,
                    language, translates, suppress_tokens, begin_suppress_tokens, alignment_heads)

  [[nodiscard]] std::string name() const override { return "attention"; }
  void prepare() override { detail::whisper::complete(*this); }

  [[nodiscard]] std::int64_t output_width(std::int64_t /*classes*/) const override { return d_model; }
  [[nodiscard]] bool has_ctc_logits() const override { return false; }
  [[nodiscard]] bool suits_any_family() const override { return false; }
  [[nodiscard]] std::int64_t frames_needed(std::span<const std::string> /*tokens*/) const override { return 1; }
  [[nodiscard]] int usual_beam_width() const override { return 5; }
  [[nodiscard]] std::int64_t max_labels() const override { return max_target_positions - std::ssize(training_task); }

  void check_can_train() const override {
    if (language.empty() && is_multilingual()) {
      detail::fail("whisper: this model knows many languages, so name that of the corpus, as with ",
                   detail::option_name("ModelOptions::language", "en"));
    }
  }

  template <class T, class Device>
  [[nodiscard]] detail::whisper::Head<T, Device> head(const HeadOptions& sizes) const {
    DecoderSettings settings = *this;
    settings.dropout = sizes.dropout;
    return detail::whisper::Head<T, Device>(std::move(settings));
  }
};

}  // namespace tensorlab::speech

#if !defined(TENSORLAB_PREBUILT_SPEECH)
namespace tensorlab::detail::whisper {

inline void check_tokens(const DecoderSettings& settings) {
  const auto check = [&](const char* name, std::int64_t token, bool is_needed) {
    if (token < settings.vocab_size && token >= (is_needed ? 0 : -1)) return;
    fail("Whisper: ", name, " has the token ", token, ", which is not among its ", settings.vocab_size);
  };
  check("start_token", settings.start_token, true);
  check("end_token", settings.end_token, true);
  check("no_timestamps_token", settings.no_timestamps_token, true);
  check("transcribe_token", settings.transcribe_token, settings.is_multilingual());
  check("translate_token", settings.translate_token, settings.translates);
  check("previous_token", settings.previous_token, false);
  check("no_speech_token", settings.no_speech_token, false);
  for (const std::int64_t token : settings.language_tokens) check("language_tokens", token, true);
  for (const std::int64_t token : settings.suppress_tokens) check("suppress_tokens", token, true);
  for (const std::int64_t token : settings.begin_suppress_tokens) check("begin_suppress_tokens", token, true);
  if (settings.is_multilingual() && language_codes(settings).size() != settings.language_tokens.size())
    fail("Whisper: languages and language_tokens must be equally long");
}

TENSORLAB_COMPILED void complete(DecoderSettings& settings) {
  settings.encoder_attention_heads = settings.decoder_attention_heads;  // the encoder's are not among the options
  checked(settings);
  check_tokens(settings);
  std::vector<std::int64_t>& heads = settings.alignment_heads;
  // A distilled model may keep the list of its teacher, which has more layers.
  bool fits = !heads.empty() && heads.size() % 2 == 0;
  for (std::size_t at = 0; at < heads.size(); ++at)
    fits = fits && heads[at] >= 0 &&
           heads[at] < (at % 2 == 0 ? settings.decoder_layers : settings.decoder_attention_heads);
  if (!fits) {
    heads.clear();
    for (std::int64_t layer = settings.decoder_layers / 2; layer < settings.decoder_layers; ++layer) {
      for (std::int64_t head = 0; head < settings.decoder_attention_heads; ++head)
        heads.insert(heads.end(), {layer, head});
    }
  }
  const std::size_t language = settings.language.empty() ? 0 : language_index(settings, settings.language);
  if (!settings.language.empty()) settings.language = language_codes(settings)[language];
  settings.training_task = settings.task(language, settings.translates);
}

}  // namespace tensorlab::detail::whisper
#endif
