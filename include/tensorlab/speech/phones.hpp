// Models whose classes are phones: a lexicon turns their transcripts into phones, and their output into words.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/speech/lexicon.hpp"
#include "tensorlab/speech/vocabulary.hpp"
#if !defined(TENSORLAB_PREBUILT_SPEECH)
#include "tensorlab/speech/decoding/lexicon/phone_tokenizer.hpp"
#endif

namespace tensorlab::speech {

/// Gives each word's likeliest pronunciation, or else its first, whatever the word's case. A word that the lexicon
/// lacks is an unknown token. A model folder stores the lexicon as lexicon.txt. `normalizer` is the vocabulary's, whose
/// language gives the rules of case.
std::shared_ptr<const Tokenizer> phone_tokenizer(std::shared_ptr<const Lexicon> lexicon,
                                                 const TextNormalizer& normalizer = {});

/// A class for each token of the lexicon, sorted by code point. Phones have no case, so a normaliser that would keep
/// it gets that of the `transcripts`, or else of the lexicon, if those have only one.
Vocabulary phone_vocabulary(std::shared_ptr<const Lexicon> lexicon, std::span<const std::string> transcripts = {},
                            VocabularyOptions options = {});

/// The lexicon of such a vocabulary; null for any other.
std::shared_ptr<const Lexicon> lexicon_of(const Vocabulary& vocabulary);

#if !defined(TENSORLAB_PREBUILT_SPEECH)
TENSORLAB_COMPILED std::shared_ptr<const Tokenizer> phone_tokenizer(std::shared_ptr<const Lexicon> lexicon,
                                                                    const TextNormalizer& normalizer) {
  return std::make_shared<const detail::PhoneTokenizer>(std::move(lexicon), normalizer);
}

TENSORLAB_COMPILED Vocabulary phone_vocabulary(std::shared_ptr<const Lexicon> lexicon,
                                               std::span<const std::string> transcripts, VocabularyOptions options) {
  if (!lexicon) detail::fail("phone_vocabulary: the lexicon is null");
  LetterCase& letter_case = options.normalizer.letter_case;
  if (letter_case == LetterCase::keep) letter_case = detail::usual_case(transcripts);
  if (letter_case == LetterCase::keep) letter_case = detail::usual_case(lexicon->words());
  std::vector<std::string> phones = lexicon->tokens();
  std::ranges::sort(phones);
  return {phone_tokenizer(lexicon, options.normalizer), std::move(phones), options};
}

TENSORLAB_COMPILED std::shared_ptr<const Lexicon> lexicon_of(const Vocabulary& vocabulary) {
  const auto* phones = dynamic_cast<const detail::PhoneTokenizer*>(vocabulary.tokenizer().get());
  return phones == nullptr ? nullptr : phones->lexicon();
}
#endif

}  // namespace tensorlab::speech
