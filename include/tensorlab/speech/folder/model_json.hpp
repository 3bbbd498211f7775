// model.json, which describes the models that are trained from scratch.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tensorlab/speech/folder/features_json.hpp"
#include "tensorlab/speech/folder/format.hpp"
#include "tensorlab/speech/folder/vocabulary_json.hpp"
#include "tensorlab/speech/model_config.hpp"
#include "tensorlab/speech/model_list.hpp"

namespace tensorlab::detail::model_folder {

inline speech::TokenizerLoader own_tokenizer_of(const speech::ModelConfig& config) {
  return [&config](const std::string& name, const std::string& bytes) {
    const auto tokenizer = config.make_family()->tokenizer(bytes);
    return tokenizer && tokenizer->name() == name ? tokenizer : nullptr;
  };
}

/// With every option, so that a later change to a default leaves the model as it is.
inline Json to_json(const speech::ModelConfig& config) {
  Json model = Json::object(), objective = Json::object(), root = Json::object();
  model.add("name", config.name).add("dropout", config.dropout).add("options", config.make_family()->options_json());
  objective.add("name", config.objective).add("options", config.make_objective()->options_json());
  root.add("model", std::move(model)).add("objective", std::move(objective));
  return root.add("features", to_json(config.features)).add("vocabulary", to_json(config.vocabulary));
}

/// Version 1 has no options and no objective.
inline speech::ModelConfig config_from(const Json& root, const ReadFile& read_file, const speech::Catalog& catalog) {
  speech::ModelConfig config{
      .name = root["model"]["name"].text(), .dropout = root["model"]["dropout"].number(), .catalog = catalog};
  if (const Json* options = given(root["model"], "options")) config.options = option_values(*options);
  if (const Json* objective = given(root, "objective")) {
    config.objective = (*objective)["name"].text();
    config.objective_options = option_values((*objective)["options"]);
  }
  config.features = features_from(root["features"]);
  config.vocabulary = vocabulary_from(root["vocabulary"], read_file, own_tokenizer_of(config));
  check_options(config);
  return config;
}

class OwnFormat final : public Format {
 public:
  [[nodiscard]] std::string weights_file() const override { return "weights.safetensors"; }
  [[nodiscard]] std::vector<std::string> files() const override { return {config_file}; }

  [[nodiscard]] speech::ModelConfig parse(const Description& description,
                                          const speech::Catalog& catalog) const override {
    return description.read(config_file, [&](const Json& root) {
      if (!has_our_name(root))
        fail(R"(does not describe a tensorlab speech model: its "format" is not ")", format_name, '"');
      check_version(root);
      if (const auto family = catalog.family(root["model"]["name"].text()); family->format() != nullptr)
        fail(family->name(), " is described by ", family->format()->files()[0], ", not by this file");
      return config_from(root, description.read_file, catalog);
    });
  }

  [[nodiscard]] std::map<std::string, Json> describe(const speech::ModelConfig& config,
                                                     const std::filesystem::path& /*folder*/) const override {
    Json root = Json::object();
    root.add("format", format_name).add("version", format_version);
    const Json parts = to_json(config);
    for (const Json& part : parts.members()) root.add(part.key(), part);
    return {{config_file, std::move(root)}};
  }

  [[nodiscard]] bool is_ours(const Description& description) const override {
    return description.read(config_file, has_our_name);
  }

 private:
  static constexpr const char* config_file = "model.json";
  static constexpr const char* format_name = "tensorlab-speech";

  static bool has_our_name(const Json& root) {
    const Json* format = root.find("format");
    return format != nullptr && format->text() == format_name;
  }
};

inline const Format& own_format() {
  static const OwnFormat format;
  return format;
}

}  // namespace tensorlab::detail::model_folder
