// ASRT's models as families.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "tensorlab/speech/family.hpp"
#include "tensorlab/speech/models/asrt/model.hpp"

namespace tensorlab {
namespace detail {

/// The published layers have no options.
class AsrtFamily : public speech::ModelFamily {
 public:
  [[nodiscard]] std::int64_t stride() const override { return asrt_stride; }
  [[nodiscard]] std::int64_t output_frames(std::int64_t frames) const override { return asrt_frames(frames); }

  void check_features(const speech::FeatureOptions& features) const override { check_bins(name(), features.bins); }

  [[nodiscard]] speech::SummarySizes summary_sizes() const override { return {200, 1424}; }
};

/// Without a norm, learning the blank inflates the activations until they no longer depend on the speech.
class UnnormalizedAsrtFamily : public AsrtFamily {
 public:
  /// ASRT's own spectrogram has a mean far above its spread.
  [[nodiscard]] speech::FeatureOptions features(int sample_rate,
                                                std::optional<speech::FeatureKind> kind) const override {
    speech::FeatureOptions usual = ModelFamily::features(sample_rate, kind);
    if (usual.normalization == speech::Normalization::none) usual.normalization = speech::Normalization::utterance;
    return usual;
  }

  [[nodiscard]] speech::Recipe recipe(const speech::RunSize& run) const override {
    speech::Recipe recipe = speech::usual_recipe(run, 3000);
    if (run.is_fine_tuning) return recipe;
    // The layer after the convolutions has 16 inputs for each bin.
    recipe.lr = 5e-4 / std::max(run.bins / 60.0, 1.0);
    recipe.beta2 = 0.98;
    recipe.blank_prior = true;
    // With these two, asrt261 never leaves the plateau on which every frame is blank.
    recipe.dropout = 0;
    recipe.spec_augment = false;
    return recipe;
  }
};

}  // namespace detail

namespace speech {

/// The family "asrt251".
struct Asrt251Family : detail::UnnormalizedAsrtFamily {
  [[nodiscard]] std::string name() const override { return "asrt251"; }

  template <class T, class Device>
  [[nodiscard]] Asrt251<T, Device> network(const NetworkOptions& sizes) const {
    return Asrt251<T, Device>({.bins = sizes.bins, .classes = sizes.classes, .dropout = sizes.dropout});
  }
};

/// The family "asrt251bn".
struct Asrt251BnFamily : detail::AsrtFamily {
  [[nodiscard]] std::string name() const override { return "asrt251bn"; }
  /// It was made for syllables, and learns their tones sooner than the Conformer does.
  [[nodiscard]] bool is_default_for(TokenKind tokens) const override { return tokens == TokenKind::syllables; }
  [[nodiscard]] Recipe recipe(const RunSize& run) const override { return usual_recipe(run, 3000); }

  template <class T, class Device>
  [[nodiscard]] Asrt251<T, Device> network(const NetworkOptions& sizes) const {
    return Asrt251<T, Device>(
        {.bins = sizes.bins, .classes = sizes.classes, .batch_norm = true, .dropout = sizes.dropout});
  }
};

/// The family "asrt261".
struct Asrt261Family : detail::UnnormalizedAsrtFamily {
  [[nodiscard]] std::string name() const override { return "asrt261"; }
  [[nodiscard]] SummarySizes summary_sizes() const override { return {200, 1422}; }

  template <class T, class Device>
  [[nodiscard]] Asrt261<T, Device> network(const NetworkOptions& sizes) const {
    return Asrt261<T, Device>({.bins = sizes.bins, .classes = sizes.classes, .dropout = sizes.dropout});
  }
};

}  // namespace speech
}  // namespace tensorlab
