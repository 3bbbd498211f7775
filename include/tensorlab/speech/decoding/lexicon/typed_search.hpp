// The best words for a lattice of typed tokens.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensorlab/speech/decoding/lexicon/pruner.hpp"
#include "tensorlab/speech/decoding/lexicon/trace.hpp"
#include "tensorlab/speech/decoding/lexicon/trie.hpp"
#include "tensorlab/speech/decoding/lexicon/typed_text.hpp"
#include "tensorlab/speech/text/written_words.hpp"

namespace tensorlab::detail {

/// What all conversions with one lexicon and one set of options share. The trie's letters are the lexicon's tokens.
struct TypedRules {
  speech::BeamSearchOptions options;
  SearchNotes notes;
  TypedReader reader;
  WordList words;
  PronunciationTrie trie;
  WordScorer scorer;

  /// `given` has a lexicon.
  explicit TypedRules(speech::BeamSearchOptions given)
      : options(std::move(given)),
        reader(options.lexicon->entries()),
        trie(spell_words(*options.lexicon, words)),
        scorer(words, options, notes) {}

 private:
  static PronunciationTrie::Entries spell_words(const speech::Lexicon& lexicon, WordList& list) {
    PronunciationTrie::Entries entries;
    list.reserve(lexicon.words().size());
    for (const LexiconEntry& entry : lexicon.entries().all) {
      const std::string& text = lexicon.words()[entry.word];
      const std::int32_t word = is_filler(text) ? WordList::none : list.add(text);
      if (word != WordList::none) entries.add(lexicon.entries().tokens_of(entry), word, entry.probability);
    }
    if (list.size() == 0) fail(lexicon.path(), ": has only silence and noise, no word");
    return entries;
  }
};

struct TypedResult {
  std::vector<speech::Alternative> texts;  ///< From the best on.
  std::vector<std::string> unconverted;    ///< In the best.
};

/// Viterbi search from place to place, a word at a time. A text has the score of its likeliest reading.
class TypedSearch {
 public:
  TypedSearch(const TypedRules& rules, std::string_view line)
      : rules_(rules), lattice_(rules.reader(line)), pruner_(rules.options) {}

  TypedResult run() && {
    arriving_[0].prefixes.push_back({rules_.scorer.start(links_)});
    for (std::int32_t index = 0; const TypedLattice::Piece& piece : lattice_.pieces) {
      for (std::int32_t place = piece.from; place < piece.to; ++place) {
        if (!settle(place)) continue;
        if (place == piece.from) pass(piece, first_piece - index);
        follow(place, PronunciationTrie::root, 0);
        links_.collect([this](const auto& use) {
          for (auto& [later, arrivals] : arriving_) {
            for (Prefix& prefix : arrivals.prefixes) use(prefix.history.links);
          }
        });
      }
      ++index;
    }
    settle(static_cast<std::int32_t>(lattice_.edges.size()) - 1);
    return finish();
  }

 private:
  static constexpr std::int32_t first_piece = -2;    // as a Link's word; the others count down from it
  static constexpr double unconverted_score = -1e3;  // for each place, so that tokens stay only if no word fits

  struct Prefix {
    WordScorer::History history;
    double score = 0;
    double unconverted = 0;              // the part of the score that is for tokens which stay as typed
    std::uint64_t text = 0;              // a hash of its bytes
    std::int32_t word = WordList::none;  // its last, until that is linked
  };

  /// A prefix of the beam, ready for the words that may follow it.
  struct Source {
    const Prefix* prefix;
    WordScorer::Context context;
    double backed_off;  // its score for a word that is new to its context
    std::size_t group;  // in last_words_
  };

  struct Arrivals {
    std::vector<Prefix> prefixes;
    double best = -HUGE_VAL;
  };

  static std::uint64_t extended(std::uint64_t hash, std::string_view word) {
    for (const char byte : word) hash = with_earlier_word(hash, static_cast<unsigned char>(byte));
    return !word.empty() && is_unspaced_script(last_code_point(word).value) ? hash : with_earlier_word(hash, ' ');
  }

  /// Makes the beam of the prefixes that end at `place`. False if there are none.
  bool settle(std::int32_t place) {
    const auto found = arriving_.extract(place);
    if (!found) return false;
    const std::vector<Prefix>& prefixes = found.mapped().prefixes;
    candidates_.clear();
    slots_.clear();
    for (std::int32_t index = 0; const Prefix& prefix : prefixes) {
      const Candidate candidate{prefix.score, std::max(prefix.history.hot.lent, 0.0F), prefix.history.state(), index++};
      std::int32_t& slot = slots_[candidate.state ^ prefix.text];
      if (slot == 0) slot = (candidates_.push_back(candidate), static_cast<std::int32_t>(candidates_.size()));
      if (candidate.score > candidates_[slot - 1].score) candidates_[slot - 1] = candidate;
    }
    pruner_.prune(candidates_, true);
    beam_.clear();
    for (const Candidate& candidate : candidates_) {
      Prefix& prefix = beam_.emplace_back(prefixes[candidate.index]);
      if (prefix.word != WordList::none) rules_.scorer.link(prefix.history, prefix.word, links_);
    }
    prepare_sources();
    return true;
  }

  void prepare_sources() {
    sources_.clear();
    last_words_.clear();
    for (const Prefix& prefix : beam_) {
      const WordScorer::Context context = rules_.scorer.context_of(prefix.history, links_);
      const WordScorer::LmWord last = context.words().empty() ? 0 : context.words().back();
      const auto group = static_cast<std::size_t>(std::ranges::find(last_words_, last) - last_words_.begin());
      if (group == last_words_.size()) last_words_.push_back(last);
      sources_.push_back({&prefix, context, prefix.score + rules_.scorer.backoff(context), group});
    }
    std::ranges::sort(sources_, std::greater(), &Source::backed_off);
    depends_.resize(last_words_.size());
  }

  void pass(const TypedLattice::Piece& piece, std::int32_t mark) {
    Arrivals& arrivals = arriving_[piece.to];
    for (Prefix prefix : beam_) {
      prefix.word = WordList::none;
      if (!piece.text.empty()) {
        const bool is_end = !piece.is_tokens && ends_sentence(piece.text);
        prefix.score += rules_.scorer.pass(prefix.history, piece.text, is_end, links_, mark);
        const double cost = piece.is_tokens ? unconverted_score * (piece.to - piece.from) : 0;
        prefix.score += cost;
        prefix.unconverted += cost;
        prefix.text = extended(prefix.text, piece.text);
      }
      arrivals.best = std::max(arrivals.best, arrivals.prefixes.emplace_back(prefix).score);
    }
  }

  /// Adds to the beam each word below `node` that the tokens from `place` on spell.
  void follow(std::int32_t place, std::int32_t node, double score) {
    for (const TypedLattice::Edge& edge : lattice_.edges[place]) {
      const std::int32_t child = rules_.trie.child(node, edge.token);
      if (child == PronunciationTrie::none) continue;
      for (const auto& ending : rules_.trie.endings(child))
        add_word(ending.word, score + edge.score + ending.score, arriving_[edge.to]);
      follow(edge.to, child, score + edge.score);
    }
  }

  /// Most homophones were never seen after a given word. One look-up shows that for all prefixes that end with it,
  /// and of all such prefixes only the n best need be extended.
  void add_word(std::int32_t word, double score, Arrivals& arrivals) {
    const WordScorer& scorer = rules_.scorer;
    if (beam_[0].score + score + scorer.most(word) < arrivals.best - rules_.options.beam_margin) return;
    for (std::size_t i = 0; i < last_words_.size(); ++i) depends_[i] = scorer.depends_on({&last_words_[i], 1}, word);
    for (int backed_off = 0; const Source& source : sources_) {
      if (!depends_[source.group] && ++backed_off > rules_.options.n_best) continue;
      Prefix prefix{source.prefix->history, source.prefix->score + score, source.prefix->unconverted, 0, word};
      prefix.score += scorer.advance(prefix.history, source.context, word);
      if (prefix.score + std::max(prefix.history.hot.lent, 0.0F) < arrivals.best - rules_.options.beam_margin) continue;
      prefix.text = extended(source.prefix->text, rules_.words[word]);
      arrivals.best = std::max(arrivals.best, arrivals.prefixes.emplace_back(prefix).score);
    }
  }

  /// Text that stays as it was typed keeps the spaces around it.
  std::string text_of(const Prefix& prefix, std::vector<std::string>& unconverted) const {
    std::string text;
    const TypedLattice::Piece* last = nullptr;
    for (const WordScorer::Link& link : links_.items(prefix.history.links)) {
      if (link.word >= 0 && last == nullptr) {
        append_word(text, rules_.words[link.word]);
      } else if (link.word >= 0) {
        text.append(std::exchange(last, nullptr)[1].follows_space ? " " : "").append(rules_.words[link.word]);
      } else if (link.word <= first_piece) {
        last = &lattice_.pieces[first_piece - link.word];
        text.append(last->follows_space && !text.empty() ? " " : "").append(last->text);
        if (last->is_tokens) unconverted.emplace_back(last->text);
      }
    }
    return text;
  }

  TypedResult finish() {
    for (Prefix& prefix : beam_) prefix.score += rules_.scorer.finish(prefix.history, links_);
    std::ranges::stable_sort(beam_, std::greater(), &Prefix::score);
    TypedResult result;
    std::set<std::string> seen;
    for (const Prefix& prefix : beam_) {
      std::vector<std::string> unconverted;
      std::string text = text_of(prefix, unconverted);
      if (!seen.insert(text).second) continue;
      result.texts.push_back({std::move(text), prefix.score - prefix.unconverted});
      if (result.texts.size() == 1) result.unconverted = std::move(unconverted);
      if (std::ssize(result.texts) == rules_.options.n_best) break;
    }
    return result;
  }

  const TypedRules& rules_;
  TypedLattice lattice_;
  Pruner pruner_;
  WordScorer::Links links_;
  std::map<std::int32_t, Arrivals> arriving_;  // at later places
  std::vector<Prefix> beam_;
  std::vector<Source> sources_;
  std::vector<WordScorer::LmWord> last_words_;
  std::vector<bool> depends_;  // for each of those
  std::vector<Candidate> candidates_;
  HashCounts slots_;
};

}  // namespace tensorlab::detail
