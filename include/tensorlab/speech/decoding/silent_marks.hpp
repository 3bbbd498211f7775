// The tokens that take no time, because nobody says them.
#pragma once

#include <string_view>

#include "tensorlab/io/unicode.hpp"

namespace tensorlab::detail {

/// Whether a token only adds punctuation to the word before it. Unicode counts some spoken signs as punctuation too.
inline bool is_silent_mark(std::string_view spelling) {
  return !spelling.empty() && is_all_punctuation(spelling) && spelling.find_first_of("%&/@#") == std::string_view::npos;
}

}  // namespace tensorlab::detail
