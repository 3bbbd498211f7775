// What a speech model needs beside its weights.
#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <string>
#include <string_view>

#include "tensorlab/speech/feature_options.hpp"
#include "tensorlab/speech/models/asrt/frames.hpp"
#include "tensorlab/speech/models/deep_speech2/frames.hpp"
#include "tensorlab/speech/models/wav2vec2/options.hpp"
#include "tensorlab/speech/vocabulary.hpp"

namespace tensorlab {
namespace speech {

/// The models that are trained from scratch.
inline constexpr auto model_names = std::to_array<std::string_view>({"asrt251", "asrt251bn", "asrt261", "deepspeech2"});

/// All of a model folder but its weights.
struct ModelConfig {
  std::string name = "asrt251bn";  ///< One of `model_names`, or "wav2vec2".
  double dropout = 0;              ///< wav2vec2 has its own.
  FeatureOptions features;
  Vocabulary vocabulary;
  Wav2Vec2Options wav2vec2;  ///< Its `vocab_size` gives way to the vocabulary's.
  /// The JSON files of the Hugging Face folder that this came from, so that saving keeps what tensorlab does not read.
  std::map<std::string, std::string> hugging_face_files;

  friend bool operator==(const ModelConfig&, const ModelConfig&) = default;

  [[nodiscard]] bool is_wav2vec2() const { return name == "wav2vec2"; }

  /// The frames of logits for so many samples.
  [[nodiscard]] std::int64_t output_frames(std::int64_t samples) const {
    const std::int64_t frames = features.output_frames(samples);
    if (is_wav2vec2()) return wav2vec2.output_frames(frames);
    return name == "deepspeech2" ? detail::deep_speech2_frames(frames) : detail::asrt_frames(frames);
  }

  /// The samples from one frame of logits to the next.
  [[nodiscard]] std::int64_t frame_samples() const {
    if (is_wav2vec2()) return wav2vec2.stride();
    return features.hop_length * (name == "deepspeech2" ? detail::deep_speech2_stride : detail::asrt_stride);
  }
};

}  // namespace speech

namespace detail {

inline void check_options(const speech::ModelConfig& config) {
  constexpr int fewest_bins = 8;  // the models halve them three times
  check_options(config.features);
  if (config.is_wav2vec2()) {
    if (config.features.kind != speech::FeatureKind::waveform) fail("wav2vec2 takes the waveform, not other features");
    return void(checked(config.wav2vec2));
  }
  if (std::ranges::count(speech::model_names, config.name) == 0) {
    fail("there is no model ", in_quotes(config.name), "; use ", quoted_list(speech::model_names));
  }
  if (!(config.dropout >= 0 && config.dropout < 1)) {
    fail("dropout is ", config.dropout, ", but must be at least 0 and below 1");
  }
  if (config.features.bins < fewest_bins) {
    fail(config.name, " needs at least ", fewest_bins, " bins, not ", config.features.bins);
  }
}

}  // namespace detail
}  // namespace tensorlab
