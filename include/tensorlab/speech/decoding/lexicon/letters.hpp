// Matches a lexicon's tokens with a model's classes.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/speech/decoding/lexicon/pinyin.hpp"
#include "tensorlab/speech/decoding/lexicon/word_list.hpp"
#include "tensorlab/speech/text/alphabet.hpp"

namespace tensorlab::detail {

/// "AH" for "AH0", and "ni" for "ni3".
inline std::string_view without_stress(std::string_view token) {
  const bool has_digit = token.size() > 1 && token.back() >= '0' && token.back() <= '9';
  return token.substr(0, token.size() - (has_digit ? 1 : 0));
}

/// Both become letters, as in Alphabet, so that a word is found however a model cuts it into subwords. A phone or a
/// syllable is one letter, and silence and noise are the space.
class LexiconLetters {
 public:
  LexiconLetters(const speech::Vocabulary& vocabulary, const LexiconEntries& lexicon)
      : alphabet_(vocabulary),
        space_(alphabet_.space() >= 0 ? alphabet_.space() : alphabet_.size()),
        has_bar_(vocabulary.find("|").has_value()) {
    std::vector<std::string> classes = vocabulary.tokens(), tokens = lexicon.tokens;
    if (vocabulary.spells_words()) {
      for (std::int64_t label = 0; label < vocabulary.classes(); ++label) classes[label] = vocabulary.spelling(label);
    }
    make_comparable(classes, tokens, vocabulary, is_pinyin(lexicon));

    std::set<std::string_view> of_words, of_fillers;
    std::vector<std::array<bool, 2>> is_used(tokens.size());
    for (const LexiconEntry& entry : lexicon.all) {
      const bool by_filler = is_filler(lexicon.words[entry.word]);
      for (const std::int32_t token : lexicon.tokens_of(entry)) {
        if (!std::exchange(is_used[token][by_filler], true)) (by_filler ? of_fillers : of_words).insert(tokens[token]);
      }
    }
    for (std::int64_t label = 0; label < vocabulary.classes(); ++label) {
      const std::string& key = classes[label];
      const std::string_view name = trimmed(vocabulary.tokens()[label]);
      const bool is_pause =
          is_tag(name) || (!vocabulary.spells_words() && (of_fillers.contains(key) || is_silence(name)));
      const auto letters = alphabet_.letters(labels_.try_emplace(key, label).first->second);
      of_labels_.emplace_back(letters.begin(), letters.end());
      if (name == "|" || (is_pause && !of_words.contains(key))) of_labels_.back() = {space_};
    }
    for (std::size_t token = 0; token < tokens.size(); ++token)
      of_tokens_.push_back(match(vocabulary, lexicon.tokens[token], tokens[token]));
  }

  [[nodiscard]] const Alphabet& alphabet() const { return alphabet_; }
  [[nodiscard]] std::int32_t space() const { return space_; }
  /// Whether the model writes a space before and after the words that have this letter.
  [[nodiscard]] bool is_spaced(std::int32_t letter) const {
    return alphabet_.space() >= 0 ? alphabet_.is_spaced(letter) : has_bar_;
  }
  [[nodiscard]] std::span<const std::int32_t> of_label(std::int64_t label) const { return of_labels_[label]; }
  [[nodiscard]] bool has_token(std::int32_t token) const { return !of_tokens_[token].empty(); }

  /// The letters of a pronunciation, with no space at its ends. None if the model lacks a token.
  void spell(std::span<const std::int32_t> tokens, std::vector<std::int32_t>& letters) const {
    letters.clear();
    for (const std::int32_t token : tokens) {
      if (!has_token(token)) return letters.clear();
      for (const std::int32_t letter : of_tokens_[token]) {
        if (letter != space_ || (!letters.empty() && letters.back() != space_ && is_spaced(letters.back())))
          letters.push_back(letter);
      }
    }
    if (!letters.empty() && letters.back() == space_) letters.pop_back();
  }

 private:
  static bool is_silence(std::string_view name) {
    constexpr auto names = std::to_array<std::string_view>({"sil", "sp", "spn", "nsn", "pau"});
    return std::ranges::count(names, lower_case(name)) > 0;
  }

  /// Case counts only where it tells two tokens apart, as in X-SAMPA. Stress and tone count if both sides have them.
  static void make_comparable(std::vector<std::string>& classes, std::vector<std::string>& tokens,
                              const speech::Vocabulary& vocabulary, bool are_pinyin) {
    const bool are_letters = vocabulary.spells_words();
    const CaseConverter by_language(false, vocabulary.normalizer().language);
    // Phones have no language, and a byte of a character has no case.
    const auto lower = [&](const std::string& text) {
      return are_letters && is_text(text) ? by_language(text) : lower_case(text);
    };
    const auto needs_case = [&](const std::vector<std::string>& texts) {
      std::map<std::string, std::string_view> seen;
      return std::ranges::any_of(
          texts, [&](const std::string& text) { return seen.try_emplace(lower(text), text).first->second != text; });
    };
    const auto has_stress = [](const std::vector<std::string>& texts) {
      return std::ranges::any_of(texts, [](const std::string& text) { return without_stress(text) != text; });
    };
    const std::array sides{&classes, &tokens};
    if (are_pinyin && !are_letters) {
      for (std::vector<std::string>* side : sides) {
        for (std::size_t i = 0; const auto& [letters, tone] : syllables_of(*side)) {
          if (!letters.empty()) (*side)[i] = tone == 0 ? letters : message(letters, tone);
          ++i;
        }
      }
    }
    const bool folds = !needs_case(classes) && (are_letters || !needs_case(tokens));
    const bool strips = !are_letters && has_stress(classes) != has_stress(tokens);
    for (std::vector<std::string>* side : sides) {
      for (std::string& text : *side) {
        if (folds) text = lower(text);
        if (strips) text.resize(without_stress(text).size());
      }
    }
  }

  /// A token must be one class. Otherwise the phone "AH" would pass for two letters of a model of characters.
  [[nodiscard]] std::vector<std::int32_t> match(const speech::Vocabulary& vocabulary, const std::string& token,
                                                const std::string& key) const {
    if (token == "|" || token == "\u2581" || token == "<space>") return {space_};
    if (const auto label = vocabulary.find(token)) return of_labels_[*label];
    std::vector<std::string> keys{key};
    if (vocabulary.spells_words()) {
      keys.push_back(' ' + key);
      // SentencePiece's and wav2letter's marks for the start of a word.
      for (const std::string_view mark : {"\u2581", "_"}) {
        if (key.starts_with(mark)) keys.push_back(' ' + key.substr(mark.size()));
      }
    }
    for (const std::string& wanted : keys) {
      if (const auto found = labels_.find(wanted); found != labels_.end()) return of_labels_[found->second];
    }
    // Subwords may spell a rare character in bytes.
    const bool is_character = first_code_point(token).bytes.size() == token.size();
    if (!is_character || vocabulary.kind() != speech::TokenKind::subwords) return {};
    return alphabet_.spell(vocabulary, token).value_or(std::vector<std::int32_t>());
  }

  Alphabet alphabet_;
  std::int32_t space_;
  bool has_bar_;
  std::map<std::string, std::int64_t> labels_;  // the first class with each comparable text
  std::vector<std::vector<std::int32_t>> of_labels_, of_tokens_;
};

}  // namespace tensorlab::detail
