// A model folder: model.json and weights.safetensors, saved and loaded as a pair.
#pragma once

#include <cmath>
#include <filesystem>
#include <optional>
#include <string>

#include "tensorlab/io/safetensors.hpp"
#include "tensorlab/speech/model_config.hpp"

namespace tensorlab {
namespace detail::model_folder {

inline constexpr const char* config_file = "model.json";
inline constexpr const char* weights_file = "weights.safetensors";
/// Two files cannot be replaced at once, so the new model.json waits under this name until the weights are in place.
inline constexpr const char* waiting_file = ".model.json.next";
/// The weights carry a copy of model.json under this key of their metadata.
inline constexpr const char* config_key = "tensorlab.speech";

inline bool is_present(const std::filesystem::path& path) {
  std::error_code ignored;
  return exists(symlink_status(path, ignored));
}

inline std::optional<std::string> copy_of_config(const io::SafetensorsReader& weights) {
  const auto found = weights.metadata().find(config_key);
  return found == weights.metadata().end() ? std::nullopt : std::optional(found->second);
}

inline speech::ModelConfig read_config(const std::filesystem::path& path) {
  return model_config::parse(path, io::read_text(path));
}

/// Whether a save stopped between its two renames, so that the waiting file is the one that goes with the weights.
inline bool was_interrupted(const std::filesystem::path& folder) {
  if (!is_present(folder / waiting_file)) return false;
  try {
    const auto copy = copy_of_config(io::SafetensorsReader(folder / weights_file));
    return copy == Json::parse(io::read_file(folder / waiting_file)).string();
  } catch (const Error&) {
    return false;
  }
}

inline bool holds_our_config(const std::filesystem::path& folder) {
  try {
    return was_interrupted(folder) || model_config::has_our_format(Json::parse(io::read_text(folder / config_file)));
  } catch (const Error&) {
    return false;
  }
}

/// The key of a tensor that holds NaN or infinity, if there is one.
template <class Module>
std::optional<std::string> non_finite_tensor(const Module& model) {
  std::optional<std::string> found;
  nn::for_each_tensor(model, [&]<class X>(const std::string& key, const X& x) {
    if constexpr (is_floating<DtypeOf<X>>) {
      for (const auto value : x.to_vector()) {
        if (!std::isfinite(convert<double>(value)) && !found) found = key;
      }
    }
  });
  return found;
}

}  // namespace detail::model_folder

namespace speech {

/// Throws unless `save_model` may write to `folder`. It changes nothing, so call it before a long training run.
inline void check_output_folder(const std::filesystem::path& folder) {
  namespace format = detail::model_folder;
  if (folder.empty()) detail::fail<FileError>("the name of the model folder is empty");
  std::filesystem::path nearest = folder;
  while (!format::is_present(nearest) && nearest != ".")
    nearest = nearest.has_parent_path() ? nearest.parent_path() : ".";
  if (std::error_code ignored; !is_directory(nearest, ignored)) detail::fail<FileError>(nearest, ": is not a folder");
  for (const char* name : {format::config_file, format::weights_file}) {
    if (format::is_present(folder / name) && !format::holds_our_config(folder)) {
      detail::fail<FileError>(folder / name,
                              ": exists and is not part of a tensorlab speech model; move it, or choose "
                              "another folder");
    }
    const detail::AtomicFile probe(nearest == folder ? folder / name : nearest / ".tensorlab-probe");
  }
}

/// Writes a model folder, creating it if need be. A model that is there is replaced, and other files are left alone.
/// Wherever this fails or the process dies, the folder holds either the previous model or the new one.
template <class Module>
void save_model(const Module& model, const ModelConfig& config, const std::filesystem::path& folder) {
  namespace format = detail::model_folder;
  detail::model_config::check(config);
  if (const auto key = format::non_finite_tensor(model)) {
    detail::fail(folder, ": not saved, because '", *key, "' holds NaN or infinity");
  }
  check_output_folder(folder);
  std::error_code error;
  if (create_directories(folder, error); error) detail::fail_with_errno(folder, "create", error.value());

  const auto finish = [&] { detail::rename_durably(folder / format::waiting_file, folder / format::config_file); };
  if (format::was_interrupted(folder)) finish();
  const detail::Json json = detail::model_config::to_json(config);
  io::write_file(folder / format::waiting_file, json.string(true) + '\n');
  try {
    io::save(model, folder / format::weights_file, {.metadata = {{format::config_key, json.string()}}});
  } catch (const Error&) {
    remove(folder / format::waiting_file, error);
    throw;
  }
  finish();
}

/// A model folder, opened and checked.
class ModelFolder {
 public:
  explicit ModelFolder(const std::filesystem::path& folder)
      : config_(read_config(folder)), weights_(folder / detail::model_folder::weights_file) {
    // Weights that PyTorch wrote have no copy. For those, their keys and shapes are the only check.
    const auto copy = detail::model_folder::copy_of_config(weights_);
    if (!copy) return;
    const ModelConfig saved = detail::model_config::parse(weights_.path(), *copy);
    if (saved == config_) return;
    const char* other = saved.vocabulary != config_.vocabulary ? "another vocabulary"
                        : saved.features != config_.features   ? "other feature settings"
                                                               : "another model";
    detail::fail<FileError>(weights_.path(), ": was saved with ", other, " than ",
                            folder / detail::model_folder::config_file, " has; the two files do not belong together");
  }

  [[nodiscard]] const ModelConfig& config() const { return config_; }

  /// Loads the weights into `model`, and throws if one of them is not finite.
  template <class Module>
  void load(Module& model) const {
    io::load(model, weights_);
    if (const auto key = detail::model_folder::non_finite_tensor(model)) {
      detail::fail<FileError>(weights_.path(), ": '", *key, "' holds NaN or infinity");
    }
  }

 private:
  static ModelConfig read_config(const std::filesystem::path& folder) {
    namespace format = detail::model_folder;
    if (std::error_code ignored; !is_directory(folder, ignored)) {
      detail::fail<FileError>(folder,
                              format::is_present(folder) ? ": is a file, not a model folder" : ": no such folder");
    }
    return format::read_config(folder / (format::was_interrupted(folder) ? format::waiting_file : format::config_file));
  }

  ModelConfig config_;
  io::SafetensorsReader weights_;
};

}  // namespace speech
}  // namespace tensorlab
