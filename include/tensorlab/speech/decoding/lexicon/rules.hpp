// What all searches with one vocabulary, one lexicon and one set of options share.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "tensorlab/speech/decoding/lexicon/letters.hpp"
#include "tensorlab/speech/decoding/lexicon/trie.hpp"
#include "tensorlab/speech/decoding/lexicon/word_scorer.hpp"
#include "tensorlab/speech/decoding/shared_instance.hpp"

namespace tensorlab::detail {

/// What takes a pass over the lexicon and the language model. Searches that differ only in their weights share it.
class LexiconTables {
 public:
  speech::Vocabulary vocabulary;
  speech::BeamSearchOptions options;
  SearchNotes notes;
  LexiconLetters letters;
  WordList words;
  PronunciationTrie trie;
  WordScorer scorer;

  /// `given` has a lexicon.
  LexiconTables(speech::Vocabulary classes, speech::BeamSearchOptions given)
      : vocabulary(std::move(classes)),
        options(std::move(given)),
        letters(vocabulary, options.lexicon->entries()),
        words(normalizer_of_words()),
        trie(spell_words()),
        scorer(words, options, notes) {}

  [[nodiscard]] bool is_for(const speech::Vocabulary& classes, const speech::BeamSearchOptions& given) const {
    const auto used = [](const speech::BeamSearchOptions& of) {
      return std::tie(of.lexicon, of.lm, of.hot_words, of.hot_word_score, of.token_margin, of.beam_margin);
    };
    return used(options) == used(given) && vocabulary == classes;
  }

 private:
  /// Results are scored against texts like those that the model learned from. The case of a lexicon that has only one
  /// says nothing about them, but that of the model's letters or of the language model does.
  [[nodiscard]] speech::TextNormalizer normalizer_of_words() const {
    using speech::LetterCase;
    constexpr speech::NgramModel::Word sample = 1000;
    speech::TextNormalizer normalizer = vocabulary.normalizer();
    const LetterCase own = usual_case(options.lexicon->words());
    if (normalizer.letter_case != LetterCase::keep || own == LetterCase::keep) return normalizer;
    std::vector<std::string> texts;
    if (vocabulary.spells_words()) {
      texts = vocabulary.tokens();
    } else if (const auto& lm = options.lm) {
      for (speech::NgramModel::Word word = 0; word < lm->word_count(); word += lm->word_count() / sample + 1)
        texts.emplace_back(lm->spelling(word));
    }
    if (const LetterCase wanted = usual_case(texts); wanted != own) normalizer.letter_case = wanted;
    return normalizer;
  }

  /// Fills `words` with those that the model can give.
  PronunciationTrie::Entries spell_words() {
    constexpr std::int32_t unseen = -2;
    const LexiconEntries& lexicon = options.lexicon->entries();
    PronunciationTrie::Entries entries;
    std::vector<std::int32_t> numbers(lexicon.words.size(), unseen), spelled;
    std::vector<bool> is_used(letters.alphabet().size() + 1);
    std::vector<const LexiconEntry*> unfit;
    std::int64_t count = 0;
    words.reserve(lexicon.words.size());
    for (const LexiconEntry& entry : lexicon.all) {
      if (is_filler(lexicon.words[entry.word])) continue;
      ++count;
      letters.spell(lexicon.tokens_of(entry), spelled);
      if (spelled.empty()) {
        unfit.push_back(&entry);
        continue;
      }
      std::int32_t& word = numbers[entry.word];
      if (word == unseen) word = words.add(lexicon.words[entry.word]);
      if (word != WordList::none) entries.add(spelled, word, entry.probability);
      for (const std::int32_t letter : spelled) is_used[letter] = true;
    }
    report(unfit, count, std::ranges::count(is_used, true));
    spell_hot_words(entries);
    return entries;
  }

  /// A few entries fit by chance, as CMUdict's "MM  M" does a model of letters. But so few fit a model that knows only
  /// some of a language's syllables, and then they use its classes.
  void report(const std::vector<const LexiconEntry*>& unfit, std::int64_t count, std::int64_t used_letters) {
    const speech::Lexicon& lexicon = *options.lexicon;
    if (unfit.empty() && words.size() == 0) fail(lexicon.path(), ": has only silence, noise and punctuation, no word");
    if (unfit.empty()) return;
    std::vector<std::string_view> lacking;
    std::vector<bool> is_listed(lexicon.tokens().size());
    for (const LexiconEntry* entry : unfit) {
      for (const std::int32_t token : lexicon.entries().tokens_of(*entry)) {
        if (letters.has_token(token) || is_listed[token]) continue;
        is_listed[token] = true;
        lacking.push_back(lexicon.tokens()[token]);
      }
    }
    const std::string cause = lacking.empty() ? "" : ", since the model's vocabulary lacks " + quoted_list(lacking);
    const std::int64_t fit = count - std::ssize(unfit);
    if (words.size() == 0 || (2 * fit < count && 2 * used_letters < letters.alphabet().size())) {
      std::vector<std::string> known;
      for (const std::string& token : vocabulary.tokens()) {
        if (!token.empty()) known.push_back(printable(token));
      }
      fail(lexicon.path(), ": does not fit the model: ", fit == 0 ? "none" : "only " + with_commas(fit), " of its ",
           with_commas(count), " pronunciations can be used", cause, "; the model's tokens are ", quoted_list(known));
    }
    notes.warnings.push_back(message(lexicon.path(), ": ", with_commas(std::ssize(unfit)), " of its ",
                                     with_commas(count), " pronunciations cannot be used, such as that of ",
                                     in_quotes(lexicon.words()[unfit[0]->word]), cause));
  }

  /// A model that spells needs no entry for a hot word.
  void spell_hot_words(PronunciationTrie::Entries& entries) {
    if (!vocabulary.spells_words()) return;
    for (const std::string& phrase : options.hot_words) {
      if (!is_text(phrase)) continue;
      for (const WordList::Piece& piece : words.split(words.normalizer()(phrase))) {
        if (piece.word != WordList::none) continue;
        for (const auto letter_case : {speech::LetterCase::keep, usual_case(vocabulary.tokens())}) {
          const std::string text = speech::TextNormalizer{.letter_case = letter_case,
                                                          .language = vocabulary.normalizer().language}(piece.text);
          const auto spelled = letters.alphabet().spell(vocabulary, text);
          if (!spelled || spelled->empty()) continue;
          if (const std::int32_t word = words.add(text); word != WordList::none) entries.add(*spelled, word, 1);
          break;
        }
      }
    }
  }
};

class LexiconRules {
  std::shared_ptr<const LexiconTables> tables_;

 public:
  /// What a word under way is charged and lent.
  struct LookAhead {
    float score = -HUGE_VALF;  ///< Of the likeliest word that starts so.
    float lent = 0;            ///< For a hot word that does.
  };

  speech::BeamSearchOptions options;
  const speech::Vocabulary& vocabulary = tables_->vocabulary;
  const SearchNotes& notes = tables_->notes;
  const LexiconLetters& letters = tables_->letters;
  const WordList& words = tables_->words;
  const PronunciationTrie& trie = tables_->trie;
  WordScorer scorer = tables_->scorer.with_weights(options);
  std::vector<LookAhead> look_ahead = looked_ahead();  ///< For each node.

  /// `given` has a lexicon.
  LexiconRules(const speech::Vocabulary& classes, const speech::BeamSearchOptions& given)
      : tables_(shared_instance<LexiconTables>(classes, checked(given))), options(given) {}

  /// The words of a text that no search can give as they are written there.
  [[nodiscard]] std::set<std::string> unknown_words(std::string_view text) const {
    std::set<std::string> unknown;
    for (WordList::Piece& piece : words.split(vocabulary.normalizer()(text))) {
      if (piece.word == WordList::none || words[piece.word] != piece.text) unknown.insert(std::move(piece.text));
    }
    return unknown;
  }

 private:
  static speech::BeamSearchOptions checked(speech::BeamSearchOptions given) {
    check_options(given);
    if (given.lm && given.lm_unit == speech::LmUnit::token) {
      fail(given.lexicon->path(), ": with a lexicon, the language model scores its words, so ",
           option_name("BeamSearchOptions::lm_unit", "token"), " cannot be used");
    }
    return given;
  }

  [[nodiscard]] std::vector<LookAhead> looked_ahead() const {
    std::vector<LookAhead> result(trie.size());
    std::vector<float> depths(trie.size());
    for (std::int32_t node = 0; node < trie.size(); ++node) {
      for (const std::int32_t child : trie.children(node)) depths[child] = depths[node] + 1;
    }
    for (std::int32_t node = trie.size() - 1; node > PronunciationTrie::root; --node) {
      LookAhead& here = result[node];
      for (const auto& [word, score] : trie.endings(node)) {
        here.score = std::max(here.score, static_cast<float>(scorer.alone(word)) + score);
        if (!scorer.is_hot(word)) continue;
        const auto length = static_cast<double>(tokenize(words[word], speech::TokenKind::chars).size());
        const double bonus =
            std::min(length * options.hot_word_score, options.beam_margin + std::abs(scorer.alone(word)));
        here.lent = std::max(here.lent, static_cast<float>(bonus));
      }
      for (const std::int32_t child : trie.children(node)) {
        here.score = std::max(here.score, result[child].score);
        here.lent = std::max(here.lent, result[child].lent * depths[node] / depths[child]);
      }
    }
    result[PronunciationTrie::root] = {0, 0};
    return result;
  }
};

}  // namespace tensorlab::detail
