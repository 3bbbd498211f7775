// Greedy decoding of a transducer.
#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "tensorlab/speech/decoding/transducer/scorer.hpp"
#include "tensorlab/speech/search.hpp"

namespace tensorlab::detail {

class GreedyTransducerDecoder final : public speech::Decoder {
 public:
  explicit GreedyTransducerDecoder(const TransducerScorer& scorer) : scorer_(scorer), state_(scorer.first_state()) {}

  void push(const Tensor<float>& outputs) override {
    const Tensor<float> frames = scorer_.features_of(outputs);
    for (std::int64_t t = 0; t < frames.size(0); ++t, ++time_) {
      for (std::int64_t symbols = 0; symbols < scorer_.max_symbols(); ++symbols) {
        const LogProbs scores = scorer_(frames.select(0, t), state_, time_);
        const std::int64_t label = scores.best(0);
        if (label == scorer_.vocabulary().blank()) break;
        tokens_.push_back({label, time_, time_ + 1, std::exp(scores[0][label])});
        state_ = scorer_.predictor().next(full<std::int64_t>({1}, label), state_);
      }
    }
  }

  /// The encoder starts afresh after a pause, and so does the predictor.
  void pause(std::int64_t frames) override {
    tokens_.push_back({scorer_.vocabulary().blank(), time_, time_ + frames, 1});
    time_ += frames;
    state_ = scorer_.first_state();
  }

  speech::Transcript finish(double frame_seconds, double offset) override {
    speech::Transcript transcript;
    transcript.words = speech::words_of(tokens_, scorer_.vocabulary(), frame_seconds, offset);
    transcript.text = speech::text_of(transcript.words);
    return transcript;
  }

 private:
  const TransducerScorer& scorer_;
  Tensor<float> state_;
  std::int64_t time_ = 0;
  std::vector<speech::TokenSpan> tokens_;
};

}  // namespace tensorlab::detail
