// A kind of model folder: its files, and how they are read and written.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tensorlab/io/safetensors.hpp"
#include "tensorlab/speech/folder/config.hpp"
#include "tensorlab/speech/folder/description.hpp"

namespace tensorlab::detail::model_folder {

class Format {
 public:
  Format() = default;
  Format(const Format&) = delete;
  Format& operator=(const Format&) = delete;
  virtual ~Format() = default;

  [[nodiscard]] virtual std::string weights_file() const = 0;
  /// Its JSON files, of which the first is always there.
  [[nodiscard]] virtual std::vector<std::string> files() const = 0;
  [[nodiscard]] virtual speech::ModelConfig parse(const Description& description,
                                                  const speech::Catalog& catalog) const = 0;
  /// The JSON files for a model that is saved into `folder`.
  [[nodiscard]] virtual std::map<std::string, Json> describe(const speech::ModelConfig& config,
                                                             const std::filesystem::path& folder) const = 0;
  /// Whether tensorlab wrote it, and so may replace it.
  [[nodiscard]] virtual bool is_ours(const Description& description) const = 0;

  // The rest is for the folders of other software.

  /// The values of "model_type" in its first file, which tell it from other formats with that file.
  [[nodiscard]] virtual std::vector<std::string> model_types() const { return {}; }
  /// The objectives that its folders can hold. None stands for all.
  [[nodiscard]] virtual std::vector<std::string> objectives() const { return {}; }
  /// The file that is opened for the weights: the index of the shards, if the folder has only those.
  [[nodiscard]] std::filesystem::path weights_path(const std::filesystem::path& folder) const {
    const std::filesystem::path whole = folder / weights_file(), index = folder / (weights_file() + ".index.json");
    return !is_present(whole) && is_present(index) ? index : whole;
  }
  /// A second file, such as a language's adapter, whose tensors take the place of those in the first.
  [[nodiscard]] virtual std::optional<std::filesystem::path> extra_weights(
      const speech::ModelConfig& /*config*/, const std::filesystem::path& /*folder*/) const {
    return std::nullopt;
  }
  /// The name under which a tensor of the model is saved. `key_rules` must undo it.
  [[nodiscard]] virtual std::string stored_key(const std::string& key) const { return key; }
  /// Throws for a folder whose weights are in a form that is not read.
  virtual void check_files(const std::filesystem::path& /*folder*/) const {}
  /// Takes out what only weights of ours could vouch for. Returns whether there was any.
  virtual bool forget_unproven(Description& /*description*/) const { return false; }
  /// Throws if the weights are far from the sizes that the description gives.
  virtual void check_weights(const speech::ModelConfig& /*config*/, const io::SafetensorsReader& /*weights*/) const {}
  [[nodiscard]] virtual io::LoadOptions key_rules(const speech::ModelConfig& /*config*/,
                                                  const io::SafetensorsReader& /*weights*/) const {
    return {};
  }
  /// Throws, with advice, if a model that has a last layer lacks only the file that names its classes.
  virtual void explain_missing_vocabulary(const speech::ModelConfig& /*config*/,
                                          const std::filesystem::path& /*folder*/) const {}
  /// The classes without a text that a new vocabulary needs beside its blank.
  [[nodiscard]] virtual int spare_classes() const { return 0; }
  /// Whether the class that it names for the blank can be trusted.
  [[nodiscard]] virtual bool knows_blank() const { return true; }
  /// The vocabulary as release 1.0 read it, for the runs that it began.
  [[nodiscard]] virtual speech::Vocabulary literal_vocabulary(const speech::ModelConfig& config) const {
    return config.vocabulary;
  }
};

/// transformers would read int8 weights without their scales. It refuses a "quantization_config" that names no method.
inline void mark_quantization(Json& config, bool is_quantized) {
  config.remove("quantization_config");
  if (is_quantized) config.add("quantization_config", Json::object().add(own_key, "int8"));
}

/// For the config.json of transformers.
inline void refuse_other_weights_in(const Json& config) {
  for (const char* key : {"quantization_config", "per_layer_config"}) {
    const Json* value = given(config, key);
    if (value != nullptr && !value->members().empty() && given(*value, own_key) == nullptr)
      fail(key, " is not supported");
  }
}

/// For a folder of transformers.
inline void refuse_other_files(const std::filesystem::path& folder, const Format& format) {
  for (const char* other : {"pytorch_model.bin", "pytorch_model.bin.index.json"}) {
    if (is_present(format.weights_path(folder)) || !is_present(folder / other)) continue;
    fail<FileError>(folder, ": has ", other, ", but no ", format.weights_file(),
                    "; load it in transformers, and call save_pretrained(FOLDER)");
  }
  if (is_present(folder / "adapter_config.json")) {
    fail<FileError>(folder / "adapter_config.json",
                    ": PEFT's adapters are not supported; merge them into the weights with merge_and_unload()");
  }
}

}  // namespace tensorlab::detail::model_folder
