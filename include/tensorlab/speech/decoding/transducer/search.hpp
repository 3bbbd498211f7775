// The Search of transducers.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/speech/decoding/transducer/network.hpp"
#include "tensorlab/speech/search.hpp"
#if !defined(TENSORLAB_PREBUILT_SPEECH)
#include "tensorlab/base/option_name.hpp"
#include "tensorlab/speech/decoding/transducer/beam.hpp"
#include "tensorlab/speech/decoding/transducer/greedy.hpp"
#endif

namespace tensorlab::detail {

/// It is greedy without `beam`.
std::shared_ptr<const speech::Search> transducer_search(const speech::Vocabulary& vocabulary, TransducerNetwork network,
                                                        const std::optional<speech::BeamSearchOptions>& beam);

#if !defined(TENSORLAB_PREBUILT_SPEECH)
class TransducerSearch final : public speech::Search {
 public:
  TransducerSearch(const speech::Vocabulary& vocabulary, TransducerNetwork network,
                   const std::optional<speech::BeamSearchOptions>& beam)
      : scorer_(vocabulary, std::move(network)) {
    if (beam) rules_.emplace(vocabulary, *beam);
  }

  [[nodiscard]] std::unique_ptr<speech::Decoder> start(std::int64_t passage_frames) const override {
    if (rules_) return std::make_unique<TransducerBeamDecoder>(scorer_, *rules_, passage_frames);
    return std::make_unique<GreedyTransducerDecoder>(scorer_);
  }

  [[nodiscard]] std::vector<std::string> skipped_hot_words() const override {
    return rules_ ? rules_->skipped_hot_words : std::vector<std::string>();
  }

 private:
  TransducerScorer scorer_;
  std::optional<SearchRules> rules_;
};

TENSORLAB_COMPILED std::shared_ptr<const speech::Search> transducer_search(
    const speech::Vocabulary& vocabulary, TransducerNetwork network,
    const std::optional<speech::BeamSearchOptions>& beam) {
  if (beam && beam->lexicon) {
    fail("transducer: its search takes no lexicon; leave out ", option_name("BeamSearchOptions::lexicon"),
         ", or use a CTC model");
  }
  if (!vocabulary.spells_text())
    fail("transducer: its search takes no lexicon, which phones need; train them with CTC");
  return std::make_shared<const TransducerSearch>(vocabulary, std::move(network), beam);
}
#endif

}  // namespace tensorlab::detail
