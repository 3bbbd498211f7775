// The warning about references that a recogniser cannot get right.
#pragma once

#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensorlab/speech/search.hpp"
#include "tensorlab/speech/utterance.hpp"
#include "tensorlab/speech/vocabulary.hpp"

namespace tensorlab::detail {

/// Names what the references have and the recogniser can never give. `added` is as in `AnyRecognizer::evaluate`.
inline void warn_unknown_tokens(const speech::MessageHandler& warn, const speech::Vocabulary& vocabulary,
                                std::span<const speech::Utterance> utterances, const speech::TextNormalizer& added = {},
                                const speech::Search* search = nullptr) {
  if (!warn) return;
  using speech::LetterCase;
  const bool has_lexicon = search != nullptr && search->unknown_words("").has_value();
  const auto unknown_in = [&](std::string_view text) {
    return has_lexicon ? *search->unknown_words(text) : vocabulary.unknown_tokens(text);
  };
  const speech::TextNormalizer scoring = vocabulary.normalizer().with(added);
  const bool adds_steps = scoring != vocabulary.normalizer();
  std::set<std::string> tokens;
  std::vector<const speech::Utterance*> affected;
  for (const speech::Utterance& utterance : utterances) {
    std::set<std::string> unknown = unknown_in(adds_steps ? scoring(utterance.text) : utterance.text);
    // Where scoring ignores case, the model may write either.
    if (!unknown.empty() && adds_steps && (scoring.english || scoring.letter_case != LetterCase::keep)) {
      const LetterCase other = scoring.letter_case == LetterCase::upper ? LetterCase::lower : LetterCase::upper;
      std::set<std::string> in_other_case = unknown_in(scoring.with({.letter_case = other})(utterance.text));
      if (in_other_case.size() < unknown.size()) unknown = std::move(in_other_case);
    }
    if (!unknown.empty()) affected.push_back(&utterance);
    tokens.merge(unknown);
  }
  if (affected.empty()) return;
  warn(message(affected[0]->source, affected.size() > 1 ? message(" and ", affected.size() - 1, " more") : "",
               has_lexicon ? ": the lexicon lacks " : ": the model's vocabulary lacks ", quoted_list(tokens),
               "; these count as errors"));
}

}  // namespace tensorlab::detail
