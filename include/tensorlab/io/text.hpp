// Text files and Unicode, through iconv and utf8proc. Link with -lutf8proc.
#pragma once

#include <iconv.h>
#include <utf8proc.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/io/file.hpp"

namespace tensorlab {
namespace detail {

struct CodePoint {
  std::int32_t value = -1;  ///< Negative for bytes that are not UTF-8.
  std::string_view bytes;
};

inline CodePoint first_code_point(std::string_view text) {
  CodePoint point;
  const auto size =
      utf8proc_iterate(reinterpret_cast<const std::uint8_t*>(text.data()), std::ssize(text), &point.value);
  point.bytes = text.substr(0, std::max<std::int64_t>(size, 1));
  return point;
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

inline bool is_white_space(std::int32_t value) {
  const utf8proc_category_t category = utf8proc_category(value);
  return (value >= '\t' && value <= '\r') || category == UTF8PROC_CATEGORY_ZS || category == UTF8PROC_CATEGORY_ZL ||
         category == UTF8PROC_CATEGORY_ZP;
}

/// Unicode's composed form, NFC.
inline std::string composed(std::string_view text) {
  if (std::ranges::all_of(text, [](char byte) { return (byte & 0x80) == 0; })) return std::string(text);
  std::uint8_t* mapped = nullptr;
  const auto size =
      utf8proc_map(reinterpret_cast<const std::uint8_t*>(text.data()), std::ssize(text), &mapped, UTF8PROC_COMPOSE);
  const std::unique_ptr<void, void (*)(void*)> owner(mapped, std::free);
  if (size < 0) fail("text: ", utf8proc_errmsg(size));
  return {reinterpret_cast<const char*>(mapped), static_cast<std::size_t>(size)};
}

inline std::string_view trimmed(std::string_view text) {
  std::size_t begin = text.size();
  std::size_t end = 0;
  for_each_code_point(text, [&](const CodePoint& point) {
    if (is_white_space(point.value)) return;
    const std::size_t offset = point.bytes.data() - text.data();
    begin = std::min(begin, offset);
    end = offset + point.bytes.size();
  });
  return end == 0 ? std::string_view() : text.substr(begin, end - begin);
}

/// Removes the first line from `text`, and returns it without its LF, CRLF or CR.
inline std::string_view take_line(std::string_view& text) {
  const std::size_t end = std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; }) - text.begin();
  const std::string_view line = text.substr(0, end);
  text.remove_prefix(end);
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
  return line;
}

inline std::string utf16_to_utf8(const std::filesystem::path& path, std::string bytes) {
  iconv_t converter = ::iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) == -1) fail_with_errno(path, "convert UTF-16");
  const std::unique_ptr<void, int (*)(iconv_t)> owner(converter, ::iconv_close);
  std::string text(bytes.size() * 2, '\0');
  char* from = bytes.data();
  char* to = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  ::iconv(converter, &from, &unread, &to, &room);
  text.resize(text.size() - room);
  if (unread > 0) fail<FileError>(path, ':', std::ranges::count(text, '\n') + 1, ": damaged UTF-16 text");
  return text;
}

}  // namespace detail

namespace io {

/// A text file as valid UTF-8 without a byte-order mark. The file is UTF-8, or UTF-16 if its mark says so; anything
/// else is refused with its line.
inline std::string read_text(const std::filesystem::path& path) {
  std::string text = read_file(path);
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) text = detail::utf16_to_utf8(path, std::move(text));
  if (constexpr std::string_view mark = "\xEF\xBB\xBF"; text.starts_with(mark)) text.erase(0, mark.size());
  std::int64_t number = 1;
  for (std::string_view rest = text; !rest.empty(); ++number) {
    detail::for_each_code_point(detail::take_line(rest), [&](const detail::CodePoint& point) {
      if (point.value > 0) return;
      detail::fail<FileError>(path, ':', number,
                              point.value == 0 ? ": this has a zero byte" : ": this is not UTF-8 text",
                              "; save the file as UTF-8");
    });
  }
  return text;
}

}  // namespace io
}  // namespace tensorlab
