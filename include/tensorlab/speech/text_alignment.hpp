// When each word of a text, as its author wrote it, is spoken.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/speech/subtitles.hpp"
#include "tensorlab/speech/transcript.hpp"
#if !defined(TENSORLAB_PREBUILT_SPEECH)
#include "tensorlab/speech/recognition/alignment/agreement.hpp"
#include "tensorlab/speech/recognition/alignment/word_times.hpp"
#endif

namespace tensorlab::speech {

/// The words of `text` as they are written, with their times in logits [frames, classes], whose frame 0 is at `offset`
/// seconds. Chinese and Japanese give a word for each character. A word that the vocabulary cannot spell, such as a
/// number, gets the speech between its neighbours and a confidence of 0. Speech that the text lacks is passed over.
///
/// Throws if the text is empty, or is not what is spoken.
Transcript align_text(const Tensor<float>& logits, std::string_view text, const Vocabulary& vocabulary,
                      double frame_seconds, double offset = 0);

#if !defined(TENSORLAB_PREBUILT_SPEECH)
TENSORLAB_COMPILED Transcript align_text(const Tensor<float>& logits, std::string_view text,
                                         const Vocabulary& vocabulary, double frame_seconds, double offset) {
  if (!(frame_seconds > 0)) detail::fail("align_text: frame_seconds (", frame_seconds, ") must be positive");
  if (!detail::is_text(text)) detail::fail("the text to align is not UTF-8 text");
  const std::vector<detail::WrittenWord> words = detail::written_words(text);
  if (words.empty()) detail::fail("the text to align is empty");
  Alignment heard{detail::heard_tokens(logits, vocabulary)};
  const std::vector<std::int64_t> labels = heard.labels();
  const std::vector<detail::WordPart> parts = detail::Speller(vocabulary, labels).parts_of(words);
  detail::check_spelled(words, parts);

  std::vector<TokenSpan>& sounds = heard.tokens;
  std::erase_if(sounds, [space = vocabulary.space()](const TokenSpan& token) { return token.label == space; });
  if (sounds.empty()) detail::fail("the text cannot be aligned, since the model hears no speech in the recording");
  const detail::TextAligner aligner(parts, vocabulary);
  const std::int64_t frames = logits.size(0);
  if (frames < aligner.frames_needed()) {
    detail::fail("the text is too long for the recording: it has ", detail::count_of(std::ssize(words), "word"),
                 " for ", static_cast<double>(frames) * frame_seconds, " s");
  }
  const detail::TextPath path = aligner.find(logits, frame_seconds);
  if (const auto [agreement, least] = detail::agreement_of(parts, path, sounds); agreement < least) {
    detail::fail("the text is not what is spoken: it agrees with the recording to ", std::floor(100 * agreement),
                 "%, and ", std::ceil(100 * least), "% is needed; the model hears ",
                 detail::in_quotes(vocabulary.decode(labels)));
  }
  Transcript transcript;
  transcript.words = detail::WordTimer(words, parts, sounds, frames, frame_seconds).words_along(path.parts, offset);
  transcript.text = text_of(transcript.words);
  transcript.seconds = static_cast<double>(frames) * frame_seconds;
  return transcript;
}
#endif

}  // namespace tensorlab::speech
