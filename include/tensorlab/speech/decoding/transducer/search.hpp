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

class GreedySteps;
class TransducerScorer;
using MakeGreedySteps = std::unique_ptr<const GreedySteps> (*)(const TransducerScorer&);

/// It is greedy without `beam`, and then runs on the host unless `make_steps` is given.
std::shared_ptr<const speech::Search> transducer_search(const speech::Vocabulary& vocabulary, TransducerNetwork network,
                                                        const std::optional<speech::BeamSearchOptions>& beam,
                                                        MakeGreedySteps make_steps = nullptr);

#if !defined(TENSORLAB_PREBUILT_SPEECH)
class TransducerSearch final : public speech::Search {
 public:
  TransducerSearch(const speech::Vocabulary& vocabulary, TransducerNetwork network,
                   const std::optional<speech::BeamSearchOptions>& beam, MakeGreedySteps make_steps)
      : scorer_(vocabulary, std::move(network)) {
    if (beam) {
      rules_.emplace(vocabulary, *beam);
    } else {
      steps_ = make_steps != nullptr ? make_steps(scorer_) : std::make_unique<const HostGreedySteps>(scorer_);
    }
  }

  [[nodiscard]] std::unique_ptr<speech::Decoder> start(std::int64_t passage_frames) const override {
    if (rules_) return std::make_unique<TransducerBeamDecoder>(scorer_, *rules_, passage_frames);
    return std::make_unique<GreedyTransducerDecoder>(scorer_, *steps_);
  }

  [[nodiscard]] std::vector<std::string> skipped_hot_words() const override {
    return rules_ ? rules_->skipped_hot_words : std::vector<std::string>();
  }

 private:
  TransducerScorer scorer_;
  std::optional<SearchRules> rules_;
  std::unique_ptr<const GreedySteps> steps_;
};

TENSORLAB_COMPILED std::shared_ptr<const speech::Search> transducer_search(
    const speech::Vocabulary& vocabulary, TransducerNetwork network,
    const std::optional<speech::BeamSearchOptions>& beam, MakeGreedySteps make_steps) {
  if (beam && beam->lexicon) {
    fail("transducer: its search takes no lexicon; leave out ", option_name("BeamSearchOptions::lexicon"),
         ", or use a CTC model");
  }
  if (!vocabulary.spells_text())
    fail("transducer: its search takes no lexicon, which phones need; train them with CTC");
  return std::make_shared<const TransducerSearch>(vocabulary, std::move(network), beam, make_steps);
}
#endif

}  // namespace tensorlab::detail
