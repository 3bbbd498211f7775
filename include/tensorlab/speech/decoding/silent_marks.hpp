// The tokens that take no time, because nobody says them.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "tensorlab/io/unicode.hpp"

namespace tensorlab::detail {

/// Whether a token only adds punctuation to the word before it. Unicode counts some spoken signs as punctuation too.
inline bool is_silent_mark(std::string_view spelling) {
  constexpr std::array spoken{"%", "&", "/", "@", "#", "％", "＆", "٪", "‰", "§"};
  const auto is_there = [&](const char* sign) { return spelling.find(sign) != std::string_view::npos; };
  return !spelling.empty() && is_all_punctuation(spelling) && std::ranges::none_of(spoken, is_there);
}

}  // namespace tensorlab::detail
