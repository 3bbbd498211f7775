// The Search of CTC models.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/speech/search.hpp"
#if !defined(TENSORLAB_PREBUILT_SPEECH)
#include "tensorlab/speech/decoding/ctc/passages.hpp"
#include "tensorlab/speech/decoding/lexicon/search.hpp"
#endif

namespace tensorlab {
namespace speech {

/// For frames of CTC logits. It is greedy without `beam`, except that phones need a search of their lexicon to give
/// words.
std::shared_ptr<const Search> ctc_search(const Vocabulary& vocabulary, const std::optional<BeamSearchOptions>& beam);

}  // namespace speech

#if !defined(TENSORLAB_PREBUILT_SPEECH)
namespace detail {

class CtcSearch final : public speech::Search {
 public:
  CtcSearch(const speech::Vocabulary& vocabulary, const std::optional<speech::BeamSearchOptions>& beam)
      : vocabulary_(vocabulary) {
    if (beam) rules_.emplace(vocabulary, *beam);
  }

  [[nodiscard]] std::unique_ptr<speech::Decoder> start(std::int64_t passage_frames) const override {
    return std::make_unique<PassageDecoder>(vocabulary_, rules_ ? &*rules_ : nullptr, passage_frames);
  }

  [[nodiscard]] std::vector<std::string> skipped_hot_words() const override {
    return rules_ ? rules_->skipped_hot_words : std::vector<std::string>();
  }

 private:
  speech::Vocabulary vocabulary_;
  std::optional<SearchRules> rules_;
};

}  // namespace detail

TENSORLAB_COMPILED std::shared_ptr<const speech::Search> speech::ctc_search(
    const Vocabulary& vocabulary, const std::optional<BeamSearchOptions>& beam) {
  const BeamSearchOptions options = detail::with_own_lexicon(vocabulary, beam.value_or(BeamSearchOptions()));
  if (options.lexicon) return std::make_shared<const detail::LexiconSearch>(vocabulary, options, beam.has_value());
  return std::make_shared<const detail::CtcSearch>(vocabulary, beam);
}
#endif

}  // namespace tensorlab
