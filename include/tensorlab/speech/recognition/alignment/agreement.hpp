// Whether a text is that of a recording.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>

#include "tensorlab/speech/recognition/alignment/text_path.hpp"

namespace tensorlab::detail {

/// Throws unless the model can spell a third of the words. Numbers and symbols are in any language, so they do not
/// count.
inline void check_spelled(std::span<const WrittenWord> words, std::span<const WordPart> parts) {
  std::int64_t spelled = 0, foreign = 0;
  const WordPart* example = nullptr;
  for (const WordPart& part : parts) {
    spelled += part.labels.empty() ? 0 : 1;
    if (!part.labels.empty() || part.length == 0) continue;
    foreign += part.has_letters ? 1 : 0;
    if (example == nullptr || (part.has_letters && !example->has_letters)) example = &part;
  }
  if (spelled > 0 && 2 * spelled >= foreign) return;
  if (example == nullptr) fail("the text to align has no words");
  fail("the model cannot spell ", spelled == 0 ? "any" : "most", " of the words to align, such as ",
       in_quotes(words[example->word].text),
       foreign > 0 ? "; is the text in its language and script?" : "; write numbers and symbols out");
}

struct Agreement {
  /// From 0 to 1: the tokens that the model gives where the text has them, among the text's tokens and those that it
  /// gives between them. A passage that the text leaves out counts no more than twice the word after it.
  double found = 0;
  double least = 0;  ///< What the text of another recording seldom reaches.
};

/// `sounds` are the tokens of the best path but the spaces.
inline Agreement agreement_of(std::span<const WordPart> parts, const TextPath& path,
                              std::span<const speech::TokenSpan> sounds) {
  double heard = 0, tokens = 0, added = 0;
  std::int64_t last_end = -1;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const std::size_t labels = parts[i].labels.size();
    std::size_t between = 0;
    for (const speech::TokenSpan& token : path.parts[i].tokens) {
      if (last_end >= 0) between += tokens_within(sounds, last_end, token.begin).size();
      last_end = token.end;
    }
    if (labels == 0) last_end = -1;
    heard += path.parts[i].heard;
    tokens += static_cast<double>(labels);
    added += static_cast<double>(std::min(between, 2 * labels));
  }
  // Any text agrees more where there are few tokens or the model is unsure, and a short one has many places to try.
  // The constants are fitted to wav2vec2 on read speech, clean and in noise, and to half-trained models of digits.
  constexpr double base = 0.25, by_chance = 0.5, by_luck = 0.5;
  const double places = static_cast<double>(sounds.size()) / tokens;
  const double least = base + by_chance * std::sqrt(path.chance) + by_luck * std::sqrt(std::log1p(places) / tokens);
  // A few words may still be wrong, above all in a text that is as long as the recording.
  constexpr double most_for_whole = 0.55, most_for_excerpt = 0.7;
  const double most = std::lerp(most_for_whole, most_for_excerpt, std::clamp((places - 1) / 2, 0.0, 1.0));
  return {heard / (tokens + added), std::min(least, most)};
}

}  // namespace tensorlab::detail
