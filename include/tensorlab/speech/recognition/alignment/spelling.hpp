// The tokens that a model would give for written words.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/speech/text/alphabet.hpp"
#include "tensorlab/speech/text/written_words.hpp"

namespace tensorlab::detail {

/// A word, or a part of one: "COVID-19" has two. A token of several Chinese characters is one part for all of them.
struct WordPart {
  std::size_t word = 0;
  std::size_t word_count = 1;
  std::vector<std::int64_t> labels;  ///< None if the model cannot spell it.
  double length = 0;                 ///< In letters as it is spoken, roughly; 0 for tags and punctuation.
  bool has_letters = false;
};

class Speller {
 public:
  /// `heard` has the labels of the best path. Tokens of several letters spell a word in many ways, and those show which
  /// way the model takes.
  Speller(const speech::Vocabulary& vocabulary, std::span<const std::int64_t> heard) : vocabulary_(vocabulary) {
    if (!Alphabet(vocabulary).has_pieces()) return;
    for (std::size_t begin = 0, end = 1; begin < heard.size(); begin = end++) {
      if (is_unspaced(heard[begin])) {
        remember_cut(heard.subspan(begin));
        continue;
      }
      while (end < heard.size() && !vocabulary.starts_word(heard[end]) && !is_unspaced(heard[end])) ++end;
      const auto labels = heard.subspan(begin, end - begin);
      habits_[vocabulary.decode(labels)].assign(labels.begin(), labels.end());
    }
  }

  /// At least one part for each word, in order.
  [[nodiscard]] std::vector<WordPart> parts_of(std::span<const WrittenWord> words) const {
    std::vector<WordPart> parts;
    for (std::size_t i = 0; i < words.size(); i += parts.back().word_count) {
      const std::size_t count = parts.size();
      if (const auto whole = as_one_token(words, i)) {
        parts.push_back(*whole);
        continue;
      }
      const std::string bare = bare_(words[i].spoken);
      // The model's own normaliser comes first, since it may keep a hyphen or a full stop.
      const std::string normalized = vocabulary_.normalizer()(words[i].spoken);
      const bool is_spelled = !bare.empty() && !normalized.empty() && vocabulary_.try_encode(normalized);
      for (const std::string& piece : tokenize(is_spelled ? normalized : bare, speech::TokenKind::words)) {
        parts.push_back(measured(piece, {.word = i, .labels = spell(piece)}));
      }
      if (parts.size() == count) parts.push_back({.word = i});
    }
    return parts;
  }

 private:
  [[nodiscard]] std::string_view letters_of(std::int64_t label) const {
    return std::string_view(vocabulary_.spelling(label)).substr(vocabulary_.starts_word(label) ? 1 : 0);
  }

  [[nodiscard]] bool is_unspaced(std::int64_t label) const {
    return !letters_of(label).empty() && is_unspaced_script(first_code_point(letters_of(label)).value);
  }

  /// Without spaces, the next few characters must show which token starts a run.
  void remember_cut(std::span<const std::int64_t> heard) {
    constexpr std::size_t context = 4;
    std::string run;
    for (const std::int64_t label : heard.first(std::min(context, heard.size()))) {
      if (is_unspaced(label)) first_tokens_[run += letters_of(label)] = heard[0];
    }
  }

  static WordPart measured(std::string_view text, WordPart part) {
    constexpr double letters_of_digit = 5, letters_of_character = 3;
    for_each_code_point(text, [&](const CodePoint& point) {
      const bool is_character = is_unspaced_script(point.value);
      part.length += is_letter(point.value) ? 1 : is_character ? letters_of_character : letters_of_digit;
      part.has_letters = part.has_letters || is_character || is_letter(point.value);
    });
    return part;
  }

  /// A tag that is a token, or the token that starts a run of Chinese characters: the one that the model gave for
  /// that run, or else the longest.
  [[nodiscard]] std::optional<WordPart> as_one_token(std::span<const WrittenWord> words, std::size_t first) const {
    constexpr std::size_t longest = 16;
    if (const auto label = vocabulary_.find(words[first].text); label && trimmed(words[first].spoken).empty()) {
      return WordPart{.word = first, .labels = {*label}};
    }
    std::optional<WordPart> part, heard;
    std::string run;
    std::vector<std::size_t> ends;  // of each word in the run
    for (std::size_t i = first; i < std::min(words.size(), first + longest); ++i) {
      const std::string bare = bare_(words[i].spoken);
      if (bare.empty() || !is_unspaced_script(first_code_point(bare).value)) break;
      if (i > first && words[i].follows_space && first_tokens_.empty()) break;
      ends.push_back((run += bare).size());
      const auto label = words[first].follows_space && vocabulary_.find(' ' + run) ? vocabulary_.find(' ' + run)
                                                                                   : vocabulary_.find(run);
      if (label) part = measured(run, {first, ends.size(), {*label}});
      const auto habit = first_tokens_.find(run);
      if (habit == first_tokens_.end()) continue;
      const std::string_view letters = letters_of(habit->second);
      if (const auto end = std::ranges::find(ends, letters.size()); end != ends.end())
        heard = measured(letters, {first, static_cast<std::size_t>(end - ends.begin()) + 1, {habit->second}});
    }
    return heard ? heard : part;
  }

  static std::string plain_letters(std::string_view text) {
    std::string plain = in_normal_form(text, UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_STRIPMARK);
    std::erase(plain, '\'');
    return plain;
  }

  /// In another case, or without accents and apostrophes, if that is all that the model has.
  [[nodiscard]] std::vector<std::int64_t> spell(const std::string& piece) const {
    using speech::LetterCase;
    for (const bool keeps_accents : {true, false}) {
      const std::string text = keeps_accents ? piece : plain_letters(piece);
      for (const LetterCase letter_case : {LetterCase::keep, LetterCase::lower, LetterCase::upper}) {
        const std::string cased = speech::TextNormalizer{.letter_case = letter_case}(text);
        auto labels = vocabulary_.try_encode(cased);
        if (!labels) continue;
        if (const auto habit = habits_.find(vocabulary_.decode(*labels)); habit != habits_.end())
          labels = habit->second;
        std::erase(*labels, vocabulary_.space());
        return *labels;
      }
    }
    return {};
  }

  const speech::Vocabulary& vocabulary_;
  speech::TextNormalizer bare_{.strip_punctuation = true, .kept_marks = "&%#@\u00A7"};  // those are spoken
  std::map<std::string, std::vector<std::int64_t>> habits_;                             // how the model cut a word
  std::map<std::string, std::int64_t> first_tokens_;  // and a run of Chinese characters
};

}  // namespace tensorlab::detail
