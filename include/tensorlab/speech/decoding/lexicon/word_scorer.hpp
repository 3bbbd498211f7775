// What the language model and the hot words add for each word of a lexicon.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <memory>
#include <numbers>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensorlab/base/numbers.hpp"
#include "tensorlab/speech/decoding/lexicon/hot_phrases.hpp"
#include "tensorlab/speech/decoding/lexicon/storage.hpp"
#include "tensorlab/speech/decoding/options.hpp"

namespace tensorlab::detail {

/// What a search has to say about its inputs.
struct SearchNotes {
  std::vector<std::string> warnings;
  std::vector<std::string> skipped_hot_words;
};

class WordScorer {
 public:
  using LmWord = speech::NgramModel::Word;

  /// A word of the language model. `word` is the lexicon's word that it completes, or negative.
  struct Link {
    std::int32_t word;
    LmWord lm_word;
  };
  using Links = SharedLists<Link>;

  /// The words of a hypothesis.
  struct History {
    std::int32_t links = Links::empty;
    std::uint64_t context = 0;  ///< A hash of those last words that the language model can still see.
    HotWords::State hot;

    /// Two histories with the same state score every continuation alike.
    [[nodiscard]] std::uint64_t state() const { return with_earlier_word(context, hot.node); }
  };

  /// The last words of a history, at hand for all the homophones that may follow it.
  class Context {
   public:
    [[nodiscard]] std::span<const LmWord> words() const { return {words_.data(), size_}; }

   private:
    friend WordScorer;
    std::array<LmWord, max_ngram_order> words_;
    std::size_t size_ = 0;
  };

  WordScorer(const WordList& words, const speech::BeamSearchOptions& options, SearchNotes& notes)
      : lm_(options.lm),
        weight_(options.lm_weight * std::numbers::ln10),
        word_score_(options.word_score),
        hot_(words, options, notes.skipped_hot_words) {
    if (lm_) match_words(words, notes);
  }

  [[nodiscard]] WordScorer with_weights(const speech::BeamSearchOptions& options) const {
    WordScorer other = *this;
    other.weight_ = options.lm_weight * std::numbers::ln10;
    other.word_score_ = options.word_score;
    return other;
  }

  [[nodiscard]] bool is_hot(std::int32_t word) const { return hot_.has(word); }

  History start(Links& links) const {
    History history{.hot = hot_.start()};
    if (lm_ && lm_->sentence_start()) restart(history, WordList::none, *lm_->sentence_start(), links);
    return history;
  }

  [[nodiscard]] Context context_of(const History& history, const Links& links) const {
    Context context;
    const std::size_t most = lm_ ? lm_->order() - 1 : 0;
    for (std::int32_t list = history.links; list != Links::empty && context.size_ < most;
         list = links.without_last(list)) {
      context.words_[context.size_++] = links.last(list).lm_word;
    }
    std::reverse(context.words_.begin(), context.words_.begin() + context.size_);
    return context;
  }

  /// The score of a word without context or bonus.
  [[nodiscard]] double alone(std::int32_t word) const {
    std::uint64_t ignored = 0;
    return lm_score(Context(), word, ignored);
  }

  /// No context gives a word more than this.
  [[nodiscard]] double most(std::int32_t word) const {
    if (is_hot(word) || weight_ < 0) return HUGE_VAL;
    return lm_ ? word_score_ * static_cast<double>(lm_words(word).size()) : without_lm;
  }

  /// What the context adds to the score of every word that has not been seen after its last one.
  [[nodiscard]] double backoff(const Context& context) const {
    if (!lm_) return 0;
    const LmWord rare = lm_->unknown();
    return weight_ * (lm_->score(context.words(), rare).log10_probability - lm_->score({}, rare).log10_probability);
  }

  /// If not, the word leads to the same state after all histories that end with `last`.
  [[nodiscard]] bool depends_on(std::span<const LmWord> last, std::int32_t word) const {
    return is_hot(word) || (lm_ && lm_->score(last, lm_words(word)[0]).length > 1);
  }

  /// Returns the score of the word. If the history is kept, `link` must follow.
  double advance(History& history, const Context& context, std::int32_t word) const {
    const double change = lm_score(context, word, history.context);
    return change + hot_.advance(history.hot, word, lm_ ? change : 0);
  }

  void link(History& history, std::int32_t word, Links& links) const {
    if (!lm_) return void(history.links = links.append(history.links, {word, 0}));
    const std::span<const LmWord> parts = lm_words(word);
    for (const LmWord& part : parts)
      history.links = links.append(history.links, {&part == &parts.back() ? word : WordList::none, part});
  }

  /// Moves past speech that is no word of the lexicon. `mark` is negative, and is recorded as its word.
  void skip(History& history, Links& links, std::int32_t mark = WordList::none) const {
    restart(history, mark, lm_ ? lm_->unknown() : 0, links);
    hot_.advance(history.hot, WordList::none, 0);
  }

  /// The same for written text, which the language model may know or take as a sentence's end. Returns its score.
  double pass(History& history, std::string_view text, bool ends_sentence, Links& links, std::int32_t mark) const {
    const LmWord known = lm_ ? lm_->word(text) : 0;
    double change = 0;
    if (lm_ && known != lm_->unknown()) {
      Context context = context_of(history, links);
      change = weight_ * push(context, known, history.context) + word_score_;
      history.links = links.append(history.links, {mark, known});
    } else if (lm_ && ends_sentence && lm_->sentence_start()) {
      change = finish(history, links);
      restart(history, mark, *lm_->sentence_start(), links);
    } else {
      restart(history, mark, lm_ ? lm_->unknown() : 0, links);
    }
    hot_.advance(history.hot, WordList::none, 0);
    return change;
  }

  /// The score of the sentence's end.
  [[nodiscard]] double finish(const History& history, const Links& links) const {
    if (!lm_ || !lm_->sentence_end()) return 0;
    if (history.links != Links::empty && links.last(history.links).lm_word == lm_->sentence_start() &&
        links.without_last(history.links) != Links::empty) {
      return 0;  // a full stop has ended it
    }
    return weight_ * lm_->score(context_of(history, links).words(), *lm_->sentence_end()).log10_probability;
  }

 private:
  /// So that the same tokens make one word rather than two.
  static constexpr double without_lm = -1;

  [[nodiscard]] std::span<const LmWord> lm_words(std::int32_t word) const {
    return {lm_words_.data() + starts_[word], lm_words_.data() + starts_[word + 1]};
  }

  void restart(History& history, std::int32_t mark, LmWord word, Links& links) const {
    Context context = context_of(history, links);
    if (lm_) push(context, word, history.context);
    history.links = links.append(history.links, {mark, word});
  }

  /// Adds a word, and returns its log10 probability. Only the n-gram that matched can be a part of a later one.
  double push(Context& context, LmWord word, std::uint64_t& hash) const {
    const speech::NgramScore score = lm_->score(context.words(), word);
    if (context.size_ == context.words_.size()) {
      std::shift_left(context.words_.begin(), context.words_.end(), 1);
      --context.size_;
    }
    context.words_[context.size_++] = word;
    hash = 0;
    for (const LmWord seen : context.words().last(std::min(score.length, lm_->order() - 1)))
      hash = with_earlier_word(hash, seen);
    return score.log10_probability;
  }

  double lm_score(Context context, std::int32_t word, std::uint64_t& hash) const {
    // Models that give <unk> no chance would rule out every word that they lack.
    constexpr double least_for_unknown = -10;
    if (!lm_) return without_lm;
    double total = 0;
    for (const LmWord part : lm_words(word)) {
      double value = push(context, part, hash);
      if (part == lm_->unknown()) value = std::max(value + (is_hot(word) ? 0 : unknown_share_), least_for_unknown);
      total += weight_ * value + word_score_;
    }
    return total;
  }

  /// A word takes the likeliest of the model's words that differ from it only in case. If the lexicon itself has
  /// "Polish" and "polish", each takes its own.
  void match_words(const WordList& words, SearchNotes& notes) {
    struct Match {
      std::pair<bool, float> rank{false, -HUGE_VALF};
      LmWord word;
    };
    std::vector<Match> matches(words.size(), {.word = lm_->unknown()});
    std::vector<bool> is_used(lm_->word_count());
    std::vector<LmWord> ordinary;
    const auto start = lm_->sentence_start(), end = lm_->sentence_end();
    for (LmWord word = 0; word < lm_->word_count(); ++word) {
      if (word == lm_->unknown() || word == start || word == end) continue;
      ordinary.push_back(word);
      const std::string text = words.normalizer()(lm_->spelling(word));
      const std::int32_t first = words.first_like(text);
      for (std::int32_t like = first; like != WordList::none; like = words.next_like(like)) {
        const bool is_own = words.next_like(first) != WordList::none && words[like] == text;
        const std::pair rank(is_own, lm_->score({}, word).log10_probability);
        if (rank >= matches[like].rank) matches[like] = {rank, word};
        is_used[word] = true;
      }
    }
    std::int64_t unknown = 0;
    for (std::int32_t word = 0; word < words.size(); ++word) {
      if (matches[word].word != lm_->unknown() || !add_characters(words[word], is_used)) {
        lm_words_.push_back(matches[word].word);
        unknown += matches[word].word == lm_->unknown() ? 1 : 0;
      }
      starts_.push_back(lm_words_.size());
    }
    unknown_share_ = -std::log10(std::max<double>(static_cast<double>(unknown), 1));

    std::vector<std::string> unused;
    for (const LmWord word : ordinary) {
      if (!is_used[word]) unused.push_back(printable(lm_->spelling(word)));
    }
    if (unknown == words.size()) {
      fail(lm_->path(), ": has none of the lexicon's words, such as ", in_quotes(words[0]),
           unused.empty() ? "" : "; its own are like " + in_quotes(unused[0]));
    }
    if (2 * unused.size() > ordinary.size()) {
      notes.warnings.push_back(message(lm_->path(), ": the lexicon lacks ", with_commas(std::ssize(unused)), " of its ",
                                       with_commas(std::ssize(ordinary)), " words: ", quoted_list(unused)));
    }
  }

  /// A Chinese word that the model lacks is scored by its characters, if the model has them all.
  bool add_characters(std::string_view text, std::vector<bool>& is_used) {
    bool has_all = true;
    for_each_code_point(text, [&, this](const CodePoint& point) {
      has_all = has_all && is_unspaced_script(point.value) && lm_->word(point.bytes) != lm_->unknown();
    });
    if (!has_all) return false;
    for_each_code_point(
        text, [&, this](const CodePoint& point) { is_used[lm_words_.emplace_back(lm_->word(point.bytes))] = true; });
    return true;
  }

  std::shared_ptr<const speech::NgramModel> lm_;
  double weight_;
  double word_score_;
  double unknown_share_ = 0;  // the words that the model lacks share its <unk>
  HotPhrases hot_;
  std::vector<LmWord> lm_words_;        // of all words in a row
  std::vector<std::size_t> starts_{0};  // of each word's
};

}  // namespace tensorlab::detail
