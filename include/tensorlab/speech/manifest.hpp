// Manifests: tables that pair audio files with their transcripts.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/io/text.hpp"

namespace tensorlab {
namespace speech {

struct Utterance {
  std::filesystem::path audio;  ///< Joined to the manifest's folder, unless it is absolute.
  std::string text;
  std::string source;  ///< Where it is listed: "train.tsv:812".
};

}  // namespace speech

namespace detail::manifest {

using Row = std::vector<std::string>;

// Each list is in order of preference.
inline constexpr auto path_names = std::to_array<std::string_view>({"path", "wav_filename", "audio_filepath"});
inline constexpr auto text_names = std::to_array<std::string_view>({"text", "sentence", "transcript"});
inline constexpr int header_within_rows = 10;

/// If `line` starts with a whole quoted field, removes that and returns what it holds.
inline std::optional<std::string> take_quoted(std::string_view& line, char separator) {
  std::size_t at = line.find_first_not_of(' ');
  if (at == std::string_view::npos || line[at] != '"') return std::nullopt;
  std::string field;
  // Common Voice opens quotes that it never closes, so no quote reaches past a tab or a line.
  for (++at; at < line.size() && line[at] != '\t'; ++at) {
    if (line.substr(at).starts_with(R"("")")) {
      ++at;
    } else if (line[at] == '"') {
      const std::size_t end = std::min(line.find(separator, at), line.size());
      if (!trimmed(line.substr(at + 1, end - at - 1)).empty()) break;
      line.remove_prefix(end);
      return field;
    }
    field += line[at];
  }
  return std::nullopt;
}

inline Row split_row(std::string_view line, char separator) {
  for (Row row;; line.remove_prefix(1)) {
    if (const auto quoted = take_quoted(line, separator)) {
      row.emplace_back(trimmed(*quoted));
    } else {
      const std::string_view field = line.substr(0, line.find(separator));
      row.emplace_back(trimmed(field));
      line.remove_prefix(field.size());
    }
    if (line.empty()) return row;
  }
}

inline std::optional<std::size_t> find_column(const Row& row, std::span<const std::string_view> names,
                                              const std::string& source) {
  for (const std::string_view name : names) {
    const auto matches = [&](const std::string& field) {
      return std::ranges::equal(field, name, [](char a, char b) { return utf8proc_tolower(a) == b; });
    };
    if (std::ranges::count_if(row, matches) > 1) fail<FileError>(source, ": two columns are named '", name, "'");
    if (const auto found = std::ranges::find_if(row, matches); found != row.end()) return found - row.begin();
  }
  return std::nullopt;
}

struct Header {
  char separator;
  Row names;
  std::size_t path_column;
  std::size_t text_column;
};

inline std::optional<Header> as_header(std::string_view line, const std::string& source) {
  for (const char separator : {'\t', ',', ';'}) {
    Row row = split_row(line, separator);
    const auto path = find_column(row, path_names, source);
    const auto text = find_column(row, text_names, source);
    if (path && text) return Header{separator, std::move(row), *path, *text};
  }
  return std::nullopt;
}

/// Backslashes are taken for Windows' separators, unless a file has that very name.
inline std::filesystem::path locate(const std::filesystem::path& folder, std::string name) {
  std::error_code ignored;
  if (name.find('\\') != std::string::npos && !exists(folder / name, ignored)) std::ranges::replace(name, '\\', '/');
  return folder / name;
}

inline void check_row(const Row& row, const Header& header, const std::string& source) {
  // A stray separator would cut the transcript, or shift another column into its place.
  const auto surplus = std::span(row).subspan(std::min(row.size(), header.names.size()));
  if (row.size() <= std::max(header.path_column, header.text_column) ||
      !std::ranges::all_of(surplus, &std::string::empty)) {
    fail<FileError>(source, ": has ", count_of(std::ssize(row), "column"), ", but the header has ", header.names.size(),
                    header.separator == '\t' ? "; put one tab between columns, and none inside them"
                                             : message("; put text that holds '", header.separator, "' in quotes"));
  }
  if (row[header.path_column].empty()) fail<FileError>(source, ": the path is empty");
  // An open quote is just text in a whole row of tabs. Elsewhere it starts a field that goes on in the next line.
  if (header.separator == '\t' && row.size() >= header.names.size()) return;
  if (const std::string& text = row[header.text_column]; text.starts_with('"') && std::ranges::count(text, '"') == 1) {
    fail<FileError>(source, ": a quote is not closed; keep each transcript on one line");
  }
}

}  // namespace detail::manifest

namespace speech {

/// Reads a table whose header names the columns `path` and `text`; docs/file-formats.md has the rules. A malformed
/// row throws a FileError with its line. The audio is not opened.
inline std::vector<Utterance> read_manifest(const std::filesystem::path& path) {
  namespace format = detail::manifest;
  const std::string text = io::read_text(path);
  const std::filesystem::path folder = path.parent_path();
  std::vector<Utterance> utterances;
  std::optional<format::Header> header;
  int titles = 0;
  std::int64_t number = 1;
  for (std::string_view rest = text; !rest.empty() && titles < format::header_within_rows; ++number) {
    const std::string_view line = detail::take_line(rest);
    std::string source = detail::message(path, ':', number);
    if (!header) {
      header = format::as_header(line, source);
      titles += header || detail::trimmed(line).empty() ? 0 : 1;
      continue;
    }
    format::Row row = format::split_row(line, header->separator);
    if (std::ranges::all_of(row, &std::string::empty) || row == header->names) continue;
    format::check_row(row, *header, source);
    utterances.push_back(
        {format::locate(folder, row[header->path_column]), std::move(row[header->text_column]), std::move(source)});
  }
  if (!header) {
    detail::fail<FileError>(path, ":1: no header; a manifest starts with the words path and text, with a tab between");
  }
  if (utterances.empty()) detail::fail<FileError>(path, ": has a header but no utterances");
  return utterances;
}

}  // namespace speech
}  // namespace tensorlab
