// The words of a transducer's tokens, with their times.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "tensorlab/speech/decoding/silent_marks.hpp"
#include "tensorlab/speech/transcript.hpp"

namespace tensorlab::detail {

/// A span of the blank is a pause, and the recording has `frames`. A token's duration may reach past either, and is cut
/// there. A full stop is not spoken, and may be written seconds after its word, so it takes no time of its own.
inline std::vector<speech::Word> transducer_words(std::vector<speech::TokenSpan> tokens, std::int64_t frames,
                                                  const speech::Vocabulary& vocabulary, double frame_seconds,
                                                  double offset) {
  std::for_each(tokens.rbegin(), tokens.rend(), [&](speech::TokenSpan& token) {
    token.end = std::min(token.end, frames);
    if (token.label == vocabulary.blank()) frames = token.begin;
  });
  const speech::TokenSpan* last = nullptr;
  for (speech::TokenSpan& token : tokens) {
    const std::string& spelling = vocabulary.spelling(token.label);
    if (last != nullptr && is_silent_mark(spelling)) token.begin = token.end = last->end;
    if (token.label == vocabulary.blank() || spelling.ends_with(' ')) {
      last = nullptr;
    } else if (!spelling.empty()) {
      last = &token;
    }
  }
  return speech::words_of(tokens, vocabulary, frame_seconds, offset);
}

}  // namespace tensorlab::detail
