// The Search of a CTC model with a lexicon.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/speech/decoding/lexicon/frame_search.hpp"
#include "tensorlab/speech/phones.hpp"
#include "tensorlab/speech/search.hpp"

namespace tensorlab::detail {

/// A model of phones has a lexicon, which serves unless `options` has another.
inline speech::BeamSearchOptions with_own_lexicon(const speech::Vocabulary& vocabulary,
                                                  speech::BeamSearchOptions options) {
  if (!options.lexicon) options.lexicon = speech::lexicon_of(vocabulary);
  return options;
}

class LexiconDecoder final : public speech::Decoder {
 public:
  LexiconDecoder(const LexiconRules& rules, std::int64_t passage_frames, bool lists_alternatives)
      : rules_(rules), search_(rules), passage_frames_(passage_frames), lists_alternatives_(lists_alternatives) {}

  void push(const Tensor<float>& logits) override { push(log_probs("Recognizer", logits, rules_.vocabulary)); }

  void push(const LogProbs& scores) {
    for (std::int64_t t = 0; t < scores.frames(); ++t) {
      // Texts that parted long ago would each hold a path of their own.
      const bool recombines = ++undecided_ > passage_frames_;
      if (recombines) undecided_ = 0;
      search_.advance(scores[t], recombines);
    }
  }

  void pause(std::int64_t frames) override { search_.pause(frames); }

  speech::Transcript finish(double frame_seconds, double offset) override {
    const std::vector<LexiconHypothesis> found = hypotheses();
    speech::Transcript transcript{found[0].text, found[0].timed_words(rules_.words, frame_seconds, offset)};
    if (!lists_alternatives_) return transcript;
    for (const LexiconHypothesis& other : found) transcript.alternatives.push_back({other.text, other.score});
    return transcript;
  }

  /// In place of `finish`.
  std::vector<LexiconHypothesis> hypotheses() { return search_.finish(); }

 private:
  const LexiconRules& rules_;
  LexiconFrameSearch search_;
  std::int64_t passage_frames_;
  std::int64_t undecided_ = 0;
  bool lists_alternatives_;
};

class LexiconSearch final : public speech::Search {
 public:
  /// `options` has a lexicon.
  LexiconSearch(const speech::Vocabulary& vocabulary, const speech::BeamSearchOptions& options, bool lists_alternatives)
      : rules_(vocabulary, options), lists_alternatives_(lists_alternatives) {}

  [[nodiscard]] std::unique_ptr<speech::Decoder> start(std::int64_t passage_frames) const override {
    return std::make_unique<LexiconDecoder>(rules_, passage_frames, lists_alternatives_);
  }

  [[nodiscard]] std::vector<std::string> skipped_hot_words() const override { return rules_.notes.skipped_hot_words; }
  [[nodiscard]] std::vector<std::string> warnings() const override { return rules_.notes.warnings; }
  [[nodiscard]] std::optional<std::set<std::string>> unknown_words(std::string_view text) const override {
    return rules_.unknown_words(text);
  }

 private:
  LexiconRules rules_;
  bool lists_alternatives_;
};

}  // namespace tensorlab::detail
