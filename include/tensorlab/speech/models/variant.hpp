// The model that a ModelConfig names, chosen at run time.
#pragma once

#include <variant>

#include "tensorlab/speech/model_config.hpp"
#include "tensorlab/speech/models.hpp"

namespace tensorlab::detail {

/// A module with the keys of the model that it holds.
template <class T, class Device>
class ModelVariant {
 public:
  explicit ModelVariant(const speech::ModelConfig& config) : ModelVariant(config, config.vocabulary.classes()) {}
  ModelVariant(const speech::ModelConfig& config, std::int64_t classes) : model_(make(config, classes)) {}

  template <class F>
  void for_each_member(F&& f) {
    std::visit([&](auto& model) { f("", model); }, model_);
  }

  /// wav2vec2's, which fine-tuning leaves as it is.
  void freeze_feature_encoder() {
    if (auto* const model = std::get_if<Wav2Vec2>(&model_)) nn::requires_grad_(model->feature_encoder, false);
  }

  Padded<T, Device> operator()(const Padded<T, Device>& features) const {
    return std::visit([&](const auto& model) { return model(features); }, model_);
  }

 private:
  using Asrt251 = speech::Asrt251<T, Device>;
  using Asrt261 = speech::Asrt261<T, Device>;
  using DeepSpeech2 = speech::DeepSpeech2<T, Device>;
  using Wav2Vec2 = speech::Wav2Vec2<T, Device>;
  using Any = std::variant<Asrt251, Asrt261, DeepSpeech2, Wav2Vec2>;

  static Any make(const speech::ModelConfig& config, std::int64_t classes) {
    const std::int64_t bins = config.features.bins;

    if (config.is_wav2vec2()) {
      speech::Wav2Vec2Options options = config.wav2vec2;
      options.vocab_size = classes;
      return Wav2Vec2(options);
    }
    if (config.name == "deepspeech2") return DeepSpeech2({.bins = bins, .classes = classes, .dropout = config.dropout});
    if (config.name == "asrt261") return Asrt261({.bins = bins, .classes = classes, .dropout = config.dropout});
    return Asrt251(
        {.bins = bins, .classes = classes, .batch_norm = config.name == "asrt251bn", .dropout = config.dropout});
  }

  Any model_;
};

}  // namespace tensorlab::detail
