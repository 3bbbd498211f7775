// Deep Speech 2 as a family.
#pragma once

#include <cstdint>
#include <string>

#include "tensorlab/speech/family.hpp"
#include "tensorlab/speech/models/deep_speech2/model.hpp"

namespace tensorlab::speech {

/// The family "deepspeech2", with the options `hidden` and `layers`.
struct DeepSpeech2Family : ModelFamily {
  std::int64_t hidden = DeepSpeech2Options().hidden;
  std::int64_t layers = DeepSpeech2Options().layers;
  TENSORLAB_OPTIONS(hidden, layers)

  [[nodiscard]] std::string name() const override { return "deepspeech2"; }
  [[nodiscard]] std::int64_t stride() const override { return 2; }
  [[nodiscard]] SummarySizes summary_sizes() const override { return {161}; }

  void prepare() override {
    if (hidden < 1 || hidden > 16384) detail::fail(name(), ": hidden is ", hidden, ", outside 1 to 16384");
    if (layers < 1 || layers > 64) detail::fail(name(), ": layers is ", layers, ", outside 1 to 64");
  }

  void check_features(const FeatureOptions& features) const override { detail::check_bins(name(), features.bins); }

  [[nodiscard]] Recipe recipe(const RunSize& run) const override {
    Recipe recipe = usual_recipe(run);
    recipe.lr = 5e-4;
    return recipe;
  }

  template <class T, class Device>
  [[nodiscard]] DeepSpeech2<T, Device> network(const NetworkOptions& sizes) const {
    return DeepSpeech2<T, Device>({sizes.bins, sizes.classes, hidden, layers, sizes.dropout});
  }
};

}  // namespace tensorlab::speech
