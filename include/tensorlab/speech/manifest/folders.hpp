// Corpora that are trees of recordings with their transcripts: LibriSpeech's, and a text file beside each recording.
#pragma once

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tensorlab/io/folder.hpp"
#include "tensorlab/speech/manifest/fields.hpp"

namespace tensorlab::detail::manifest {

inline std::string without_extension(const std::string& file) { return file.substr(0, file.rfind('.')); }

/// Recordings by their paths without the extension.
using Recordings = std::map<std::string, std::string>;

inline Recordings recordings_among(const std::vector<std::string>& files) {
  Recordings recordings;
  for (const std::string& file : files) {
    if (!has_audio_extension(file)) continue;
    std::string& chosen = recordings.emplace(without_extension(file), file).first->second;
    if (audio_extension_rank(file) < audio_extension_rank(chosen)) chosen = file;
  }
  return recordings;
}

inline bool is_librispeech_list(const std::string& file) { return file.ends_with(".trans.txt"); }

/// Takes the recordings that it uses out of `recordings`.
inline void read_librispeech_list(const std::filesystem::path& path, Recordings& recordings,
                                  const speech::ManifestOptions& options, speech::Manifest& manifest) {
  manifest.format = "LibriSpeech";
  const KeyedList list(path, options);
  for (const KeyedList::Entry& entry : list.entries()) {
    const std::string stem = path.parent_path() / entry.id;
    const auto found = recordings.extract(stem);
    speech::Utterance& utterance = manifest.utterances.emplace_back();
    utterance.audio = found ? found.mapped() : stem + ".flac";
    utterance.text = entry.value;
    utterance.id = entry.id;
    utterance.source = entry.source;
  }
}

/// TIMIT and HTK put two times before each line's text, as whole numbers of samples or of 100 ns.
inline std::optional<std::string> without_times(std::string_view text) {
  const auto is_number = [](std::string_view field) {
    return !field.empty() && field.find_first_not_of("0123456789") == std::string_view::npos;
  };
  std::string words;
  for (std::size_t end = 0; !text.empty(); text.remove_prefix(std::min(end + 1, text.size()))) {
    std::string_view line = text.substr(0, end = std::min(text.find('\n'), text.size()));
    const std::string_view begin = take_field(line), stop = take_field(line);
    if (!is_number(begin) || !is_number(stop) || stop.size() < std::max<std::size_t>(begin.size(), 4))
      return std::nullopt;
    words += line;
  }
  return std::string(trimmed(words));
}

/// Only if all have them, since one transcript may start with two numbers.
inline void drop_label_times(std::span<speech::Utterance* const> utterances) {
  const auto has_times = [](const speech::Utterance* one) { return without_times(one->text).has_value(); };
  if (!std::ranges::all_of(utterances, has_times)) return;
  for (speech::Utterance* utterance : utterances) utterance->text = without_times(utterance->text).value_or("");
}

inline void read_tree(const std::vector<std::string>& files, const speech::ManifestOptions& options,
                      speech::Manifest& manifest) {
  manifest.format = "paired files";
  Recordings recordings = recordings_among(files);
  for (const std::string& file : files) {
    if (is_librispeech_list(file)) read_librispeech_list(file, recordings, options, manifest);
  }
  const std::size_t listed = manifest.utterances.size();
  for (const std::string& file : files) {
    if (!lower_case(file).ends_with(".txt") && !lower_case(file).ends_with(".lab")) continue;
    const auto found = recordings.extract(without_extension(file));
    if (!found) continue;
    speech::Utterance& utterance = manifest.utterances.emplace_back();
    utterance.audio = found.mapped();
    utterance.text = trimmed(io::read_text(file, {options.encoding}));
    utterance.source = {std::make_shared<const std::string>(file), 1};
  }
  std::vector<speech::Utterance*> paired;
  for (speech::Utterance& utterance : std::span(manifest.utterances).subspan(listed)) paired.push_back(&utterance);
  drop_label_times(paired);
  for (const auto& [stem, file] : recordings) manifest.unpaired.push_back(file + ": has no transcript");
}

}  // namespace tensorlab::detail::manifest
