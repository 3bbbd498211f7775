// model.json, which describes the models that are trained from scratch.
#pragma once

#include <string>
#include <vector>

#include "tensorlab/speech/folder/description.hpp"
#include "tensorlab/speech/folder/normalizer_json.hpp"
#include "tensorlab/speech/model_config.hpp"

namespace tensorlab::detail::model_folder::own {

inline constexpr const char* config_file = "model.json";
inline constexpr const char* weights_file = "weights.safetensors";
inline constexpr const char* format_name = "tensorlab-speech";

inline bool is_ours(const Json& root) {
  const Json* format = root.find("format");
  return format != nullptr && format->text() == format_name;
}

inline bool describes_ours(const Description& description) { return description.read(config_file, is_ours); }

inline std::map<std::string, Json> describe(const speech::ModelConfig& config) {
  const speech::FeatureOptions& options = config.features;
  Json model = Json::object(), features = Json::object(), vocabulary = Json::object(), root = Json::object();
  model.add("name", config.name).add("dropout", config.dropout);
  features.add("kind", to_string(options.kind)).add("sample_rate", options.sample_rate).add("bins", options.bins);
  features.add("win_length", options.win_length).add("hop_length", options.hop_length);
  features.add("n_fft", options.n_fft).add("n_mels", options.n_mels).add("decibels", options.decibels);
  features.add("normalization", to_string(options.normalization));
  vocabulary.add("kind", to_string(config.vocabulary.kind())).add("blank", config.vocabulary.blank());
  vocabulary.add("normalizer", to_json(config.vocabulary.normalizer()));
  vocabulary.add("classes", Json::array(config.vocabulary.tokens()));
  root.add("format", format_name).add("version", format_version).add("model", std::move(model));
  root.add("features", std::move(features)).add("vocabulary", std::move(vocabulary));
  return {{config_file, std::move(root)}};
}

inline speech::ModelConfig parse(const Description& description) {
  return description.read(config_file, [](const Json& root) {
    if (!is_ours(root)) fail(R"(does not describe a tensorlab speech model: its "format" is not ")", format_name, '"');
    check_version(root);
    speech::ModelConfig config;
    config.name = root["model"]["name"].text();
    config.dropout = root["model"]["dropout"].number();
    if (config.is_wav2vec2()) fail("wav2vec2 is described by config.json, not by this file");

    const Json& features = root["features"];
    config.features = {speech::from_string<speech::FeatureKind>(features["kind"].text()),
                       features["sample_rate"].integer<int>(),
                       features["bins"].integer<int>(),
                       features["win_length"].integer<int>(),
                       features["hop_length"].integer<int>(),
                       features["n_fft"].integer<int>(),
                       features["n_mels"].integer<int>(),
                       features["decibels"].boolean(),
                       speech::from_string<speech::Normalization>(features["normalization"].text())};

    const Json& vocabulary = root["vocabulary"];
    std::vector<std::string> classes;
    for (const Json& token : vocabulary["classes"].items()) classes.push_back(token.text());
    config.vocabulary = speech::Vocabulary::from_classes(
        speech::from_string<speech::TokenKind>(vocabulary["kind"].text()), std::move(classes),
        vocabulary["blank"].integer(), normalizer_from(vocabulary["normalizer"]));
    check_options(config);
    return config;
  });
}

}  // namespace tensorlab::detail::model_folder::own
