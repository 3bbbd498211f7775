// CTC prefix beam search, with a language model, a lexicon, hot words and n-best lists.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/speech/decoding/ctc/prefix_search.hpp"
#include "tensorlab/speech/decoding/host_rows.hpp"
#if !defined(TENSORLAB_PREBUILT_SPEECH)
#include "tensorlab/speech/decoding/lexicon/search.hpp"
#endif

namespace tensorlab {
namespace detail {

class LexiconRules;

}  // namespace detail

namespace speech {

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
  [[nodiscard]] const std::vector<std::string>& skipped_hot_words() const { return skipped_hot_words_; }
  /// A sentence for each other part of the inputs that is not used, such as pronunciations that the model cannot give.
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  std::shared_ptr<const detail::SearchRules> rules_;
  std::shared_ptr<const detail::LexiconRules> lexicon_rules_;  // in their place
  std::vector<std::string> skipped_hot_words_, warnings_;
};

#if !defined(TENSORLAB_PREBUILT_SPEECH)
TENSORLAB_COMPILED BeamSearch::BeamSearch(Vocabulary vocabulary, BeamSearchOptions options) {
  options = detail::with_own_lexicon(vocabulary, std::move(options));
  if (options.lexicon) {
    lexicon_rules_ = std::make_shared<const detail::LexiconRules>(std::move(vocabulary), std::move(options));
    skipped_hot_words_ = lexicon_rules_->notes.skipped_hot_words;
    warnings_ = lexicon_rules_->notes.warnings;
  } else {
    rules_ = std::make_shared<const detail::SearchRules>(std::move(vocabulary), std::move(options));
    skipped_hot_words_ = rules_->skipped_hot_words;
  }
}

TENSORLAB_COMPILED std::vector<Hypothesis> BeamSearch::operator()(const Tensor<float>& logits) const {
  if (rules_) {
    auto context = rules_->first_context();
    return detail::search_passage(*rules_, detail::log_probs("BeamSearch", logits, rules_->vocabulary), context, true);
  }
  const detail::LogProbs scores = detail::log_probs("BeamSearch", logits, lexicon_rules_->vocabulary);
  detail::LexiconDecoder decoder(*lexicon_rules_, scores.frames(), true);
  decoder.push(scores);
  std::vector<Hypothesis> hypotheses;
  for (const detail::LexiconHypothesis& found : decoder.hypotheses())
    hypotheses.push_back({found.text, found.labels(), found.score, found.acoustic_score});
  return hypotheses;
}
#endif

}  // namespace speech
}  // namespace tensorlab
