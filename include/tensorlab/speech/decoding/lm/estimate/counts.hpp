// Kneser-Ney's counts of all orders, from one pass over the sorted n-grams of the top order.
//
// Contexts form a tree, in which a context's parent lacks its earliest word: "b" is the parent of "a b". The sorted
// n-grams walk that tree depth first, so only one context of each length is open at a time.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "tensorlab/speech/decoding/lm/estimate/options.hpp"
#include "tensorlab/speech/decoding/lm/estimate/sorter.hpp"

namespace tensorlab::detail::kneser_ney {

/// Chen and Goodman's estimate from the numbers of n-grams with a count of 1, 2, 3 and 4.
inline void set_discounts(speech::NgramOrderReport& order, std::span<const std::int64_t, 4> n) {
  order.used_fallback = n[0] == 0 || n[1] == 0 || n[2] == 0;
  for (int i = 0; i < 3 && !order.used_fallback; ++i) {
    const double y = static_cast<double>(n[0]) / static_cast<double>(n[0] + 2 * n[1]);
    order.discounts[i] = (i + 1) - (i + 2) * y * static_cast<double>(n[i + 1]) / static_cast<double>(n[i]);
    // A discount of 0 would leave some contexts no probability for the words that they were not seen with.
    order.used_fallback = order.discounts[i] < 1e-6;
  }
  if (order.used_fallback) order.discounts = {0.5, 1, 1.5};
}

/// Writes each context that is not pruned to the spool of its length: its words with their counts, <s> as the end of
/// that list, the sum of the pruned counts, its earliest word, and the number of its children.
class ContextCounter {
 public:
  static constexpr std::int64_t bytes_per_word_and_order = 20;

  /// There is a threshold and a spool for each order.
  ContextCounter(const RankedWords& words, std::span<const std::int64_t> thresholds, std::span<Spool> spools)
      : order_(static_cast<int>(spools.size())),
        kept_words_(words.kept),
        thresholds_(thresholds),
        spools_(spools),
        cells_(std::size_t{words.size()} * order_),
        levels_(order_),
        reports_(order_) {
    for (Level& level : levels_) level.words.reserve(words.size());
    for (Word word = sentence_end; word < words.size(); ++word) levels_[0].words.push_back(word);
    reports_[0].ngrams = 1;  // <s>
  }

  void add(const Ngram& ngram) {
    int shared = 0;
    while (shared < depth_ && context_[shared] == ngram[shared]) ++shared;
    while (depth_ > shared) close(depth_--);
    for (; !is_leaf(depth_); ++depth_) context_[depth_] = ngram[depth_];
    add_to(depth_, ngram[order_ - 1], 1);
  }

  std::vector<speech::NgramOrderReport> finish() && {
    while (depth_ >= 0) close(depth_--);
    for (int n = 0; n < order_; ++n) {
      spools_[n].flush();
      set_discounts(reports_[n], levels_[n].with_count);
    }
    return std::move(reports_);
  }

 private:
  /// Of one word after the open context of one length.
  struct Cell {
    std::int64_t occurrences = 0;
    /// In a leaf, the occurrences. Otherwise, the number of different words before the n-gram.
    std::int64_t count = 0;
  };

  struct Level {
    std::vector<Word> words;  // whose cells are in use
    std::int64_t occurrences = 0;
    std::int64_t children = 0;
    std::array<std::int64_t, 4> with_count{};
  };

  [[nodiscard]] bool is_leaf(int length) const {
    return length == order_ - 1 || (length > 0 && context_[length - 1] == sentence_start);
  }

  Cell& cell_of(int length, Word word) { return cells_[std::size_t{word} * order_ + length]; }

  void add_to(int length, Word word, std::int64_t occurrences) {
    Cell& cell = cell_of(length, word);
    if (cell.count++ == 0 && length > 0) levels_[length].words.push_back(word);
    cell.occurrences += occurrences;
    levels_[length].occurrences += occurrences;
  }

  void close(int length) {
    Level& level = levels_[length];
    Spool& spool = spools_[length];
    std::int64_t pruned_sum = 0;
    for (const Word word : level.words) {
      const Cell cell = std::exchange(cell_of(length, word), {});
      if (cell.count >= 1 && cell.count <= 4) ++level.with_count[cell.count - 1];
      if (length > 0) add_to(length - 1, word, cell.occurrences);
      if (length == 0 ? word < kept_words_ : cell.occurrences > thresholds_[length]) {
        spool.put(word);
        spool.put(cell.count);
        ++reports_[length].ngrams;
      } else {
        pruned_sum += cell.count;
        ++reports_[length].pruned;
      }
    }
    // The thresholds never decrease, so nothing has been written for a context that is pruned.
    if (length == 0 || level.occurrences > thresholds_[length - 1]) {
      spool.put(sentence_start);
      spool.put(pruned_sum);
      spool.put(length == 0 ? 0 : context_[length - 1]);
      spool.put(level.children);
      if (length > 0) ++levels_[length - 1].children;
    }
    level.words.clear();
    level.occurrences = level.children = 0;
  }

  int order_;
  Word kept_words_;
  std::span<const std::int64_t> thresholds_;
  std::span<Spool> spools_;
  std::vector<Cell> cells_;
  std::vector<Level> levels_;
  std::vector<speech::NgramOrderReport> reports_;
  Ngram context_{};
  int depth_ = 0;
};

}  // namespace tensorlab::detail::kneser_ney
