// What SentencePiece's pieces mean. This needs no library, so any build can write a subword model's text.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/speech/vocabulary.hpp"

namespace tensorlab::detail::subwords {

inline constexpr std::string_view space_mark = "\u2581";

struct ModelFile {
  std::vector<std::string> tokens;  ///< By their ids. Empty for the unknown piece, and for control and unused ones.
  std::string rules;                ///< The name of its own normalisation, such as "nmt_nfkc"; or "".
};

/// The piece with spaces in place of their marks.
inline std::string token_of(std::string piece) {
  for (std::size_t at = 0; (at = piece.find(space_mark, at)) != std::string::npos;) {
    piece.replace(at, space_mark.size(), " ");
  }
  return piece;
}

/// The byte that a token such as <0xE4> stands for.
inline std::optional<std::uint8_t> byte_of(std::string_view token) {
  if (token.size() != 6 || !token.starts_with("<0x") || !token.ends_with('>')) return std::nullopt;
  std::uint8_t byte = 0;
  if (std::from_chars(&token[3], &token[5], byte, 16).ptr != &token[5]) return std::nullopt;
  return byte;
}

/// Recipes add <blk> and <sos/eos> as ordinary symbols. No normalised text has a run of spaces, and no transcript
/// should get a control character.
inline bool is_control_token(std::string_view token) {
  if (const auto byte = byte_of(token)) return *byte == ' ' || (*byte < 0x80 && is_control(*byte));
  return is_control_name(token) || token == "<sos/eos>" || (token != " " && trimmed(token).empty());
}

}  // namespace tensorlab::detail::subwords
