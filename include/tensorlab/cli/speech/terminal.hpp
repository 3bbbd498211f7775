// Lines for stdout and stderr. Paths and transcripts may hold control characters, which must stay text there.
#pragma once

#include <iostream>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/distributed/transport.hpp"
#include "tensorlab/io/unicode.hpp"

namespace tensorlab::detail::cli {

/// For reports and JSON, in which the library has escaped what came from the user.
inline void print(const std::string& text) { std::cout << text << '\n' << std::flush; }

inline void print_row(std::vector<std::string> fields, const std::vector<std::string>& more = {}) {
  fields.insert(fields.end(), more.begin(), more.end());
  std::string row;
  for (const std::string& field : fields) row += printable(field) + '\t';
  row.pop_back();
  print(row);
}

/// A message of several lines indents all but its first.
inline void say(std::string_view lines) {
  std::string text;
  for (std::size_t end = 0; (end = lines.find("\n  ")) != std::string_view::npos; lines.remove_prefix(end + 1)) {
    text += printable(lines.substr(0, end)) + '\n';
  }
  std::cerr << text + printable(lines) + '\n';
}

inline bool is_first_rank() { return job_place().rank == 0; }

/// "rank 1: " in a job, and otherwise nothing.
inline std::string rank_prefix() { return job_place().size > 1 ? message("rank ", job_place().rank, ": ") : ""; }

/// Of a job's ranks, the first speaks for all.
inline void say_once(const std::string& line) {
  if (is_first_rank()) say(printable(line));
}

}  // namespace tensorlab::detail::cli
