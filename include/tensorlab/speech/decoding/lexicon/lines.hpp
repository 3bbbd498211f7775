// What the lines of pronunciation dictionaries look like, for all who read them.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "tensorlab/io/unicode.hpp"
#include "tensorlab/speech/decoding/lexicon/pinyin.hpp"
#include "tensorlab/speech/text/tags.hpp"

namespace tensorlab::detail {

/// Kaldi's "!SIL" and "<UNK>", Sphinx's "<sil>" and "++NOISE++", and the like stand for silence and noise.
inline bool is_filler(std::string_view word) {
  return is_tag(word) || word == "!SIL" || word == "!sil" || word == "|" ||
         (word.size() > 4 && word.starts_with("++") && word.ends_with("++"));
}

namespace lexicon_lines {

/// Of a trimmed line. CMUdict has the words ";SEMI-COLON" and "#SHARP-SIGN".
inline bool is_empty_or_comment(std::string_view line) {
  return line.empty() || line == "#" || line.starts_with(";;") || line.starts_with("##") || line.starts_with("# ");
}

/// Whether a line that starts with these two fields names the columns.
inline bool is_header(std::string_view first, std::string_view second) {
  constexpr auto words = std::to_array<std::string_view>({"word", "words", "grapheme", "graphemes", "orthography"});
  constexpr auto others =
      std::to_array<std::string_view>({"pronunciation", "pronunciations", "pron", "phones", "phonemes", "transcription",
                                       "ipa", "arpabet", "pinyin", "tokens", "spelling", "probability", "prob"});
  return std::ranges::count(words, lower_case(first)) > 0 && std::ranges::count(others, lower_case(second)) > 0;
}

inline bool is_numbered(std::string_view text, std::string_view before, std::string_view after) {
  return text.size() > before.size() + after.size() && text.starts_with(before) && text.ends_with(after) &&
         text.find_first_not_of("0123456789", before.size()) >= text.size() - after.size();
}

/// "READ" for "READ(2)".
inline std::string_view without_variant(std::string_view word) {
  const std::size_t bracket = word.rfind('(');
  const bool is_variant = bracket > 0 && bracket < word.size() && is_numbered(word.substr(bracket), "(", ")");
  return is_variant ? word.substr(0, bracket) : word;
}

inline bool is_chinese(std::string_view field) {
  bool all_han = !field.empty();
  for_each_code_point(field, [&](const CodePoint& point) { all_han = all_han && is_han(point.value); });
  return all_han;
}

/// Whether a line starts like ASRT's "ni3 你拟". The other way round, it would be a word and its pronunciation.
inline bool lists_characters(std::string_view first, std::string_view second) {
  return is_chinese(second) && read_syllable(first);
}

}  // namespace lexicon_lines
}  // namespace tensorlab::detail
