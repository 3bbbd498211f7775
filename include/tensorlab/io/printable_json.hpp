// JSON that is safe to print on a terminal.
#pragma once

#include <array>
#include <cstdio>
#include <string>

#include "tensorlab/io/json.hpp"
#include "tensorlab/io/unicode.hpp"

namespace tensorlab::detail {

/// One line of valid UTF-8. RapidJSON escapes only the control characters below the space, so this escapes the others.
inline std::string printable_json(const Json& json) {
  std::string text;
  for_each_code_point(as_text(json.string()), [&](const CodePoint& point) {
    if (!is_control(point.value)) return void(text += point.bytes);
    std::array<char, 12> escape{};
    std::snprintf(escape.data(), escape.size(), "\\u%04x", point.value);
    text += escape.data();
  });
  return text;
}

}  // namespace tensorlab::detail
