// Text in columns.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"

namespace tensorlab::detail {

/// The first `left_columns` are aligned to the left, and the others to the right. Each line ends in a newline.
std::string text_table(const std::vector<std::vector<std::string>>& rows, std::size_t left_columns);

#if !defined(TENSORLAB_PREBUILT)
TENSORLAB_COMPILED std::string text_table(const std::vector<std::vector<std::string>>& rows, std::size_t left_columns) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string gap(widths[i] - row[i].size(), ' ');
      line += (i < left_columns ? row[i] + gap : gap + row[i]) + "  ";
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}
#endif

}  // namespace tensorlab::detail
