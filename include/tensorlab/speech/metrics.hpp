// Word and character error rates.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <string_view>
#include <utility>
#include <vector>

#include "tensorlab/speech/tokens.hpp"

namespace tensorlab::speech {

/// The fewest substitutions, insertions and deletions that turn one sequence into the other.
template <class Sequence>
std::int64_t edit_distance(const Sequence& a, const Sequence& b) {
  std::vector<std::int64_t> row(std::size(b) + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const auto& item : a) {
    std::int64_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::int64_t substituted = diagonal + (item == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({substituted, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

/// Totals over a corpus, so that each word weighs the same, not each utterance.
struct ErrorRates {
  std::int64_t utterances = 0;
  std::int64_t words = 0;  ///< In the references.
  std::int64_t word_errors = 0;
  std::int64_t chars = 0;  ///< In the references, the spaces between words included.
  std::int64_t char_errors = 0;

  /// Both texts are normalised first.
  void add(std::string_view reference, std::string_view hypothesis) {
    const auto count = [&](TokenKind kind, std::int64_t& total, std::int64_t& errors) {
      const auto expected = tokenize(reference, kind);
      total += std::ssize(expected);
      errors += edit_distance(expected, tokenize(hypothesis, kind));
    };
    count(TokenKind::words, words, word_errors);
    count(TokenKind::chars, chars, char_errors);
    ++utterances;
  }

  /// Fractions, which insertions can take above 1. If all references are empty, the number of insertions.
  [[nodiscard]] double wer() const { return static_cast<double>(word_errors) / std::max<std::int64_t>(words, 1); }
  [[nodiscard]] double cer() const { return static_cast<double>(char_errors) / std::max<std::int64_t>(chars, 1); }
};

}  // namespace tensorlab::speech
