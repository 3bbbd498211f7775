// From typed tokens to words, as an input method takes pinyin to Chinese characters.
#pragma once

#include <cmath>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/speech/lexicon.hpp"
#include "tensorlab/speech/ngram_model.hpp"
#include "tensorlab/speech/transcript.hpp"
#if !defined(TENSORLAB_PREBUILT_SPEECH)
#include "tensorlab/speech/decoding/lexicon/typed_search.hpp"
#endif

namespace tensorlab {
namespace detail {

struct TypedRules;

}  // namespace detail

namespace speech {

struct ConverterOptions {
  /// Of the lexicon's words, or of Chinese characters. Without one, few words win, and then the lexicon's first.
  std::shared_ptr<const NgramModel> lm;
  int width = 32;                      ///< The most texts that are kept at each token.
  int n_best = 1;                      ///< The most texts that are returned.
  std::vector<std::string> hot_words;  ///< Words or phrases to favour. One that the lexicon lacks is skipped.
  double hot_word_score = 4;           ///< For each of their characters.
};

/// The words for one line of tokens.
struct Conversion {
  std::string text;
  std::vector<Alternative> alternatives;  ///< The n best, `text` first. Scores are natural logarithms.
  std::vector<std::string> unconverted;   ///< The tokens that no word fits. They stand in `text` as they were typed.
};

/// Making one takes a pass over the lexicon and the language model, so keep it; many threads may share it.
class Converter {
 public:
  explicit Converter(std::shared_ptr<const Lexicon> lexicon, const ConverterOptions& options = {});

  /// Tokens stand between spaces, in any case, with or without their stress. Pinyin may also be run together, and have
  /// tone numbers, tone marks or no tones: "ni3 hao3", "ni3hao3", "nǐ hǎo" or "nihao". Other text stays as it is.
  [[nodiscard]] Conversion operator()(std::string_view line) const;

  /// A sentence for each hot word that is skipped, and one if the lexicon lacks most of the language model's words.
  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  std::shared_ptr<const detail::TypedRules> rules_;
};

#if !defined(TENSORLAB_PREBUILT_SPEECH)
TENSORLAB_COMPILED Converter::Converter(std::shared_ptr<const Lexicon> lexicon, const ConverterOptions& options) {
  if (!lexicon) detail::fail("Converter: the lexicon is null");
  if (options.n_best < 1 || options.n_best > options.width || !std::isfinite(options.hot_word_score)) {
    detail::fail("ConverterOptions: n_best (", options.n_best, ") must be from 1 to the width (", options.width,
                 "), and hot_word_score finite");
  }
  // There is no acoustic score to weigh the language model against.
  constexpr double margin = 20;
  rules_ = std::make_shared<const detail::TypedRules>(BeamSearchOptions{.width = options.width,
                                                                        .n_best = options.n_best,
                                                                        .lexicon = std::move(lexicon),
                                                                        .lm = options.lm,
                                                                        .lm_weight = 1,
                                                                        .word_score = 0,
                                                                        .hot_words = options.hot_words,
                                                                        .hot_word_score = options.hot_word_score,
                                                                        .token_margin = margin,
                                                                        .beam_margin = margin});
}

TENSORLAB_COMPILED Conversion Converter::operator()(std::string_view line) const {
  if (!detail::is_text(line)) detail::fail("the text to convert is not UTF-8 text");
  if (constexpr std::string_view byte_order_mark = "\uFEFF"; line.starts_with(byte_order_mark))
    line.remove_prefix(byte_order_mark.size());
  detail::TypedResult result = detail::TypedSearch(*rules_, line).run();
  return {result.texts[0].text, result.texts, std::move(result.unconverted)};
}

TENSORLAB_COMPILED std::vector<std::string> Converter::warnings() const {
  std::vector<std::string> all = rules_->notes.warnings;
  all.insert(all.end(), rules_->notes.skipped_hot_words.begin(), rules_->notes.skipped_hot_words.end());
  return all;
}
#endif

}  // namespace speech
}  // namespace tensorlab
