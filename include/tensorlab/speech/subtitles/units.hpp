// Cuts words into the units between which a subtitle can be broken.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensorlab/speech/metrics.hpp"
#include "tensorlab/speech/text/markup.hpp"
#include "tensorlab/speech/word.hpp"

namespace tensorlab::detail::subtitles {

/// In seconds. Beyond this, a time is a mistake.
inline constexpr double latest_time = 1e9;

/// A word, or one character of a script without spaces.
struct Unit {
  std::string text;
  double begin = 0, end = 0;
  bool follows_space = false;
  bool starts_word = true;           ///< Otherwise it is a later part of the same `Word`.
  std::int64_t left = 0, right = 0;  ///< Its columns, if all units stood on one line.
};

/// Chinese and Japanese, with their punctuation; Thai, Lao and Tibetan; Burmese; Khmer.
inline bool lacks_spaces(std::int32_t value) {
  const auto within = [=](std::int32_t first, std::int32_t last) { return value >= first && value <= last; };
  return is_unspaced_script(value) || within(0x3001, 0x3002) || (within(0xFF01, 0xFF65) && is_punctuation(value)) ||
         within(0xE00, 0xFFF) || within(0x1000, 0x109F) || within(0x1780, 0x17FF);
}

/// What may be markup counts twice, since SubRip gets its full-width form.
inline std::int64_t columns_of(std::string_view text) {
  const auto is_markup = [](char c) { return std::string_view("<>{}&\\").find(c) != std::string_view::npos; };
  return display_width(text) + std::ranges::count_if(text, is_markup);
}

/// Cuts at spaces, and between the graphemes of scripts without spaces. The parts share the word's time evenly.
inline void append_units(const speech::Word& word, std::string_view text, bool after_space, std::vector<Unit>& units) {
  const std::size_t first = units.size();
  std::int32_t previous = -1, grapheme_state = 0;
  for_each_code_point(text, [&](const CodePoint& point) {
    const bool starts_grapheme =
        previous < 0 || utf8proc_grapheme_break_stateful(previous, point.value, &grapheme_state);
    const bool is_cut =
        previous < 0 || previous == ' ' || (starts_grapheme && (lacks_spaces(previous) || lacks_spaces(point.value)));
    if (point.value != ' ') {
      if (is_cut) units.push_back({{}, 0, 0, previous < 0 ? after_space : previous == ' ', previous < 0, 0, 0});
      units.back().text += point.bytes;
    }
    previous = point.value;
  });
  // Words that are out of order keep their order, and lose their times.
  const double begin = std::max(word.begin, first > 0 ? units[first - 1].begin : 0);
  const double step = std::max(word.end - begin, 0.0) / static_cast<double>(units.size() - first);
  for (std::size_t i = first; i < units.size(); ++i) {
    Unit& unit = units[i];
    unit.begin = begin + step * static_cast<double>(i - first);
    unit.end = unit.begin + step;
    unit.left = i > 0 ? units[i - 1].right + (unit.follows_space ? 1 : 0) : 0;
    unit.right = unit.left + columns_of(unit.text);
  }
}

/// Control characters are left out. The units' starts never decrease.
inline std::vector<Unit> units_of(std::span<const speech::Word> words) {
  std::vector<Unit> units;
  bool after_space = false;
  for (const speech::Word& word : words) {
    if (!(std::abs(word.begin) <= latest_time && std::abs(word.end) <= latest_time)) {
      fail("subtitles: the word ", printable(in_quotes(word.text)), " has the impossible times ", word.begin, " to ",
           word.end, " s");
    }
    const std::string text = speech::TextNormalizer{}(with_controls_dropped(word.text));
    after_space = after_space || word.follows_space;
    if (!text.empty()) append_units(word, text, std::exchange(after_space, false), units);
  }
  return units;
}

}  // namespace tensorlab::detail::subtitles
