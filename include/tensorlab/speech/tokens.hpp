// How transcripts are normalised and cut into tokens, for training and scoring alike.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/io/unicode.hpp"
#include "tensorlab/speech/names.hpp"
#include "tensorlab/speech/text/normalizer.hpp"

namespace tensorlab {
namespace speech {

/// What a class of the model stands for.
enum class TokenKind : std::uint8_t {
  words,      ///< What lies between spaces.
  chars,      ///< Unicode code points, the space among them. A vocabulary may also have longer pieces.
  syllables,  ///< Like words, but a tone number ends one too: "ni3hao3" is two.
  subwords,   ///< Parts of words that a Tokenizer chooses, such as SentencePiece's.
  phones,     ///< Sounds, which a Tokenizer gives for words. They do not spell the text.
};

}  // namespace speech

namespace detail {

template <>
inline constexpr auto names_of<speech::TokenKind> =
    std::to_array<std::string_view>({"words", "chars", "syllables", "subwords", "phones"});

/// Whether tokens of this kind are written side by side to make a word.
inline bool spells_words(speech::TokenKind kind) {
  return kind == speech::TokenKind::chars || kind == speech::TokenKind::subwords;
}

/// Whether the kind alone says how text is cut.
inline bool is_plain(speech::TokenKind kind) {
  return kind != speech::TokenKind::subwords && kind != speech::TokenKind::phones;
}

inline void check_plain(speech::TokenKind kind) {
  if (is_plain(kind)) return;
  fail("text cannot be cut into ", to_string(kind), " without ",
       kind == speech::TokenKind::phones ? "a lexicon" : "a trained tokenizer");
}

/// The characters, words or syllables of text that is already normalised.
std::vector<std::string> split_plain(std::string_view text, speech::TokenKind kind);

#if !defined(TENSORLAB_PREBUILT_SPEECH)
TENSORLAB_COMPILED std::vector<std::string> split_plain(std::string_view text, speech::TokenKind kind) {
  using speech::TokenKind;
  check_plain(kind);
  const auto is_digit = [](std::int32_t value) { return value >= '0' && value <= '9'; };
  std::vector<std::string> tokens;
  std::int32_t last = ' ';
  for_each_code_point(text, [&](const CodePoint& point) {
    const bool after_tone = kind == TokenKind::syllables && is_digit(last) && !is_digit(point.value);
    if (kind == TokenKind::chars || (point.value != ' ' && (last == ' ' || after_tone))) {
      tokens.emplace_back(point.bytes);
    } else if (point.value != ' ') {
      tokens.back() += point.bytes;
    }
    last = point.value;
  });
  return tokens;
}
#endif

}  // namespace detail

namespace speech {

/// The characters, words or syllables of the normalised text. For subwords and phones, use `Vocabulary::split`.
inline std::vector<std::string> tokenize(std::string_view text, TokenKind kind, const TextNormalizer& normalizer = {}) {
  return detail::split_plain(normalizer(text), kind);
}

}  // namespace speech
}  // namespace tensorlab
