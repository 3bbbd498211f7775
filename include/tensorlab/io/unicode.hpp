// UTF-8 text as code points, through utf8proc. Link with -lutf8proc.
#pragma once

#if !__has_include(<utf8proc.h>)
#error "tensorlab needs utf8proc: apt install libutf8proc-dev, or conda install libutf8proc"
#endif

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>

#include "tensorlab/base/error.hpp"

namespace tensorlab::detail {

struct CodePoint {
  std::int32_t value = -1;  ///< Negative for bytes that are not UTF-8.
  std::string_view bytes;
};

inline bool is_ascii(std::string_view text) {
  char all = 0;
  for (const char byte : text) all |= byte;
  return (all & 0x80) == 0;
}

/// `text` must not be empty.
inline CodePoint first_code_point(std::string_view text) {
  if ((text[0] & 0x80) == 0) return {text[0], text.substr(0, 1)};
  CodePoint point;
  const auto size =
      utf8proc_iterate(reinterpret_cast<const std::uint8_t*>(text.data()), std::ssize(text), &point.value);
  point.bytes = text.substr(0, std::max<std::int64_t>(size, 1));
  return point;
}

inline CodePoint last_code_point(std::string_view text) {
  std::size_t start = text.size() - 1;
  while (start > 0 && (text[start] & 0xC0) == 0x80) --start;
  return first_code_point(text.substr(start));
}

/// Calls `f(CodePoint)` for each.
template <class F>
void for_each_code_point(std::string_view text, F&& f) {
  while (!text.empty()) {
    const CodePoint point = first_code_point(text);
    text.remove_prefix(point.bytes.size());
    f(point);
  }
}

/// Valid UTF-8 without a zero byte.
inline bool is_text(std::string_view text) {
  bool valid = text.find('\0') == std::string_view::npos;
  if (!is_ascii(text)) for_each_code_point(text, [&](const CodePoint& point) { valid = valid && point.value > 0; });
  return valid;
}

/// With U+FFFD for each byte that is not UTF-8, as file names can have.
inline std::string as_text(std::string_view bytes) {
  std::string text;
  for_each_code_point(bytes, [&](const CodePoint& point) { text += point.value < 0 ? "\xEF\xBF\xBD" : point.bytes; });
  return text;
}

/// What a terminal or a reader of rows would act on: control characters, line separators, and the overrides that
/// reverse the text after them.
inline bool is_control(std::int32_t value) {
  return value < 0x20 || (value >= 0x7F && value < 0xA0) || value == 0x2028 || value == 0x2029 || value == 0x202D ||
         value == 0x202E;
}

/// With escapes such as \n and \x1b in place of control characters and of bytes that are not UTF-8.
inline std::string printable(std::string_view bytes) {
  std::string text;
  for_each_code_point(bytes, [&](const CodePoint& point) {
    if (!is_control(point.value)) return void(text += point.bytes);
    if (const std::size_t at = std::string_view("\t\n\r").find(point.bytes); at != std::string_view::npos) {
      return void(text += {'\\', "tnr"[at]});
    }
    std::array<char, 12> escape{};
    const bool is_byte = point.bytes.size() == 1;
    std::snprintf(escape.data(), escape.size(), is_byte ? "\\x%02x" : "\\u%04x",
                  is_byte ? point.bytes[0] & 0xFF : point.value);
    text += escape.data();
  });
  return text;
}

inline void append_code_point(std::string& text, std::int32_t value) {
  std::uint8_t bytes[4];
  text.append(reinterpret_cast<const char*>(bytes), utf8proc_encode_char(value, bytes));
}

inline bool is_white_space(std::int32_t value) {
  if (value < 0x80) return value == ' ' || (value >= '\t' && value <= '\r');
  const utf8proc_category_t category = utf8proc_category(value);
  return category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP;
}

inline bool is_punctuation(std::int32_t value) {
  const utf8proc_category_t category = utf8proc_category(value);
  return category >= UTF8PROC_CATEGORY_PC && category <= UTF8PROC_CATEGORY_PO;
}

inline bool is_all_punctuation(std::string_view text) {
  bool all = true;
  for_each_code_point(text,
                      [&](const CodePoint& point) { all = all && point.value > 0 && is_punctuation(point.value); });
  return all;
}

/// Chinese characters and kana, which are written without spaces.
inline bool is_unspaced_script(std::int32_t value) {
  const auto within = [=](std::int32_t first, std::int32_t last) { return value >= first && value <= last; };
  return within(0x3005, 0x30FF) || within(0x3400, 0x9FFF) || within(0xF900, 0xFAFF) || within(0x20000, 0x3FFFF);
}

inline std::string in_normal_form(std::string_view text, int form) {
  if (is_ascii(text)) return std::string(text);
  std::uint8_t* mapped = nullptr;
  const auto size = utf8proc_map(reinterpret_cast<const std::uint8_t*>(text.data()), std::ssize(text), &mapped,
                                 static_cast<utf8proc_option_t>(form));
  const std::unique_ptr<void, void (*)(void*)> owner(mapped, std::free);
  if (size < 0) fail("text: ", utf8proc_errmsg(size));
  return {reinterpret_cast<const char*>(mapped), static_cast<std::size_t>(size)};
}

/// Unicode's NFC.
inline std::string composed(std::string_view text) { return in_normal_form(text, UTF8PROC_COMPOSE); }
/// Unicode's NFD.
inline std::string decomposed(std::string_view text) { return in_normal_form(text, UTF8PROC_DECOMPOSE); }

inline std::string lower_case(std::string_view text) {
  std::string result;
  for_each_code_point(text, [&](const CodePoint& point) {
    point.value < 0 ? void(result += point.bytes) : append_code_point(result, utf8proc_tolower(point.value));
  });
  return result;
}

inline std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_white_space(first_code_point(text).value)) {
    text.remove_prefix(first_code_point(text).bytes.size());
  }
  while (!text.empty() && is_white_space(last_code_point(text).value)) {
    text.remove_suffix(last_code_point(text).bytes.size());
  }
  return text;
}

/// Removes the first run of other characters than spaces and tabs from `text`, and returns it.
inline std::string_view take_field(std::string_view& text) {
  const auto is_gap = [](char c) { return c == ' ' || c == '\t'; };
  const auto begin = std::ranges::find_if_not(text, is_gap);
  const auto end = std::find_if(begin, text.end(), is_gap);
  const std::string_view field(begin, end);
  text = {end, text.end()};
  return field;
}

/// A user's text in quotes for a message, cut if it is long.
inline std::string in_quotes(std::string_view text) {
  constexpr std::size_t most = 60;
  if (text.size() <= most) return message('\'', text, '\'');
  std::size_t end = most;
  while (end > 0 && (text[end] & 0xC0) == 0x80) --end;
  return message('\'', text.substr(0, end), "...'");
}

}  // namespace tensorlab::detail
