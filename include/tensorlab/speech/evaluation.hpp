// A recogniser's score on a manifest.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/io/printable_json.hpp"
#include "tensorlab/speech/confidence.hpp"
#include "tensorlab/speech/metrics.hpp"
#include "tensorlab/speech/utterance.hpp"
#include "tensorlab/speech/vocabulary.hpp"
#include "tensorlab/train/progress.hpp"

namespace tensorlab {
namespace detail {

/// "12.50%".
inline std::string percent(double fraction) { return message(fixed(100 * fraction, 2), '%'); }

/// "WER 4.33%, CER 3.90%", or the other way round for a corpus that leads with CER.
inline std::string rates_line(const speech::ErrorRates& rates) {
  const std::string wer = "WER " + percent(rates.wer()), cer = "CER " + percent(rates.cer());
  return rates.leads_with_cer() ? message(cer, ", ", wer) : message(wer, ", ", cer);
}

inline std::string edits_line(const speech::EditCounts& edits) {
  return message(count_of(edits.substitutions, "substitution"), ", ", count_of(edits.insertions, "insertion"), ", ",
                 count_of(edits.deletions, "deletion"));
}

inline Json edits_json(const speech::EditCounts& edits) {
  Json json = Json::object();
  json.add("reference", edits.reference).add("substitutions", edits.substitutions);
  return json.add("insertions", edits.insertions).add("deletions", edits.deletions);
}

inline Json interval_json(const std::optional<speech::ConfidenceInterval>& interval) {
  return interval ? Json::array(std::vector{interval->low, interval->high}) : Json();
}

}  // namespace detail

namespace speech {

/// An utterance that was not recognised as it was said.
struct Mistake {
  Utterance utterance;
  std::string reference;  ///< Normalised, as it was scored.
  std::string hypothesis;
  TokenKind unit = TokenKind::words;  ///< Characters where the text is written without spaces.
  EditCounts edits;
};

/// The result for one utterance.
struct ScoredUtterance {
  Utterance utterance;
  std::string transcript;  ///< As the recogniser gave it.
  std::string reference;   ///< Normalised, as it was scored.
  std::string hypothesis;  ///< Likewise.
  EditCounts words;
  EditCounts chars;
  std::string skipped;  ///< Why its audio could not be used; otherwise empty.
};

/// What `AnyRecognizer::evaluate` gives.
struct Evaluation {
  ErrorRates scored;
  ErrorRates skipped;  ///< The utterances whose audio could not be used, each as if nothing had been recognised.
  std::vector<Mistake> worst;               ///< The utterances with the most errors, from the worst on.
  std::vector<ScoredUtterance> utterances;  ///< All of them in their order, the skipped ones too.

  /// Scores one utterance, and keeps it if it is among the `kept` worst.
  void add(const Utterance& utterance, const std::string& hypothesis, const TextNormalizer& normalizer,
           std::size_t kept);
  /// Counts one whose audio could not be used. `cause` must not be empty.
  void add_skipped(const Utterance& utterance, const std::string& cause, const TextNormalizer& normalizer);

  /// The 95% interval of the word error rate of the scored utterances. See `confidence_interval`.
  [[nodiscard]] std::optional<ConfidenceInterval> wer_interval(std::uint64_t seed = 0) const {
    return interval_of(&ScoredUtterance::words, seed);
  }
  /// The same for characters.
  [[nodiscard]] std::optional<ConfidenceInterval> cer_interval(std::uint64_t seed = 0) const {
    return interval_of(&ScoredUtterance::chars, seed);
  }

  /// The word error rate if every skipped word counts as an error.
  [[nodiscard]] double wer_with_skipped() const { return (EditCounts(scored.words) += skipped.words).rate(); }
  /// The same for characters.
  [[nodiscard]] double cer_with_skipped() const { return (EditCounts(scored.chars) += skipped.chars).rate(); }

  /// For people: the rates on the first line, then the edits, the confidence intervals and the worst utterances.
  [[nodiscard]] std::string string() const;

  /// One line of JSON, with the rates as fractions.
  [[nodiscard]] std::string json() const;

 private:
  [[nodiscard]] std::optional<ConfidenceInterval> interval_of(EditCounts ScoredUtterance::* edits,
                                                              std::uint64_t seed) const {
    std::vector<EditCounts> counts;
    for (const ScoredUtterance& one : utterances) {
      if (one.skipped.empty()) counts.push_back(one.*edits);
    }
    return confidence_interval(counts, seed);
  }
};

#if !defined(TENSORLAB_PREBUILT_SPEECH)
TENSORLAB_COMPILED void Evaluation::add(const Utterance& utterance, const std::string& hypothesis,
                                        const TextNormalizer& normalizer, std::size_t kept) {
  const auto [said, heard] = normalizer.for_scoring(utterance.text, hypothesis);
  ErrorRates rates;
  rates.add_normalized(said, heard);
  scored += rates;
  utterances.push_back({utterance, hypothesis, said, heard, rates.words, rates.chars});
  if (kept == 0 || rates.words.errors() == 0) return;
  Mistake mistake{utterance, said, heard, TokenKind::words, rates.words};
  if (rates.unspaced > 0) mistake.unit = TokenKind::chars, mistake.edits = rates.chars;
  const auto badness = [](const Mistake& other) { return std::pair(other.edits.errors(), other.edits.rate()); };
  const auto place = std::ranges::upper_bound(worst, badness(mistake), std::greater(), badness);
  worst.insert(place, std::move(mistake));
  if (worst.size() > kept) worst.pop_back();
}

TENSORLAB_COMPILED void Evaluation::add_skipped(const Utterance& utterance, const std::string& cause,
                                                const TextNormalizer& normalizer) {
  const std::string said = normalizer(utterance.text);
  ErrorRates rates;
  rates.add_normalized(said, "");
  skipped += rates;
  utterances.push_back({utterance, "", said, "", rates.words, rates.chars, cause});
}

TENSORLAB_COMPILED std::string Evaluation::string() const {
  using detail::count_of, detail::message, detail::percent;
  const bool by_character = scored.leads_with_cer();
  const char* const unit = by_character ? "character" : "word";
  std::string text = message(detail::rates_line(scored), " on ", count_of(scored.utterances, "utterance"), " with ",
                             count_of((by_character ? scored.chars : scored.words).reference, unit));
  if (skipped.utterances > 0) {
    text += message("; ", skipped.utterances, " skipped, and if their ", unit, "s count as errors, ",
                    by_character ? "CER " + percent(cer_with_skipped()) : "WER " + percent(wer_with_skipped()));
  }
  const std::string words = "\nwords: " + detail::edits_line(scored.words);
  const std::string chars = "\ncharacters: " + detail::edits_line(scored.chars);
  text += message(by_character ? chars + words : words + chars, '\n');
  if (const auto of_words = wer_interval(), of_chars = cer_interval(); of_words && of_chars) {
    const std::string wer = message("WER ", percent(of_words->low), " to ", percent(of_words->high));
    const std::string cer = message("CER ", percent(of_chars->low), " to ", percent(of_chars->high));
    text += message("95% confidence: ", by_character ? cer : wer, ", ", by_character ? wer : cer, '\n');
  }
  for (const Mistake& mistake : worst) {
    text += message('\n', detail::printable(message(mistake.utterance.source, " (", mistake.utterance.audio, ')')),
                    ": ", count_of(mistake.edits.errors(), "error"), " in ",
                    count_of(mistake.edits.reference, detail::token_noun(mistake.unit)), '\n',
                    side_by_side(detail::scored_tokens(mistake.reference, mistake.unit),
                                 detail::scored_tokens(mistake.hypothesis, mistake.unit)));
  }
  text.pop_back();
  return text;
}

TENSORLAB_COMPILED std::string Evaluation::json() const {
  using detail::Json;
  Json root = Json::object();
  root.add("wer", scored.wer()).add("cer", scored.cer());
  root.add("utterances", scored.utterances).add("words", scored.words.reference);
  root.add("skipped", skipped.utterances).add("wer_with_skipped", wer_with_skipped());
  root.add("cer_with_skipped", cer_with_skipped()).add("leads_with_cer", scored.leads_with_cer());
  root.add("word_edits", detail::edits_json(scored.words)).add("char_edits", detail::edits_json(scored.chars));
  root.add("wer_interval", detail::interval_json(wer_interval()));
  root.add("cer_interval", detail::interval_json(cer_interval()));
  std::vector<Json> mistakes;
  for (const Mistake& mistake : worst) {
    Json& json = mistakes.emplace_back(Json::object()).add("source", mistake.utterance.source.string());
    json.add("path", mistake.utterance.audio).add("reference", mistake.reference);
    json.add("hypothesis", mistake.hypothesis).add("errors", mistake.edits.errors());
  }
  return detail::printable_json(root.add("worst", Json::array(mistakes)));
}
#endif

}  // namespace speech
}  // namespace tensorlab
