// How the files of a model folder are found, and replaced together.
//
// Several files cannot be replaced at once. So new descriptions wait under other names until the weights are in place,
// and the weights carry a copy of them, which tells a reader whether the waiting files are the ones that count. Of a
// tokenizer's file they carry only the checksum.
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
#include "tensorlab/speech/folder/format.hpp"
#include "tensorlab/speech/model_config.hpp"
#if !defined(TENSORLAB_PREBUILT_SPEECH)
#include "tensorlab/io/crc32c.hpp"
#include "tensorlab/speech/folder/model_json.hpp"
#endif

namespace tensorlab::detail::model_folder {

const Format& format_of(const speech::ModelConfig& config);

/// Whether `folder` has the weights of a model in that format.
inline bool has_weights(const std::filesystem::path& folder, const speech::ModelConfig& config) {
  return is_present(format_of(config).weights_path(folder));
}

using SaveWeights = std::function<void(const std::filesystem::path&, const io::SaveOptions&)>;

/// `save_weights(path, options)` must replace its file at once. Links are replaced, and what they lead to is left
/// alone.
void replace_files(const std::filesystem::path& folder, const speech::ModelConfig& config, bool is_quantized,
                   const SaveWeights& save_weights);

#if !defined(TENSORLAB_PREBUILT_SPEECH)
/// Ours, and those of the catalog's families.
inline std::vector<const Format*> formats_of(const speech::Catalog& catalog) {
  std::vector<const Format*> formats{&own_format()};
  for (const auto& family : catalog.families()) {
    const Format* format = family->format();
    if (format != nullptr && std::ranges::count(formats, format) == 0) formats.push_back(format);
  }
  return formats;
}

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

inline std::optional<Description> copy_in(const std::filesystem::path& folder, const Format& format) try {
  return copy_in(io::SafetensorsReader(folder / format.weights_file()));
} catch (const Error&) {
  return std::nullopt;
}

/// Whether a save stopped after it had replaced the weights, and left this file waiting.
inline bool was_left_waiting(const std::filesystem::path& folder, const Format& format, const std::string& name) {
  if (!is_present(waiting_path(folder, name))) return false;
  const auto copy = copy_in(folder, format);
  if (!copy || !copy->files.contains(name)) return false;
  try {
    const std::string bytes = io::read_file(waiting_path(folder, name));
    const Json& saved = copy->files.at(name);
    return saved.string() == (saved.is_object() ? Json::parse(bytes) : Json(crc32c(bytes))).string();
  } catch (const Error&) {
    return false;
  }
}

inline std::filesystem::path current_path(const std::filesystem::path& folder, const Format& format,
                                          const std::string& name) {
  return was_left_waiting(folder, format, name) ? waiting_path(folder, name) : folder / name;
}

inline Description read_description(const std::filesystem::path& folder, const Format& format,
                                    const std::string& language = {}) {
  const auto path_of = [folder, &format](const std::string& name) { return current_path(folder, format, name); };
  Description description{
      folder, {}, [path_of](const std::string& name) { return io::read_file(path_of(name)); }, language};
  for (const std::string& name : format.files()) {
    if (const auto path = path_of(name); is_present(path)) description.add(name, io::read_text(path));
  }
  return description;
}

inline const Format& find_format(const std::filesystem::path& folder, const speech::Catalog& catalog) {
  if (std::error_code ignored; !is_directory(folder, ignored))
    fail<FileError>(folder, is_present(folder) ? ": is a file, not a model folder" : ": no such folder");
  std::vector<std::string> missing, known_types;
  Description found{folder, {}};
  std::string type;
  for (const Format* format : formats_of(catalog)) {
    const std::string first = format->files()[0];
    const std::filesystem::path path = current_path(folder, *format, first);
    if (!is_present(path)) {
      if (std::ranges::count(missing, first) == 0) missing.push_back(first);
      continue;
    }
    const std::vector<std::string> types = format->model_types();
    if (types.empty()) return *format;
    if (!found.files.contains(first)) found.add(first, io::read_text(path));
    type = found.read(first, [](const Json& root) { return text_or(root, "model_type", ""); });
    if (std::ranges::count(types, type) > 0) return *format;
    known_types.insert(known_types.end(), types.begin(), types.end());
  }
  if (!found.files.empty()) {
    fail<FileError>(folder / found.files.begin()->first, ": the model_type is ", in_quotes(printable(type)),
                    ", but this program reads only ", quoted_list(known_types));
  }
  fail<FileError>(folder, ": is not a model folder: it has ", missing.size() > 1 ? "neither " : "no ", missing[0],
                  missing.size() > 1 ? " nor " + missing[1] : "");
}

/// The files of the model that tensorlab saved there, if it did.
inline std::vector<std::string> our_files(const std::filesystem::path& folder, const Format& format) {
  try {
    if (!format.is_ours(read_description(folder, format))) return {};
  } catch (const Error&) {
    return {};
  }
  std::vector<std::string> names = format.files();
  names.push_back(format.weights_file());
  const Description copy = copy_in(folder, format).value_or(Description());
  for (const auto& [name, saved] : copy.files) {
    if (!saved.is_object() && std::filesystem::path(name).filename() == name) names.push_back(name);
  }
  return names;
}

/// It changes when the file or link of that name is replaced, and is 0 if there is none.
inline ino_t inode_of(const std::filesystem::path& path) {
  struct stat status{};
  return ::lstat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

TENSORLAB_COMPILED const Format& format_of(const speech::ModelConfig& config) {
  const Format* format = config.catalog.family(config.name)->format();
  return format != nullptr ? *format : own_format();
}

TENSORLAB_COMPILED void replace_files(const std::filesystem::path& folder, const speech::ModelConfig& config,
                                      bool is_quantized, const SaveWeights& save_weights) {
  const Format& format = format_of(config);
  const auto finish = [&](const std::string& name) { rename_durably(waiting_path(folder, name), folder / name); };
  const std::vector<std::string> before = our_files(folder, format), usual = format.files();
  for (const std::string& name : before) {
    if (was_left_waiting(folder, format, name)) finish(name);
  }
  std::map<std::string, std::string> files;
  Json copy = Json::object();
  for (auto& [name, root] : format.describe(config, folder)) {
    if (name == "config.json") mark_quantization(root, is_quantized);
    files[name] = root.string(true) + '\n';
    copy.add(name, root);
  }
  if (const auto file = config.vocabulary.tokenizer()->file()) {
    if (file->name == format.weights_file() || !files.emplace(file->name, file->bytes).second)
      fail("a tokenizer's file cannot be named ", file->name);
    copy.add(file->name, crc32c(file->bytes));
  }
  const std::filesystem::path weights = folder / format.weights_file(),
                              beside = waiting_path(folder, format.weights_file());
  const ino_t old_weights = inode_of(weights);
  std::error_code ignored;
  remove(beside, ignored);
  try {
    for (const auto& [name, bytes] : files) replace_file(waiting_path(folder, name), bytes);
    const bool is_link = is_symlink(weights, ignored);
    save_weights(is_link ? beside : weights, io::SaveOptions{.metadata = {{copy_key, copy.string()}}});
    if (is_link) finish(format.weights_file());
  } catch (...) {
    if (inode_of(weights) != old_weights) throw;  // the new weights are in place, and need the waiting files
    remove(beside, ignored);
    for (const auto& [name, bytes] : files) remove(waiting_path(folder, name), ignored);
    throw;
  }
  for (const auto& [name, bytes] : files) finish(name);
  for (const std::string& name : before) {
    const bool is_old_tokenizer =
        !files.contains(name) && name != format.weights_file() && std::ranges::count(usual, name) == 0;
    if (is_old_tokenizer) remove(folder / name, ignored);
  }
}
#endif

}  // namespace tensorlab::detail::model_folder
