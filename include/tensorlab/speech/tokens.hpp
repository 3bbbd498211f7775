// How transcripts are cut into tokens, for training and scoring alike.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/io/text.hpp"

namespace tensorlab::speech {

enum class TokenKind : std::uint8_t {
  words,  ///< What lies between spaces.
  chars,  ///< Unicode code points, the space among them.
};

inline std::string to_string(TokenKind kind) { return kind == TokenKind::words ? "words" : "chars"; }

inline TokenKind parse_token_kind(std::string_view name) {
  for (const TokenKind kind : {TokenKind::words, TokenKind::chars}) {
    if (name == to_string(kind)) return kind;
  }
  detail::fail("'", name, "' is not a kind of token; use words or chars");
}

/// Composes accents (NFC), drops zero-width spaces and byte-order marks, and leaves one space between words and none
/// around them. Letter case and punctuation stay.
inline std::string normalize_text(std::string_view text) {
  constexpr std::int32_t zero_width_space = 0x200B;
  constexpr std::int32_t byte_order_mark = 0xFEFF;
  std::string result;
  detail::for_each_code_point(text, [&](const detail::CodePoint& point) {
    if (point.value == zero_width_space || point.value == byte_order_mark) return;
    if (!detail::is_white_space(point.value)) {
      result += point.bytes;
    } else if (!result.empty() && result.back() != ' ') {
      result += ' ';
    }
  });
  if (result.ends_with(' ')) result.pop_back();
  return detail::composed(result);
}

/// The tokens of the normalised text.
inline std::vector<std::string> tokenize(std::string_view text, TokenKind kind) {
  std::vector<std::string> tokens;
  bool in_word = false;
  detail::for_each_code_point(normalize_text(text), [&](const detail::CodePoint& point) {
    if (kind == TokenKind::chars || (point.value != ' ' && !in_word)) {
      tokens.emplace_back(point.bytes);
    } else if (point.value != ' ') {
      tokens.back() += point.bytes;
    }
    in_word = point.value != ' ';
  });
  return tokens;
}

}  // namespace tensorlab::speech
