// The path of a text through a recording that may hold other speech too.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "tensorlab/speech/alignment.hpp"
#include "tensorlab/speech/recognition/alignment/spelling.hpp"

namespace tensorlab::detail {

/// What a frame costs, as a natural logarithm below its best class. Speech is cheapest to pass over outside the text,
/// so that the text stays together, and is never free, so that the text covers what it can.
struct AlignmentCosts {
  static constexpr float outside_text = 1;
  static constexpr float in_unspelled_word = 1.5;
  static constexpr float between_words = 3;
  static constexpr float left_out_passage = 16;  ///< Once; its frames then cost what they do outside the text.
  static constexpr float wrong_token = 8;        ///< The most, however sure the model is of another.
  static constexpr float second_in_word = 2;     ///< For each second of blanks inside a word.
  static constexpr float in_doubt = 4;           ///< A token that costs less than this is partly heard.
};

/// Calls `f(LogProbs)` for one stretch of the logits after another, so that they are never copied whole.
template <class F>
void for_each_stretch(const Tensor<float>& logits, const speech::Vocabulary& vocabulary, const F& f) {
  constexpr std::int64_t frames = 4096;
  if (logits.dim() != 2 || logits.size(0) <= frames) return f(log_probs("align_text", logits, vocabulary));
  for (std::int64_t t = 0; t < logits.size(0); t += frames) {
    f(log_probs("align_text", logits.slice(0, t, std::min(t + frames, logits.size(0))), vocabulary));
  }
}

/// The tokens of the best path.
inline std::vector<speech::TokenSpan> heard_tokens(const Tensor<float>& logits, const speech::Vocabulary& vocabulary) {
  std::vector<speech::TokenSpan> tokens;
  std::int64_t first = 0;
  for_each_stretch(logits, vocabulary, [&](const LogProbs& scores) {
    for (const speech::TokenSpan& token : best_path(scores, vocabulary.blank()).tokens) {
      if (!tokens.empty() && tokens.back().label == token.label && tokens.back().end == first + token.begin) {
        tokens.back().end = first + token.end;
      } else {
        tokens.push_back({token.label, first + token.begin, first + token.end, token.probability});
      }
    }
    first += scores.frames();
  });
  return tokens;
}

/// Where a part of a word lies.
struct PartPath {
  std::vector<speech::TokenSpan> tokens;  ///< None if it has no labels, or if the recording has no room for it.
  double heard = 0;                       ///< How many of its tokens the model gives there.
};

struct TextPath {
  std::vector<PartPath> parts;
  double chance = 0;  ///< How far a random token of the text is heard in a random frame of speech.
};

/// Forced alignment in which the blanks around words can also stand for speech that the text does not spell, and in
/// which a word that is not spoken can be left out. So neither moves the words around it.
class TextAligner {
 public:
  TextAligner(std::span<const WordPart> parts, const speech::Vocabulary& vocabulary)
      : parts_(parts), vocabulary_(vocabulary) {
    std::vector<std::int32_t> columns(vocabulary.classes(), -1);
    chain_.classes.push_back(outside);
    for (const WordPart& part : parts) {
      if (part.labels.empty()) {
        if (chain_.classes.size() > 1) chain_.classes.back() = unspelled;
        continue;
      }
      const auto from = static_cast<std::int32_t>(chain_.classes.size() - 1);
      for (const std::int64_t label : part.labels) {
        if (columns[label] < 0) {
          columns[label] = first_token + static_cast<std::int32_t>(labels_.size());
          labels_.push_back(label);
        }
        chain_.classes.insert(chain_.classes.end(), {columns[label], in_word});
      }
      chain_.classes.back() = between;
      const float cost = AlignmentCosts::wrong_token * static_cast<float>(part.labels.size()) + 1;
      chain_.word_ends.push_back({from, static_cast<std::int32_t>(chain_.classes.size() - 1), -cost});
    }
    chain_.classes.back() = outside;
  }

  /// A frame for each token, but for a few words that may be left out. That also bounds the time and the memory.
  [[nodiscard]] std::int64_t frames_needed() const {
    constexpr std::int64_t spare_tokens = 64;
    return std::max(std::ssize(chain_.word_ends), std::ssize(chain_.classes) / 2 - spare_tokens);
  }

  [[nodiscard]] TextPath find(const Tensor<float>& logits, double frame_seconds) const {
    std::vector<float> best;
    const LogProbs scores = scores_of(logits, frame_seconds, best);
    const std::vector<std::int64_t> states = Viterbi(scores, chain_).find();
    std::vector<PartPath> paths(parts_.size());
    std::int64_t t = 0, state = 1;
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      for (const std::int64_t label : parts_[i].labels) {
        while (t < scores.frames() && states[t] < state) ++t;
        const std::int64_t begin = t;
        double total = 0, highest = log_zero;
        for (; t < scores.frames() && states[t] == state; ++t) {
          const double score = scores[t][chain_.classes[state]];
          total += std::exp(score + best[t]);
          highest = std::max(highest, score);
        }
        if (t > begin) paths[i].tokens.push_back({label, begin, t, total / static_cast<double>(t - begin)});
        paths[i].heard += share_heard(highest);
        state += 2;
      }
    }
    return {std::move(paths), chance(scores)};
  }

 private:
  // The columns of the scores: four kinds of blank, and then the tokens that the text has.
  static constexpr std::int32_t outside = 0, unspelled = 1, between = 2, in_word = 3, first_token = 4;

  static double share_heard(double score) { return std::max(1 + score / AlignmentCosts::in_doubt, 0.0); }

  [[nodiscard]] double chance(const LogProbs& scores) const {
    std::vector<double> counts(scores.classes);
    for (std::size_t state = 1; state < chain_.classes.size(); state += 2) ++counts[chain_.classes[state]];
    double heard = 0, frames = 0;
    for (std::int64_t t = 0; t < scores.frames(); ++t) {
      if (scores[t][between] == 0) continue;
      ++frames;
      for (std::int64_t c = first_token; c < scores.classes; ++c) heard += counts[c] * share_heard(scores[t][c]);
    }
    return 2 * heard / std::max(frames * static_cast<double>(chain_.classes.size() - 1), 1.0);
  }

  /// Each frame's scores are relative to its best, which is added to `best`.
  [[nodiscard]] LogProbs scores_of(const Tensor<float>& logits, double frame_seconds, std::vector<float>& best) const {
    using Costs = AlignmentCosts;
    const std::int64_t space = vocabulary_.space();
    const auto waiting = static_cast<float>(Costs::second_in_word * frame_seconds);
    LogProbs result{first_token + std::ssize(labels_), {}};
    result.values.reserve(logits.size(0) * result.classes);
    for_each_stretch(logits, vocabulary_, [&, this](const LogProbs& scores) {
      for (std::int64_t t = 0; t < scores.frames(); ++t) {
        const std::span<const float> frame = scores[t];
        const float top = best.emplace_back(std::ranges::max(frame)), blank = frame[vocabulary_.blank()] - top;
        const float pause = space < 0 ? blank : std::max(blank, frame[space] - top);
        for (const float cost : {Costs::outside_text, Costs::in_unspelled_word, Costs::between_words}) {
          result.values.push_back(std::max(pause, -cost));
        }
        result.values.push_back(std::max({blank, pause - Costs::between_words, -Costs::wrong_token}) - waiting);
        for (const std::int64_t label : labels_)
          result.values.push_back(std::max(frame[label] - top, -Costs::wrong_token));
      }
    });
    return result;
  }

  std::span<const WordPart> parts_;
  const speech::Vocabulary& vocabulary_;
  std::vector<std::int64_t> labels_;  // of the columns from first_token on
  StateChain chain_{.detour_class = outside, .detour_score = -AlignmentCosts::left_out_passage};
};

/// The tokens of `sounds`, which are in order, that lie within frames [begin, end).
inline std::span<const speech::TokenSpan> tokens_within(std::span<const speech::TokenSpan> sounds, std::int64_t begin,
                                                        std::int64_t end) {
  const auto first = std::ranges::lower_bound(sounds, begin, {}, &speech::TokenSpan::begin);
  return {first, std::ranges::upper_bound(first, sounds.end(), end, {}, &speech::TokenSpan::end)};
}

}  // namespace tensorlab::detail
