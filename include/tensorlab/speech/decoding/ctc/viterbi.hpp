// The likeliest path through a chain of states.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "tensorlab/speech/decoding/log_probs.hpp"

namespace tensorlab::detail {

/// The states of labels with blanks around them: state 2i + 1 is label i.
struct StateChain {
  /// The blank after a word. It can also be reached from the two states before that word, and it has a detour: a state
  /// that leads nowhere but back.
  struct WordEnd {
    std::int32_t before;
    std::int32_t state;
    float skip_score;  ///< For leaving the word out.
  };

  std::vector<std::int32_t> classes;  ///< The column of the scores for each state.
  std::vector<WordEnd> word_ends;     ///< In order; none for plain CTC.
  std::int32_t detour_class = 0;
  float detour_score = 0;  ///< For entering one.
};

/// Viterbi's recursion. An hour has too many states and frames to keep, so it keeps the scores at the start of each
/// block of frames, and computes a block again on its way back.
class Viterbi {
 public:
  Viterbi(const LogProbs& scores, const StateChain& chain)
      : scores_(scores), chain_(chain), states_(std::ssize(chain.classes)), skip_(states_, never) {
    for (std::int64_t s = 3; s < states_; s += 2) {
      if (chain.classes[s] != chain.classes[s - 2]) skip_[s] = 0;
    }
  }

  /// The state of each frame, where a detour counts as its blank. There must be enough frames to reach the end.
  [[nodiscard]] std::vector<std::int64_t> find() const {
    constexpr std::int64_t small_table = 1 << 22;
    // A row has the states of the chain, and then the detours.
    const std::int64_t frames = scores_.frames(), all = states_ + std::ssize(chain_.word_ends), width = all + margin;
    const std::int64_t block = std::max(small_table / width, static_cast<std::int64_t>(std::sqrt(frames)) + 1);
    std::vector<float> table((std::min(block, frames) + 1) * width, never);
    const auto row = [&](std::int64_t i) { return table.data() + i * width + margin; };
    const auto run_block = [&, this](std::int64_t first, std::int64_t low, std::int64_t high) {
      for (std::int64_t i = 0; i < std::min(block, frames - first); ++i) {
        advance(row(i + 1), row(i), first + i, low, high);
      }
    };

    row(0)[0] = 0;
    std::vector<std::vector<float>> starts;
    for (std::int64_t first = 0; first < frames; first += block) {
      if (first > 0) std::copy_n(row(block), all, row(0));
      starts.emplace_back(row(0), row(0) + all);
      run_block(first, 0, states_);
    }
    std::int64_t longest_step = 2;
    for (const WordEnd& end : chain_.word_ends)
      longest_step = std::max<std::int64_t>(longest_step, end.state - end.before + 1);
    std::vector<std::int64_t> path(frames);
    std::int64_t state = states_ - 1;
    for (std::int64_t t = frames - 1; t >= 0; --t) {
      const std::int64_t i = t % block;
      if (t == frames - 1 && row(i + 1)[state - 1] > row(i + 1)[state]) --state;
      path[t] = state < states_ ? state : chain_.word_ends[state - states_].state;
      if (t < frames - 1 && i == block - 1) {
        // Only the states from which the block can reach this one matter.
        std::ranges::copy(starts[t / block], row(0));
        run_block(t - i, std::max<std::int64_t>(path[t] - block * longest_step, 0), path[t] + 1);
      }
      state = predecessor(row(i), state);
    }
    return path;
  }

 private:
  using WordEnd = StateChain::WordEnd;
  static constexpr auto never = static_cast<float>(log_zero);
  static constexpr std::int64_t margin = 2;  // states before the first, so that no step needs a test

  [[nodiscard]] std::int64_t first_word_end_from(std::int64_t state) const {
    return std::ranges::lower_bound(chain_.word_ends, state, {}, &WordEnd::state) - chain_.word_ends.begin();
  }

  void advance(float* next, const float* last, std::int64_t t, std::int64_t low, std::int64_t high) const {
    const float* const frame = scores_[t].data();
    const std::int32_t* const classes = chain_.classes.data();
    const float* const skip = skip_.data();
    TENSORLAB_SIMD_LOOP
    for (std::int64_t s = low; s < high; ++s) {
      next[s] = math::larger(math::larger(last[s], last[s - 1]), last[s - 2] + skip[s]) + frame[classes[s]];
    }
    const float to_enter = chain_.detour_score, to_stay = frame[chain_.detour_class];
    for (std::int64_t i = first_word_end_from(low), end = first_word_end_from(high); i < end; ++i) {
      const auto [before, state, skip_score] = chain_.word_ends[i];
      const float away = last[states_ + i];
      const float skipped = std::max(last[before], last[before - 1]) + skip_score;
      next[state] = std::max(next[state], std::max(skipped, away) + frame[classes[state]]);
      next[states_ + i] = std::max(away, last[state] + to_enter) + to_stay;
    }
  }

  [[nodiscard]] std::int64_t predecessor(const float* last, std::int64_t state) const {
    if (state >= states_) {
      const std::int64_t blank = chain_.word_ends[state - states_].state;
      return last[blank] + chain_.detour_score > last[state] ? blank : state;
    }
    std::int64_t best = state;
    float highest = last[state];
    const auto consider = [&](std::int64_t from, float score) {
      if (last[from] + score <= highest) return;
      best = from;
      highest = last[from] + score;
    };
    consider(state - 1, 0);
    consider(state - 2, skip_[state]);
    const std::int64_t i = first_word_end_from(state);
    if (i < std::ssize(chain_.word_ends) && chain_.word_ends[i].state == state) {
      consider(chain_.word_ends[i].before, chain_.word_ends[i].skip_score);
      consider(chain_.word_ends[i].before - 1, chain_.word_ends[i].skip_score);
      consider(states_ + i, 0);
    }
    return best;
  }

  const LogProbs& scores_;
  const StateChain& chain_;
  std::int64_t states_;
  std::vector<float> skip_;  // 0 where a state can be reached over the blank before it
};

}  // namespace tensorlab::detail
