// Word and character error rates, and the edits behind them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/speech/tokens.hpp"

namespace tensorlab {
namespace speech {

/// One step from a reference to a hypothesis.
enum class Edit : std::uint8_t { match, substitution, insertion, deletion };

/// What turns references into hypotheses.
struct EditCounts {
  std::int64_t reference = 0;  ///< The tokens in the references.
  std::int64_t substitutions = 0;
  std::int64_t insertions = 0;
  std::int64_t deletions = 0;

  [[nodiscard]] std::int64_t errors() const { return substitutions + insertions + deletions; }
  /// A fraction, which insertions can take above 1. If all references are empty, the number of insertions.
  [[nodiscard]] double rate() const { return static_cast<double>(errors()) / std::max<std::int64_t>(reference, 1); }

  EditCounts& operator+=(const EditCounts& other) {
    reference += other.reference;
    substitutions += other.substitutions;
    insertions += other.insertions;
    deletions += other.deletions;
    return *this;
  }
  friend bool operator==(const EditCounts&, const EditCounts&) = default;
};

}  // namespace speech

namespace detail {

/// Levenshtein's recursion in one row of memory. Of equally short ways it takes one with the most matches. It tells
/// `record` the last edit of the best way to each pair of prefixes that are not empty, row by row.
template <class Sequence, class Record>
speech::EditCounts cheapest_edits(const Sequence& reference, const Sequence& hypothesis, const Record& record) {
  using speech::Edit;
  // The edits are in the high half of a cost, and the substitutions among them in the low half.
  constexpr std::int64_t edit = std::int64_t{1} << 32;
  std::vector<std::int64_t> row(std::size(hypothesis) + 1);
  for (std::size_t j = 1; j < row.size(); ++j) row[j] = row[j - 1] + edit;
  for (const auto& item : reference) {
    std::int64_t diagonal = std::exchange(row[0], row[0] + edit);
    for (std::size_t j = 1; j < row.size(); ++j) {
      const bool matches = item == hypothesis[j - 1];
      const std::int64_t paired = diagonal + (matches ? 0 : edit + 1), deleted = row[j] + edit;
      const std::int64_t best = std::min({paired, deleted, row[j - 1] + edit});
      record(best == paired ? (matches ? Edit::match : Edit::substitution)
                            : (best == deleted ? Edit::deletion : Edit::insertion));
      diagonal = std::exchange(row[j], best);
    }
  }
  const std::int64_t substitutions = row.back() % edit, unpaired = row.back() / edit - substitutions;
  const std::int64_t surplus = std::ssize(hypothesis) - std::ssize(reference);
  return {std::ssize(reference), substitutions, (unpaired + surplus) / 2, (unpaired - surplus) / 2};
}

/// Chinese, Japanese, Thai, Lao, Burmese and Khmer with their punctuation, where a space between words is optional.
inline bool is_scored_by_character(std::int32_t value) {
  const auto within = [=](std::int32_t first, std::int32_t last) { return value >= first && value <= last; };
  return is_unspaced_script(value) || within(0x0E00, 0x0EFF) || within(0x1000, 0x109F) || within(0x1780, 0x17FF) ||
         within(0x3001, 0x3004) || within(0xFF66, 0xFF9F) || (within(0xFF01, 0xFF65) && is_punctuation(value));
}

/// The words or characters of a normalised text. In those scripts each character is a word, and a space beside one
/// is nothing: "我 用 iPhone" and "我用iPhone" both have three words and eight characters.
inline std::vector<std::string> scored_tokens(std::string_view text, speech::TokenKind unit) {
  const bool wants_chars = unit == speech::TokenKind::chars;
  std::vector<std::string> tokens;
  bool after_space = false, after_boundary = true;
  for_each_code_point(text, [&](const CodePoint& point) {
    if (point.value == ' ') return void(after_space = true);
    const bool stands_alone = is_scored_by_character(point.value), at_boundary = stands_alone || after_boundary;
    if (wants_chars && after_space && !at_boundary) tokens.emplace_back(" ");
    if (wants_chars || after_space || at_boundary) tokens.emplace_back();
    tokens.back() += point.bytes;
    after_space = false;
    after_boundary = stands_alone;
  });
  return tokens;
}

inline int display_width(std::string_view text) {
  int width = 0;
  for_each_code_point(text, [&](const CodePoint& point) { width += utf8proc_charwidth(point.value); });
  return width;
}

}  // namespace detail

namespace speech {

/// The fewest substitutions, insertions and deletions that turn `reference` into `hypothesis`.
template <class Sequence>
EditCounts count_edits(const Sequence& reference, const Sequence& hypothesis) {
  return detail::cheapest_edits(reference, hypothesis, [](Edit /*last*/) {});
}

/// The edits in order, matches included. It takes a byte for each pair of tokens.
template <class Sequence>
std::vector<Edit> list_edits(const Sequence& reference, const Sequence& hypothesis) {
  std::vector<Edit> table, edits;
  table.reserve(std::size(reference) * std::size(hypothesis));
  detail::cheapest_edits(reference, hypothesis, [&](Edit last) { table.push_back(last); });
  for (std::size_t i = std::size(reference), j = std::size(hypothesis); i + j > 0;) {
    edits.push_back(i == 0   ? Edit::insertion
                    : j == 0 ? Edit::deletion
                             : table[(i - 1) * std::size(hypothesis) + j - 1]);
    i -= edits.back() == Edit::insertion ? 0 : 1;
    j -= edits.back() == Edit::deletion ? 0 : 1;
  }
  std::ranges::reverse(edits);
  return edits;
}

/// Lines for a terminal, with each token of the reference above the one that was heard, and S, I or D under errors.
std::string side_by_side(const std::vector<std::string>& reference, const std::vector<std::string>& hypothesis);

/// Totals over a corpus, so that each word weighs the same, not each utterance. In scripts that are written without
/// spaces, such as Chinese and Japanese, each character counts as a word, and spaces do not count.
struct ErrorRates {
  std::int64_t utterances = 0;
  EditCounts words;
  EditCounts chars;           ///< The spaces between words included.
  std::int64_t unspaced = 0;  ///< The characters of such scripts in the references.

  void add(std::string_view reference, std::string_view hypothesis, const TextNormalizer& normalizer = {});
  /// Internal: the same for texts that are normalised.
  void add_normalized(std::string_view said, std::string_view heard);

  ErrorRates& operator+=(const ErrorRates& other) {
    utterances += other.utterances;
    words += other.words;
    chars += other.chars;
    unspaced += other.unspaced;
    return *this;
  }

  [[nodiscard]] double wer() const { return words.rate(); }
  [[nodiscard]] double cer() const { return chars.rate(); }
  /// Whether most of the references are written without spaces, so that CER is the figure to show first.
  [[nodiscard]] bool leads_with_cer() const { return 2 * unspaced > words.reference; }
};

#if !defined(TENSORLAB_PREBUILT_SPEECH)
TENSORLAB_COMPILED std::string side_by_side(const std::vector<std::string>& reference,
                                            const std::vector<std::string>& hypothesis) {
  constexpr int line_width = 100;
  std::string text, said, heard, marks;
  const auto end_line = [&] {
    for (std::string* line : {&said, &heard, &marks}) line->erase(line->find_last_not_of(' ') + 1);
    text += detail::message("  said: ", said, "\n  heard:", heard, marks.empty() ? "" : "\n        ", marks, '\n');
    said = heard = marks = "";
  };
  std::size_t i = 0, j = 0;
  for (const Edit edit : list_edits(reference, hypothesis)) {
    const std::string above = edit == Edit::insertion ? "*" : detail::printable(reference[i++]);
    const std::string below = edit == Edit::deletion ? "*" : detail::printable(hypothesis[j++]);
    const int width = std::max({detail::display_width(above), detail::display_width(below), 1});
    if (!marks.empty() && std::ssize(marks) + width > line_width) end_line();
    const auto add = [&](std::string& line, const std::string& token) {
      line.append(" ").append(token).append(width - detail::display_width(token), ' ');
    };
    add(said, above);
    add(heard, below);
    add(marks, {" SID"[static_cast<int>(edit)]});
  }
  end_line();
  return text;
}

TENSORLAB_COMPILED void ErrorRates::add(std::string_view reference, std::string_view hypothesis,
                                        const TextNormalizer& normalizer) {
  const auto [said, heard] = normalizer.for_scoring(reference, hypothesis);
  add_normalized(said, heard);
}

TENSORLAB_COMPILED void ErrorRates::add_normalized(std::string_view said, std::string_view heard) {
  const auto count = [&](TokenKind kind) {
    // An hour has billions of pairs of characters, and numbers compare much faster than strings.
    std::unordered_map<std::string, int> ids;
    const auto numbered = [&](std::string_view text) {
      std::vector<int> numbers;
      for (std::string& token : detail::scored_tokens(text, kind)) {
        numbers.push_back(ids.try_emplace(std::move(token), static_cast<int>(ids.size())).first->second);
      }
      return numbers;
    };
    return count_edits(numbered(said), numbered(heard));
  };
  *this += {1, count(TokenKind::words), count(TokenKind::chars)};
  detail::for_each_code_point(said, [this](const detail::CodePoint& point) {
    if (detail::is_scored_by_character(point.value)) ++unspaced;
  });
}
#endif

}  // namespace speech
}  // namespace tensorlab
