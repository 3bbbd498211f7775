// The choices of the beam search.
#pragma once

#include <cmath>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "tensorlab/speech/lexicon.hpp"
#include "tensorlab/speech/names.hpp"
#include "tensorlab/speech/ngram_model.hpp"

namespace tensorlab {
namespace speech {

/// What a word of the language model is.
enum class LmUnit : std::uint8_t {
  automatic,  ///< `word` for characters with a space among them, if most of the model's words need spelling.
  word,       ///< The tokens between two spaces.
  token,      ///< One token, as for Chinese.
};

/// Scores are natural logarithms. A hypothesis has that of its acoustic probability, plus what these add.
struct BeamSearchOptions {
  int width = 32;  ///< The most prefixes that are kept after a frame.
  int n_best = 1;  ///< The most hypotheses that are returned.

  /// Only its words are given, and `lm` scores those. A model of phones has its own by default.
  std::shared_ptr<const Lexicon> lexicon;
  double unknown_word_score = -10;  ///< With a lexicon: for speech that none of its words fits, which is left out.

  std::shared_ptr<const NgramModel> lm;
  LmUnit lm_unit = LmUnit::automatic;
  double lm_weight = 0.4;
  double word_score = 1;  ///< For each of the language model's words, against its taste for short texts.
  /// For each token of a word that the language model lacks, beside the model's own score of <unk>. `lm_weight`
  /// applies. With 0 the search decides: unknown words are dear, until a passage shows that the model does not fit it.
  double unknown_token_score = 0;

  std::vector<std::string> hot_words;  ///< Words or phrases to favour. One that cannot be spelled is skipped.
  /// For each of their characters, syllables or words. Against the acoustic score, at most 3/8 of `token_margin`
  /// counts for each, and `beam_margin` for a whole phrase.
  double hot_word_score = 2;

  double token_margin = 8;  ///< A token that is this far below its frame's best starts no new prefix.
  int max_tokens = 32;      ///< Nor does one that is not among so many best.
  double beam_margin = 14;  ///< A prefix that is this far below the best is dropped.
};

}  // namespace speech

namespace detail {

template <>
inline constexpr auto names_of<speech::LmUnit> = std::to_array<std::string_view>({"auto", "word", "token"});

inline void check_options(const speech::BeamSearchOptions& options) {
  if (options.width < 1 || options.max_tokens < 1 || options.n_best < 1 || options.n_best > options.width) {
    fail("BeamSearchOptions: width (", options.width, ") and max_tokens (", options.max_tokens,
         ") must be at least 1, and n_best (", options.n_best, ") from 1 to the width");
  }
  if (!(options.token_margin >= 0 && options.beam_margin >= 0))
    fail("BeamSearchOptions: the margins must be at least 0");
  if (!std::isfinite(options.lm_weight + options.word_score + options.unknown_token_score + options.unknown_word_score +
                     options.hot_word_score)) {
    fail("BeamSearchOptions: the weights and scores must be finite");
  }
}

}  // namespace detail
}  // namespace tensorlab
