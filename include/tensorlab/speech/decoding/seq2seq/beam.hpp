// The beam search of an attention decoder, for several windows at once. With one beam it is greedy.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "tensorlab/speech/decoding/seq2seq/loops.hpp"
#include "tensorlab/speech/decoding/seq2seq/model.hpp"
#include "tensorlab/speech/vocabulary.hpp"

namespace tensorlab::detail {

struct TokenSequence {
  std::vector<std::int64_t> tokens;  ///< Without the end token.
  std::vector<float> log_probs;      ///< Of each token, and then of the end if it was reached.
  double total = 0;

  /// If not, it looped or ran out of room, and any repeats have been cut off.
  [[nodiscard]] bool has_ended() const { return log_probs.size() > tokens.size(); }
  /// For one token, since a sum would favour short texts.
  [[nodiscard]] double score() const { return total / static_cast<double>(std::max<std::size_t>(log_probs.size(), 1)); }
};

struct WindowPrompt {
  std::vector<std::int64_t> tokens;  ///< Those of a batch are equally many.
  std::int64_t max_new_tokens;
};

class Seq2SeqBeam {
 public:
  Seq2SeqBeam(const DecoderTokens& tokens, const speech::Vocabulary& vocabulary, int width)
      : end_(tokens.end_token), width_(width), is_allowed_(vocabulary.classes()) {
    for (std::int64_t label = 0; label < vocabulary.classes(); ++label)
      is_allowed_[label] = !vocabulary.is_control(label) || label == end_;
    for (const std::int64_t label : tokens.suppress_tokens) is_allowed_.at(label) = false;
    may_start_ = is_allowed_;
    for (const std::int64_t label : tokens.begin_suppress_tokens) may_start_.at(label) = false;
  }

  [[nodiscard]] std::int64_t width() const { return width_; }

  /// The texts of each window, from the best on.
  std::vector<std::vector<TokenSequence>> operator()(EncodedWindows& windows,
                                                     std::span<const WindowPrompt> prompts) const {
    const std::int64_t count = std::ssize(prompts), given = std::ssize(prompts[0].tokens);
    const std::int64_t most = std::ranges::max(prompts, {}, &WindowPrompt::max_new_tokens).max_new_tokens;
    windows.start(width_, given + most);
    std::vector<std::int64_t> next, sources(count * width_);
    for (std::int64_t row = 0; row < count * width_; ++row)
      next.insert(next.end(), prompts[row / width_].tokens.begin(), prompts[row / width_].tokens.end());
    std::vector<Beam> beams(count);
    for (std::vector<bool> active(count, true); std::ranges::count(active, true) > 0;) {
      const Tensor<float> scores = windows.step(tensor<std::int64_t>(next).reshape({count * width_, -1}), active);
      next.assign(count * width_, end_);
      for (std::int64_t w = 0; w < count; ++w) {
        std::fill_n(sources.begin() + w * width_, width_, w * width_);
        if (!active[w]) continue;
        const std::vector<Choice> choices =
            best_choices(beams[w], scores.slice(0, w * width_, (w + 1) * width_).contiguous());
        const std::vector<std::int64_t> parents = advance(beams[w], choices, prompts[w].max_new_tokens);
        active[w] = !parents.empty();
        for (std::int64_t b = 0; b < std::ssize(parents); ++b) {
          next[w * width_ + b] = beams[w].live[b].tokens.back();
          sources[w * width_ + b] += parents[b];
        }
      }
      if (width_ > 1) windows.reorder(tensor<std::int64_t>(sources));
      if (width_ == 1 && windows.steps_on_device()) go_on_greedily(windows, prompts, most - 1, beams, next, active);
    }
    std::vector<std::vector<TokenSequence>> results;
    results.reserve(beams.size());
    for (Beam& beam : beams) results.push_back(std::move(beam.finished));
    return results;
  }

 private:
  struct Beam {
    std::vector<TokenSequence> live{1}, finished;
  };

  struct Choice {
    double total;
    std::int64_t parent, token;
    float log_prob;
  };

  /// To the end of all texts. The device runs some steps ahead, and what it finds past a text's end is dropped.
  void go_on_greedily(EncodedWindows& windows, std::span<const WindowPrompt> prompts, std::int64_t steps_left,
                      std::vector<Beam>& beams, std::vector<std::int64_t>& next, std::vector<bool>& active) const {
    while (std::ranges::count(active, true) > 0) {
      const std::int64_t steps = std::min(steps_left, EncodedWindows::greedy_steps_at_once);
      steps_left -= steps;
      const std::vector<ChosenToken> found = windows.greedy_steps(next, active, is_allowed_, end_, steps);
      for (std::size_t i = 0; i < found.size(); ++i) {
        const std::size_t w = i % beams.size();
        if (!active[w]) continue;
        const auto [token, log_prob] = found[i];
        if (std::isnan(log_prob)) refuse_nan();
        std::vector<Choice> choices;
        if (log_prob > -HUGE_VALF) choices.push_back({beams[w].live[0].total + log_prob, 0, token, log_prob});
        active[w] = !advance(beams[w], choices, prompts[w].max_new_tokens).empty();
        next[w] = token;
      }
    }
  }

  [[noreturn]] static void refuse_nan() { fail("the decoder's logits hold NaN, or their largest is infinite"); }

  /// Twice the width, so that a full beam is left if each text has the end token among them.
  [[nodiscard]] std::vector<Choice> best_choices(const Beam& beam, const Tensor<float>& scores) const {
    std::vector<Choice> best;
    double worst = -HUGE_VAL;
    for (std::int64_t parent = 0; const TokenSequence& text : beam.live) {
      const std::vector<char>& is_allowed = text.tokens.empty() ? may_start_ : is_allowed_;
      const float* const row = scores.data() + parent * scores.size(1);
      if (std::isnan(*row)) refuse_nan();
      for (std::int64_t token = 0; token < scores.size(1); ++token) {
        const double total = text.total + row[token];
        if (total <= worst || !is_allowed[token]) continue;
        best.insert(std::ranges::upper_bound(best, total, std::greater(), &Choice::total),
                    {total, parent, token, row[token]});
        if (std::ssize(best) > 2 * width_) best.pop_back();
        if (std::ssize(best) == 2 * width_) worst = best.back().total;
      }
      ++parent;
    }
    return best;
  }

  /// Returns the row that each live text comes from. There are none when the search is over.
  std::vector<std::int64_t> advance(Beam& beam, const std::vector<Choice>& choices, std::int64_t max_tokens) const {
    std::vector<TokenSequence> live;
    std::vector<std::int64_t> parents;
    for (std::int64_t rank = 0; rank < std::ssize(choices) && std::ssize(live) < width_; ++rank) {
      const Choice& choice = choices[rank];
      TokenSequence text = beam.live[choice.parent];
      text.total = choice.total;
      text.log_probs.push_back(choice.log_prob);
      if (choice.token != end_) text.tokens.push_back(choice.token);
      const std::int64_t repeated = text.has_ended() ? 0 : looping_tokens(text.tokens);
      if (!text.has_ended() && repeated == 0 && std::ssize(text.tokens) < max_tokens) {
        live.push_back(std::move(text));
        parents.push_back(choice.parent);
      } else if (rank < width_) {
        finish(beam, std::move(text), repeated);
      }
    }
    beam.live = std::move(live);
    const bool is_full = std::ssize(beam.finished) == width_;
    if (beam.live.empty() || (is_full && (width_ == 1 || beam.live[0].score() <= beam.finished.back().score())))
      parents.clear();
    if (parents.empty() && beam.finished.empty()) beam.finished.emplace_back();  // the options allow no token
    return parents;
  }

  /// A loop is very sure of itself, so it is scored without its repeats, and comes after the texts that have ended.
  void finish(Beam& beam, TokenSequence text, std::int64_t repeated) const {
    for (; repeated > 0; --repeated) {
      text.total -= text.log_probs.back();
      text.log_probs.pop_back();
      text.tokens.pop_back();
    }
    const auto merit = [](const TokenSequence& one) { return std::pair(one.has_ended(), one.score()); };
    const auto place = std::ranges::upper_bound(beam.finished, merit(text), std::greater(), merit);
    beam.finished.insert(place, std::move(text));
    if (std::ssize(beam.finished) > width_) beam.finished.pop_back();
  }

  std::int64_t end_, width_;
  std::vector<char> is_allowed_, may_start_;
};

}  // namespace tensorlab::detail
