// The ways to write a syllable of pinyin: lv3, lu:3, lǚ and LÜ3 are one.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/io/unicode.hpp"
#include "tensorlab/speech/decoding/lexicon/entries.hpp"

namespace tensorlab::detail {

inline constexpr int neutral_tone = 5;

inline bool is_han(std::int32_t value) { return value == 0x3007 || (value >= 0x3400 && is_unspaced_script(value)); }

struct PinyinLetter {
  char letter;                 ///< In lower case, with v for ü, and ? for one that pinyin lacks.
  int tone = 0;                ///< Of a mark on it, or of a digit after it; 0 for neither.
  bool ends_syllable = false;  ///< A digit, an apostrophe or a hyphen follows.
};

struct Syllable {
  std::string letters;
  int tone = 0;  ///< 0 if it is not written.
};

/// The letter or digit that a character is made of, in lower case, and then its accents. Full-width forms become plain.
inline std::string pinyin_parts(std::string_view text) {
  if (text.empty()) return {};
  const CodePoint point = first_code_point(text);
  if (point.value == 0x251) return "a";  // the ɑ and ɡ of schoolbooks
  if (point.value == 0x261) return "g";
  if (point.value == 0x2019) return "'";
  return lower_case(in_normal_form(point.bytes, UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT));
}

inline void add_accent(PinyinLetter& letter, std::int32_t accent) {
  switch (accent) {
    case 0x304:
      letter.tone = 1;
      break;
    case 0x301:
      letter.tone = 2;
      break;
    case 0x306:  // a breve often stands in for the caron
    case 0x30C:
      letter.tone = 3;
      break;
    case 0x300:
      letter.tone = 4;
      break;
    case 0x302:
      letter.letter = letter.letter == 'e' ? 'e' : '?';
      break;
    case 0x308:
      letter.letter = letter.letter == 'u' ? 'v' : '?';
      break;
    default:
      letter.letter = '?';
  }
}

/// Removes the run of Latin letters that `text` starts with, and the tones and apostrophes among them. A digit above
/// `highest_tone`, or one of several, is a number and ends the run.
inline std::vector<PinyinLetter> take_pinyin(std::string_view& text, int highest_tone) {
  const auto is_latin = [](std::string_view parts) { return !parts.empty() && parts[0] >= 'a' && parts[0] <= 'z'; };
  const auto is_digit = [](std::string_view parts) { return parts.size() == 1 && parts[0] >= '0' && parts[0] <= '9'; };
  std::vector<PinyinLetter> run;
  while (!text.empty()) {
    const std::string_view rest = text.substr(first_code_point(text).bytes.size());
    const std::string parts = pinyin_parts(text);
    const bool is_open = !run.empty() && !run.back().ends_syllable;
    const std::int32_t value = parts.empty() ? 0 : first_code_point(parts).value;
    if (is_latin(parts)) {
      run.push_back({parts[0]});
      for_each_code_point(parts.substr(1), [&](const CodePoint& accent) { add_accent(run.back(), accent.value); });
    } else if (is_open && value >= 0x300 && value < 0x370) {
      add_accent(run.back(), value);
    } else if (is_open && is_digit(parts) && value - '0' <= highest_tone && !is_digit(pinyin_parts(rest))) {
      run.back().tone = value == '0' ? neutral_tone : value - '0';
      run.back().ends_syllable = true;
    } else if (!run.empty() && (parts == "'" || parts == "-") && is_latin(pinyin_parts(rest))) {
      run.back().ends_syllable = true;
    } else if (is_open && text[0] == ':' && run.size() > 1 && run.back().letter == 'u' && run.back().tone == 0 &&
               (run.end()[-2].letter == 'l' || run.end()[-2].letter == 'n' || is_digit(pinyin_parts(rest)))) {
      run.back().letter = 'v';
    } else {
      break;
    }
    text = rest;
  }
  return run;
}

/// Nothing if the letters cannot be one syllable, by their tones and apostrophes.
inline std::optional<Syllable> syllable_of(std::span<const PinyinLetter> letters) {
  Syllable syllable;
  for (const PinyinLetter& letter : letters) {
    if (letter.ends_syllable && &letter != &letters.back()) return std::nullopt;
    if (letter.tone != 0 && syllable.tone != 0) return std::nullopt;
    syllable.tone = std::max(syllable.tone, letter.tone);
    syllable.letters += letter.letter;
  }
  // The dots are left out where u is impossible.
  std::string& text = syllable.letters;
  if (text.size() > 1 && text[1] == 'v' && std::string_view("jqxy").find(text[0]) != std::string_view::npos)
    text[1] = 'u';
  if (text == "lue" || text == "nue") text[1] = 'v';
  return syllable;
}

/// Nothing if the token is more or less than a syllable. Other romanisations have up to nine tones.
inline std::optional<Syllable> read_syllable(std::string_view token) {
  const std::vector<PinyinLetter> letters = take_pinyin(token, 9);
  return letters.empty() || !token.empty() ? std::nullopt : syllable_of(letters);
}

/// Whether most words are Chinese, and most tokens syllables or parts of them.
inline bool is_pinyin(const LexiconEntries& lexicon) {
  std::size_t chinese = 0, japanese = 0, syllables = 0;
  for (const std::string& word : lexicon.words) {
    const std::int32_t last = last_code_point(word).value;
    chinese += is_han(last) ? 1 : 0;
    japanese += is_unspaced_script(last) && !is_han(last) ? 1 : 0;
  }
  if (2 * chinese <= lexicon.words.size() || 20 * japanese > chinese) return false;
  for (const std::string& token : lexicon.tokens) syllables += read_syllable(token) ? 1 : 0;
  return 2 * syllables > lexicon.tokens.size();
}

/// The syllable of each token, with no letters for one that is none. Where some have a tone, the others are neutral.
inline std::vector<Syllable> syllables_of(std::span<const std::string> tokens) {
  std::vector<Syllable> syllables;
  for (const std::string& token : tokens) syllables.push_back(read_syllable(token).value_or(Syllable()));
  if (std::ranges::any_of(syllables, &Syllable::tone)) {
    for (Syllable& syllable : syllables) syllable.tone = syllable.tone == 0 ? neutral_tone : syllable.tone;
  }
  return syllables;
}

}  // namespace tensorlab::detail
