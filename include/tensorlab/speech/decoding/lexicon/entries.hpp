// What a Lexicon holds.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace tensorlab::detail {

struct LexiconEntry {
  std::int32_t word;
  std::int32_t begin, end;  ///< Its part of `LexiconEntries::sequences`.
  float probability;
};

/// Words and tokens are numbered in the order in which the file first has them.
struct LexiconEntries {
  std::vector<std::string> words;
  std::vector<std::string> tokens;
  std::vector<std::int32_t> sequences;
  std::vector<LexiconEntry> all;

  [[nodiscard]] std::span<const std::int32_t> tokens_of(const LexiconEntry& entry) const {
    return {sequences.data() + entry.begin, sequences.data() + entry.end};
  }
};

}  // namespace tensorlab::detail
