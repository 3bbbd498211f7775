// The words of a text, with their counts.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "tensorlab/speech/decoding/lm/ngram_tables.hpp"

namespace tensorlab::detail::kneser_ney {

using Word = std::uint32_t;

inline constexpr Word sentence_start = 0, sentence_end = 1, unknown_word = 2, first_word = 3;

/// The model's words, numbered from the most frequent on.
struct RankedWords {
  std::vector<Word> rank_of;  ///< For each id of the WordCounts.
  std::vector<std::string_view> spellings;
  Word kept = 0;  ///< The words from this one on are pruned.

  [[nodiscard]] Word size() const { return static_cast<Word>(spellings.size()); }
};

/// Numbers words in the order of their appearance.
class WordCounts {
 public:
  WordCounts() {
    for (const char* mark : {"<s>", "</s>", "<unk>"}) add(mark);
  }

  [[nodiscard]] std::optional<Word> find(std::string_view word) const { return table_.find(word); }

  /// The word must be new.
  Word add(std::string_view word) {
    if (2 * counts_.size() >= capacity_) {
      WordTable larger(capacity_ *= 2);
      for (Word id = 0; id < size(); ++id) larger.insert(table_[id]);
      table_ = std::move(larger);
    }
    table_.insert(word);
    letters_ += std::ssize(word);
    counts_.push_back(0);
    return size() - 1;
  }

  void count(Word id) { ++counts_[id]; }
  [[nodiscard]] std::int64_t count_of(Word id) const { return counts_[id]; }
  [[nodiscard]] Word size() const { return static_cast<Word>(counts_.size()); }
  /// The most that this takes, also while it grows, together with its RankedWords.
  [[nodiscard]] std::int64_t peak_bytes() const { return 80 * std::int64_t{size()} + 3 * letters_; }

  /// Words after the `most` frequent ones become <unk>, and those that occur `threshold` times or less are pruned.
  /// Ties go by spelling, so the order of the sentences does not matter.
  [[nodiscard]] RankedWords ranked(std::int64_t most, std::int64_t threshold) const {
    std::vector<Word> ids(size());
    std::iota(ids.begin(), ids.end(), 0);
    std::sort(ids.begin() + first_word, ids.end(), [this](Word a, Word b) {
      return counts_[a] != counts_[b] ? counts_[a] > counts_[b] : table_[a] < table_[b];
    });
    ids.resize(first_word + std::min<std::int64_t>(most, size() - first_word));
    RankedWords words{.rank_of = std::vector<Word>(size(), unknown_word)};
    words.spellings.reserve(ids.size());
    for (const Word id : ids) {
      words.rank_of[id] = words.size();
      words.spellings.push_back(table_[id]);
      if (id < first_word || counts_[id] > threshold) ++words.kept;
    }
    return words;
  }

 private:
  std::size_t capacity_ = 1024;
  WordTable table_{capacity_};
  std::vector<std::int64_t> counts_;
  std::int64_t letters_ = 0;
};

}  // namespace tensorlab::detail::kneser_ney
