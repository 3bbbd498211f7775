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
};

}  // namespace speech

namespace detail {

template <>
inline constexpr auto names_of<speech::TokenKind> = std::to_array<std::string_view>({"words", "chars", "syllables"});
}  // namespace detail

namespace speech {

/// The tokens of the normalised text.
std::vector<std::string> tokenize(std::string_view text, TokenKind kind, const TextNormalizer& normalizer = {});

#if !defined(TENSORLAB_PREBUILT_SPEECH)
TENSORLAB_COMPILED std::vector<std::string> tokenize(std::string_view text, TokenKind kind,
                                                     const TextNormalizer& normalizer) {
  const auto is_digit = [](std::int32_t value) { return value >= '0' && value <= '9'; };
  std::vector<std::string> tokens;
  std::int32_t last = ' ';
  detail::for_each_code_point(normalizer(text), [&](const detail::CodePoint& point) {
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

}  // namespace speech
}  // namespace tensorlab
