// Scoring a recogniser on all ranks of a job at once.
#pragma once

#include <span>
#include <sstream>
#include <string>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/distributed/group.hpp"
#include "tensorlab/speech/any_recognizer.hpp"

namespace tensorlab::speech {

/// What `recognizer.evaluate` gives, on every rank. Each has the same utterances, and transcribes its turn of them.
Evaluation evaluate_together(const AnyRecognizer& recognizer, std::span<const Utterance> utterances,
                             const MessageHandler& warn = {}, std::size_t worst = 5, const TextNormalizer& added = {});

#if !defined(TENSORLAB_PREBUILT_SPEECH)
TENSORLAB_COMPILED Evaluation evaluate_together(const AnyRecognizer& recognizer, std::span<const Utterance> utterances,
                                                const MessageHandler& warn, std::size_t worst,
                                                const TextNormalizer& added) {
  const distributed::Group& group = distributed::world();
  group.check_same("evaluate", detail::count_of(std::ssize(utterances), "utterance"));
  detail::warn_unknown_tokens(warn, recognizer.model().vocabulary(), utterances, added, &recognizer.search());
  std::vector<Utterance> own;
  for (std::size_t i = group.rank(); i < utterances.size(); i += group.size()) own.push_back(utterances[i]);

  // For each: its text and its error, each ended by a zero byte.
  std::string packed;
  for (std::size_t i = 0; const Transcript& heard : recognizer.transcribe(own)) {
    for (std::string field : {heard.text, detail::why_unusable(own[i++], heard)}) {
      std::erase(field, '\0');
      packed += field + '\0';
    }
  }
  std::vector<Transcript> all(utterances.size());
  for (std::size_t rank = 0; const std::string& theirs : group.all_gather(packed)) {
    std::istringstream fields(theirs);
    for (std::size_t i = rank++; i < all.size(); i += group.size())
      std::getline(std::getline(fields, all[i].text, '\0'), all[i].error, '\0');
  }
  return recognizer.score(utterances, all, warn, worst, added);
}
#endif

}  // namespace tensorlab::speech
