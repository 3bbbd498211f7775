// Kaldi's data folders: wav.scp, text and perhaps segments.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "tensorlab/speech/manifest/fields.hpp"

namespace tensorlab::detail::manifest {

inline void check_is_file_name(const KeyedList::Entry& recording) {
  const std::string& name = recording.value;
  if (name.ends_with('|') || name.starts_with('|')) {
    fail<FileError>(recording.source, ": ", in_quotes(name),
                    " is a command, and commands are never run; write its output to a file, and list that");
  }
  if (name.find(".ark:") != std::string::npos) {
    fail<FileError>(recording.source, ": ", in_quotes(name), " is inside a Kaldi archive; list audio files");
  }
}

/// A line of `segments` after its id: the recording, then perhaps start, end and channel. Returns the recording's id.
inline std::string read_segment(const KeyedList::Entry& segment, speech::Utterance& utterance) {
  std::string_view rest = segment.value;
  const std::string_view recording = take_field(rest), begin = take_field(rest), end = take_field(rest);
  const std::string_view channel = take_field(rest);
  const bool is_letter = channel.size() == 1 && channel[0] >= 'A' && channel[0] <= 'H';
  const bool is_channel = is_letter || (channel.size() == 1 && channel[0] >= '0' && channel[0] <= '9');
  if (recording.empty() || begin.empty() != end.empty() || !(channel.empty() || is_channel) || !rest.empty()) {
    fail<FileError>(segment.source, ": a segment is its id, its recording's, a start, an end, and perhaps a channel");
  }
  const bool to_the_end = end.starts_with('-') && parse_seconds(end.substr(1), segment.source) == 1;
  set_times(utterance, begin, to_the_end ? "" : end, "", segment.source);
  if (is_channel) utterance.channel = channel[0] - (is_letter ? 'A' : '0');
  return composed(recording);
}

/// Joins two lists by their ids, through `segments` if there are any.
inline void join_lists(KeyedList& recordings, const KeyedList& texts, KeyedList* segments, speech::Manifest& manifest) {
  for (const KeyedList::Entry& recording : recordings.entries()) check_is_file_name(recording);
  for (const KeyedList::Entry& text : texts.entries()) {
    speech::Utterance utterance;
    const KeyedList::Entry* entry =
        (segments != nullptr ? *segments : recordings).follow(text.id, text.source, manifest);
    if (entry != nullptr && segments != nullptr) {
      entry = recordings.follow(read_segment(*entry, utterance), entry->source, manifest);
    }
    if (entry == nullptr) continue;
    if (entry->value.empty()) fail<FileError>(entry->source, ": the path is empty");
    utterance.audio = entry->value;
    utterance.text = text.value;
    utterance.id = text.id;
    utterance.source = text.source;
    manifest.utterances.push_back(std::move(utterance));
  }
  (segments != nullptr ? *segments : recordings).report_untranscribed(manifest);
}

inline void read_kaldi(const std::filesystem::path& folder, const speech::ManifestOptions& options,
                       speech::Manifest& manifest) {
  manifest.format = "Kaldi";
  KeyedList recordings(folder / "wav.scp", options);
  std::optional<KeyedList> segments;
  if (is_file(folder / "segments")) segments.emplace(folder / "segments", options);
  join_lists(recordings, KeyedList(folder / "text", options), segments ? &*segments : nullptr, manifest);
}

}  // namespace tensorlab::detail::manifest
