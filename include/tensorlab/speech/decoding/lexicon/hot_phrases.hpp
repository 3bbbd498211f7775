// Hot words for a search that gives whole words, whose letters need not be the model's tokens.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "tensorlab/speech/decoding/hot_words.hpp"
#include "tensorlab/speech/decoding/lexicon/word_list.hpp"

namespace tensorlab::detail {

/// Runs HotWords over the written letters of each finished word, so a Chinese phrase matches however it is cut.
class HotPhrases {
 public:
  /// Each phrase that cannot be used adds a sentence to `skipped`.
  HotPhrases(const WordList& words, speech::BeamSearchOptions options, std::vector<std::string>& skipped) {
    options.hot_words = usable(words, options.hot_words, skipped);
    if (options.hot_words.empty()) return;
    std::set<std::string> characters{" ", other}, parts;
    for (const std::string& phrase : options.hot_words) {
      for_each_code_point(phrase, [&](const CodePoint& point) { characters.emplace(point.bytes); });
      for (const WordList::Piece& piece : words.split(phrase)) parts.insert(piece.text);
    }
    std::vector<std::string> classes{""};
    classes.insert(classes.end(), characters.begin(), characters.end());
    const auto vocabulary = speech::Vocabulary::from_classes(speech::TokenKind::chars, std::move(classes), 0);
    const Alphabet alphabet(vocabulary);
    automaton_.emplace(vocabulary, alphabet, options, skipped);

    const std::int32_t unmatched = alphabet.letters(*vocabulary.find(other))[0];
    unrelated_ = {unmatched, alphabet.space()};
    for (std::int32_t word = 0; word < words.size(); ++word) {
      const std::string text = lower_case(words[word]);
      const bool is_spaced = !is_unspaced_script(first_code_point(text).value);
      bool is_related = parts.contains(text);
      if (is_related || !is_spaced) {
        if (is_spaced) letters_.push_back(alphabet.space());
        for_each_code_point(text, [&, this](const CodePoint& point) {
          const auto label = vocabulary.find(point.bytes);
          is_related = is_related || label;
          letters_.push_back(label ? alphabet.letters(*label)[0] : unmatched);
        });
        if (is_spaced) letters_.push_back(alphabet.space());
      }
      if (!is_related) letters_.resize(starts_.back());
      starts_.push_back(letters_.size());
    }
  }

  [[nodiscard]] HotWords::State start() const { return automaton_ ? automaton_->start() : HotWords::State(); }
  /// Whether the word can be a part of a phrase.
  [[nodiscard]] bool has(std::int32_t word) const {
    return automaton_ && word >= 0 && starts_[word + 1] > starts_[word];
  }

  /// Moves `state` past a word, which is negative if it is unknown, and returns the bonus that this earns.
  double advance(HotWords::State& state, std::int32_t word, double lm_change) const {
    if (!automaton_) return 0;
    const auto letters = has(word) ? std::span(letters_.data() + starts_[word], letters_.data() + starts_[word + 1])
                                   : std::span(unrelated_);
    state.earned = 0;
    state = automaton_->advance(state, letters, lm_change, true);
    return state.earned;
  }

 private:
  static constexpr const char* other = "\uFFFC";  // stands for every letter that no phrase has

  /// Normalised, and in lower case.
  static std::vector<std::string> usable(const WordList& words, std::span<const std::string> phrases,
                                         std::vector<std::string>& skipped) {
    std::vector<std::string> result;
    for (const std::string& phrase : phrases) {
      if (trimmed(phrase).empty()) continue;
      const std::string text = is_text(phrase) ? words.normalizer()(phrase) : "";
      std::set<std::string> unknown;
      for (const WordList::Piece& piece : words.split(text)) {
        if (piece.word == WordList::none) unknown.insert(piece.text);
      }
      if (!text.empty() && unknown.empty()) {
        result.push_back(lower_case(text));
        continue;
      }
      skipped.push_back(message("hot word ", in_quotes(as_text(phrase)), ": ",
                                !is_text(phrase) ? "is not UTF-8 text"
                                : text.empty()   ? "nothing is left of it once it is normalised"
                                                 : "the lexicon lacks " + quoted_list(unknown)));
    }
    return result;
  }

  std::optional<HotWords> automaton_;
  std::vector<std::int32_t> letters_;   // of all words in a row
  std::vector<std::size_t> starts_{0};  // of each word's letters
  std::vector<std::int32_t> unrelated_;
};

}  // namespace tensorlab::detail
