// Compares a model's description with the header of its weights, so that no memory is spent on a model that cannot
// load.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "tensorlab/io/safetensors/reader.hpp"
#include "tensorlab/speech/model_config.hpp"

namespace tensorlab::detail::model_folder {

using WeightShapes = std::vector<std::pair<std::string, Shape>>;

inline WeightShapes wav2vec2_matrices(const speech::Wav2Vec2Options& options) {
  const std::int64_t hidden = options.hidden_size;
  WeightShapes shapes;
  const auto add = [&](const std::string& key, const Shape& shape) { shapes.emplace_back("wav2vec2." + key, shape); };
  for (std::size_t i = 0; i < options.conv_dim.size(); ++i) {
    add(message("feature_extractor.conv_layers.", i, ".conv.weight"),
        {options.conv_dim[i], i == 0 ? 1 : options.conv_dim[i - 1], options.conv_kernel[i]});
  }
  add("feature_projection.projection.weight", {hidden, options.conv_dim.back()});
  add("encoder.pos_conv_embed.conv.parametrizations.weight.original1",
      {hidden, hidden / options.num_conv_pos_embedding_groups, options.num_conv_pos_embeddings});
  for (std::int64_t i = 0; i < options.num_hidden_layers; ++i) {
    const std::string layer = message("encoder.layers.", i, '.');
    for (const char* name : {"q", "k", "v", "out"})
      add(message(layer, "attention.", name, "_proj.weight"), {hidden, hidden});
    add(layer + "feed_forward.intermediate_dense.weight", {options.intermediate_size, hidden});
    add(layer + "feed_forward.output_dense.weight", {hidden, options.intermediate_size});
  }
  return shapes;
}

/// The weights that a description can make large, with the last layer's at the end.
inline WeightShapes sized_weights(const speech::ModelConfig& config) {
  const std::int64_t classes = config.vocabulary.classes(), bins = config.features.bins;
  if (config.is_wav2vec2()) {
    WeightShapes shapes = wav2vec2_matrices(config.wav2vec2);
    shapes.emplace_back("lm_head.weight", Shape{classes, config.wav2vec2.hidden_size});
    return shapes;
  }
  if (config.name == "deepspeech2") {
    constexpr std::int64_t hidden = 512;
    const Shape input{3 * hidden, (bins + 3) / 4 * 32};
    return {{"gru.0.weight_ih_l0", input}, {"gru.0.weight_ih_l0_reverse", input}, {"output.weight", {classes, hidden}}};
  }
  return {{config.name == "asrt261" ? "project.weight" : "hidden.weight", {128, bins / 8 * 128}},
          {"output.weight", {classes, 128}}};
}

/// The key under which the file has that tensor, or nothing. Checkpoints of wav2vec2 have older names too.
inline std::string stored_key(const io::SafetensorsReader& weights, const std::string& key) {
  constexpr std::string_view prefix = "wav2vec2.", direction = "parametrizations.weight.original1";
  const std::string older = key.ends_with(direction) ? key.substr(0, key.size() - direction.size()) + "weight_v" : key;
  for (const std::string& name : {key, older}) {
    if (weights.contains(name)) return name;
    if (name.starts_with(prefix) && weights.contains(name.substr(prefix.size()))) return name.substr(prefix.size());
  }
  return {};
}

/// A small difference is left to loading, which lists all that does not fit.
inline void check_sizes(const speech::ModelConfig& config, const io::SafetensorsReader& weights) {
  constexpr std::int64_t most_unmatched = 1 << 20;
  std::int64_t unmatched = 0;
  std::string first;
  for (const auto& [key, shape] : sized_weights(config)) {
    const std::string stored = stored_key(weights, key);
    if (stored.empty() ? key == "lm_head.weight" : weights.shape(stored) == shape) continue;
    unmatched += shape.numel();
    if (!first.empty()) continue;
    first = stored.empty() ? message("missing: ", key)
                           : message("different: ", stored, " (", weights.shape(stored), " in the file, ", shape,
                                     " in the model)");
  }
  if (unmatched <= most_unmatched) return;
  fail<FileError>(weights.path(), ": does not fit the model that ", config.is_wav2vec2() ? "config.json" : "model.json",
                  " describes; ", first);
}

}  // namespace tensorlab::detail::model_folder
