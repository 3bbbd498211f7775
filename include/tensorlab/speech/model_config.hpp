// What a speech model needs beside its weights, and its form in model.json.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/io/json.hpp"
#include "tensorlab/speech/features.hpp"
#include "tensorlab/speech/options.hpp"
#include "tensorlab/speech/vocabulary.hpp"

namespace tensorlab {
namespace speech {

struct ModelConfig {
  std::string name = "asrt251bn";  ///< One of `model_names`.
  double dropout = 0;
  LogMelOptions features;
  Vocabulary vocabulary;

  friend bool operator==(const ModelConfig&, const ModelConfig&) = default;
};

}  // namespace speech

namespace detail::model_config {

inline constexpr const char* format_name = "tensorlab-speech";
inline constexpr int format_version = 1;
inline constexpr int fewest_bins = 8;  // the models halve them three times

inline void check(const speech::ModelConfig& config) {
  if (std::ranges::find(speech::model_names, config.name) == speech::model_names.end()) {
    fail("there is no model '", config.name, "'; use ",
         quoted_list({speech::model_names.begin(), speech::model_names.end()}));
  }
  const bool is_probability = config.dropout >= 0 && config.dropout < 1;
  if (!is_probability) fail("dropout is ", config.dropout, ", but must be at least 0 and below 1");
  if (config.features.bins < fewest_bins) {
    fail(config.name, " needs at least ", fewest_bins, " bins, not ", config.features.bins);
  }
  check_options(config.features);
}

inline Json to_json(const speech::ModelConfig& config) {
  const speech::LogMelOptions& mel = config.features;
  Json model = Json::object(), features = Json::object(), vocabulary = Json::object(), root = Json::object();
  model.add("name", config.name).add("dropout", config.dropout);
  features.add("kind", "log-mel").add("sample_rate", mel.sample_rate).add("bins", mel.bins);
  features.add("window_length", mel.window_length).add("hop_length", mel.hop_length).add("fft_size", mel.fft_size);
  vocabulary.add("kind", to_string(config.vocabulary.kind())).add("blank", config.vocabulary.blank());
  vocabulary.add("tokens", Json::array(config.vocabulary.tokens()));
  root.add("format", format_name).add("version", format_version).add("model", std::move(model));
  root.add("features", std::move(features)).add("vocabulary", std::move(vocabulary));
  return root;
}

inline bool has_our_format(const Json& root) {
  const Json* format = root.find("format");
  return format != nullptr && format->text() == format_name;
}

inline speech::ModelConfig from_json(const Json& root) {
  if (!has_our_format(root))
    fail(R"(does not describe a tensorlab speech model: its "format" is not ")", format_name, '"');
  if (const std::int64_t version = root["version"].integer(); version != format_version) {
    fail("has format version ", version, ", but this tensorlab reads version ", format_version,
         version > format_version ? "; upgrade it" : "");
  }
  const Json& features = root["features"];
  const Json& vocabulary = root["vocabulary"];
  if (features["kind"].text() != "log-mel") fail("there are no features '", features["kind"].text(), "'");
  if (vocabulary["blank"].integer() != 0) fail("the blank must be class 0");
  std::vector<std::string> tokens;
  for (const Json& token : vocabulary["tokens"].items()) tokens.push_back(composed(token.text()));

  speech::ModelConfig config;
  config.name = root["model"]["name"].text();
  config.dropout = root["model"]["dropout"].number();
  config.features = {.sample_rate = features["sample_rate"].integer<int>(),
                     .bins = features["bins"].integer<int>(),
                     .window_length = features["window_length"].integer<int>(),
                     .hop_length = features["hop_length"].integer<int>(),
                     .fft_size = features["fft_size"].integer<int>()};
  config.vocabulary = {speech::parse_token_kind(vocabulary["kind"].text()), std::move(tokens)};
  check(config);
  return config;
}

/// `path` is the file that `text` came from.
inline speech::ModelConfig parse(const std::filesystem::path& path, std::string_view text) {
  try {
    return from_json(Json::parse(text));
  } catch (const Error& error) {
    fail<FileError>(path, ": ", error.what());
  }
}

}  // namespace detail::model_config
}  // namespace tensorlab
