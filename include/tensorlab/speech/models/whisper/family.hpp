// Whisper as a family.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/speech/family.hpp"
#include "tensorlab/speech/models/whisper/objective.hpp"

namespace tensorlab::detail::whisper {

/// The files of a Hugging Face folder.
const model_folder::Format& format();

template <class T, class Device>
struct Network {
  speech::WhisperEncoder<T, Device> encoder;

  template <class F>
  void for_each_member(F&& f) {
    f("model.encoder", encoder);
  }
  TENSORLAB_MEMBER_TYPES(encoder)

  Padded<T, Device> operator()(const Padded<T, Device>& features) const { return encoder(features); }
};

}  // namespace tensorlab::detail::whisper

namespace tensorlab::speech {

/// The family "whisper", whose folders are those of transformers. Its network is the encoder, and its objective has the
/// decoder.
struct WhisperFamily : ModelFamily {
  using OwnObjective = WhisperObjective;

  WhisperOptions settings;
  TENSORLAB_OPTIONS(settings.num_mel_bins, settings.d_model, settings.encoder_layers, settings.encoder_attention_heads,
                    settings.encoder_ffn_dim, settings.max_source_positions, settings.decoder_layers,
                    settings.attention_dropout, settings.activation_dropout)

  [[nodiscard]] std::string name() const override { return "whisper"; }
  void prepare() override {
    settings.decoder_attention_heads = settings.encoder_attention_heads;  // the decoder's are the objective's
    detail::checked(settings);
  }
  [[nodiscard]] std::int64_t stride() const override { return 2; }

  void check_features(const FeatureOptions& features) const override {
    if (features.bins == settings.num_mel_bins && features.fixed_samples > 0 &&
        features.output_frames(1) == 2 * settings.max_source_positions) {
      return;
    }
    detail::fail("whisper takes windows of ", 2 * settings.max_source_positions, " frames with ", settings.num_mel_bins,
                 " bins, but its features have ", features.output_frames(1), " with ", features.bins);
  }

  [[nodiscard]] std::string head_keys() const override { return "objective.embed_tokens.*"; }
  [[nodiscard]] std::vector<std::string> frozen_keys() const override { return {"model.encoder.embed_positions.*"}; }
  [[nodiscard]] std::vector<std::string> layer_keys() const override {
    std::vector<std::string> keys;
    keys.reserve(settings.encoder_layers + settings.decoder_layers);
    for (std::int64_t i = 0; i < settings.encoder_layers; ++i)
      keys.push_back(detail::message("model.encoder.layers.", i, ".*"));
    for (std::int64_t i = 0; i < settings.decoder_layers; ++i)
      keys.push_back(detail::message("objective.layers.", i, ".*"));
    return keys;
  }

  [[nodiscard]] bool takes_new_vocabulary() const override { return false; }
  [[nodiscard]] bool trains_from_scratch() const override { return false; }

  /// Wider models were pretrained at lower rates.
  [[nodiscard]] Recipe recipe(const RunSize& run) const override {
    const double narrowness = 384 / static_cast<double>(std::max<std::int64_t>(settings.d_model, 384));
    return {.epochs = run.epochs_for(200, 2, 8), .lr = 1e-4 * narrowness * narrowness, .warmup = 0.1};
  }

  [[nodiscard]] const detail::model_folder::Format* format() const override { return &detail::whisper::format(); }

  template <class T, class Device>
  [[nodiscard]] detail::whisper::Network<T, Device> network(const NetworkOptions& sizes) const {
    WhisperOptions given = settings;
    given.dropout = sizes.dropout;
    return {WhisperEncoder<T, Device>(given)};
  }
};

}  // namespace tensorlab::speech

#if !defined(TENSORLAB_PREBUILT_SPEECH)
#include "tensorlab/speech/models/whisper/format.hpp"

namespace tensorlab::detail::whisper {

TENSORLAB_COMPILED const model_folder::Format& format() {
  static const FolderFormat<speech::WhisperFamily> whisper;
  return whisper;
}

}  // namespace tensorlab::detail::whisper
#endif
