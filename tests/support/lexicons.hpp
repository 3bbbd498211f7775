// What the tests of lexicons share.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <tensorlab/speech/lexicon.hpp>
#include <tensorlab/speech/ngram_model.hpp>
#include <vector>

#include "support/files.hpp"

namespace test {

inline std::shared_ptr<const tensorlab::speech::Lexicon> lexicon(std::string_view text) {
  return std::make_shared<const tensorlab::speech::Lexicon>(tensorlab::speech::Lexicon::from_text(text));
}

/// `orders` has the ARPA lines of each order.
inline std::shared_ptr<const tensorlab::speech::NgramModel> ngrams(
    const std::vector<std::vector<std::string>>& orders) {
  std::string header = "\\data\\\n", sections;
  for (int n = 1; const std::vector<std::string>& lines : orders) {
    header += tensorlab::detail::message("ngram ", n, '=', lines.size(), '\n');
    sections += tensorlab::detail::message('\\', n++, "-grams:\n");
    for (const std::string& line : lines) sections += line + '\n';
  }
  const TemporaryFolder folder;
  return std::make_shared<const tensorlab::speech::NgramModel>(folder.write("lm", header + sections + "\\end\\\n"));
}

/// The log10 probability of a sentence, with its start and end.
inline double sentence_score(const tensorlab::speech::NgramModel& lm, std::vector<std::string> words) {
  words.emplace_back("</s>");
  std::vector context{lm.word("<s>")};
  double score = 0;
  for (const std::string& word : words) {
    score += lm.score(context, lm.word(word)).log10_probability;
    context.push_back(lm.word(word));
  }
  return score;
}

}  // namespace test
