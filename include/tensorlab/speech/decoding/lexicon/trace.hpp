// The likeliest path of a lexicon search's hypothesis, and the times of its words.
#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "tensorlab/speech/decoding/lexicon/word_list.hpp"
#include "tensorlab/speech/transcript.hpp"

namespace tensorlab::detail {

/// A frame in which a path has a token.
struct TracedFrame {
  std::int64_t frame;
  std::int32_t label;
  float log_probability;
  std::uint16_t finished_words = 0;
  bool starts_word = false;
  bool repeats = false;  ///< The token began in an earlier frame.
};

/// One text of a lexicon search.
struct LexiconHypothesis {
  std::string text;
  double score = 0;
  double acoustic_score = 0;  ///< Without what the language model and the hot words add.
  std::vector<std::int32_t> words;
  std::vector<TracedFrame> frames;

  [[nodiscard]] std::vector<std::int64_t> labels() const {
    std::vector<std::int64_t> result;
    for (const TracedFrame& frame : frames) {
      if (!frame.repeats) result.push_back(frame.label);
    }
    return result;
  }

  /// A word reaches from the token that starts it to the one that finishes it. A subword may hold several.
  [[nodiscard]] std::vector<speech::Word> timed_words(const WordList& list, double frame_seconds, double offset) const {
    const auto seconds = [&](std::int64_t frame) { return offset + static_cast<double>(frame) * frame_seconds; };
    std::vector<speech::Word> result;
    std::int64_t first = 0;
    double total = 0, count = 0;  // of the probabilities of the word's tokens
    for (std::size_t at = 0, end = 0; at < frames.size(); at = end) {
      double probability = 0;
      for (; end < frames.size() && (end == at || frames[end].repeats); ++end)
        probability += std::exp(frames[end].log_probability);
      probability /= static_cast<double>(end - at);
      if (frames[at].starts_word) first = frames[at].frame, total = count = 0;
      total += probability;
      ++count;
      for (int i = 0; i < frames[at].finished_words; ++i) {
        const std::string& word = list[words[result.size()]];
        const bool follows_space = result.empty() || needs_space(result.back().text, word);
        result.push_back({word, seconds(first), seconds(frames[end - 1].frame + 1), total / count, follows_space});
        first = frames[at].frame, total = probability, count = 1;
      }
    }
    return result;
  }
};

/// With a space between two words, unless one of them is Chinese or Japanese.
inline void append_word(std::string& text, std::string_view word) {
  text.append(!text.empty() && needs_space(text, word) ? " " : "").append(word);
}

}  // namespace tensorlab::detail
