// wav2vec2 as a family.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "tensorlab/speech/family.hpp"
#include "tensorlab/speech/models/wav2vec2/format.hpp"
#include "tensorlab/speech/models/wav2vec2/model.hpp"

namespace tensorlab::speech {

/// The family "wav2vec2", whose folders are those of transformers. Its options are the numbers of `Wav2Vec2Options`.
struct Wav2Vec2Family : ModelFamily {
  Wav2Vec2Options settings;

  std::vector<Option> list_options() override {
    std::vector<Option> all;
    const auto add = [&](const char* key, auto& field, auto... /*limits*/) { all.push_back({key, &field}); };
    detail::for_each_wav2vec2_number(settings, add);
    detail::for_each_wav2vec2_switch(settings, add);
    add("conv_layer_norm", settings.conv_layer_norm);
    return all;
  }

  [[nodiscard]] std::string name() const override { return "wav2vec2"; }
  void prepare() override { (void)detail::checked(settings); }
  [[nodiscard]] std::int64_t stride() const override { return settings.stride(); }
  [[nodiscard]] std::int64_t output_frames(std::int64_t samples) const override {
    return settings.output_frames(samples);
  }

  void check_features(const FeatureOptions& features) const override {
    if (features.kind != FeatureKind::waveform) detail::fail("wav2vec2 takes the waveform, not other features");
  }

  [[nodiscard]] std::string head_keys() const override { return "lm_head.*"; }
  [[nodiscard]] std::vector<std::string> frozen_keys() const override { return {"wav2vec2.feature_extractor.*"}; }
  [[nodiscard]] bool trains_from_scratch() const override { return false; }

  [[nodiscard]] Recipe recipe(const RunSize& run) const override {
    return {.epochs = run.epochs_for(run.has_new_head ? 2000 : 200, 2, 8), .lr = 1e-4, .head_lr_scale = 30};
  }

  void set_dropout(double rate) override {
    settings.feat_proj_dropout = settings.hidden_dropout = settings.activation_dropout = rate;
    settings.attention_dropout = settings.final_dropout = rate;
    settings.layerdrop = std::min(settings.layerdrop, rate);
  }

  [[nodiscard]] bool masks_frames() const override { return true; }
  void set_time_masking(double share) override {
    settings.mask_time_prob = share;
    settings.apply_spec_augment = true;
  }

  [[nodiscard]] const detail::model_folder::Format* format() const override {
    return &detail::model_folder::hugging_face::format();
  }

  void read_options(const ModelConfig& config) override {
    settings = config.wav2vec2;
    set_options(config.options);
  }

  void write_options(ModelConfig& config) override {
    config.wav2vec2 = settings;
    config.options.clear();
  }

  template <class T, class Device>
  [[nodiscard]] Wav2Vec2<T, Device> network(const NetworkOptions& sizes) const {
    Wav2Vec2Options given = settings;
    given.vocab_size = sizes.classes;
    return Wav2Vec2<T, Device>(given);
  }
};

}  // namespace tensorlab::speech
