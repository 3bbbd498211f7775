// The sentences of one file: a text, a list with ids, or a manifest. It is streamed, and no audio is needed.
#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensorlab/speech/decoding/lm/estimate/options.hpp"
#include "tensorlab/speech/manifest/json_lines.hpp"
#include "tensorlab/speech/manifest/table.hpp"
#include "tensorlab/speech/manifest/transcript_files.hpp"

namespace tensorlab::detail::kneser_ney {

using UseLine = std::function<void(std::string_view)>;

/// Tells from a file's first lines where its sentences are. Each `read_` function returns the name of the format.
class SentenceFile {
 public:
  SentenceFile(std::filesystem::path path, const std::string& encoding)
      : path_(std::move(path)), options_{.encoding = encoding} {}

  std::string read(speech::SentenceFormat format, const UseLine& use) {
    if (format == speech::SentenceFormat::text) return read_lines("text", as_it_is, use);
    if (format == speech::SentenceFormat::ids) return read_lines(with_ids, without_id, use);
    take_sample();
    if (sample_.empty()) return "text";
    if (sample_[0].text == "{" || sample_[0].text == "[" || sample_[0].text.starts_with("[{"))
      refuse("is JSON, but not JSON Lines, which has one whole object on each line");
    if (auto name = read_json_lines(use)) return *name;
    if (auto name = read_table(use)) return *name;
    if (most(names_audio)) refuse("lists recordings, but has no header that names the columns path and text");
    if (sample_[0].text == "\\data\\") refuse("is a language model, not a text");
    const bool has_ids = starts_with_ids();
    const auto has_columns = [=](std::string_view line) {
      return has_ids ? without_id(line).find_first_of("\t|") != npos : line.find('\t') != npos;
    };
    if (most(has_columns)) refuse(lacks_header);
    if (has_ids) return read_lines(with_ids, without_id, use);
    const auto ends_with_id = [](const Line& line) {
      return is_id(last_id(line.text)) && !is_number(last_id(line.text));
    };
    if (std::ranges::all_of(sample_, ends_with_id)) return read_lines("sentences and ids", without_last_id, use);
    return read_lines("text", as_it_is, use);
  }

 private:
  static constexpr std::size_t npos = std::string_view::npos;
  static constexpr const char* with_ids = "ids and sentences";
  static constexpr const char* lacks_header = "seems to be a table, but has no header that names the column text";
  struct Line {
    std::int64_t number;
    std::string text;
  };

  static std::string_view as_it_is(std::string_view line) { return line; }

  static std::string_view first_id(std::string_view line) { return line.substr(0, line.find_first_of(" \t,;|")); }
  static std::string_view without_id(std::string_view line) {
    line = trimmed(line);
    return trimmed(line.substr(std::min(first_id(line).size() + 1, line.size())));
  }

  /// Sphinx and sclite end each line with its id in parentheses.
  static std::string_view last_id(std::string_view line) {
    const std::size_t open = line.rfind('(');
    return open == npos || !line.ends_with(')') ? "" : line.substr(open + 1, line.size() - open - 2);
  }
  static std::string_view without_last_id(std::string_view line) {
    line = trimmed(line);
    return last_id(line).empty() ? line : line.substr(0, line.rfind('('));
  }

  static bool is_number(std::string_view field) { return field.find_first_not_of("0123456789") == npos; }

  /// "an251-fash-b", "utt7" and "clips/a" are ids. The syllable "ni3" may pass for one, but it will come twice.
  static bool is_id(std::string_view field) {
    return field.find_first_of("0123456789/_") != npos && field.find(' ') == npos;
  }

  static bool names_audio(std::string_view line) {
    for (std::size_t end = 0; !line.empty(); line.remove_prefix(std::min(end + 1, line.size()))) {
      end = std::min(line.find_first_of(" \t\",;|"), line.size());
      if (manifest::has_audio_extension(line.substr(0, end))) return true;
    }
    return false;
  }

  void take_sample() {
    constexpr std::size_t most_lines = 200, most_bytes = 1 << 18;
    manifest::Lines lines(path_, options_);
    for (std::size_t bytes = 0; sample_.size() < most_lines && bytes < most_bytes;) {
      const auto line = lines.next();
      if (!line) break;
      if (!trimmed(*line).empty()) sample_.push_back({lines.number(), std::string(trimmed(*line))});
      bytes += line->size();
    }
  }

  /// Whether `holds` for over half of the sample's lines from `first` on.
  template <class Holds>
  [[nodiscard]] bool most(const Holds& holds, std::size_t first = 0) const {
    const auto count = std::count_if(sample_.begin() + first, sample_.end(), [&](auto& at) { return holds(at.text); });
    return 2 * static_cast<std::size_t>(count) > sample_.size() - first;
  }

  /// Each line starts with a different id. Plain numbers must count upwards, and syllables must not be all there is.
  [[nodiscard]] bool starts_with_ids() const {
    std::set<std::string_view> seen;
    std::string_view last;
    for (const Line& line : sample_) {
      const std::string_view id = first_id(line.text);
      if (!is_id(id) || !seen.insert(id).second) return false;
      const bool counts_up = std::pair(id.size(), id) > std::pair(last.size(), last);
      if (is_number(id) && !counts_up && line.text[id.size()] != '\t') return false;
      last = id;
    }
    const auto is_like_its_words = [](std::string_view line) {
      const auto is_short = [](std::string_view field) {
        return is_id(field) && field.size() <= 7 && field.find_first_of("0123456789") + 1 == field.size();
      };
      return without_id(line).empty() || (is_short(first_id(line)) && is_short(first_id(without_id(line))));
    };
    return sample_.size() > 1 && !most(is_like_its_words);
  }

  [[noreturn]] void refuse(const char* cause) const {
    fail<FileError>(path_, ": ", cause, "; if each line is a sentence, use ",
                    option_name("KneserNeyOptions::format", "text"));
  }

  template <class Take>
  std::string read_lines(const char* name, const Take& take, const UseLine& use, std::int64_t after = 0) const {
    for (manifest::Lines lines(path_, options_); const auto line = lines.next();) {
      if (lines.number() > after) use(take(*line));
    }
    return name;
  }

  /// Rows go through the readers of manifests in batches, which also fetch transcripts that are given by their paths.
  template <class AddRow>
  std::string read_rows(const char* name, std::int64_t after, const AddRow& add_row, const UseLine& use) const {
    constexpr std::size_t batch_rows = 1000, batch_bytes = 1 << 18;
    manifest::Lines lines(path_, options_);
    for (bool more = true; more;) {
      speech::Manifest batch;
      manifest::ChannelColumn channels;
      manifest::RowCollector rows(batch, channels);
      for (std::size_t bytes = 0; more && bytes < batch_bytes && batch.utterances.size() < batch_rows;) {
        const auto line = lines.next();
        more = line.has_value();
        if (more && lines.number() > after) add_row(*line, lines.source(), rows);
        bytes += line.value_or("").size();
      }
      const auto with_paths = manifest::rows_with_transcript_paths(batch.utterances, rows.transcript_paths());
      manifest::read_transcript_files(with_paths, path_.parent_path(), options_);
      for (const speech::Utterance& utterance : batch.utterances) use(utterance.text);
    }
    return name;
  }

  /// The place among `names` of the first of `choices` that is there.
  static std::optional<std::size_t> column_of(const std::vector<std::string>& names,
                                              std::span<const std::string_view> choices) {
    for (const std::string_view wanted : choices) {
      const auto found = std::ranges::find(names, wanted, manifest::field_name);
      if (found != names.end()) return found - names.begin();
    }
    return std::nullopt;
  }

  /// Objects need no audio, as in collections of texts.
  [[nodiscard]] std::optional<std::string> read_json_lines(const UseLine& use) const {
    const auto is_object = [](std::string_view line) {
      return line.starts_with('{') && trimmed(line.substr(1)).starts_with('"');
    };
    if (!most(is_object)) return std::nullopt;
    const auto add_row = [](std::string_view line, const speech::SourceLine& source, manifest::RowCollector& rows) {
      if (trimmed(line).empty()) return;
      try {
        const Json object = Json::parse(trimmed(line));
        std::vector<std::string> keys;
        for (const Json& member : object.members()) keys.push_back(member.key());
        const auto column = column_of(keys, manifest::text_names);
        if (!column || names_audio(line)) return manifest::add_json_line(line, source, rows);
        const std::string& text = object.members()[*column].text();
        if (!is_text(text)) fail<JsonError>("the text has an escape that is not a character");
        rows.add({.text = text}, source);
      } catch (const JsonError& error) {
        fail<FileError>(source, ": ", error.what());
      }
    };
    const auto first = std::ranges::find_if(sample_, is_object, &Line::text);
    return read_rows("JSON Lines", first->number - 1, add_row, use);
  }

  [[nodiscard]] std::optional<std::string> read_table(const UseLine& use) const {
    constexpr std::size_t most_titles = 9;
    const auto read_as = [&, this](const manifest::Table& table, std::int64_t after) {
      return read_rows(
          "table", after, [&](auto line, auto source, auto& rows) { table.add_row(line, source, rows); }, use);
    };
    for (std::size_t i = 0; i < std::min(sample_.size(), most_titles + 1); ++i) {
      const auto& [number, text] = sample_[i];
      for (const char separator : manifest::separators) {
        const manifest::Row header = manifest::split_row(text, separator);
        const auto has_separator = [=](std::string_view line) { return line.find(separator) != npos; };
        if (header.size() < 2 || !most(has_separator, i)) continue;
        const speech::SourceLine source{std::make_shared<const std::string>(path_), number};
        if (const auto table = manifest::Table::with_header(text, source)) return read_as(*table, number);
        // Prose has commas too, but not equally many in each line.
        const auto fits = [&](std::string_view line) {
          return manifest::split_row(line, separator).size() == header.size();
        };
        if (!most(fits, i)) continue;
        if (const auto column = column_of(header, manifest::text_names))
          return read_column(*column, header, separator, number, use);
        if (i == 0 && column_of(header, manifest::path_names)) refuse(lacks_header);
      }
      const auto is_row = [](std::string_view line) { return manifest::Table::with_first_row(line).has_value(); };
      if (!is_row(text) || !most(is_row, i)) continue;
      if (i > 0 && most(has_length, i)) refuse("lists recordings and their lengths, as fairseq does, not transcripts");
      return read_as(*manifest::Table::with_first_row(text), number - 1);
    }
    return std::nullopt;
  }

  static bool has_length(std::string_view line) {
    const std::size_t last = line.find_last_not_of("0123456789");
    return last != npos && line[last] == '\t' && line.size() - last > 3;
  }

  /// A table with sentences, but without recordings.
  [[nodiscard]] std::string read_column(std::size_t column, const manifest::Row& header, char separator,
                                        std::int64_t after, const UseLine& use) const {
    for (manifest::Lines lines(path_, options_); const auto line = lines.next();) {
      const manifest::Row row = manifest::split_row(*line, separator);
      if (lines.number() <= after || manifest::filled_fields(row) == 0 || row == header) continue;
      if (row.size() <= column || (row.size() > header.size() && !row[header.size()].empty()))
        lines.refuse("has ", count_of(std::ssize(row), "column"), ", but the header has ", header.size());
      use(row[column]);
    }
    return "table";
  }

  std::filesystem::path path_;
  speech::ManifestOptions options_;
  std::vector<Line> sample_;
};

}  // namespace tensorlab::detail::kneser_ney
