// Keeps the weights of the epoch with the best validation score, on the host and in each checkpoint.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "tensorlab/speech/training/history.hpp"
#include "tensorlab/speech/training/trainable_model.hpp"

namespace tensorlab::detail {

class BestWeights {
 public:
  /// Scores count only on the same `valid`, which a resumed run may change. This must outlive `trainer`'s use.
  BestWeights(TrainableModel& model, train::Trainer& trainer, const std::optional<speech::Manifest>& valid)
      : model_(model) {
    for (std::size_t i = 0; valid && i < valid->utterances.size(); ++i)
      corpus_ = crc32c(valid->utterances[i].text + '\n', corpus_);
    trainer.track("best", weights_);
    const auto save = [this] {
      return Json::array<std::vector<std::int64_t>>({epoch_, score_.first, score_.second, scored_corpus_}).string();
    };
    trainer.track("best_score", save, [this](const std::string& text) {
      const std::vector<Json> numbers = Json::parse(text).items();
      epoch_ = numbers.at(0).integer();
      score_ = {numbers.at(1).integer(), numbers.at(2).integer()};
      scored_corpus_ = numbers.at(3).integer<std::uint32_t>();
    });
  }

  /// Of equal epochs the later wins. One in which more recordings could not be scored does not gain by that.
  void offer(std::int64_t epoch, const speech::Evaluation& valid) {
    std::pair score{valid.scored.words.errors() + valid.skipped.words.errors(),
                    valid.scored.chars.errors() + valid.skipped.chars.errors()};
    if (valid.scored.leads_with_cer()) std::swap(score.first, score.second);
    if (epoch_ > 0 && scored_corpus_ == corpus_ && score > score_) return;
    model_.copy_weights(weights_, CopyDirection::from_model);
    epoch_ = epoch;
    score_ = score;
    scored_corpus_ = corpus_;
  }

  /// Gives the model those weights, if they are from before `last_epoch`, and returns their epoch; or else 0.
  std::int64_t restore(std::int64_t last_epoch) {
    if (epoch_ == 0 || epoch_ == last_epoch) return 0;
    model_.copy_weights(weights_, CopyDirection::to_model);
    return epoch_;
  }

 private:
  TrainableModel& model_;
  Tensor<float> weights_;
  std::int64_t epoch_ = 0;
  std::pair<std::int64_t, std::int64_t> score_;
  std::uint32_t corpus_ = 0, scored_corpus_ = 0;
};

}  // namespace tensorlab::detail
