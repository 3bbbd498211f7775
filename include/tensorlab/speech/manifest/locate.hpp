// From the paths that a manifest spells to the files that they mean.
#pragma once

#include <algorithm>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/speech/manifest/fields.hpp"

namespace tensorlab::detail::manifest {

/// `root` is empty or ends in a slash. Only a name that may be spelled otherwise on this disk costs a look at it.
inline std::string path_under(const std::string& root, std::string name) {
  const auto joined = [&](const std::string& part) { return part.starts_with('/') ? part : root + part; };
  if ((name.find('\\') == std::string::npos && is_ascii(name)) || is_file(joined(name))) return joined(name);
  std::ranges::replace(name, '\\', '/');
  for (const std::string& spelling : {name, decomposed(name)}) {
    if (is_file(joined(spelling))) return joined(spelling);
  }
  return joined(composed(name));
}

/// Tools differ in what their relative paths start from.
inline std::vector<std::string> usual_roots(const std::filesystem::path& folder,
                                            const speech::ManifestOptions& options) {
  const std::filesystem::path& first = options.audio_root.empty() ? folder : options.audio_root;
  std::vector<std::string> roots{first / "", first / "clips/"};
  if (!options.audio_root.empty()) return roots;
  for (const char* up : {"../", "../../", "../../../"}) roots.push_back(folder / up);
  roots.emplace_back();  // the working folder
  return roots;
}

/// The first root under which one of a few names is a file, once `cut` bytes are taken off its start.
inline std::optional<std::string> find_root(std::span<std::string* const> names, const std::vector<std::string>& roots,
                                            std::size_t cut) {
  for (const std::string& root : roots) {
    for (std::size_t i = 0; i < names.size(); i += names.size() / 32 + 1) {
      if (is_file(path_under(root, names[i]->substr(cut)))) return root;
    }
  }
  return std::nullopt;
}

/// Absolute paths of another machine lose as few leading folders as will find them here. They lose only folders that
/// they all have, so two of them never become one.
inline void move_here(std::span<std::string* const> names, const std::vector<std::string>& roots) {
  constexpr std::size_t longest_path = 4096;
  if (names.empty()) return;
  for (std::string* name : names) std::ranges::replace(*name, '\\', '/');
  std::string_view shared = std::string_view(*names[0]).substr(0, longest_path);
  for (const std::string* name : names) shared = {shared.begin(), std::ranges::mismatch(shared, *name).in1};
  for (std::size_t cut = 1; cut <= shared.size(); ++cut) {
    const auto root = shared[cut - 1] == '/' ? find_root(names, roots, cut) : std::nullopt;
    if (!root) continue;
    for (std::string* name : names) *name = path_under(*root, name->substr(cut));
    return;
  }
}

/// Turns each name, which is not empty, into the path of its file.
inline void locate_files(std::span<std::string* const> names, const std::vector<std::string>& roots,
                         const speech::ManifestOptions& options) {
  std::vector<std::string*> relative, absolute, of_windows;
  for (std::string* const listed : names) {
    const std::string& name = *listed;
    const bool has_drive = name.size() > 2 && name[1] == ':' && (name[2] == '\\' || name[2] == '/');
    (has_drive || name.starts_with("\\\\") ? of_windows
     : name.starts_with('/')               ? absolute
                                           : relative)
        .push_back(listed);
  }
  const std::string root = find_root(relative, roots, 0).value_or(roots[0]);
  for (std::string* name : relative) *name = path_under(root, std::move(*name));
  for (std::string* name : absolute) *name = path_under("", std::move(*name));
  move_here(of_windows, roots);
  if (!options.audio_root.empty() && !find_root(absolute, {""}, 0)) move_here(absolute, roots);
}

inline void locate_audio(speech::Manifest& manifest, const std::filesystem::path& folder,
                         const speech::ManifestOptions& options) {
  std::vector<std::string*> names;
  for (speech::Utterance& utterance : manifest.utterances) {
    if (utterance.audio.empty()) fail<FileError>(utterance.source, ": the path is empty");
    names.push_back(&utterance.audio);
  }
  locate_files(names, usual_roots(folder, options), options);
}

}  // namespace tensorlab::detail::manifest
