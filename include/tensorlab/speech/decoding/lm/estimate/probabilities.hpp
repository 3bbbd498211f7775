// Interpolated probabilities and back-off weights, from a walk down the tree of contexts.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <numbers>
#include <span>
#include <utility>
#include <vector>

#include "tensorlab/speech/decoding/lm/estimate/counts.hpp"

namespace tensorlab::detail::kneser_ney {

/// Minus the logarithm to base 10, in millionths: the digits that the ARPA file gets.
inline std::uint32_t cost_of(double probability) {
  return static_cast<std::uint32_t>(std::llrint(std::max(0.0, std::log(probability) * (-1e6 / std::numbers::ln10))));
}

/// The index of each vector is the order less 1.
struct StoredModel {
  /// For each context: the number of its words, its own words from the earliest on, and each word with its cost.
  std::vector<Spool> ngrams;
  /// The costs of the back-off weights, in the order of the tree. So those of n-grams that end in one word are
  /// together, and are in the same order as those n-grams are in `ngrams`. The top order has none.
  std::vector<Spool> backoffs;
  std::vector<std::vector<std::int64_t>> backoffs_by_word;  ///< How many there are for each last word.
};

class Interpolator {
 public:
  /// `counts` are those that a ContextCounter wrote.
  Interpolator(const RankedWords& words, std::span<const speech::NgramOrderReport> orders, std::span<Spool> counts,
               const std::filesystem::path& folder)
      : order_(static_cast<int>(orders.size())),
        uniform_(1.0 / (words.kept - 1)),  // <s> is never predicted
        orders_(orders),
        counts_(counts),
        probabilities_(std::size_t{words.kept} * order_),
        model_{make_spools(order_, folder), make_spools(order_ - 1, folder)} {
    entries_.reserve(words.kept);
    for (int n = 1; n < order_; ++n) model_.backoffs_by_word.emplace_back(words.kept);
  }

  StoredModel run() && {
    visit(0);
    for (Spool& spool : model_.ngrams) spool.flush();
    for (Spool& spool : model_.backoffs) spool.flush();
    return std::move(model_);
  }

 private:
  struct Entry {
    Word word;
    double discounted_count;
  };

  void visit(int length) {
    Spool& counts = counts_[length];
    double total = 0, freed = 0;
    entries_.clear();
    while (const auto word = static_cast<Word>(counts.get())) {
      const std::uint64_t count = counts.get();
      const double discount = count == 0 ? 0 : orders_[length].discounts[std::min<std::uint64_t>(count, 3) - 1];
      entries_.push_back({word, static_cast<double>(count) - discount});
      total += static_cast<double>(count);
      freed += discount;
    }
    // All that pruned n-grams would have had goes to the lower order too.
    const auto pruned = static_cast<double>(counts.get());
    const double scale = 1 / (total + pruned), backoff = (freed + pruned) * scale;
    const auto earliest = static_cast<Word>(counts.get());
    if (length > 0) {
      context_[length - 1] = earliest;
      model_.backoffs[length - 1].put_fixed(cost_of(backoff));
      ++model_.backoffs_by_word[length - 1][context_[0]];
    }
    if (!entries_.empty()) store_entries(length, scale, backoff);
    for (std::uint64_t children = counts.get(); children > 0; --children) visit(length + 1);
  }

  void store_entries(int length, double scale, double backoff) {
    Spool& ngrams = model_.ngrams[length];
    ngrams.put(entries_.size());
    for (int i = length - 1; i >= 0; --i) ngrams.put(context_[i]);
    for (const auto& [word, count] : entries_) {
      // The parent has every word that this context has, and has just stored their probabilities.
      double* probability = &probabilities_[std::size_t{word} * order_ + length];
      *probability = count * scale + backoff * (length == 0 ? uniform_ : probability[-1]);
      ngrams.put(word);
      ngrams.put(cost_of(*probability));
    }
  }

  int order_;
  double uniform_;
  std::span<const speech::NgramOrderReport> orders_;
  std::span<Spool> counts_;
  std::vector<double> probabilities_;  // of each word, after the open context of each length
  std::vector<Entry> entries_;
  Ngram context_{};
  StoredModel model_;
};

}  // namespace tensorlab::detail::kneser_ney
