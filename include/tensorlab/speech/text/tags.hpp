// Tags in transcripts, such as [noise] and <unk>.
#pragma once

#include <cstdint>
#include <string_view>

#include "tensorlab/io/unicode.hpp"

namespace tensorlab::detail {

inline bool is_letter(std::int32_t value) {
  const utf8proc_category_t category = utf8proc_category(value);
  return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_ME && !is_unspaced_script(value);
}

/// The tag, such as "[noise]" or "<unk>", that starts at `at`; or nothing. One of several words must stand apart from
/// its neighbours, so that "x<y and z>w" has none.
inline std::string_view tag_at(std::string_view text, std::size_t at) {
  constexpr std::size_t longest = 64;
  if (text[at] != '[' && text[at] != '<') return {};
  const std::size_t last = text.substr(at, longest).find_first_of("[]<>", 1);
  if (last == std::string_view::npos || text[at + last] != (text[at] == '[' ? ']' : '>')) return {};
  const std::string_view name = text.substr(at + 1, last - 1), after = text.substr(at + last + 1);
  if (name.empty() || trimmed(name).size() != name.size()) return {};
  const bool touches_word = (at > 0 && is_letter(last_code_point(text.substr(0, at)).value)) ||
                            (!after.empty() && is_letter(first_code_point(after).value));
  return touches_word && name.find(' ') != std::string_view::npos ? std::string_view() : text.substr(at, last + 1);
}

inline bool is_tag(std::string_view token) { return !token.empty() && tag_at(token, 0).size() == token.size(); }

}  // namespace tensorlab::detail
