// A recogniser's score on a manifest.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include "tensorlab/io/json.hpp"
#include "tensorlab/speech/metrics.hpp"
#include "tensorlab/train/progress.hpp"

namespace tensorlab {
namespace detail {

/// "12.50%".
inline std::string percent(double fraction) { return message(fixed(100 * fraction, 2), '%'); }

}  // namespace detail

namespace speech {

struct Evaluation {
  ErrorRates scored;
  ErrorRates skipped;  ///< The utterances whose audio could not be used, each as if nothing had been recognised.

  /// The word error rate if every skipped word counts as an error.
  [[nodiscard]] double wer_with_skipped() const {
    const std::int64_t words = std::max<std::int64_t>(scored.words + skipped.words, 1);
    return static_cast<double>(scored.word_errors + skipped.word_errors) / words;
  }

  /// One line for people.
  [[nodiscard]] std::string string() const {
    using detail::count_of, detail::message, detail::percent;
    std::string rates = message("WER ", percent(scored.wer()), ", CER ", percent(scored.cer()), " on ",
                                count_of(scored.utterances, "utterance"), " with ", count_of(scored.words, "word"));
    if (skipped.utterances == 0) return rates;
    return message(rates, "; ", skipped.utterances, " skipped, and if their words count as errors, WER ",
                   percent(wer_with_skipped()));
  }

  /// One line of JSON, with the rates as fractions.
  [[nodiscard]] std::string json() const {
    detail::Json root = detail::Json::object();
    root.add("wer", scored.wer()).add("cer", scored.cer());
    root.add("utterances", scored.utterances).add("words", scored.words);
    root.add("skipped", skipped.utterances).add("wer_with_skipped", wer_with_skipped());
    return root.string();
  }
};

}  // namespace speech
}  // namespace tensorlab
