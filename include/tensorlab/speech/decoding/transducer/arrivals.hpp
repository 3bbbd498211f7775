// The prefixes of a transducer's beam search that wait for one frame.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <vector>

#include "tensorlab/speech/alignment.hpp"
#include "tensorlab/speech/decoding/ctc/search_rules.hpp"
#include "tensorlab/speech/decoding/lexicon/storage.hpp"
#include "tensorlab/speech/decoding/transducer/predictions.hpp"

namespace tensorlab::detail {

struct TransducerPrefix {
  using Tokens = SharedLists<speech::TokenSpan>;
  using Words = SharedLists<LmScorer::Word>;

  std::uint64_t labels = 0;                        // a hash of them all
  Predictions::Key seen = Predictions::no_labels;  // by the predictor
  Predictions::Key seen_before = Predictions::no_labels;
  double acoustic = 0;  // of all its paths
  double likeliest = 0;
  double lm_score = 0;
  LmScorer::State lm;
  HotWords::State hot;
  std::int32_t tokens = Tokens::empty;
  std::int32_t words = Words::empty;
  std::int32_t ancestor = 0;  // its place in the beam when that was last settled

  [[nodiscard]] double score() const { return acoustic + lm_score + hot.earned; }
  [[nodiscard]] double hope() const { return score() + lent(); }
  [[nodiscard]] double lent() const { return std::max(hot.lent, 0.0F); }

  void add_step(double step) {
    acoustic += step;
    likeliest += step;
  }
};

/// Their paths have all covered the same frames, so their scores can be compared, and those of equal labels summed.
class Arrivals {
 public:
  std::vector<TransducerPrefix> prefixes;

  void add(const TransducerPrefix& prefix) {
    std::int32_t& slot = slots_[prefix.labels];
    if (slot == 0) {
      prefixes.push_back(prefix);
      slot = static_cast<std::int32_t>(prefixes.size());
      return;
    }
    TransducerPrefix& known = prefixes[slot - 1];
    const double acoustic = log_add(known.acoustic, prefix.acoustic);
    if (prefix.likeliest > known.likeliest) known = prefix;
    known.acoustic = acoustic;
  }

  [[nodiscard]] bool has(const TransducerPrefix& prefix) { return slots_[prefix.labels] != 0; }

  /// The score at that place, counted from 1, or that of no chance if there are fewer prefixes.
  [[nodiscard]] double score_at(int place) {
    if (std::ssize(prefixes) < place) return log_zero;
    scores_.clear();
    for (const TransducerPrefix& prefix : prefixes) scores_.push_back(prefix.score());
    std::ranges::nth_element(scores_, scores_.begin() + place - 1, std::greater());
    return scores_[place - 1];
  }

  /// Moves them to the end of `others`.
  void move_to(std::vector<TransducerPrefix>& others) {
    others.insert(others.end(), prefixes.begin(), prefixes.end());
    prefixes.clear();
    slots_.clear();
  }

 private:
  HashCounts slots_;  // of the prefixes, from 1
  std::vector<double> scores_;
};

}  // namespace tensorlab::detail
