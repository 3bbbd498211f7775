// Where in a recording each token lies: along the likeliest path, or along the likeliest one that spells a given text.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/ops/ctc_loss/frames_needed.hpp"
#include "tensorlab/speech/decoding/ctc/viterbi.hpp"

namespace tensorlab {
namespace speech {

/// The frames of one label on a path.
struct TokenSpan {
  std::int64_t label;
  std::int64_t begin;  ///< The first frame.
  std::int64_t end;    ///< One past the last.
  double probability;  ///< The mean over those frames.
};

/// A path through the logits.
struct Alignment {
  std::vector<TokenSpan> tokens;
  double log_probability = 0;  ///< Of the whole path, blanks included.

  [[nodiscard]] std::vector<std::int64_t> labels() const {
    std::vector<std::int64_t> result(tokens.size());
    std::ranges::transform(tokens, result.begin(), &TokenSpan::label);
    return result;
  }
};

}  // namespace speech

namespace detail {

/// "gives 3 frames, but its 5 labels need 6".
inline std::string too_few_frames(std::int64_t frames, std::int64_t labels, std::int64_t needed) {
  if (labels == 0) return "gives 0 frames";
  return message("gives ", count_of(frames, "frame"), ", but its ", count_of(labels, "label"),
                 labels == 1 ? " needs " : " need ", needed);
}

/// `path` has a class for each frame.
inline speech::Alignment spans_along(const LogProbs& scores, std::span<const std::int64_t> path, std::int64_t blank) {
  speech::Alignment alignment;
  for (std::int64_t t = 0; t < std::ssize(path); ++t) {
    alignment.log_probability += scores[t][path[t]];
    if (path[t] == blank) continue;
    if (t == 0 || path[t - 1] != path[t]) alignment.tokens.push_back({path[t], t, t, 0});
    speech::TokenSpan& span = alignment.tokens.back();
    span.probability +=
        (std::exp(scores[t][path[t]]) - span.probability) / static_cast<double>(++span.end - span.begin);
  }
  return alignment;
}

inline speech::Alignment best_path(const LogProbs& scores, std::int64_t blank) {
  std::vector<std::int64_t> path(scores.frames());
  for (std::int64_t t = 0; t < scores.frames(); ++t) path[t] = scores.best(t);
  return spans_along(scores, path, blank);
}

inline speech::Alignment forced_path(const LogProbs& scores, std::span<const std::int64_t> labels, std::int64_t blank) {
  for (const std::int64_t label : labels) {
    if (label < 0 || label >= scores.classes || label == blank) {
      fail("forced_align: the label ", label, " is the blank, or not one of the ", scores.classes, " classes");
    }
  }
  if (const std::int64_t needed = ctc_frames_needed(labels); scores.frames() < needed) {
    fail("forced_align: the recording ", too_few_frames(scores.frames(), std::ssize(labels), needed));
  }
  StateChain chain;
  chain.classes.assign(2 * labels.size() + 1, static_cast<std::int32_t>(blank));
  for (std::size_t i = 0; i < labels.size(); ++i) chain.classes[2 * i + 1] = static_cast<std::int32_t>(labels[i]);
  std::vector<std::int64_t> path = Viterbi(scores, chain).find();
  for (std::int64_t& state : path) state = chain.classes[state];
  return spans_along(scores, path, blank);
}

}  // namespace detail

namespace speech {

/// Each frame's best class of logits [frames, classes], with repeats merged and then blanks removed.
Alignment greedy_decode(const Tensor<float>& logits, const Vocabulary& vocabulary);

/// The likeliest path through logits [frames, classes] that spells `labels`. Throws if they need more frames.
Alignment forced_align(const Tensor<float>& logits, std::span<const std::int64_t> labels, const Vocabulary& vocabulary);

#if !defined(TENSORLAB_PREBUILT_SPEECH)
TENSORLAB_COMPILED Alignment greedy_decode(const Tensor<float>& logits, const Vocabulary& vocabulary) {
  return detail::best_path(detail::log_probs("greedy_decode", logits, vocabulary), vocabulary.blank());
}

TENSORLAB_COMPILED Alignment forced_align(const Tensor<float>& logits, std::span<const std::int64_t> labels,
                                          const Vocabulary& vocabulary) {
  return detail::forced_path(detail::log_probs("forced_align", logits, vocabulary), labels, vocabulary.blank());
}
#endif

}  // namespace speech
}  // namespace tensorlab
