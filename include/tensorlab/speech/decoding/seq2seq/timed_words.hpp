// The words of a window with their times, and what those times say against the text.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "tensorlab/speech/decoding/seq2seq/beam.hpp"
#include "tensorlab/speech/decoding/silent_marks.hpp"
#include "tensorlab/speech/frontend/levels.hpp"
#include "tensorlab/speech/transcript.hpp"

namespace tensorlab::detail {

/// The frame of a pause near `begin` to `end` that leaves a second on each side, if the window is long enough for that.
inline std::optional<std::int64_t> pause_within(const Levels& levels, double frame_seconds, std::int64_t begin,
                                                std::int64_t end) {
  const std::int64_t second = std::llround(1 / frame_seconds);
  begin = std::max(begin, second), end = std::min(std::max(end, begin + second), levels.frames() - second);
  return begin < end ? std::optional(levels.quietest(begin, end)) : std::nullopt;
}

inline std::optional<std::int64_t> middle_pause(const Levels& levels, double frame_seconds) {
  return pause_within(levels, frame_seconds, levels.frames() / 4, levels.frames() * 3 / 4);
}

class TimedWords {
 public:
  /// `starts` has a frame for each token, and one for the end. It and `levels` must outlive this.
  TimedWords(const TokenSequence& text, std::span<const std::int64_t> starts, const Levels& levels,
             const speech::Vocabulary& vocabulary, double frame_seconds)
      : starts_(starts), levels_(levels), frame_seconds_(frame_seconds) {
    std::vector<speech::TokenSpan> spans;
    for (std::size_t i = 0; i < text.tokens.size(); ++i) {
      speech::TokenSpan span{text.tokens[i], starts[i], starts[i + 1], std::exp(text.log_probs[i])};
      // The path gives every frame to some token, so a pause falls to the mark before it or to the word after it.
      const std::string& spelling = vocabulary.spelling(span.label);
      const bool starts_word = spans.empty() || spelling.starts_with(' ');
      if (!starts_word && (spelling.empty() || is_silent_mark(spelling))) {
        span.begin = span.end = spans.back().end;
      } else {
        trim(span, starts_word);
        if (!starts_word && vocabulary.has_spaces() && !is_unspaced(spelling)) span.begin = spans.back().end;
      }
      spans.push_back(span);
    }
    words_ = speech::words_of(spans, vocabulary, frame_seconds);
  }

  [[nodiscard]] const std::vector<speech::Word>& words() const { return words_; }

  /// A pause within sound that got no words, or the middle one if some words got no time.
  [[nodiscard]] std::optional<std::int64_t> doubtful_place() const {
    constexpr double skipped_seconds = 2, crowded_seconds = 0.1;
    constexpr std::size_t crowd = 5;
    for (std::size_t i = 0; i < starts_.size(); ++i) {
      const std::int64_t begin = starts_[i], end = i + 1 < starts_.size() ? starts_[i + 1] : levels_.frames();
      if (levels_.loud_frames(begin, end) <= frames_in(skipped_seconds)) continue;
      // A decoder that stops early does so at a pause.
      return pause_within(levels_, frame_seconds_, begin, i + 1 < starts_.size() ? end : begin + frames_in(1));
    }
    for (std::size_t i = 0; i + crowd <= words_.size(); ++i) {
      if (words_[i + crowd - 1].end - words_[i].begin < crowded_seconds) return middle_pause(levels_, frame_seconds_);
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] std::int64_t frames_in(double seconds) const { return std::llround(seconds / frame_seconds_); }

  static bool is_unspaced(const std::string& spelling) {
    return is_text(spelling) && is_unspaced_script(first_code_point(spelling).value);
  }

  /// Leaves the longest sound in it. A word's first token has it at the end, if there is any doubt.
  void trim(speech::TokenSpan& span, bool starts_word) const {
    constexpr double pause_seconds = 0.2;
    const auto sounds = levels_.sounds(span.begin, span.end, frames_in(pause_seconds));
    if (sounds.empty()) return;
    const auto longest = std::ranges::max(sounds, {}, [](const auto& sound) { return sound.second - sound.first; });
    const auto [begin, end] = starts_word ? longest : sounds.front();
    if (begin - span.begin >= frames_in(pause_seconds) / 2) span.begin = begin;
    if (span.end - end >= frames_in(pause_seconds) / 2) span.end = end;
  }

  std::span<const std::int64_t> starts_;
  const Levels& levels_;
  double frame_seconds_;
  std::vector<speech::Word> words_;
};

}  // namespace tensorlab::detail
