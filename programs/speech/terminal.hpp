// Lines for stdout and stderr. Paths and transcripts may hold control characters, which must stay text there.
#pragma once

#include <iostream>
#include <string>
#include <string_view>
#include <tensorlab/io/unicode.hpp>
#include <vector>

/// For reports and JSON, in which the library has escaped what came from the user.
inline void print(const std::string& text) { std::cout << text << '\n' << std::flush; }

inline void print_row(std::vector<std::string> fields, const std::vector<std::string>& more = {}) {
  fields.insert(fields.end(), more.begin(), more.end());
  std::string row;
  for (const std::string& field : fields) row += tensorlab::detail::printable(field) + '\t';
  row.pop_back();
  print(row);
}

/// A message of several lines indents all but its first.
inline void say(std::string_view message) {
  std::string text;
  for (std::size_t end = 0; (end = message.find("\n  ")) != std::string_view::npos; message.remove_prefix(end + 1)) {
    text += tensorlab::detail::printable(message.substr(0, end)) + '\n';
  }
  std::cerr << text + tensorlab::detail::printable(message) + '\n';
}
