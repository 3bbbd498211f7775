// Manifests whose text column holds the paths of transcripts, as deepspeech.pytorch writes them.
#pragma once

#include <algorithm>
#include <array>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/base/option_name.hpp"
#include "tensorlab/speech/manifest/folders.hpp"
#include "tensorlab/speech/manifest/locate.hpp"

namespace tensorlab::detail::manifest {

/// "txt/a.txt" and "labels/a.gold" do; "open readme.txt" and "and/or" do not.
inline bool looks_like_transcript_path(const speech::Utterance& utterance) {
  constexpr auto known = std::to_array<std::string_view>({".txt", ".lab", ".trn", ".wrd", ".text", ".trans"});
  const std::string_view text = utterance.text;
  const std::size_t dot = text.rfind('.');
  if (dot == std::string_view::npos || dot == 0 || dot + 1 == text.size()) return false;
  const bool has_folder = text.find_first_of("/\\") < dot, has_space = text.find(' ') != std::string_view::npos;
  const auto stem = [](std::string_view path) {
    path.remove_prefix(path.find_last_of("/\\") + 1);
    return path.substr(0, path.rfind('.'));
  };
  const bool is_named_as_audio = stem(text) == stem(utterance.audio);
  if (std::ranges::count(known, lower_case(text.substr(dot))) == 0) return has_folder && is_named_as_audio;
  return has_folder || !has_space || is_named_as_audio;
}

/// The rows that are `declared` to hold paths, or else all rows with a text if most of those look like paths.
inline std::vector<speech::Utterance*> rows_with_transcript_paths(std::vector<speech::Utterance>& utterances,
                                                                  std::span<const std::size_t> declared) {
  std::vector<speech::Utterance*> rows;
  for (const std::size_t row : declared) rows.push_back(&utterances[row]);
  if (!rows.empty()) return rows;
  std::size_t paths = 0;
  for (speech::Utterance& utterance : utterances) {
    if (!utterance.text.empty()) rows.push_back(&utterance);
    if (looks_like_transcript_path(utterance)) ++paths;
  }
  if (2 * paths < rows.size()) rows.clear();
  return rows;
}

inline void check_transcripts_exist(std::span<speech::Utterance* const> rows) {
  constexpr std::int64_t most_named = 5;
  std::int64_t missing = 0;
  std::string named;
  for (const speech::Utterance* row : rows) {
    if (is_file(row->text) || ++missing > most_named) continue;
    named += missing == 1 ? message(row->source, ": there is no transcript file ", row->text)
                          : message(", nor ", row->text, " (line ", row->source.line, ')');
  }
  if (missing == 0) return;
  const std::string advice =
      "; give the folder that the paths start from with " + option_name("ManifestOptions::audio_root");
  fail<FileError>(named, missing > most_named ? message(", nor ", missing - most_named, " more") : "",
                  missing == std::ssize(rows) ? advice : "");
}

/// Replaces each path with the text of its file. The files are looked for as the recordings are.
inline void read_transcript_files(std::span<speech::Utterance* const> rows, const std::filesystem::path& folder,
                                  const speech::ManifestOptions& options) {
  std::vector<std::string*> names;
  for (speech::Utterance* row : rows) {
    if (row->text.empty()) fail<FileError>(row->source, ": the path of the transcript is empty");
    names.push_back(&row->text);
  }
  std::vector<std::string> roots = usual_roots(folder, options);
  if (!options.audio_root.empty()) {  // it need not hold the transcripts too
    for (std::string& root : usual_roots(folder, {})) roots.push_back(std::move(root));
  }
  locate_files(names, roots, options);
  check_transcripts_exist(rows);
  for (speech::Utterance* row : rows) row->text = trimmed(io::read_text(row->text, {options.encoding}));
  drop_label_times(rows);
}

}  // namespace tensorlab::detail::manifest
