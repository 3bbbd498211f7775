// Small vocabularies, logits and language models for the tests of decoders.
#pragma once

#include <cmath>
#include <random>
#include <tensorlab/speech/beam_search.hpp>

#include "support/files.hpp"

namespace test::decoding {

namespace tl = tensorlab;
using namespace tl::speech;
using Labels = std::vector<std::int64_t>;

inline Vocabulary letters(std::string_view all) { return {TokenKind::chars, tokenize(all, TokenKind::chars)}; }

/// A frame for each word of `frames`, which lists its likely characters; _ is the blank and | the space.
inline tl::Tensor<float> likely(const Vocabulary& vocabulary, std::string_view frames, float margin = 12) {
  std::vector<float> logits;
  for (const std::string& frame : tokenize(frames, TokenKind::words)) {
    logits.resize(logits.size() + vocabulary.classes());
    for (const std::string& token : tokenize(frame, TokenKind::chars)) {
      const std::int64_t label =
          token == "_" ? vocabulary.blank() : vocabulary.find(token == "|" ? " " : token).value();
      logits[logits.size() - vocabulary.classes() + label] = margin;
    }
  }
  return tl::tensor(logits).reshape({-1, vocabulary.classes()});
}

inline std::shared_ptr<const NgramModel> bigrams(const std::vector<std::string>& words,
                                                 const std::vector<std::string>& pairs = {}) {
  const test::TemporaryFolder folder;
  std::string text =
      tl::detail::message("\\data\\\nngram 1=", words.size(), "\nngram 2=", pairs.size(), "\n\\1-grams:\n");
  for (const std::string& line : words) text += line + '\n';
  text += "\\2-grams:\n";
  for (const std::string& line : pairs) text += line + '\n';
  return std::make_shared<NgramModel>(folder.write("lm", text + "\\end\\\n"));
}

inline std::string best(const Vocabulary& vocabulary, const tl::Tensor<float>& logits,
                        const BeamSearchOptions& options = {}) {
  return BeamSearch(vocabulary, options)(logits).at(0).text;
}

inline tl::Tensor<float> random_logits(std::int64_t frames, std::int64_t classes, unsigned seed) {
  std::mt19937 bits(seed);
  std::vector<float> logits(frames * classes);
  for (float& logit : logits) logit = static_cast<float>(bits() % 4000) / 1000;
  return tl::tensor(logits).reshape({frames, classes});
}

/// Calls `f(labels, probability)` for every path through the frames.
template <class F>
void for_each_path(const tl::Tensor<float>& logits, std::int64_t blank, const F& f) {
  const std::int64_t frames = logits.size(0), classes = logits.size(1);
  for (std::int64_t code = 0; code < std::llround(std::pow(classes, frames)); ++code) {
    Labels labels;
    double probability = 1;
    for (std::int64_t t = 0, rest = code, last = blank; t < frames; ++t, rest /= classes) {
      double total = 0;
      for (std::int64_t c = 0; c < classes; ++c) total += std::exp(double{logits.at({t, c})});
      probability *= std::exp(double{logits.at({t, rest % classes})}) / total;
      if (rest % classes != blank && rest % classes != last) labels.push_back(rest % classes);
      last = rest % classes;
    }
    f(labels, probability);
  }
}

/// A frame for each list of likely classes.
inline tl::Tensor<float> likely_classes(const Vocabulary& vocabulary, const std::vector<Labels>& frames) {
  std::vector<float> logits(frames.size() * vocabulary.classes());
  for (std::size_t t = 0; t < frames.size(); ++t) {
    for (const std::int64_t label : frames[t]) logits[t * vocabulary.classes() + label] = 12;
  }
  return tl::tensor(logits).reshape({-1, vocabulary.classes()});
}

}  // namespace test::decoding
