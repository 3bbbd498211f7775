// The part of a transducer's greedy search that is not a tensor op. With it, a step never waits for the device.
#pragma once

#include <cstdint>

#include "tensorlab/backend/portable.hpp"
#include "tensorlab/base/math.hpp"

namespace tensorlab::detail {

/// run(count, MergeClasses) and run(1, AdvanceGreedy)
struct TransducerGreedy {
  static constexpr const char* name = "transducer search";
  static constexpr auto numbers = Numbers::precise;
};

/// Where a search stands among the frames that it has been given, and what it has found since the host last looked.
struct GreedyProgress {
  static constexpr int steps = 8;  ///< Between two looks.

  struct Token {
    std::int64_t label, frame, span;
    double log_prob;
  };

  std::int64_t frame = 0, frames = 0;
  std::int64_t symbols = 0;  ///< That `frame` has given so far.
  std::int64_t has_nan = 0;  ///< In the logits of `frame`.
  std::int64_t count = 0;
  Token tokens[steps]{};  // NOLINT(modernize-avoid-c-arrays)

  [[nodiscard]] TENSORLAB_HOST_DEVICE bool is_running() const { return frame < frames && has_nan == 0; }
};

/// For each row of `log_probs`, adds the probability of some classes to others.
struct MergeClasses {
  float* log_probs;
  const std::int64_t* pairs;  ///< [count, 2]: from and to
  std::int64_t classes, count;

  TENSORLAB_HOST_DEVICE void operator()(std::int64_t row, Fault& /*fault*/) const {
    float* const scores = log_probs + row * classes;
    for (std::int64_t i = 0; i < count; ++i) {
      float &from = scores[pairs[2 * i]], &to = scores[pairs[2 * i + 1]];
      const float high = math::larger(from, to), low = math::smaller(from, to);
      to = low == -math::infinity<float> ? high : high + math::log1p(math::exp(low - high));
      from = -math::infinity<float>;
    }
  }
};

/// The joint network has scored `window` frames from the current one on, all with the predictor's current state. This
/// skips blanks among them until it finds a label.
struct AdvanceGreedy {
  GreedyProgress* progress;
  const float* log_probs;        ///< [window, classes]
  const std::int64_t* best;      ///< [window]
  const float* duration_logits;  ///< [window, duration_count], in rows of classes + duration_count
  const std::int64_t* durations;
  std::int64_t window, classes, duration_count, blank, max_symbols;
  std::int64_t* label;  ///< For the predictor.
  bool* has_label;
  std::int64_t* next_frames;  ///< [window]

  TENSORLAB_HOST_DEVICE void operator()(std::int64_t /*only*/, Fault& /*fault*/) const {
    GreedyProgress& at = *progress;
    *label = blank;
    for (const std::int64_t first = at.frame; *label == blank && at.is_running() && at.frame < first + window;) {
      const std::int64_t row = at.frame - first, duration = best_duration(row);
      const float log_prob = log_probs[row * classes + best[row]];
      if (math::is_nan(log_prob) || duration < 0) {
        at.has_nan = 1;
        break;
      }
      const std::int64_t span = math::larger<std::int64_t>(duration, 1);
      *label = best[row];
      if (*label != blank) at.tokens[at.count++] = {*label, at.frame, span, log_prob};
      if (*label != blank && duration == 0 && ++at.symbols < max_symbols) continue;
      at.frame += span;
      at.symbols = 0;
    }
    *has_label = *label != blank;
    for (std::int64_t i = 0; i < window; ++i) next_frames[i] = math::smaller(at.frame + i, at.frames - 1);
  }

  /// 0 if there are none, and -1 if their softmax would be NaN.
  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t best_duration(std::int64_t row) const {
    if (duration_count == 0) return 0;
    const float* const logits = duration_logits + row * (classes + duration_count);
    std::int64_t top = 0;
    for (std::int64_t i = 0; i < duration_count; ++i) {
      if (math::is_nan(logits[i])) return -1;
      if (logits[i] > logits[top]) top = i;
    }
    return math::is_finite(logits[top]) ? durations[top] : -1;
  }
};

template <>
struct KernelCalls<TransducerGreedy, float> : Calls<IndexCall<MergeClasses>, IndexCall<AdvanceGreedy>> {};

}  // namespace tensorlab::detail
