// Manifests that are tables: CSV and TSV, with a header or as plain path and text.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/speech/manifest/rows.hpp"

namespace tensorlab::detail::manifest {

using Row = std::vector<std::string>;

inline constexpr std::string_view separators = "\t,;|";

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

inline std::ptrdiff_t filled_fields(const Row& row) { return std::ssize(row) - std::ranges::count(row, ""); }

class Table {
 public:
  /// The table that `line` is the header of.
  static std::optional<Table> with_header(std::string_view line, const speech::SourceLine& source) {
    for (const char separator : separators) {
      Table table(separator, split_row(line, separator));
      Row names = table.header_;
      for (std::string& name : names) name = field_name(name);
      const auto find = [&](std::span<const std::string_view> wanted) {
        for (const std::string_view name : wanted) {
          if (std::ranges::count(names, name) > 1) fail<FileError>(source, ": two columns are named '", name, "'");
          const auto found = std::ranges::find(names, name);
          if (found != names.end()) return static_cast<std::size_t>(found - names.begin());
        }
        return absent;
      };
      table.columns_ = {find(path_names), find(text_names),     find(begin_names),
                        find(end_names),  find(duration_names), find(channel_names)};
      table.text_is_path_ = table.columns_.text == absent;
      if (table.text_is_path_) table.columns_.text = find(text_path_names);
      if (table.columns_.path != absent && table.columns_.text != absent) return table;
    }
    return std::nullopt;
  }

  /// The table without a header that `line` is the first row of: an audio file and a text, in either order.
  static std::optional<Table> with_first_row(std::string_view line) {
    for (const char separator : separators) {
      const Row row = split_row(line, separator);
      if (row.size() < 2 || filled_fields({row.begin() + 2, row.end()}) > 0) continue;
      for (const std::size_t path : {0, 1}) {
        if (!has_audio_extension(row[path]) || row[path].find_first_of(separators) != std::string::npos) continue;
        Table table(separator, {});
        table.columns_ = {.path = path, .text = 1 - path};
        return table;
      }
    }
    return std::nullopt;
  }

  void add_row(std::string_view line, const speech::SourceLine& source, RowCollector& rows) const {
    Row row = split_row(line, separator_);
    if (filled_fields(row) == 0 || row == header_) return;
    check(row, source);
    const auto take = [&](std::size_t column) { return column < row.size() ? std::move(row[column]) : std::string(); };
    rows.add({take(columns_.path), take(columns_.text), take(columns_.begin), take(columns_.end),
              take(columns_.duration), take(columns_.channel), text_is_path_},
             source);
  }

 private:
  static constexpr std::size_t absent = SIZE_MAX;
  struct Columns {
    std::size_t path = absent, text = absent, begin = absent, end = absent, duration = absent, channel = absent;
  };

  Table(char separator, Row header) : separator_(separator), header_(std::move(header)) {}

  void check(const Row& row, const speech::SourceLine& source) const {
    const std::size_t width = header_.empty() ? 2 : header_.size();
    // A stray separator would cut the transcript, and shift the columns after it. So empty fields past the last column
    // are harmless only if nothing follows the transcript, or the path after it is in its place.
    const bool is_short = row.size() <= std::max(columns_.path, columns_.text);
    const bool is_in_place = !is_short && columns_.path > columns_.text && has_audio_extension(row[columns_.path]);
    const auto surplus = std::span(row).subspan(std::min(row.size(), is_in_place ? width : columns_.text + 1));
    if (is_short || (row.size() > width && !std::ranges::all_of(surplus, &std::string::empty))) {
      fail<FileError>(source, ": has ", count_of(std::ssize(row), "column"), ", but the ",
                      header_.empty() ? "first row" : "header", " has ", width,
                      separator_ == '\t' ? "; put one tab between columns, and none inside them"
                                         : message("; put text that holds '", separator_, "' in quotes"));
    }
    // An open quote is just text in a whole row of tabs. Elsewhere it starts a field that goes on in the next line.
    if (separator_ == '\t' && row.size() >= width) return;
    if (const std::string& text = row[columns_.text]; text.starts_with('"') && std::ranges::count(text, '"') == 1) {
      fail<FileError>(source, ": a quote is not closed; keep each transcript on one line");
    }
  }

  char separator_;
  Row header_;
  Columns columns_;
  bool text_is_path_ = false;
};

}  // namespace tensorlab::detail::manifest
