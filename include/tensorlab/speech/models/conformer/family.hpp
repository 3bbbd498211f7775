// The Conformer as a family.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>

#include "tensorlab/speech/family.hpp"
#include "tensorlab/speech/models/conformer/model.hpp"

namespace tensorlab::speech {

/// The family "conformer". Its options are `size`, and the fields of `ConformerOptions` that shape the layers.
struct ConformerFamily : ModelFamily {
  std::string size = "small";  ///< The other options start from this one.
  ConformerOptions settings;
  double intermediate_ctc = 0.3;  ///< The share of the loss that is CTC's on the middle block's output.
  TENSORLAB_OPTIONS(size, settings.hidden, settings.layers, settings.heads, settings.feed_forward, settings.kernel,
                    settings.subsampling, settings.subsampling_channels, settings.separable_subsampling,
                    settings.positions, settings.window, settings.batch_norm, settings.causal, settings.chunk,
                    settings.left_chunks, settings.inner_dropout, settings.attention_dropout, intermediate_ctc)

  [[nodiscard]] std::string name() const override { return "conformer"; }
  [[nodiscard]] std::int64_t stride() const override { return settings.subsampling; }

  void set_options(const OptionValues& values) override {
    if (values.contains("size")) settings = ConformerOptions::of_size(values.at("size"));
    ModelFamily::set_options(values);
    if (values.contains("hidden") && !values.contains("feed_forward")) settings.feed_forward = 4 * settings.hidden;
  }

  void prepare() override {
    (void)detail::checked(settings);
    if (!(intermediate_ctc >= 0 && intermediate_ctc < 1))
      detail::fail(name(), ": intermediate_ctc is ", intermediate_ctc, ", but must be at least 0 and below 1");
  }

  void check_features(const FeatureOptions& features) const override { detail::check_bins(name(), features.bins); }

  /// Decibels have a floor below the peak, so that silence of any depth looks alike.
  [[nodiscard]] FeatureOptions features(int sample_rate, std::optional<FeatureKind> kind) const override {
    if (kind) return {*kind, sample_rate};
    const int bins = std::min(static_cast<int>(settings.bins), std::max(sample_rate / 200, 8));
    return {.sample_rate = sample_rate, .bins = bins, .decibels = true};
  }

  [[nodiscard]] Recipe recipe(const RunSize& run) const override {
    Recipe recipe = usual_recipe(run, 30'000, 30, 200);
    if (run.is_fine_tuning) return recipe;
    recipe.model_options["size"] = run.hours < 20 ? "tiny" : run.hours < 300 ? "small" : "medium";
    if (run.hours >= 3 && run.hours < 20) recipe.model_options.insert({{"hidden", "144"}, {"window", "16"}});
    // The size "tiny" trains best at 5e-3. A wider or deeper model moves further in each step.
    const double scale =
        static_cast<double>(settings.hidden) / 64 * std::sqrt(static_cast<double>(settings.layers) / 6);
    recipe.lr = 5e-3 / std::max(scale, 1.0);
    return recipe;
  }

  template <class Network, class Features, class ObjectiveLoss>
  [[nodiscard]] auto loss(const Network& network, const Features& features, const ObjectiveLoss& objective) const {
    if (intermediate_ctc == 0) return objective(network(features));
    const auto [last, middle] = network.with_intermediate(features);
    return (1 - intermediate_ctc) * objective(last) + intermediate_ctc * objective.ctc(middle);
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
