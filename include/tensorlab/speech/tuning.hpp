// Tunes the weights of a language model on held-out speech, and stores both in a model folder.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/speech/any_recognizer.hpp"
#if !defined(TENSORLAB_PREBUILT_SPEECH)
#include "tensorlab/base/numbers.hpp"
#include "tensorlab/speech/decoding/weight_search.hpp"
#include "tensorlab/speech/folder/language_model_writer.hpp"
#include "tensorlab/speech/phones.hpp"
#include "tensorlab/speech/recognition/trials.hpp"
#endif

namespace tensorlab {
namespace speech {

struct TuningOptions {
  /// Its `beam` must have a language model. All but the three weights stay as they are.
  RecognizerOptions recognizer;
  /// The most of the network's outputs to keep in memory. Of a larger corpus, a random sample that fits is used.
  std::int64_t cache_bytes = std::int64_t{1} << 30;
};

/// What `tune_search` gives. The three evaluations are of the same utterances.
struct Tuning {
  Evaluation greedy;
  Evaluation untuned;  ///< With `given`.
  Evaluation tuned;    ///< With `best`. It has no more errors than the other two.
  BeamSearchOptions given;
  /// For `RecognizerOptions::beam`. It is empty if greedy decoding is better than every setting that was tried.
  std::optional<BeamSearchOptions> best;
  /// If so, `unknown_word_score` was tuned, and otherwise `unknown_token_score`.
  bool has_lexicon = false;
  std::int64_t trials = 0;    ///< The settings that were tried.
  std::int64_t left_out = 0;  ///< The utterances outside the sample.

  /// For people: a table of the error rates and the weights.
  [[nodiscard]] std::string string() const;
  /// One line of JSON, with the rates as fractions.
  [[nodiscard]] std::string json() const;
};

/// Runs the network once over the utterances, and finds on all threads the `lm_weight`, `word_score` and score of
/// unknown words with the fewest word errors; in scripts without spaces, character errors. Where settings tie, it takes
/// the middle. Utterances whose audio cannot be used go to `warn` and are counted apart, as in `evaluate`.
Tuning tune_search(const std::shared_ptr<const AcousticModel>& model, std::span<const Utterance> utterances,
                   const TuningOptions& options, const MessageHandler& warn = {});

struct SaveLanguageModelOptions {
  bool overwrite = false;  ///< Replace another language model or lexicon that the folder has.
  io::TextOptions text;    ///< Those with which the ARPA file was read.
};

/// Copies the ARPA file of `search.lm` into a model folder's language_model/, with the weights, `lm_unit` and any
/// lexicon, so that the folder decodes with them by default. If it already has that language model, only the settings
/// change. All files are replaced at once, in a layout that pyctcdecode reads too.
void save_language_model(const std::filesystem::path& folder, const BeamSearchOptions& search,
                         const SaveLanguageModelOptions& options = {});

/// Throws if `save_language_model` would refuse, and writes nothing. Call it before a long run.
void check_language_model_folder(const std::filesystem::path& folder, const BeamSearchOptions& search,
                                 const SaveLanguageModelOptions& options = {});

}  // namespace speech

#if !defined(TENSORLAB_PREBUILT_SPEECH)
namespace detail::tuning {

inline auto unknown_score(bool has_lexicon) {
  return has_lexicon ? &speech::BeamSearchOptions::unknown_word_score : &speech::BeamSearchOptions::unknown_token_score;
}

inline std::int64_t errors_of(const speech::Evaluation& evaluation) {
  return (evaluation.scored.leads_with_cer() ? evaluation.scored.chars : evaluation.scored.words).errors();
}

inline speech::BeamSearchOptions with_weights(const speech::Tuning& tuning, const SearchWeights& weights) {
  speech::BeamSearchOptions options = tuning.given;
  options.lm_weight = weights.lm_weight;
  options.word_score = weights.word_score;
  options.*unknown_score(tuning.has_lexicon) = weights.unknown_score;
  return options;
}

inline WeightSearch search_weights(const speech::Tuning& tuning, const Trials& trials) {
  const auto scores = tuning.has_lexicon ? std::vector<double>{-2.5, -5, -7.5, -10, -15, -20, -40}
                                         : std::vector<double>{0, -0.25, -0.5, -1, -2, -4, -8};
  const auto usual = std::ranges::find(scores, speech::BeamSearchOptions().*unknown_score(tuning.has_lexicon));
  return {scores, usual == scores.end() ? 0 : static_cast<int>(usual - scores.begin()),
          [&](std::span<const SearchWeights> all) {
            std::vector<speech::BeamSearchOptions> settings;
            for (const SearchWeights& weights : all) settings.push_back(with_weights(tuning, weights));
            return trials.errors(settings);
          }};
}

inline std::string table_row(const std::string& name, const std::vector<std::string>& cells) {
  constexpr std::array<std::size_t, 5> widths{9, 9, 11, 12, 15};
  std::string row = name + std::string(7 - name.size(), ' ');
  for (std::size_t i = 0; i < cells.size(); ++i)
    row.append(std::max(widths.at(i), cells[i].size() + 1) - cells[i].size(), ' ').append(cells[i]);
  return row + '\n';
}

}  // namespace detail::tuning

namespace speech {

TENSORLAB_COMPILED Tuning tune_search(const std::shared_ptr<const AcousticModel>& model,
                                      std::span<const Utterance> utterances, const TuningOptions& options,
                                      const MessageHandler& warn) {
  using detail::OutputCache, detail::tuning::errors_of;
  const auto& beam = options.recognizer.beam;
  if (!beam || !beam->lm) detail::fail("tune_search: the options have no language model to tune");
  if (utterances.empty()) detail::fail("tune_search: there are no utterances");
  // It checks the options before the network runs, and holds what all searches with this language model share.
  const AnyRecognizer recognizer(model, options.recognizer);
  if (warn) {
    for (const std::string& cause : recognizer.skipped_hot_words()) warn(cause + "; skipped");
    for (const std::string& line : recognizer.warnings()) warn(line);
  }

  const OutputCache cache(*model, utterances, options.recognizer, std::max<std::int64_t>(options.cache_bytes, 0));
  if (cache.items().empty()) {
    detail::fail("tune_search: the network's outputs for one recording take more than ",
                 detail::bytes_text(options.cache_bytes), "; raise ",
                 detail::option_name("TuningOptions::cache_bytes"));
  }
  std::vector<Utterance> sample;
  std::vector<const OutputCache::Item*> usable;
  for (const OutputCache::Item& item : cache.items()) {
    if (detail::why_unusable(sample.emplace_back(utterances[item.index]), item.greedy).empty()) usable.push_back(&item);
  }
  Tuning tuning{.given = *beam, .has_lexicon = beam->lexicon || lexicon_of(model->vocabulary())};
  tuning.left_out = std::ssize(utterances) - std::ssize(sample);
  detail::warn_unknown_tokens(warn, model->vocabulary(), sample, {}, &recognizer.search());
  tuning.greedy = recognizer.score(sample, detail::Trials::greedy_transcripts(cache), warn);
  if (tuning.greedy.scored.words.reference == 0) detail::fail("tune_search: the transcripts have no words to score");

  const TokenKind unit = tuning.greedy.scored.leads_with_cer() ? TokenKind::chars : TokenKind::words;
  const detail::Trials trials(*model, cache, std::move(usable), utterances, unit);
  tuning.untuned = recognizer.score(sample, trials.transcripts(recognizer.search()));
  const detail::WeightSearch search = detail::tuning::search_weights(tuning, trials);
  tuning.trials = search.trials();
  if (std::min(search.errors(), errors_of(tuning.untuned)) > errors_of(tuning.greedy)) {
    tuning.tuned = tuning.greedy;
  } else if (search.errors() > errors_of(tuning.untuned)) {
    tuning.best = tuning.given;
    tuning.tuned = tuning.untuned;
  } else {
    tuning.best = detail::tuning::with_weights(tuning, search.best());
    tuning.tuned = recognizer.score(sample, trials.transcripts(*model->search(tuning.best)));
  }
  return tuning;
}

TENSORLAB_COMPILED std::string Tuning::string() const {
  using detail::count_of, detail::message, detail::tuning::table_row;
  const bool by_character = greedy.scored.leads_with_cer();
  const auto row = [&, this](const char* name, const Evaluation& result, const std::optional<BeamSearchOptions>& beam) {
    std::vector cells{detail::percent(result.scored.wer()), detail::percent(result.scored.cer())};
    if (by_character) std::swap(cells[0], cells[1]);
    if (!beam) return table_row(name, cells);
    const double unknown = (*beam).*detail::tuning::unknown_score(has_lexicon);
    cells.insert(cells.end(), {message(beam->lm_weight), message(beam->word_score),
                               unknown == 0 && !has_lexicon ? "automatic" : message(unknown)});
    return table_row(name, cells);
  };
  std::string text = table_row(
      "", {by_character ? "CER" : "WER", by_character ? "WER" : "CER", "LM weight", "Word score", "Unknown score"});
  text += row("greedy", greedy, std::nullopt) + row("untuned", untuned, given) + row("tuned", tuned, best);
  text += message(count_of(trials, "setting"), " tried on ", count_of(greedy.scored.utterances, "utterance"), " with ",
                  by_character ? count_of(greedy.scored.chars.reference, "character")
                               : count_of(greedy.scored.words.reference, "word"));
  if (greedy.skipped.utterances > 0) text += message("; ", greedy.skipped.utterances, " skipped");
  if (left_out > 0)
    text += message("; ", left_out, " more did not fit in ", detail::option_name("TuningOptions::cache_bytes"));
  if (!best)
    text += "\nGreedy decoding is better than every setting, so this language model does not suit this speech.";
  return text;
}

TENSORLAB_COMPILED std::string Tuning::json() const {
  using detail::Json;
  const auto result = [this](const Evaluation& evaluation, const std::optional<BeamSearchOptions>& beam) {
    Json json = Json::object();
    json.add("wer", evaluation.scored.wer()).add("cer", evaluation.scored.cer());
    if (!beam) return json;
    json.add("lm_weight", beam->lm_weight).add("word_score", beam->word_score);
    return json.add(has_lexicon ? "unknown_word_score" : "unknown_token_score",
                    (*beam).*detail::tuning::unknown_score(has_lexicon));
  };
  Json root = Json::object();
  root.add("greedy", result(greedy, std::nullopt)).add("untuned", result(untuned, given));
  root.add("tuned", result(tuned, best)).add("uses_lm", best.has_value());
  root.add("leads_with_cer", greedy.scored.leads_with_cer()).add("utterances", greedy.scored.utterances);
  root.add("words", greedy.scored.words.reference).add("skipped", greedy.skipped.utterances);
  return root.add("left_out", left_out).add("trials", trials).string();
}

TENSORLAB_COMPILED void save_language_model(const std::filesystem::path& folder, const BeamSearchOptions& search,
                                            const SaveLanguageModelOptions& options) {
  detail::model_folder::LanguageModelWriter(folder, search, options.text, options.overwrite).write();
}

TENSORLAB_COMPILED void check_language_model_folder(const std::filesystem::path& folder,
                                                    const BeamSearchOptions& search,
                                                    const SaveLanguageModelOptions& options) {
  const detail::model_folder::LanguageModelWriter checked(folder, search, options.text, options.overwrite);
}

}  // namespace speech
#endif

}  // namespace tensorlab
