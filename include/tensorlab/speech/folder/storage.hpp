// How the files of a model folder are found, and replaced together.
//
// Several files cannot be replaced at once. So new descriptions wait under other names until the weights are in place,
// and the weights carry a copy of them, which tells a reader whether the waiting files are the ones that count.
#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/io/safetensors.hpp"
#include "tensorlab/speech/folder/description.hpp"
#include "tensorlab/speech/model_config.hpp"
#if !defined(TENSORLAB_PREBUILT_SPEECH)
#include "tensorlab/speech/folder/model_json.hpp"
#include "tensorlab/speech/models/wav2vec2/hugging_face.hpp"
#endif

namespace tensorlab::detail::model_folder {

/// In the weights' metadata.
inline constexpr const char* copy_key = "tensorlab.speech";

struct Layout {
  std::string weights_file;
  std::vector<std::string> files;  ///< The first is always there.
  speech::ModelConfig (*parse)(const Description&);
  std::map<std::string, Json> (*describe)(const speech::ModelConfig&);
  bool (*is_ours)(const Description&);
};

Layout layout_for(bool is_hugging_face);

inline std::filesystem::path waiting_path(const std::filesystem::path& folder, const std::string& name) {
  return folder / message('.', name, ".next");
}

/// Weights that another program wrote have none.
inline std::optional<Description> copy_in(const io::SafetensorsReader& weights) {
  const auto found = weights.metadata().find(copy_key);
  if (found == weights.metadata().end()) return std::nullopt;
  Description copy{weights.path(), {}};
  copy.add(copy_key, found->second);
  const Json all = std::move(copy.files.extract(copy_key).mapped());
  for (const Json& file : all.is_object() ? all.members() : std::vector<Json>()) copy.files[file.key()] = file;
  return copy;
}

/// Whether a save stopped after it had replaced the weights, and left this file waiting.
inline bool was_left_waiting(const std::filesystem::path& folder, const Layout& layout, const std::string& name) {
  if (!is_present(waiting_path(folder, name))) return false;
  try {
    const auto copy = copy_in(io::SafetensorsReader(folder / layout.weights_file));
    return copy && copy->files.contains(name) &&
           copy->files.at(name).string() == Json::parse(io::read_file(waiting_path(folder, name))).string();
  } catch (const Error&) {
    return false;
  }
}

inline Description read_description(const std::filesystem::path& folder, const Layout& layout) {
  Description description{folder, {}};
  for (const std::string& name : layout.files) {
    const auto path = was_left_waiting(folder, layout, name) ? waiting_path(folder, name) : folder / name;
    if (is_present(path)) description.add(name, io::read_text(path));
  }
  return description;
}

inline bool holds_our_model(const std::filesystem::path& folder, const Layout& layout) {
  try {
    return layout.is_ours(read_description(folder, layout));
  } catch (const Error&) {
    return false;
  }
}

/// It changes when the file or link of that name is replaced, and is 0 if there is none.
inline ino_t inode_of(const std::filesystem::path& path) {
  struct stat status{};
  return ::lstat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

using SaveWeights = std::function<void(const std::filesystem::path&, const io::SaveOptions&)>;

/// `save_weights(path, options)` must replace its file at once. Links are replaced, and what they lead to is left
/// alone.
void replace_files(const std::filesystem::path& folder, const speech::ModelConfig& config,
                   const SaveWeights& save_weights);

#if !defined(TENSORLAB_PREBUILT_SPEECH)
TENSORLAB_COMPILED Layout layout_for(bool is_hugging_face) {
  namespace hub = hugging_face;
  if (!is_hugging_face) return {own::weights_file, {own::config_file}, own::parse, own::describe, own::describes_ours};
  Layout layout{hub::weights_file,
                {hub::config_file, hub::extractor_file, hub::processor_file},
                hub::parse,
                hub::describe,
                hub::describes_ours};
  layout.files.insert(layout.files.end(), hub::tokenizer_files.begin(), hub::tokenizer_files.end());
  return layout;
}

TENSORLAB_COMPILED void replace_files(const std::filesystem::path& folder, const speech::ModelConfig& config,
                                      const SaveWeights& save_weights) {
  const Layout layout = layout_for(config.is_wav2vec2());
  const auto finish = [&](const std::string& name) { rename_durably(waiting_path(folder, name), folder / name); };
  for (const std::string& name : layout.files) {
    if (was_left_waiting(folder, layout, name)) finish(name);
  }
  std::map<std::string, Json> files = layout.describe(config);
  // An older one would take precedence over the new settings.
  if (config.is_wav2vec2() && is_present(folder / hugging_face::processor_file))
    files[hugging_face::processor_file] = hugging_face::describe_processor(config);
  const std::filesystem::path weights = folder / layout.weights_file,
                              beside = waiting_path(folder, layout.weights_file);
  const ino_t old_weights = inode_of(weights);
  std::error_code ignored;
  remove(beside, ignored);
  try {
    Json copy = Json::object();
    for (const auto& [name, root] : files) {
      replace_file(waiting_path(folder, name), root.string(true) + '\n');
      copy.add(name, root);
    }
    const bool is_link = is_symlink(weights, ignored);
    save_weights(is_link ? beside : weights, io::SaveOptions{.metadata = {{copy_key, copy.string()}}});
    if (is_link) finish(layout.weights_file);
  } catch (...) {
    if (inode_of(weights) != old_weights) throw;  // the new weights are in place, and need the waiting files
    remove(beside, ignored);
    for (const auto& [name, root] : files) remove(waiting_path(folder, name), ignored);
    throw;
  }
  for (const auto& [name, root] : files) finish(name);
}
#endif

}  // namespace tensorlab::detail::model_folder
