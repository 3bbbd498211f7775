// Corpora: files and folders that pair recordings with their transcripts. docs/corpora.md has the rules.
#pragma once

#include <algorithm>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/io/audio.hpp"
#include "tensorlab/io/folder.hpp"
#include "tensorlab/io/text.hpp"
#include "tensorlab/speech/utterance.hpp"
#if !defined(TENSORLAB_PREBUILT_SPEECH)
#include "tensorlab/speech/manifest/asrt.hpp"
#include "tensorlab/speech/manifest/folders.hpp"
#include "tensorlab/speech/manifest/json_lines.hpp"
#include "tensorlab/speech/manifest/lengths.hpp"
#include "tensorlab/speech/manifest/locate.hpp"
#include "tensorlab/speech/manifest/table.hpp"
#include "tensorlab/speech/manifest/transcript_files.hpp"
#endif

namespace tensorlab {

#if !defined(TENSORLAB_PREBUILT_SPEECH)
namespace detail::manifest {

[[noreturn]] inline void refuse_unknown_format(const Lines& lines, std::int64_t number, std::string_view line) {
  std::string_view rest = line;
  if (line.starts_with('[') || line == "{") {
    lines.refuse_at(number, "this is JSON, but not JSON Lines, which has one whole object on each line");
  }
  if (!take_field(rest).empty() && has_audio_extension(rest)) {
    lines.refuse_at(number,
                    "this lists ids and recordings, but not exactly one list of their transcripts is beside it");
  }
  if (has_audio_extension(take_field(rest)) && as_number(take_field(rest))) {
    lines.refuse_at(number,
                    "this lists ids, recordings and their durations or sample counts, as flashlight does; give a "
                    "table whose header names the columns path and text");
  }
  lines.refuse_at(number, "no header; a manifest starts with the words path and text, with a tab between");
}

/// Whether a line has nothing of a row or a header: no tab, no JSON, no audio file and no column of paths.
inline bool is_title(std::string_view line) {
  if (line.find_first_of("\t{}[") != std::string_view::npos) return false;
  for (const char separator : separators) {
    const Row row = split_row(line, separator);
    const auto names_paths = [](const std::string& name) {
      return std::ranges::count(path_names, field_name(name)) > 0;
    };
    if (row.size() > 1 && std::ranges::any_of(row, names_paths)) return false;
  }
  for (std::size_t end = 0; !line.empty(); line.remove_prefix(std::min(end + 1, line.size()))) {
    end = std::min(line.find_first_of(" \",;|"), line.size());
    if (has_audio_extension(line.substr(0, end))) return false;
  }
  return true;
}

/// A table or JSON Lines, under up to nine title lines.
inline void read_rows(const std::filesystem::path& path, const speech::ManifestOptions& options,
                      speech::Manifest& manifest, ChannelColumn& channels) {
  constexpr int most_titles = 9;
  Lines lines(path, options);
  std::optional<Table> table;
  RowCollector rows(manifest, channels);
  std::string first_line;
  std::int64_t first_number = 1;
  // Without a header to mark the start, a line that may be a damaged row must not pass for a title.
  bool only_titles = true;
  for (int titles = 0; const auto line = lines.next();) {
    if (manifest.format.empty()) {
      const std::string_view text = trimmed(*line);
      const std::size_t end = text.find_last_not_of(separators) + 1;
      if (end == 0) continue;
      const bool is_json = only_titles && text.starts_with('{') && text != "{";
      if (!is_json) table = Table::with_header(*line, lines.source());
      if (!is_json && !table && only_titles) table = Table::with_first_row(*line);
      if (is_json || table) {
        manifest.format = is_json ? "JSON Lines" : "table";
      } else {
        if (titles == 0) first_line = text, first_number = lines.number();
        if (++titles > most_titles) break;
        only_titles = only_titles && is_title(text.substr(0, end));
        continue;
      }
    }
    table ? table->add_row(*line, lines.source(), rows) : add_json_line(*line, lines.source(), rows);
  }
  if (!manifest.format.empty()) {
    rows.finish();
    check_is_not_fairseq_list(first_line, manifest);
    const auto with_paths = rows_with_transcript_paths(manifest.utterances, rows.transcript_paths());
    return read_transcript_files(with_paths, path.parent_path(), options);
  }
  const auto lists = asrt_lists_by_content(path, options);
  if (!lists) refuse_unknown_format(lines, first_number, first_line);
  read_asrt(*lists, options, manifest);
}

inline void read_folder(const std::filesystem::path& folder, const speech::ManifestOptions& options,
                        speech::Manifest& manifest) {
  const std::vector<std::string> files = io::files_below(folder);
  std::vector<std::string> asrt, others;
  for (const std::string& file : files) {
    if (const auto lists = asrt_lists(file); lists && lists->recordings == file) asrt.push_back(file);
    const std::string ending = lower_case(std::filesystem::path(file).extension().native());
    if (ending == ".tsv" || ending == ".csv" || ending == ".jsonl" || ending == ".scp") others.push_back(file);
  }
  if (asrt.size() == 1) {
    read_asrt(*asrt_lists(asrt[0]), options, manifest);
    return locate_audio(manifest, std::filesystem::path(asrt[0]).parent_path(), options);
  }
  if (asrt.empty()) read_tree(files, options, manifest);
  if (!manifest.utterances.empty()) return;
  if (!asrt.empty() || !others.empty()) {
    fail<FileError>(folder, ": is a folder; name one of its lists, such as ", (asrt.empty() ? others : asrt)[0]);
  }
  fail<FileError>(folder,
                  ": has no wav.scp (Kaldi), no *.trans.txt (LibriSpeech), no ASRT lists, and no recording "
                  "with a .txt or .lab of the same name");
}

inline void read_any(const std::filesystem::path& path, const speech::ManifestOptions& options,
                     speech::Manifest& manifest) {
  std::error_code ignored;
  const bool is_folder = is_directory(path, ignored);
  const std::filesystem::path folder = is_folder ? path : path.parent_path();
  const std::filesystem::path name = path.filename();
  ChannelColumn channels;
  if (is_file(folder / "wav.scp") && (is_folder || name == "wav.scp" || name == "text" || name == "segments")) {
    read_kaldi(folder, options, manifest);
  } else if (is_folder) {
    return read_folder(path, options, manifest);
  } else if (is_librispeech_list(path)) {
    const std::filesystem::path here = folder.empty() ? "." : folder;
    Recordings recordings = recordings_among(io::files_below(here));
    return read_librispeech_list(here / name, recordings, options, manifest);
  } else if (const auto lists = asrt_lists(path)) {
    read_asrt(*lists, options, manifest);
  } else {
    read_rows(path, options, manifest, channels);
  }
  locate_audio(manifest, folder, options);
  channels.settle(manifest.utterances);
}

}  // namespace detail::manifest
#endif

namespace speech {

/// Reads a CSV, TSV or JSON Lines file, a Kaldi or LibriSpeech folder, ASRT's lists, or a folder with a text file
/// beside each recording. A malformed line throws a FileError that names it. Nothing is run. The headers of
/// a few recordings are read if the texts may be their lengths, or if the channel column is in doubt.
Manifest read_manifest(const std::filesystem::path& path, const ManifestOptions& options = {});

#if !defined(TENSORLAB_PREBUILT_SPEECH)
TENSORLAB_COMPILED Manifest read_manifest(const std::filesystem::path& path, const ManifestOptions& options) {
  if (std::error_code ignored; !options.audio_root.empty() && !is_directory(options.audio_root, ignored)) {
    detail::fail<FileError>(options.audio_root, ": the audio root is not a folder");
  }
  Manifest manifest;
  manifest.path = path;
  detail::manifest::read_any(path, options, manifest);
  if (manifest.utterances.empty()) {
    detail::fail<FileError>(path, ": has no utterances", manifest.unpaired.empty() ? "" : "; " + manifest.unpaired[0]);
  }
  detail::manifest::check_texts_are_not_lengths(manifest);
  for (Utterance& utterance : manifest.utterances) {
    if (!detail::is_ascii(utterance.text)) utterance.text = detail::composed(utterance.text);
    if (!utterance.channel) utterance.channel = options.channel;
  }
  return manifest;
}
#endif

}  // namespace speech
}  // namespace tensorlab
