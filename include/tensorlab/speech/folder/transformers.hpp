// What the folders of the transformers library share, for the families whose tokens are in tokenizer.json.
#pragma once

#include <algorithm>
#include <filesystem>
#include <initializer_list>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "tensorlab/speech/configurable.hpp"
#include "tensorlab/speech/folder/format.hpp"
#include "tensorlab/speech/folder/normalizer_json.hpp"

namespace tensorlab::detail::model_folder {

/// A saved model keeps the JSON files of the folder that it came from. `update` writes what training may have changed.
class TransformersFormat : public Format {
 public:
  static constexpr const char* config_file = "config.json";
  static constexpr const char* generation_file = "generation_config.json";
  static constexpr const char* extractor_file = "preprocessor_config.json";
  static constexpr const char* processor_file = "processor_config.json";
  static constexpr const char* tokenizer_file = "tokenizer.json";

  [[nodiscard]] std::string weights_file() const override { return "model.safetensors"; }

  [[nodiscard]] std::vector<std::string> files() const override {
    return {config_file,         generation_file,           extractor_file,   processor_file, "tokenizer_config.json",
            "added_tokens.json", "special_tokens_map.json", "normalizer.json"};
  }

  [[nodiscard]] speech::ModelConfig parse(const Description& description, const speech::Catalog& catalog) const final {
    description.read(config_file, [this](const Json& root) { refuse_other_weights(root); });
    speech::ModelConfig config{.catalog = catalog};
    for (const std::string& name : files())
      description.read_if_present(name, [&](const Json& root) { config.hugging_face_files[name] = root.string(); });
    read(description, config);
    description.read(config_file, [&](const Json& root) { add_normalizer(root, config.vocabulary); });
    return config;
  }

  [[nodiscard]] std::map<std::string, Json> describe(const speech::ModelConfig& config,
                                                     const std::filesystem::path& /*folder*/) const final {
    std::map<std::string, Json> described{{config_file, Json::object()}};
    for (const auto& [name, text] : config.hugging_face_files) described[name] = Json::parse(text);
    for (const char* key : {"dtype", "torch_dtype", "_name_or_path"}) described[config_file].remove(key);
    Json own = Json::object();
    own.add("version", format_version).add("normalizer", to_json(config.vocabulary.normalizer()));
    described[config_file].set(own_key, std::move(own));
    update(described, config);
    return described;
  }

  /// transformers would keep a mark in config.json when it saves the model again, but not one in the weights.
  [[nodiscard]] bool is_ours(const Description& description) const override {
    return io::SafetensorsReader(description.folder / weights_file()).metadata().contains(copy_key);
  }

  /// A model that transformers has trained further may have learnt other text.
  bool forget_unproven(Description& description) const final {
    Json& root = description.files.at(config_file);
    if (given(root, own_key) == nullptr) return false;
    root.remove(own_key);
    return true;
  }

  void check_files(const std::filesystem::path& folder) const override { refuse_other_files(folder, *this); }

 protected:
  /// Fills in the name, the options, the features, the vocabulary and the objective.
  virtual void read(const Description& description, speech::ModelConfig& config) const = 0;
  virtual void update(std::map<std::string, Json>& described, const speech::ModelConfig& config) const = 0;

  /// The members of `root` that are options of `owner`. Their values are checked.
  static speech::OptionValues options_in(const Json& root, speech::Configurable& owner) {
    Json known = Json::object();
    for (const speech::Option& option : owner.list_options()) {
      if (const Json* value = given(root, option.name)) known.add(option.name, *value);
    }
    speech::OptionValues values = option_values(known);
    owner.set_options(values);
    return values;
  }

  static void put_options(Json& root, speech::Configurable& owner) {
    const Json options = owner.options_json();
    for (const Json& option : options.members()) root.set(option.key(), option);
  }

  /// Throws if `root` gives `key` a text that is none of `supported`.
  static void require(const Json& root, const char* key, std::initializer_list<std::string> supported) {
    if (given(root, key) == nullptr || std::ranges::count(supported, root[key].text()) > 0) return;
    fail(key, " is ", in_quotes(printable(root[key].text())), ", but only ", quoted_list(supported), " is supported");
  }

  /// Calls `f` with the feature extractor's settings. Since version 5, transformers prefers those of the processor.
  template <class F>
  static speech::FeatureOptions read_extractor(const Description& description, const F& f) {
    for (const char* key : {"feature_extractor", "audio_processor"}) {
      const auto found = description.files.find(processor_file);
      if (found != description.files.end() && found->second.is_object() && given(found->second, key) != nullptr)
        return description.read(processor_file, [&](const Json& root) { return f(root[key]); });
    }
    return description.read(extractor_file, f);
  }

 private:
  /// Fine-tuning may have normalised the transcripts further than the tokens show.
  static void add_normalizer(const Json& root, speech::Vocabulary& vocabulary) {
    const Json* own = given(root, own_key);
    if (own == nullptr) return;
    check_version(*own);
    vocabulary = vocabulary.with_steps_of(normalizer_from((*own)["normalizer"]));
  }

  void refuse_other_weights(const Json& root) const {
    refuse_other_weights_in(root);
    require(root, "transformers_weights", {weights_file()});
    if (given(root, "auto_map") != nullptr) fail("auto_map names Python code of the model's own, which cannot be run");
  }
};

}  // namespace tensorlab::detail::model_folder
