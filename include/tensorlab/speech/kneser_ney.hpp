// Estimating n-gram language models from text. docs/language-models.md has the rules.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/speech/decoding/lm/estimate/options.hpp"
#include "tensorlab/speech/utterance.hpp"
#if !defined(TENSORLAB_PREBUILT_SPEECH)
#include "tensorlab/io/printable_json.hpp"
#include "tensorlab/speech/decoding/lm/estimate/estimator.hpp"
#endif

namespace tensorlab::speech {

/// Estimates an interpolated modified Kneser-Ney model, as KenLM's lmplz does, and writes it to `out` as an ARPA file,
/// which is gzipped if its name ends in .gz. Each input is a text with a sentence on each line, a manifest, or "-" for
/// the standard input. `say` is told how each was read, and of discounts that fell back. The file does not depend on
/// the order of the sentences, the memory or the threads.
KneserNeyReport estimate_kneser_ney(const std::vector<std::filesystem::path>& inputs, const std::filesystem::path& out,
                                    const KneserNeyOptions& options = {}, const MessageHandler& say = {});

/// The same for sentences that are in memory.
KneserNeyReport estimate_kneser_ney_from_sentences(std::span<const std::string> sentences,
                                                   const std::filesystem::path& out,
                                                   const KneserNeyOptions& options = {},
                                                   const MessageHandler& say = {});

#if !defined(TENSORLAB_PREBUILT_SPEECH)
TENSORLAB_COMPILED KneserNeyReport estimate_kneser_ney(const std::vector<std::filesystem::path>& inputs,
                                                       const std::filesystem::path& out,
                                                       const KneserNeyOptions& options, const MessageHandler& say) {
  detail::kneser_ney::Estimator estimator(out, options, say);
  for (const std::filesystem::path& path : inputs) estimator.check_input(path);
  for (const std::filesystem::path& path : inputs) estimator.add_file(path);
  return std::move(estimator).finish();
}

TENSORLAB_COMPILED KneserNeyReport estimate_kneser_ney_from_sentences(std::span<const std::string> sentences,
                                                                      const std::filesystem::path& out,
                                                                      const KneserNeyOptions& options,
                                                                      const MessageHandler& say) {
  detail::kneser_ney::Estimator estimator(out, options, say);
  for (std::size_t i = 0; i < sentences.size(); ++i) {
    if (!detail::is_text(sentences[i])) detail::fail("estimate_kneser_ney: sentence ", i, " is not UTF-8 text");
    estimator.add(sentences[i]);
  }
  return std::move(estimator).finish();
}

TENSORLAB_COMPILED std::string KneserNeyReport::string() const {
  using detail::fixed, detail::message, detail::with_commas;
  const auto counted = [](std::int64_t count, const std::string& noun) {
    return message(with_commas(count), ' ', noun, count == 1 ? "" : "s");
  };
  const auto size_of = [&, this](const auto& text) {
    return message(counted(text.sentences, "sentence"), " with ", counted(text.words, to_string(unit)),
                   text.unknown_words > 0 ? message(", ", with_commas(text.unknown_words), " of them unknown") : "");
  };
  std::string text = size_of(*this);
  for (std::size_t n = 0; const NgramOrderReport& order : orders) {
    text += message('\n', counted(order.ngrams, message(++n, "-gram")),
                    order.pruned > 0 ? message(" (", with_commas(order.pruned), " more are pruned)") : "",
                    order.used_fallback ? ", fallback discounts" : ", discounts");
    for (const double discount : order.discounts) text += ' ' + fixed(discount, 3);
  }
  if (!held_out) return text;
  return message(text, "\nheld out: ", size_of(*held_out), "\nperplexity ", fixed(held_out->perplexity, 2), ", or ",
                 fixed(held_out->perplexity_of_known, 2), " without the unknown ", to_string(unit), 's');
}

TENSORLAB_COMPILED std::string KneserNeyReport::json() const {
  using detail::Json;
  const auto size_of = [](const auto& text) {
    Json json = Json::object();
    return json.add("sentences", text.sentences).add("words", text.words).add("unknown_words", text.unknown_words);
  };
  std::vector<Json> each;
  for (const NgramOrderReport& order : orders) {
    Json& json = each.emplace_back(Json::object()).add("ngrams", order.ngrams).add("pruned", order.pruned);
    json.add("discounts", Json::array(order.discounts)).add("used_fallback", order.used_fallback);
  }
  Json root = size_of(*this).add("unit", to_string(unit)).add("orders", Json::array(each));
  if (held_out) {
    Json json = size_of(*held_out).add("perplexity", held_out->perplexity);
    root.add("held_out", json.add("perplexity_of_known", held_out->perplexity_of_known));
  }
  return detail::printable_json(root);
}
#endif

}  // namespace tensorlab::speech
