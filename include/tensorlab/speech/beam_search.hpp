// CTC prefix beam search, with a language model, hot words and n-best lists.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/speech/decoding/ctc/prefix_search.hpp"
#include "tensorlab/speech/decoding/host_rows.hpp"

namespace tensorlab::speech {

/// It runs on the host. Making one with a language model takes a pass over that model's words, so keep it; many
/// threads may share it.
class BeamSearch {
 public:
  explicit BeamSearch(Vocabulary vocabulary, BeamSearchOptions options = {});

  /// The hypotheses for logits [frames, classes], from the best on. There is at least one, and no text comes twice.
  std::vector<Hypothesis> operator()(const Tensor<float>& logits) const;

  /// The same for each row of a batch, on all threads.
  template <class T, class Device>
  std::vector<std::vector<Hypothesis>> operator()(const Padded<T, Device>& logits) const {
    const std::vector<Tensor<float>> rows = detail::host_rows(logits);
    std::vector<std::vector<Hypothesis>> results(rows.size());
    detail::for_each_item(rows.size(), [&, this](std::size_t i) { results[i] = (*this)(rows[i]); });
    return results;
  }

  /// A sentence for each hot word that is not used, which names it and the cause.
  [[nodiscard]] const std::vector<std::string>& skipped_hot_words() const { return rules_->skipped_hot_words; }

 private:
  std::shared_ptr<const detail::SearchRules> rules_;
};

#if !defined(TENSORLAB_PREBUILT_SPEECH)
TENSORLAB_COMPILED BeamSearch::BeamSearch(Vocabulary vocabulary, BeamSearchOptions options)
    : rules_(std::make_shared<const detail::SearchRules>(std::move(vocabulary), std::move(options))) {}

TENSORLAB_COMPILED std::vector<Hypothesis> BeamSearch::operator()(const Tensor<float>& logits) const {
  auto context = rules_->first_context();
  return detail::search_passage(*rules_, detail::log_probs("BeamSearch", logits, rules_->vocabulary), context, true);
}
#endif

}  // namespace tensorlab::speech
