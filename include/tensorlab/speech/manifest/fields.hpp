// What the readers of all corpus formats share: names of fields, times, and lists of an id and a value.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>

#include "tensorlab/io/text.hpp"
#include "tensorlab/speech/utterance.hpp"

namespace tensorlab::detail::manifest {

// Each list is in order of preference.
inline constexpr auto path_names =
    std::to_array<std::string_view>({"audio_filepath", "wav_filename", "audio_path", "wav_path", "path", "file_name",
                                     "filename", "audio", "wav", "file"});
inline constexpr auto text_names = std::to_array<std::string_view>({"text", "sentence", "transcript", "transcription"});
inline constexpr auto text_path_names = std::to_array<std::string_view>(
    {"text_filepath", "transcript_filepath", "transcript_path", "transcription_path", "text_path", "txt_path",
     "transcript_filename", "txt_filename", "transcript_file", "text_file", "txt_file"});
inline constexpr auto channel_names =
    std::to_array<std::string_view>({"channel", "channel_selector", "channel_index", "channel_id", "channel_ids"});
inline constexpr auto begin_names = std::to_array<std::string_view>({"offset", "start", "begin"});
inline constexpr auto end_names = std::to_array<std::string_view>({"end", "stop"});
inline constexpr auto duration_names = std::to_array<std::string_view>({"duration"});

/// A column's name as those lists spell it.
inline std::string field_name(std::string_view name) {
  std::string plain = lower_case(trimmed(name));
  std::ranges::replace_if(plain, [](char c) { return c == ' ' || c == '-'; }, '_');
  return plain;
}

/// Of two recordings that differ only in these, the earlier is taken. Release 1.0 read those up to ".opus".
inline constexpr auto audio_extensions = std::to_array<std::string_view>(
    {".aif", ".aiff", ".au",  ".caf", ".flac", ".sph", ".w64", ".wav", ".mp3", ".oga", ".ogg", ".opus",
     ".m4a", ".webm", ".aac", ".m4b", ".mka",  ".wma", ".amr", ".3gp", ".mp4", ".mkv", ".mov"});

/// The place of a name's extension among those, or their number.
inline std::ptrdiff_t audio_extension_rank(std::string_view name) {
  const std::string extension = lower_case(name.substr(std::min(name.rfind('.'), name.size())));
  return std::ranges::find(audio_extensions, extension) - audio_extensions.begin();
}

inline bool has_audio_extension(std::string_view name) {
  return audio_extension_rank(name) < std::ssize(audio_extensions);
}

inline bool is_file(const std::filesystem::path& path) {
  std::error_code ignored;
  return is_regular_file(path, ignored);
}

/// A manifest's lines, each with its SourceLine.
class Lines : public LineReader {
 public:
  Lines(const std::filesystem::path& path, const speech::ManifestOptions& options)
      : LineReader(path, {options.encoding}), name_(std::make_shared<const std::string>(path.string())) {}

  [[nodiscard]] speech::SourceLine source() const { return {name_, number()}; }

 private:
  std::shared_ptr<const std::string> name_;
};

/// A time with a decimal point or comma.
inline double parse_seconds(std::string_view field, const speech::SourceLine& source) {
  constexpr double latest = 1e6;
  std::string digits(field);
  std::ranges::replace(digits, ',', '.');
  double seconds = -1;
  const auto parsed = std::from_chars(digits.data(), digits.data() + digits.size(), seconds);
  if (parsed.ptr != digits.data() + digits.size() || !(seconds >= 0 && seconds <= latest)) {
    fail<FileError>(source, ": ", in_quotes(field), " is not a time from 0 to 1000000 seconds");
  }
  return seconds;
}

/// Fields that are absent are empty. A duration needs a start, and one of 0 means the rest of the file, as in NeMo.
inline void set_times(speech::Utterance& utterance, std::string_view begin, std::string_view end,
                      std::string_view duration, const speech::SourceLine& source) {
  if (!begin.empty()) utterance.begin = parse_seconds(begin, source);
  if (!end.empty()) {
    utterance.end = parse_seconds(end, source);
  } else if (!begin.empty() && !duration.empty() && parse_seconds(duration, source) > 0) {
    utterance.end = utterance.begin + parse_seconds(duration, source);
  }
  if (utterance.end && *utterance.end < utterance.begin) {
    fail<FileError>(source, ": the end (", *utterance.end, " s) is before the start (", utterance.begin, " s)");
  }
}

/// A file whose lines are an id, white space and the rest.
class KeyedList {
 public:
  struct Entry {
    std::string id;
    std::string value;
    speech::SourceLine source;
    bool is_used = false;
  };

  KeyedList(const std::filesystem::path& path, const speech::ManifestOptions& options) : path_(path) {
    for (Lines lines(path, options); const auto line = lines.next();) {
      std::string_view rest = trimmed(*line);
      if (rest.empty()) continue;
      std::string id = composed(take_field(rest));
      Entry& entry = entries_.emplace_back(Entry{std::move(id), std::string(trimmed(rest)), lines.source()});
      if (const auto [first, is_new] = by_id_.emplace(entry.id, &entry); !is_new) {
        lines.refuse("the id ", in_quotes(entry.id), " is also in line ", first->second->source.line);
      }
    }
  }
  KeyedList(const KeyedList&) = delete;
  KeyedList& operator=(const KeyedList&) = delete;

  [[nodiscard]] const std::deque<Entry>& entries() const { return entries_; }

  /// The entry that `from` refers to. If there is none, `manifest` is told.
  const Entry* follow(std::string_view id, const speech::SourceLine& from, speech::Manifest& manifest) {
    const auto found = by_id_.find(id);
    if (found == by_id_.end()) {
      manifest.unpaired.push_back(message(from, ": ", in_quotes(id), " is not in ", path_));
      return nullptr;
    }
    found->second->is_used = true;
    return found->second;
  }

  void report_untranscribed(speech::Manifest& manifest) const {
    for (const Entry& entry : entries_) {
      if (!entry.is_used)
        manifest.unpaired.push_back(message(entry.source, ": ", in_quotes(entry.id), " has no transcript"));
    }
  }

 private:
  std::filesystem::path path_;
  std::deque<Entry> entries_;  // a deque, so that by_id_ can point into it
  std::unordered_map<std::string_view, Entry*> by_id_;
};

}  // namespace tensorlab::detail::manifest
