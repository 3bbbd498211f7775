// The Conformer as a family.
#pragma once

#include <cstdint>
#include <string>

#include "tensorlab/speech/family.hpp"
#include "tensorlab/speech/models/conformer/model.hpp"

namespace tensorlab::speech {

/// The family "conformer". Its options are `size`, and the fields of `ConformerOptions` that shape the layers.
struct ConformerFamily : ModelFamily {
  std::string size = "small";  ///< The other options start from this one.
  ConformerOptions settings;
  TENSORLAB_OPTIONS(size, settings.hidden, settings.layers, settings.heads, settings.feed_forward, settings.kernel,
                    settings.subsampling, settings.subsampling_channels, settings.separable_subsampling,
                    settings.positions, settings.window, settings.batch_norm, settings.causal, settings.chunk,
                    settings.left_chunks, settings.attention_dropout)

  [[nodiscard]] std::string name() const override { return "conformer"; }
  [[nodiscard]] std::int64_t stride() const override { return settings.subsampling; }

  void set_options(const OptionValues& values) override {
    if (values.contains("size")) settings = ConformerOptions::of_size(values.at("size"));
    ModelFamily::set_options(values);
    if (values.contains("hidden") && !values.contains("feed_forward")) settings.feed_forward = 4 * settings.hidden;
  }

  void prepare() override { (void)detail::checked(settings); }

  [[nodiscard]] Recipe recipe(const RunSize& run) const override {
    Recipe recipe = usual_recipe(run);
    recipe.model_options["size"] = run.hours < 10 ? "tiny" : run.hours < 300 ? "small" : "medium";
    return recipe;
  }

  template <class T, class Device>
  [[nodiscard]] Conformer<T, Device> network(const NetworkOptions& sizes) const {
    ConformerOptions given = settings;
    given.bins = sizes.bins;
    given.classes = sizes.classes;
    given.dropout = sizes.dropout;
    return Conformer<T, Device>(given);
  }
};

}  // namespace tensorlab::speech
