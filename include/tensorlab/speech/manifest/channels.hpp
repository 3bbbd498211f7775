// The channel column of tables and JSON Lines.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "tensorlab/io/audio.hpp"
#include "tensorlab/speech/manifest/fields.hpp"

namespace tensorlab::detail::manifest {

/// Reads the rows' channels, and then checks that they can mean only one thing.
class ChannelColumn {
 public:
  /// Nothing stands for all channels.
  std::optional<int> parse(std::string_view field, const speech::SourceLine& source) {
    constexpr auto all = std::to_array<std::string_view>({"", "average", "mean", "mix", "mono", "all", "both"});
    const std::string lower = lower_case(trimmed(field));
    std::string_view name = lower;
    if (name.starts_with('[') && name.ends_with(']')) name = trimmed(name.substr(1, name.size() - 2));  // lhotse's
    if (std::ranges::count(all, name) > 0) return std::nullopt;
    if (name == "left" || name == "l") return 0;
    if (name == "right" || name == "r") return 1;
    if (name.size() == 1 && name[0] >= 'a' && name[0] <= 'h') return name[0] - 'a';
    if (name.ends_with(".0")) name.remove_suffix(2);  // as pandas writes a column with empty cells
    int number = -1;
    if (const auto parsed = std::from_chars(name.begin(), name.end(), number); parsed.ptr != name.end() || number < 0) {
      if (fault_.empty()) {
        fault_ =
            message(source, ": ", in_quotes(field),
                    " is not one channel; write a number from 0, a letter from A, left or right, or nothing for all "
                    "channels, and rename the column if it means something else");
      }
      return std::nullopt;
    }
    has_zero_ = has_zero_ || number == 0;
    has_one_ = has_one_ || number == 1;
    if (number > 1 && !above_one_) above_one_ = source;
    return number;
  }

  /// Call it once the recordings are located.
  void settle(std::span<speech::Utterance> utterances) const {
    // Beside mono recordings, a column of ones counts from 1, and one of names tells where they come from.
    if ((!fault_.empty() || (has_one_ && !has_zero_ && !above_one_)) && seem_mono(utterances)) {
      for (speech::Utterance& utterance : utterances) utterance.channel.reset();
      return;
    }
    if (!fault_.empty()) throw FileError(fault_);
    // If 1 and 2 were meant as left and right, every row with 1 would get the other speaker's audio.
    if (has_zero_ || !has_one_ || !above_one_) return;
    fail<FileError>(*above_one_,
                    ": the channels seem to be counted from 1, since no row has channel 0; count them from 0, or "
                    "write A for the first and B for the second");
  }

 private:
  /// By the headers of up to 64 recordings, spread over the corpus.
  static bool seem_mono(std::span<const speech::Utterance> utterances) {
    bool has_opened = false;
    for (std::size_t i = 0; i < utterances.size(); i += utterances.size() / 64 + 1) {
      try {
        if (io::AudioReader(utterances[i].audio).info().channels > 1) return false;
        has_opened = true;
      } catch (const FileError&) {
        continue;  // whoever needs the audio reports it
      }
    }
    return has_opened;
  }

  std::string fault_;  // the first
  bool has_zero_ = false;
  bool has_one_ = false;
  std::optional<speech::SourceLine> above_one_;
};

}  // namespace tensorlab::detail::manifest
