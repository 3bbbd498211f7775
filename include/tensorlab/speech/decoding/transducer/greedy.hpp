// Greedy decoding of a transducer.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "tensorlab/speech/decoding/transducer/scorer.hpp"
#include "tensorlab/speech/decoding/transducer/words.hpp"
#include "tensorlab/speech/search.hpp"

namespace tensorlab::detail {

/// How far the search of one recording has come.
struct GreedyState {
  Tensor<float> predictor;
  std::int64_t next = 0;  ///< The frame that is read next, which may be yet to come.
  std::vector<speech::TokenSpan> tokens;
};

/// The loop over frames, on the host or on a GPU.
class GreedySteps {
 public:
  GreedySteps() = default;
  GreedySteps(const GreedySteps&) = delete;
  GreedySteps& operator=(const GreedySteps&) = delete;
  virtual ~GreedySteps() = default;

  /// Takes `state` past the joint network's features of the `frames` from number `first` on.
  virtual void decode(const Tensor<float>& frames, std::int64_t first, GreedyState& state) const = 0;
};

#if !defined(TENSORLAB_PREBUILT_SPEECH)
class HostGreedySteps final : public GreedySteps {
 public:
  explicit HostGreedySteps(const TransducerScorer& scorer) : scorer_(scorer) {}

  void decode(const Tensor<float>& frames, std::int64_t first, GreedyState& state) const override {
    while (state.next < first + frames.size(0)) state.next += decode_frame(frames.select(0, state.next - first), state);
  }

 private:
  /// Returns the frames from this one to the next that is to be read.
  std::int64_t decode_frame(const Tensor<float>& frame, GreedyState& state) const {
    for (std::int64_t symbols = 0; symbols < scorer_.max_symbols(); ++symbols) {
      const StepScores scores = scorer_(frame, state.predictor, state.next);
      const std::int64_t label = scores.labels.best(0);
      const std::int64_t duration = scorer_.durations().empty() ? 0 : scorer_.durations()[scores.durations.best(0)];
      const std::int64_t span = std::max<std::int64_t>(duration, 1);
      if (label == scorer_.vocabulary().blank()) return span;
      state.tokens.push_back({label, state.next, state.next + span, std::exp(scores.labels[0][label])});
      state.predictor = scorer_.predictor().next(full<std::int64_t>({1}, label), state.predictor);
      if (duration > 0) return duration;
    }
    return 1;
  }

  const TransducerScorer& scorer_;
};

class GreedyTransducerDecoder final : public speech::Decoder {
 public:
  GreedyTransducerDecoder(const TransducerScorer& scorer, const GreedySteps& steps)
      : scorer_(scorer), steps_(steps), state_{scorer.first_state()} {}

  void push(const Tensor<float>& outputs) override {
    const Tensor<float> frames = scorer_.features_of(outputs);
    steps_.decode(frames, std::exchange(time_, time_ + frames.size(0)), state_);
  }

  /// The encoder starts afresh after a pause, and so does the predictor.
  void pause(std::int64_t frames) override {
    state_.tokens.push_back({scorer_.vocabulary().blank(), time_, time_ + frames, 1});
    state_.next = time_ += frames;
    state_.predictor = scorer_.first_state();
  }

  speech::Transcript finish(double frame_seconds, double offset) override {
    speech::Transcript transcript;
    transcript.words = transducer_words(state_.tokens, time_, scorer_.vocabulary(), frame_seconds, offset);
    transcript.text = speech::text_of(transcript.words);
    return transcript;
  }

 private:
  const TransducerScorer& scorer_;
  const GreedySteps& steps_;
  GreedyState state_;
  std::int64_t time_ = 0;  // the frames so far
};
#endif

}  // namespace tensorlab::detail
