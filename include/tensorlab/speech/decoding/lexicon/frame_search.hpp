// CTC beam search over the words of a lexicon.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tensorlab/speech/decoding/lexicon/pruner.hpp"
#include "tensorlab/speech/decoding/lexicon/rules.hpp"
#include "tensorlab/speech/decoding/lexicon/trace.hpp"
#include "tensorlab/speech/decoding/log_probs.hpp"

namespace tensorlab::detail {

/// A prefix is some words, a place in the trie and a last token. Its score sums all paths that lead there, by any
/// pronunciation, and it remembers the likeliest of them. So no frame is kept, and a recording needs no cutting.
///
/// Where the model's best token fits no word, a prefix may give up the word under way. The price does not grow with
/// that word's length, so that such a prefix stays in the beam and the search is never stuck in the trie.
class LexiconFrameSearch {
 public:
  /// For two words that the model writes as one.
  static constexpr double missing_space_score = -5;

  explicit LexiconFrameSearch(const LexiconRules& rules) : rules_(rules), pruner_(rules.options) {
    beam_.push_back({.place = {rules.scorer.start(links_)}, .in_blank = {0, 0}, .all = {0, 0}});
  }

  /// With `recombines`, prefixes that cannot be among the results are dropped even if there is room for them.
  void advance(std::span<const float> frame, bool recombines) {
    frame_ = frame;
    const auto top = static_cast<std::int32_t>(std::ranges::max_element(frame) - frame.begin());
    choose_tokens(frame[top] - rules_.options.token_margin);
    next_.clear();
    best_ = log_zero;
    for (const Prefix& prefix : beam_) stay(prefix);
    if (!tokens_.empty()) {
      slots_.clear();
      for (std::int32_t slot = 0; const Prefix& prefix : next_) slots_[prefix.place.key()] = ++slot;
      for (const std::int32_t label : tokens_) {
        for (const Prefix& prefix : beam_) extend(prefix, label, label == top);
      }
    }
    for (Prefix& prefix : next_) (prefix.all = prefix.in_blank).add(prefix.in_label);
    tokens_.empty() && !recombines ? beam_.swap(next_) : prune(recombines);
    collect();
    ++time_;
  }

  /// No word reaches across these frames.
  void pause(std::int64_t frames) {
    next_.clear();
    slots_.clear();
    for (Prefix prefix : beam_) {
      const double change = prefix.place.node > root ? give_up(prefix.place) : 0;
      prefix.place.node = root;
      prefix.place.last = -1;
      std::int32_t& slot = slots_[prefix.place.key()];
      if (slot == 0) slot = add_prefix(prefix.place);
      next_[slot - 1].in_blank.add(prefix.all.plus(change));
      next_[slot - 1].all = next_[slot - 1].in_blank;
    }
    beam_.swap(next_);
    time_ += frames;
  }

  /// From the best on. There is at least one, and no text comes twice.
  std::vector<LexiconHypothesis> finish() {
    pause(0);
    std::vector<std::pair<double, const Prefix*>> ends;
    ends.reserve(beam_.size());
    for (const Prefix& prefix : beam_)
      ends.emplace_back(prefix.all.sum + rules_.scorer.finish(prefix.place.history, links_), &prefix);
    std::ranges::stable_sort(ends, std::greater(), [](const auto& end) { return end.first; });
    std::map<std::string, std::size_t> places;
    std::vector<std::pair<LexiconHypothesis, std::int32_t>> texts;
    for (const auto& [score, prefix] : ends) {
      LexiconHypothesis found{.score = log_zero, .acoustic_score = log_zero};
      for (const WordScorer::Link& link : links_.items(prefix->place.history.links)) {
        if (link.word >= 0) append_word(found.text, rules_.words[found.words.emplace_back(link.word)]);
      }
      const auto [place, is_new] = places.try_emplace(found.text, texts.size());
      if (is_new) texts.emplace_back(std::move(found), prefix->all.trace);
      LexiconHypothesis& text = texts[place->second].first;
      text.score = log_add(text.score, score);
      text.acoustic_score = log_add(text.acoustic_score, prefix->all.sum - prefix->place.bonus);
    }
    std::ranges::stable_sort(texts, std::greater(), [](const auto& text) { return text.first.score; });
    texts.resize(std::min<std::size_t>(texts.size(), rules_.options.n_best));
    std::vector<LexiconHypothesis> hypotheses;
    hypotheses.reserve(texts.size());
    for (auto& [text, trace] : texts) hypotheses.emplace_back(std::move(text)).frames = traces_.items(trace);
    return hypotheses;
  }

  /// The words and frames that are held.
  [[nodiscard]] std::size_t held() const { return links_.size() + traces_.size(); }

 private:
  using Letters = std::span<const std::int32_t>;

  static constexpr double share_per_token = 0.2;  // of an unknown word's score, for each further token

  // Besides the trie's nodes, a prefix is in one of three places between words.
  static constexpr std::int32_t root = PronunciationTrie::root;
  static constexpr std::int32_t before_space = -2;
  static constexpr std::int32_t in_unknown_word = -3;

  struct Paths {
    double sum = log_zero;
    double best = log_zero;
    std::int32_t trace = SharedLists<TracedFrame>::empty;  // of the best

    [[nodiscard]] Paths plus(double score) const { return {sum + score, best + score, trace}; }
    void add(const Paths& other) {
      sum = log_add(sum, other.sum);
      if (other.best > best) best = other.best, trace = other.trace;
    }
  };

  struct Place {
    WordScorer::History history;
    std::uint64_t text = 0;  // a hash of all the words
    double bonus = 0;        // what they scored
    std::int32_t node = root;
    std::int32_t last = -1;

    [[nodiscard]] std::uint64_t state() const {
      return with_earlier_word(with_earlier_word(history.state(), node), last);
    }
    [[nodiscard]] std::uint64_t key() const { return state() ^ text; }
  };

  struct Prefix {
    Place place;
    Paths in_blank, in_label, all;
  };

  [[nodiscard]] double least() const { return best_ - rules_.options.beam_margin; }
  [[nodiscard]] double lent(const Place& place) const {
    return std::max(place.history.hot.lent, 0.0F) + rules_.look_ahead[std::max(place.node, root)].lent;
  }

  /// The best comes first, so that the others are soon ruled out.
  void choose_tokens(double lowest) {
    tokens_.clear();
    for (std::int32_t label = 0; label < std::ssize(frame_); ++label) {
      if (frame_[label] >= lowest && frame_[label] > LogProbs::lowest && label != rules_.vocabulary.blank())
        tokens_.push_back(label);
    }
    std::ranges::sort(tokens_, std::greater(), [this](std::int32_t label) { return frame_[label]; });
    tokens_.resize(std::min<std::size_t>(tokens_.size(), rules_.options.max_tokens));
  }

  void stay(const Prefix& prefix) {
    Prefix& next = next_.emplace_back(Prefix{prefix.place, prefix.all.plus(frame_[rules_.vocabulary.blank()])});
    if (const std::int32_t last = prefix.place.last; prefix.in_label.sum > log_zero) {
      next.in_label = prefix.in_label.plus(frame_[last]);
      next.in_label.trace = traces_.append(next.in_label.trace, {time_, last, frame_[last], 0, false, true});
    }
    best_ = std::max({best_, next.in_blank.sum, next.in_label.sum});
  }

  void extend(const Prefix& prefix, std::int32_t label, bool is_top) {
    const Paths paths = (label == prefix.place.last ? prefix.in_blank : prefix.all).plus(frame_[label]);
    if (paths.sum == log_zero) return;
    const Letters letters = rules_.letters.of_label(label);
    const TracedFrame mark{time_, label, frame_[label]};
    Place place = prefix.place;
    place.last = label;
    const bool fits = spell(place, letters, paths, mark);
    const bool was_unknown = place.node == in_unknown_word;
    const bool goes_on = was_unknown && letters[0] != rules_.letters.space() && rules_.letters.is_spaced(letters[0]);
    if (!is_top || (fits && !goes_on)) return;

    const bool was_in_word = place.node > root;
    const double change = was_unknown ? share_per_token * rules_.options.unknown_word_score : give_up(place);
    place.node = in_unknown_word;
    if (was_in_word) spell(place, letters, paths.plus(change), mark);
    if (letters.back() == rules_.letters.space()) place.node = root;
    if (letters.size() > 1 || place.node != root) offer(place, paths.plus(change), mark);
  }

  /// The look-ahead is not given back, so that no word is given up to spare its cost.
  double give_up(Place& place) {
    rules_.scorer.skip(place.history, links_);
    return rules_.options.unknown_word_score;
  }

  /// Offers each prefix that the letters lead to. False if the lexicon allows none.
  bool spell(Place place, Letters letters, Paths paths, TracedFrame mark) {
    if (letters.empty()) return offer(place, paths, mark), true;
    const std::int32_t letter = letters[0];
    if (place.node <= root) {
      const bool is_joined = std::exchange(place.node, root) != root;
      if (letter == rules_.letters.space()) return spell(place, letters.subspan(1), paths, mark);
      if (is_joined && rules_.letters.is_spaced(letter)) paths = paths.plus(missing_space_score);
      mark.starts_word = mark.starts_word || mark.finished_words == 0;
    }
    paths = paths.plus(-rules_.look_ahead[place.node].score);
    place.node = rules_.trie.child(place.node, letter);
    if (place.node == PronunciationTrie::none) return false;
    const bool fits = !rules_.trie.is_leaf(place.node) &&
                      spell(place, letters.subspan(1), paths.plus(rules_.look_ahead[place.node].score), mark);
    return rules_.trie.endings(place.node).empty() ? fits : end_words(place, letters, paths, mark) || fits;
  }

  /// The same for the words that end with the first letter.
  bool end_words(const Place& place, Letters letters, const Paths& paths, TracedFrame mark) {
    const WordScorer& scorer = rules_.scorer;
    const WordScorer::Context context = scorer.context_of(place.history, links_);
    const double room = std::max(place.history.hot.lent, 0.0F);
    ++mark.finished_words;
    bool fits = false, was_tried = false;
    for (const auto& [word, score] : rules_.trie.endings(place.node)) {
      if (paths.sum + score + room + scorer.most(word) < least()) continue;
      Place next = place;
      next.node = rules_.letters.is_spaced(letters[0]) ? before_space : root;
      const double bonus = scorer.advance(next.history, context, word);
      if (paths.sum + score + bonus + lent(next) < least()) continue;
      scorer.link(next.history, word, links_);
      next.text = with_earlier_word(next.text, word);
      next.bonus += bonus;
      fits = spell(next, letters.subspan(1), paths.plus(score + bonus), mark) || fits;
      was_tried = true;
    }
    return fits || !was_tried;
  }

  /// Returns its slot, from 1.
  std::int32_t add_prefix(const Place& place) {
    next_.push_back({place});
    return static_cast<std::int32_t>(next_.size());
  }

  void offer(const Place& place, Paths paths, const TracedFrame& mark) {
    std::int32_t& slot = slots_[place.key()];
    if (slot == 0 && paths.sum + lent(place) < least()) return;
    if (slot == 0) slot = add_prefix(place);
    Paths& known = next_[slot - 1].in_label;
    if (paths.best > known.best) paths.trace = traces_.append(paths.trace, mark);
    known.add(paths);
    best_ = std::max(best_, known.sum);
  }

  void prune(bool recombines) {
    candidates_.clear();
    for (std::int32_t index = 0; const Prefix& prefix : next_)
      candidates_.push_back({prefix.all.sum, lent(prefix.place), prefix.place.state(), index++});
    pruner_.prune(candidates_, recombines);
    beam_.clear();
    for (const Candidate& candidate : candidates_) beam_.push_back(next_[candidate.index]);
  }

  void collect() {
    links_.collect([this](const auto& use) {
      for (Prefix& prefix : beam_) use(prefix.place.history.links);
    });
    traces_.collect([this](const auto& use) {
      for (Prefix& prefix : beam_) use(prefix.in_blank.trace), use(prefix.in_label.trace), use(prefix.all.trace);
    });
  }

  const LexiconRules& rules_;
  Pruner pruner_;
  WordScorer::Links links_;
  SharedLists<TracedFrame> traces_;
  std::vector<Prefix> beam_, next_;
  HashCounts slots_;  // of next_, from 1
  std::vector<Candidate> candidates_;
  std::span<const float> frame_;
  std::vector<std::int32_t> tokens_;  // that may start in this frame
  std::int64_t time_ = 0;
  double best_ = log_zero;  // in next_
};

}  // namespace tensorlab::detail
