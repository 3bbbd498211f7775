// What a model with a new vocabulary keeps of the last layer that it had.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/speech/vocabulary.hpp"

namespace tensorlab::detail::model_folder {

/// For each class of `now`, the class of `before` that writes the same, if need be in another letter case; or -1.
/// Characters and subwords inherit from each other, but " the" never from "the". The blank's row makes sense only
/// beside those of tokens, so it is not inherited alone.
inline std::vector<std::int64_t> inherited_classes(const speech::Vocabulary& before, const speech::Vocabulary& now) {
  std::vector<std::int64_t> sources(now.classes(), -1);
  if (before.kind() != now.kind() && !(before.spells_words() && now.spells_words())) return sources;
  std::map<std::string_view, std::int64_t> labels;
  for (std::int64_t label = 0; label < before.classes(); ++label) labels[before.spelling(label)] = label;
  for (std::int64_t label = 0; label < now.classes(); ++label) {
    if (now.is_control(label)) continue;
    std::vector<std::string> spellings{now.spelling(label)};
    // The case of a phone's name tells it from another, as in X-SAMPA.
    if (now.spells_text() && is_text(now.spelling(label))) {
      for (const speech::LetterCase letter_case : {speech::LetterCase::upper, speech::LetterCase::lower}) {
        const std::string cased = speech::TextNormalizer{letter_case}(now.spelling(label));
        if (!cased.empty()) spellings.push_back((now.starts_word(label) ? " " : "") + cased);
      }
    }
    for (const std::string& spelling : spellings) {
      if (const auto found = labels.find(spelling); sources[label] < 0 && found != labels.end())
        sources[label] = found->second;
    }
  }
  if (std::ranges::max(sources) >= 0) sources[now.blank()] = before.blank();
  return sources;
}

}  // namespace tensorlab::detail::model_folder
