// The bonus for words that the user expects to hear.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "tensorlab/speech/decoding/label_trie.hpp"
#include "tensorlab/speech/decoding/options.hpp"
#include "tensorlab/speech/text/alphabet.hpp"

namespace tensorlab::detail {

/// Aho and Corasick's automaton. A prefix is lent the bonus letter by letter, so that it stays in the beam, and gives
/// it back if the word is not completed. Where there is a space, only whole words match.
///
/// A bonus settles what the model is in doubt about, and must not overrule what it is sure of. So only a limited part
/// counts against the acoustic score, and the rest makes up for what the language model charges for the word.
class HotWords {
 public:
  struct State {
    std::int32_t node = 0;
    float earned = 0;   ///< By the words that were completed.
    float lent = 0;     ///< For the word under way.
    float charged = 0;  ///< By the language model, since that word began.
  };

  /// Each phrase that cannot be used adds a sentence to `skipped`.
  HotWords(const speech::Vocabulary& vocabulary, const Alphabet& alphabet, const speech::BeamSearchOptions& options,
           std::vector<std::string>& skipped)
      : space_(alphabet.space()), trie_(alphabet.size()) {
    for (const std::string& phrase : options.hot_words) {
      if (trimmed(phrase).empty()) continue;
      if (!is_text(phrase)) {
        skipped.push_back(message("hot word ", in_quotes(as_text(phrase)), ": is not UTF-8 text"));
      } else if (auto letters = alphabet.spell(vocabulary, phrase); !letters) {
        skipped.push_back(message("hot word ", in_quotes(phrase), ": the vocabulary lacks ",
                                  quoted_list(vocabulary.unknown_tokens(phrase))));
      } else if (letters->empty()) {
        skipped.push_back(message("hot word ", in_quotes(phrase), ": nothing is left of it once it is normalised"));
      } else {
        if (alphabet.is_spaced(letters->back())) letters->push_back(space_);
        if (alphabet.is_spaced(letters->front())) letters->insert(letters->begin(), space_);
        add(*letters, options);
      }
    }
    link(alphabet);
  }

  [[nodiscard]] bool empty() const { return trie_.size() == 1; }
  [[nodiscard]] State start() const { return {space_ < 0 ? Trie::root : follow(Trie::root, space_)}; }
  /// Whether letters of one word come both before and after this point.
  [[nodiscard]] bool is_inside_word(const State& state) const { return trie_[state.node].is_inside_word; }
  /// Gives up the word under way. No other starts before the next space, where there are spaces.
  [[nodiscard]] static State abandoned(const State& state) { return {Trie::root, state.earned}; }

  /// The state after a token, for which the language model added `lm_change`. A space that is not `clear` neither
  /// completes a word nor starts one, since it would cut a word that was spoken in two. A token such as " ca" ends one
  /// word and starts another, and `lm_pending` is the part of the change that is for the second.
  [[nodiscard]] State advance(State state, std::span<const std::int32_t> letters, double lm_change, bool clear,
                              double lm_pending = 0) const {
    for (const std::int32_t letter : letters) {
      const std::int32_t last = state.node;
      if (letter == space_ && trie_.label(last) == space_) continue;
      state.node = follow(last, letter);
      const Match& match = trie_[state.node];
      const bool goes_on = trie_.parent(state.node) == last;
      if (letter == space_ && !clear) {
        state.node = goes_on && match.lent.full != 0 ? state.node : Trie::root;
        continue;
      }
      const double later = letter == space_ ? lm_pending : 0;
      const auto change = static_cast<float>(std::exchange(lm_change, later) - later);
      state.charged = match.worth.full == 0 ? 0 : (goes_on ? state.charged : 0) - change;
      state.earned += match.earned.given(state.charged);
    }
    state.lent = trie_[state.node].lent.given(state.charged);
    return state;
  }

  /// The bonus of a text that ends here.
  [[nodiscard]] double finish(const State& state, double lm_change) const {
    return space_ < 0 ? state.earned : advance(state, {&space_, 1}, lm_change, true).earned;
  }

 private:
  struct Bonus {
    double full = 0;
    double limited = 0;  // the part that counts against the acoustic score

    [[nodiscard]] float given(double charged) const {
      constexpr double least = -1e9;  // rules a word out, and leaves room for sums
      return static_cast<float>(std::max(std::min(full, limited + std::max(charged, 0.0)), least));
    }
  };
  struct Match {
    std::int32_t depth = 0;
    std::int32_t fallback = 0;  // the longest proper suffix that is in the trie
    bool is_inside_word = false;
    Bonus worth;
    Bonus earned;  // by the words that end here
    Bonus lent;
  };
  using Trie = LabelTrie<Match>;

  void add(std::span<const std::int32_t> letters, const speech::BeamSearchOptions& options) {
    const double limited_score = std::min(options.hot_word_score, options.token_margin * 3 / 8);
    std::int32_t node = Trie::root;
    double count = 0;
    for (const std::int32_t letter : letters) {
      count += letter == space_ ? 0 : 1;
      const Bonus worth{count * options.hot_word_score, std::min(count * limited_score, options.beam_margin)};
      node = trie_.descend(node, letter, {.depth = trie_[node].depth + 1, .worth = worth});
    }
    trie_[node].earned = trie_[node].worth;
  }

  [[nodiscard]] std::int32_t follow(std::int32_t node, std::int32_t letter) const {
    for (;; node = trie_[node].fallback) {
      const std::int32_t child = trie_.child(node, letter);
      if (child != Trie::none || node == Trie::root) return std::max(child, Trie::root);
    }
  }

  void link(const Alphabet& alphabet) {
    std::vector<std::int32_t> order(trie_.size() - 1);
    std::iota(order.begin(), order.end(), 1);
    std::ranges::sort(order, {}, [this](std::int32_t node) { return trie_[node].depth; });
    for (const std::int32_t node : order) {
      Match& match = trie_[node];
      if (match.depth > 1) match.fallback = follow(trie_[trie_.parent(node)].fallback, trie_.label(node));
      const Match& suffix = trie_[match.fallback];
      match.earned = {match.earned.full + suffix.earned.full, match.earned.limited + suffix.earned.limited};
      const std::int32_t letter = trie_.label(node);
      match.is_inside_word = letter != space_ && alphabet.is_spaced(letter) && trie_.child(node, space_) == Trie::none;
      match.lent = trie_.is_leaf(node) ? suffix.lent : match.worth;
    }
  }

  std::int32_t space_;
  Trie trie_;
};

}  // namespace tensorlab::detail
