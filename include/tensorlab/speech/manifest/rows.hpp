// From the rows of a table or of JSON Lines to utterances, with what only all rows together can tell.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensorlab/speech/manifest/channels.hpp"

namespace tensorlab::detail::manifest {

/// Those that a row lacks are empty.
struct RowFields {
  std::string path, text, begin, end, duration, channel;
  bool text_is_path = false;  ///< The column's name says that it holds paths of transcripts.
  bool is_nemo = false;       ///< There a duration always ends the utterance.
};

class RowCollector {
 public:
  RowCollector(speech::Manifest& manifest, ChannelColumn& channels)
      : utterances_(manifest.utterances), channels_(channels) {}

  void add(RowFields row, const speech::SourceLine& source) {
    speech::Utterance& utterance = utterances_.emplace_back();
    utterance.audio = std::move(row.path);
    utterance.text = std::move(row.text);
    utterance.source = source;
    utterance.channel = channels_.parse(row.channel, source);
    set_times(utterance, row.begin, row.end, row.duration, source);
    if (row.text_is_path) transcript_paths_.push_back(utterances_.size() - 1);
    has_starts_ = has_starts_ || !row.begin.empty();
    // Some tools write -1 for a duration that they do not know.
    if (!row.begin.empty() || !row.end.empty() || row.duration.empty() || row.duration.starts_with('-')) return;
    if (row.is_nemo) return start_at_zero(utterance, row.duration);
    lone_durations_.emplace_back(utterances_.size() - 1, std::move(row.duration));
  }

  /// Where no row has a start, a duration only describes the file, perhaps rounded or in another unit.
  void finish() {
    if (!has_starts_) return;
    for (const auto& [row, duration] : lone_durations_) start_at_zero(utterances_[row], duration);
  }

  /// The rows whose text is declared to be a path.
  [[nodiscard]] const std::vector<std::size_t>& transcript_paths() const { return transcript_paths_; }

 private:
  static void start_at_zero(speech::Utterance& utterance, std::string_view duration) {
    set_times(utterance, "0", "", duration, utterance.source);
    utterance.may_end_sooner = utterance.end.has_value();
  }

  std::vector<speech::Utterance>& utterances_;
  ChannelColumn& channels_;
  std::vector<std::size_t> transcript_paths_;
  std::vector<std::pair<std::size_t, std::string>> lone_durations_;
  bool has_starts_ = false;
};

}  // namespace tensorlab::detail::manifest
