// The probabilities of a transducer's next step, which both of its searches start from.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "tensorlab/ops/elementwise.hpp"
#include "tensorlab/ops/softmax.hpp"
#include "tensorlab/speech/decoding/log_probs.hpp"
#include "tensorlab/speech/decoding/transducer/network.hpp"

namespace tensorlab::detail {

[[noreturn]] inline void refuse_nan_logits(std::int64_t frame) {
  fail("transducer: the logits of frame ", frame, " hold NaN, or their largest is infinite");
}

/// For each row, the classes and the durations, which are independent of each other.
struct StepScores {
  LogProbs labels, durations;
};

class TransducerScorer {
 public:
  TransducerScorer(const speech::Vocabulary& vocabulary, TransducerNetwork network)
      : vocabulary_(vocabulary), network_(std::move(network)), features_(network_.output.weight.size(1)) {
    if (const std::int64_t classes = network_.output.weight.size(0) - std::ssize(durations());
        classes != vocabulary.classes()) {
      fail<ShapeError>("transducer: the joint network has ", classes, " classes, but the vocabulary has ",
                       vocabulary.classes());
    }
    for (std::int64_t label = 0; network_.merges_classes && label < vocabulary.classes(); ++label) {
      const std::int64_t target = vocabulary.find(vocabulary.tokens()[label]).value_or(vocabulary.blank());
      if (target != label) merges_.insert(merges_.end(), {label, target});
    }
    first_state_ = predictor().next(full<std::int64_t>({1}, vocabulary.blank()), zeros({1, predictor().state_size()}));
  }

  [[nodiscard]] const speech::Vocabulary& vocabulary() const { return vocabulary_; }
  [[nodiscard]] const Predictor& predictor() const { return network_.predictor; }
  [[nodiscard]] const TransducerNetwork& network() const { return network_; }
  /// Pairs of a class and the class that takes its probability.
  [[nodiscard]] const std::vector<std::int64_t>& merges() const { return merges_; }
  [[nodiscard]] std::int64_t max_symbols() const { return network_.max_symbols; }
  [[nodiscard]] const std::vector<std::int64_t>& durations() const { return network_.durations; }
  /// The most frames by which one step advances.
  [[nodiscard]] std::int64_t reach() const { return durations().empty() ? 1 : std::ranges::max(durations()); }
  /// [1, state_size], before any label.
  [[nodiscard]] const Tensor<float>& first_state() const { return first_state_; }

  /// The joint network's part of a model's outputs [frames, width].
  [[nodiscard]] Tensor<float> features_of(const Tensor<float>& outputs) const {
    const std::int64_t width = network_.first_feature + features_;
    if (outputs.dim() != 2 || outputs.size(1) != width) {
      fail<ShapeError>("transducer: the model's outputs ", outputs.shape(), " are not [frames, ", width, "]");
    }
    return outputs.detach().slice(1, network_.first_feature);
  }

  /// A row for each of `states` [rows, state_size], at frame `time`, which has `features`. The classes are merged as in
  /// `log_probs`, which would look them all up again at each step.
  [[nodiscard]] StepScores operator()(const Tensor<float>& features, const Tensor<float>& states,
                                      std::int64_t time) const {
    const Tensor<float> logits = joint_logits(features, states, network_.output, network_.activation);
    StepScores result{normalised(logits.slice(1, 0, vocabulary_.classes()), time), {}};
    if (!durations().empty()) result.durations = normalised(logits.slice(1, vocabulary_.classes()), time);
    for (auto row = result.labels.values.begin(); row != result.labels.values.end(); row += result.labels.classes) {
      for (std::size_t i = 0; i < merges_.size(); i += 2) {
        const std::int64_t from = merges_[i], to = merges_[i + 1];
        row[to] = static_cast<float>(log_add(row[to], std::exchange(row[from], LogProbs::lowest)));
      }
    }
    return result;
  }

 private:
  static LogProbs normalised(const Tensor<float>& logits, std::int64_t time) {
    LogProbs scores{logits.size(1), clamp_min(log_softmax(logits, 1), LogProbs::lowest).to_vector()};
    for (std::int64_t row = 0; row < scores.frames(); ++row) {
      if (std::isnan(scores[row][0])) refuse_nan_logits(time);
    }
    return scores;
  }

  speech::Vocabulary vocabulary_;
  TransducerNetwork network_;
  std::int64_t features_;
  std::vector<std::int64_t> merges_;
  Tensor<float> first_state_;
};

}  // namespace tensorlab::detail
