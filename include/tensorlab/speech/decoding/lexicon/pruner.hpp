// Which hypotheses a lexicon search keeps.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "tensorlab/speech/decoding/lexicon/word_scorer.hpp"

namespace tensorlab::detail {

/// A hypothesis, as far as pruning needs to know it.
struct Candidate {
  double score;
  double lent;          ///< For a hot word under way.
  std::uint64_t state;  ///< Candidates with the same state have the same future.
  std::int32_t index;
};

/// Homophones would soon fill a beam with texts that differ only in words that the language model no longer sees. Of
/// those, only the n best can ever be among the results, so the others make way. What is lent for a hot word displaces
/// nothing, since it may have to be given back; a few more places are kept for it instead.
class Pruner {
 public:
  explicit Pruner(const speech::BeamSearchOptions& options) : options_(options) {}

  /// Leaves those that stay, from the best on. Unless `always_recombines`, that happens only if places are short: until
  /// then a prefix may yet gather more paths.
  void prune(std::vector<Candidate>& candidates, bool always_recombines) {
    const double least = std::ranges::max(candidates, {}, &Candidate::score).score - options_.beam_margin;
    std::erase_if(candidates, [&](const Candidate& candidate) { return hope(candidate) < least; });
    recombines_ = always_recombines || std::ssize(candidates) > options_.width;
    counts_.clear();
    kept_.clear();
    take(candidates, options_.width, [](const Candidate& candidate) { return candidate.score; });
    const double last = kept_.back().score;
    std::erase_if(candidates, [&](const Candidate& candidate) { return hope(candidate) <= last; });
    take(candidates, std::max(options_.width / 2, 8), hope);
    candidates.swap(kept_);
  }

 private:
  static double hope(const Candidate& candidate) { return candidate.score + candidate.lent; }

  template <class Rank>
  void take(std::vector<Candidate>& candidates, int count, const Rank& rank) {
    std::ranges::make_heap(candidates, {}, rank);
    for (; count > 0 && !candidates.empty(); candidates.pop_back()) {
      std::ranges::pop_heap(candidates, {}, rank);
      if (recombines_ && ++counts_[candidates.back().state] > options_.n_best) continue;
      kept_.push_back(candidates.back());
      --count;
    }
  }

  const speech::BeamSearchOptions& options_;
  bool recombines_ = false;
  HashCounts counts_;
  std::vector<Candidate> kept_;
};

}  // namespace tensorlab::detail
