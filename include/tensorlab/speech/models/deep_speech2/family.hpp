// Deep Speech 2 as a family.
#pragma once

#include <cstdint>
#include <string>

#include "tensorlab/base/range_check.hpp"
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
    const std::string owner = name();
    const detail::RangeCheck check{owner};
    check("hidden", hidden, 1, 16384);
    check("layers", layers, 1, 64);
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
