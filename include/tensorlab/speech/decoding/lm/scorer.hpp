// A language model as the beam search sees it: a score for each token that is added to a prefix.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <numbers>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tensorlab/speech/decoding/label_trie.hpp"
#include "tensorlab/speech/decoding/options.hpp"
#include "tensorlab/speech/text/alphabet.hpp"

namespace tensorlab::detail {

/// By words, a word that is not finished is charged as the likeliest known one that starts like it, and as an unknown
/// one as soon as there is none.
class LmScorer {
 public:
  using Word = speech::NgramModel::Word;
  using Context = std::span<const Word>;
  static constexpr Word no_word = std::numeric_limits<Word>::max();

  struct State {
    std::int32_t spelled = 0;  ///< The node of the word so far, or none if it is unknown.
    Word finished = no_word;   ///< By the last token.
  };

  LmScorer(const speech::Vocabulary& vocabulary, Alphabet alphabet, const speech::BeamSearchOptions& options)
      : lm_(options.lm),
        alphabet_(std::move(alphabet)),
        space_(vocabulary.space()),
        weight_(options.lm_weight * std::numbers::ln10),
        word_score_(options.word_score),
        unknown_token_score_(options.lm_weight * options.unknown_token_score),
        lexicon_(alphabet_.size()) {
    Lexicon tokens(vocabulary.classes());
    // A model of characters may still have a few longer words, and Chinese has no spaces to end its words.
    std::int64_t spelled = 0, longer = 0, spaced = 0, marked = 0;
    for (Word word = 0; word < lm_->word_count(); ++word) {
      if (word == lm_->unknown() || word == lm_->sentence_start() || word == lm_->sentence_end()) continue;
      const std::string_view spelling = lm_->spelling(word);
      const auto letters = alphabet_.spell(vocabulary, spelling);
      const bool is_word = letters && !letters->empty() && std::ranges::count(*letters, alphabet_.space()) == 0;
      if (is_word) add_spelling(lexicon_, *letters, word);
      const auto label =
          is_word && letters->size() > 1 && !alphabet_.has_pieces() ? std::nullopt : label_of(vocabulary, spelling);
      if (label) add_spelling(tokens, {&*label, 1}, word);
      spelled += is_word || label ? 1 : 0;
      spaced += is_word && alphabet_.is_spaced(letters->front()) ? 1 : 0;
      longer += is_word && !label && alphabet_.is_spaced(letters->front()) ? 1 : 0;
      marked += label && alphabet_.starts_word(*label) ? 1 : 0;
    }
    if (spelled == 0) {
      fail(lm_->path(), ": none of its words can be spelled with the vocabulary; is it of another language or case?");
    }
    if (options.lm_unit == speech::LmUnit::word && alphabet_.space() < 0 &&
        vocabulary.kind() == speech::TokenKind::chars) {
      fail(lm_->path(), ": cannot score words, since the vocabulary has no space to end them; score tokens");
    }
    // Where tokens such as " the" start the words, a model of tokens has them too.
    const bool has_marked_pieces = std::ranges::any_of(vocabulary.tokens(), [](const std::string& token) {
      return token.size() > 1 && token[0] == ' ' && !is_unspaced_script(last_code_point(token).value);
    });
    const bool has_words = has_marked_pieces ? marked == 0 && 2 * spaced > spelled : 2 * longer > spelled;
    by_words_ = alphabet_.space() >= 0 &&
                (options.lm_unit == speech::LmUnit::automatic ? has_words : options.lm_unit == speech::LmUnit::word);
    if (by_words_) add_hot_words(vocabulary, options.hot_words);
    if (!by_words_) lexicon_ = std::move(tokens);
    for (const char* name : {"|", "\u2581", "<space>"}) {
      if (lm_->word(name) != lm_->unknown()) space_word_ = lm_->word(name);
    }
  }

  [[nodiscard]] const speech::NgramModel& model() const { return *lm_; }

  /// Moves `state` on, and returns the change in the score. `context(last)` gives the words before the token, and then
  /// `last` unless that is `no_word`; it is seldom called.
  template <class GetContext>
  double advance(State& state, std::int64_t label, const GetContext& context) const {
    std::int32_t node = std::exchange(state, {}).spelled;
    const auto before = [&] { return context(no_word); };
    if (!by_words_) {
      if (label == space_) return space_word_ == no_word ? 0 : score(before(), state.finished = space_word_);
      const double change = spell(node, label, before);
      return change + finish_word(node, state, before);
    }
    double change = 0;
    for (const std::int32_t letter : alphabet_.letters(label)) {
      if (letter == alphabet_.space()) {
        change += finish_word(std::exchange(node, Lexicon::root), state, before);
      } else {
        change += spell(node, letter, [&] { return context(state.finished); });
      }
    }
    state.spelled = node;
    return change;
  }

  /// The change at the end of a passage. The word that this finishes is added to `context`.
  double finish(State state, std::vector<Word>& context, bool ends_sentence) const {
    const double change = finish_word(std::exchange(state, {}).spelled, state, [&] { return Context(context); });
    if (state.finished != no_word) context.push_back(state.finished);
    return ends_sentence && lm_->sentence_end() ? change + score(context, *lm_->sentence_end()) : change;
  }

 private:
  struct Spelling {
    Word word = no_word;
    std::int32_t length = 0;
    double hope = 0;  // the best score without context of a word that starts so
  };
  using Lexicon = LabelTrie<Spelling>;

  [[nodiscard]] double score(Context context, Word word) const {
    // Models that give <unk> no chance would make the search join all words between two unknown ones.
    constexpr float least_for_unknown = -10;
    const float value = lm_->score(context, word).log10_probability;
    return weight_ * (word == lm_->unknown() ? std::max(value, least_for_unknown) : value);
  }

  /// The class that a word of the model stands for. SentencePiece writes the space that starts a token as U+2581.
  static std::optional<std::int32_t> label_of(const speech::Vocabulary& vocabulary, std::string_view spelling) {
    constexpr std::string_view mark = "\u2581";
    const bool is_marked = vocabulary.kind() == speech::TokenKind::chars && spelling.starts_with(mark);
    const std::string space = is_marked ? " " : "", rest(spelling.substr(is_marked ? mark.size() : 0));
    auto label = vocabulary.find(space + rest);
    if (!label) label = vocabulary.find(space + vocabulary.normalizer()(rest));
    if (!label || *label == vocabulary.space()) return std::nullopt;
    return static_cast<std::int32_t>(*label);
  }

  /// Of words that the normaliser makes equal, the likeliest counts.
  void add_spelling(Lexicon& lexicon, std::span<const std::int32_t> letters, Word word) const {
    const double alone = score({}, word);
    std::int32_t node = Lexicon::root;
    for (const std::int32_t letter : letters) {
      node = lexicon.descend(node, letter, {no_word, lexicon[node].length + 1, alone});
      lexicon[node].hope = std::max(lexicon[node].hope, alone);
    }
    Word& known = lexicon[node].word;
    if (known == no_word || (word != lm_->unknown() && alone > score({}, known))) known = word;
  }

  /// Those that the model lacks cost its <unk>, and nothing for their letters.
  void add_hot_words(const speech::Vocabulary& vocabulary, std::span<const std::string> phrases) {
    for (const std::string& phrase : phrases) {
      const auto letters = is_text(phrase) ? alphabet_.spell(vocabulary, phrase) : std::nullopt;
      if (!letters) continue;
      for (auto begin = letters->begin(); begin != letters->end();) {
        const auto end = std::find(begin, letters->end(), alphabet_.space());
        add_spelling(lexicon_, {begin, end}, lm_->unknown());
        begin = end == letters->end() ? end : end + 1;
      }
    }
  }

  /// Moves `node` on by a letter, and returns the change in the score.
  template <class GetContext>
  double spell(std::int32_t& node, std::int64_t letter, const GetContext& context) const {
    if (node == Lexicon::none) return unknown_token_score_;
    const std::int32_t last = std::exchange(node, lexicon_.child(node, letter));
    if (node == Lexicon::none) return unknown_token_score_ + as_unknown(last, context());
    return lexicon_[node].hope - lexicon_[last].hope;
  }

  [[nodiscard]] double as_unknown(std::int32_t node, Context context) const {
    return score(context, lm_->unknown()) + unknown_token_score_ * lexicon_[node].length - lexicon_[node].hope;
  }

  template <class GetContext>
  double finish_word(std::int32_t node, State& state, const GetContext& context) const {
    if (node == Lexicon::root) return 0;
    state.finished = lm_->unknown();
    if (node == Lexicon::none) return word_score_;
    if (lexicon_[node].word == no_word) return word_score_ + as_unknown(node, context());
    state.finished = lexicon_[node].word;
    return word_score_ + score(context(), state.finished) - lexicon_[node].hope;
  }

  std::shared_ptr<const speech::NgramModel> lm_;
  Alphabet alphabet_;
  std::int64_t space_;  // the class of a space alone
  double weight_;
  double word_score_;
  double unknown_token_score_;
  Lexicon lexicon_;  // over letters, or by tokens over classes
  bool by_words_ = false;
  Word space_word_ = no_word;  // by tokens, the model's word for the space
};

}  // namespace tensorlab::detail
