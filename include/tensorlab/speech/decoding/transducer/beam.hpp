// A transducer's beam search, frame by frame.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "tensorlab/speech/decoding/ctc/search_rules.hpp"
#include "tensorlab/speech/decoding/lexicon/pruner.hpp"
#include "tensorlab/speech/decoding/lexicon/storage.hpp"
#include "tensorlab/speech/decoding/transducer/predictions.hpp"
#include "tensorlab/speech/search.hpp"

namespace tensorlab::detail {

/// In each frame, round n has the prefixes that took n labels there. Each leaves the frame by the blank, where the
/// paths of equal prefixes are summed, and its likely labels make up the next round. So no path is counted twice, and a
/// wide enough beam gives each text its exact probability. A prefix takes its word times from its likeliest path.
class TransducerBeamDecoder final : public speech::Decoder {
 public:
  TransducerBeamDecoder(const TransducerScorer& scorer, const SearchRules& rules, std::int64_t passage_frames)
      : scorer_(scorer),
        rules_(rules),
        half_passage_(std::max<std::int64_t>(passage_frames - passage_frames / 2, 1)),
        predictions_(scorer, rules.options),
        pruner_(rules.options),
        beam_{{.hot = rules.hot_words.start()}} {
    for (const Word word : rules.first_context()) beam_[0].words = words_.append(beam_[0].words, word);
  }

  void push(const Tensor<float>& outputs) override {
    const Tensor<float> frames = scorer_.features_of(outputs);
    for (std::int64_t t = 0; t < frames.size(0); ++t, ++time_) {
      predictions_.start_frame(frames.select(0, t), time_);
      advance();
      if (++frames_ % half_passage_ == 0) settle();
      collect();
    }
  }

  /// It ends each prefix's word. The encoder starts afresh after a pause, and so does the predictor.
  void pause(std::int64_t frames) override {
    const std::int64_t blank = rules_.vocabulary.blank();
    for (Prefix& prefix : beam_) {
      end_word(prefix, false);
      prefix.tokens = tokens_.append(prefix.tokens, {blank, time_, time_ + frames, 1});
      prefix.labels = with_earlier_word(prefix.labels, blank);
      prefix.seen = Predictions::no_labels;
    }
    time_ += frames;
    collect();
  }

  speech::Transcript finish(double frame_seconds, double offset) override {
    const auto words_of = [&, this](const Prefix& prefix) {
      return speech::words_of(tokens_.items(prefix.tokens), rules_.vocabulary, frame_seconds, offset);
    };
    for (Prefix& prefix : beam_) end_word(prefix, true);
    std::ranges::sort(beam_, std::greater(), &Prefix::score);
    // Subwords and spaces spell one text in many ways.
    std::map<std::string, std::pair<double, const Prefix*>> texts;
    for (const Prefix& prefix : beam_) {
      double& score = texts.try_emplace(speech::text_of(words_of(prefix)), log_zero, &prefix).first->second.first;
      score = log_add(score, prefix.score());
    }
    speech::Transcript transcript;
    std::vector<speech::Alternative>& ranked = transcript.alternatives;
    for (const auto& [text, found] : texts) ranked.push_back({text, found.first});
    std::ranges::stable_sort(ranked, std::greater(), &speech::Alternative::score);
    ranked.resize(std::min<std::size_t>(ranked.size(), rules_.options.n_best));
    transcript.text = ranked[0].text;
    transcript.words = words_of(*texts[transcript.text].second);
    return transcript;
  }

 private:
  using Word = LmScorer::Word;
  using Tokens = SharedLists<speech::TokenSpan>;
  using Words = SharedLists<Word>;

  struct Prefix {
    std::uint64_t labels = 0;                        // a hash of them all
    Predictions::Key seen = Predictions::no_labels;  // by the predictor
    Predictions::Key seen_before = Predictions::no_labels;
    double acoustic = 0;  // of all its paths
    double likeliest = 0;
    double lm_score = 0;
    LmScorer::State lm;
    HotWords::State hot;
    std::int32_t tokens = Tokens::empty;
    std::int32_t words = Words::empty;
    std::int32_t ancestor = 0;  // its place in the beam when that was last settled

    [[nodiscard]] double score() const { return acoustic + lm_score + hot.earned; }
    [[nodiscard]] double lent() const { return std::max(hot.lent, 0.0F); }
  };

  void advance() {
    round_.swap(beam_);
    beam_.clear();
    slots_.clear();
    for (std::int64_t symbols = 0; !round_.empty(); ++symbols) {
      for (const Prefix& prefix : round_) {
        predictions_.request(prefix.seen, prefix.seen_before, symbols > 0 ? tokens_.last(prefix.tokens).label : -1);
      }
      predictions_.compute();
      for (const Prefix& prefix : round_) leave_frame(prefix);
      if (symbols == scorer_.max_symbols()) break;
      extend_round();
    }
    prune(beam_, [this](const Prefix& prefix) { return future_of(prefix); });
  }

  void leave_frame(Prefix prefix) {
    const Predictions::Choices& choices = predictions_[prefix.seen];
    prefix.acoustic += choices.blank;
    prefix.likeliest += choices.blank;
    // A hot word must not go on by dropping speech, though it may drop a space or change a spelling.
    const double doubt = rules_.options.token_margin / (rules_.hot_words.is_inside_word(prefix.hot) ? 2 : 4);
    if (choices.blank < choices.best.score - doubt && choices.best.label != rules_.vocabulary.space()) {
      prefix.hot = HotWords::abandoned(prefix.hot);
    }
    std::int32_t& slot = slots_[prefix.labels];
    if (slot == 0) {
      beam_.push_back(prefix);
      slot = static_cast<std::int32_t>(beam_.size());
      return;
    }
    Prefix& known = beam_[slot - 1];
    const double acoustic = log_add(known.acoustic, prefix.acoustic);
    if (prefix.likeliest > known.likeliest) known = prefix;
    known.acoustic = acoustic;
  }

  /// A new prefix still has to pay for a blank, so it must already beat those that have left the frame.
  void extend_round() {
    scores_.clear();
    for (const Prefix& prefix : beam_) scores_.push_back(prefix.score());
    double best = std::ranges::max(scores_), worst = log_zero;
    if (const int width = rules_.options.width; std::ssize(scores_) >= width) {
      std::ranges::nth_element(scores_, scores_.begin() + width - 1, std::greater());
      worst = scores_[width - 1];
    }
    extended_.clear();
    for (const Prefix& parent : round_) {
      const Predictions::Choices& choices = predictions_[parent.seen];
      for (const Predictions::Token& token : choices.tokens) {
        Prefix prefix = scored(parent, token, choices.best);
        const double hope = prefix.score() + prefix.lent();
        if (hope < best - rules_.options.beam_margin || (hope < worst && slots_[prefix.labels] == 0)) continue;
        best = std::max(best, prefix.score());
        link(prefix, token);
        extended_.push_back(prefix);
      }
    }
    round_.swap(extended_);
    if (!round_.empty()) prune(round_, [](const Prefix& prefix) { return prefix.labels; });
  }

  /// All of a longer prefix but its lists and its predictor's key, which `link` adds.
  Prefix scored(const Prefix& parent, Predictions::Token token, Predictions::Token best) {
    Prefix prefix = parent;
    prefix.labels = with_earlier_word(parent.labels, token.label);
    prefix.acoustic += token.score;
    prefix.likeliest += token.score;
    const auto context = [&, this](Word last) { return LmScorer::Context(context_of(parent, last)); };
    const double change = rules_.lm ? rules_.lm->advance(prefix.lm, token.label, context) : 0;
    prefix.lm_score += change;
    if (rules_.hot_words.empty()) return prefix;
    const bool is_clear =
        rules_.alphabet.starts_word(best.label) || token.score >= best.score - rules_.options.token_margin / 8;
    prefix.hot = rules_.hot_words.advance(parent.hot, rules_.alphabet.letters(token.label), change, is_clear,
                                          rules_.lm ? rules_.lm->pending(prefix.lm) : 0);
    return prefix;
  }

  void link(Prefix& prefix, Predictions::Token token) {
    prefix.tokens = tokens_.append(prefix.tokens, {token.label, time_, time_ + 1, std::exp(token.score)});
    if (prefix.lm.finished != LmScorer::no_word) prefix.words = words_.append(prefix.words, prefix.lm.finished);
    prefix.seen_before = prefix.seen;
    std::int64_t context = scorer_.predictor().context();
    prefix.seen = context == 0 ? with_earlier_word(prefix.seen, token.label) : Predictions::no_labels;
    for (std::int32_t list = prefix.tokens; context > 0 && list != Tokens::empty;
         list = tokens_.without_last(list), --context) {
      if (tokens_.last(list).label == rules_.vocabulary.blank()) break;
      prefix.seen = with_earlier_word(prefix.seen, tokens_.last(list).label);
    }
  }

  /// The words of a prefix that the language model can see, and then `last`. Valid until the next call.
  std::vector<Word>& context_of(const Prefix& prefix, Word last = LmScorer::no_word) {
    const std::size_t most = rules_.lm->model().order() - 1;
    context_.assign(most > 0 && last != LmScorer::no_word ? 1 : 0, last);
    for (std::int32_t list = prefix.words; context_.size() < most && list != Words::empty;
         list = words_.without_last(list)) {
      context_.push_back(words_.last(list));
    }
    std::ranges::reverse(context_);
    return context_;
  }

  /// Prefixes with the same one differ only in what neither the predictor nor the language model still sees.
  std::uint64_t future_of(const Prefix& prefix) {
    std::uint64_t hash = with_earlier_word(with_earlier_word(prefix.seen, prefix.hot.node), prefix.lm.spelled);
    if (!rules_.lm) return hash;
    for (const Word word : context_of(prefix)) hash = with_earlier_word(hash, word);
    return hash;
  }

  void end_word(Prefix& prefix, bool ends_sentence) {
    double change = 0;
    if (rules_.lm) {
      std::vector<Word>& context = context_of(prefix);
      const std::size_t before = context.size();
      change = rules_.lm->finish(std::exchange(prefix.lm, {}), context, ends_sentence);
      if (context.size() > before) prefix.words = words_.append(prefix.words, context.back());
    }
    prefix.lm_score += change;
    prefix.hot = {rules_.hot_words.start().node, static_cast<float>(rules_.hot_words.finish(prefix.hot, change))};
  }

  /// Leaves the best first.
  template <class State>
  void prune(std::vector<Prefix>& prefixes, const State& state_of) {
    candidates_.clear();
    for (std::int32_t index = 0; const Prefix& prefix : prefixes) {
      candidates_.push_back({prefix.score(), prefix.lent(), state_of(prefix), index++});
    }
    pruner_.prune(candidates_, false);
    extended_.clear();
    for (const Candidate& candidate : candidates_) extended_.push_back(prefixes[candidate.index]);
    prefixes.swap(extended_);
  }

  /// Drops the prefixes that parted from the best one over half a passage ago, since each would hold a text of its own.
  /// The language model's allowance is for one passage, as with CTC.
  void settle() {
    std::erase_if(beam_, [best = beam_[0].ancestor](const Prefix& prefix) { return prefix.ancestor != best; });
    for (std::int32_t place = 0; Prefix & prefix : beam_) {
      prefix.ancestor = place++;
      if (frames_ / half_passage_ % 2 == 0) prefix.lm.spent = 0;
    }
  }

  void collect() {
    tokens_.collect([this](const auto& use) {
      for (Prefix& prefix : beam_) use(prefix.tokens);
    });
    words_.collect([this](const auto& use) {
      for (Prefix& prefix : beam_) use(prefix.words);
    });
  }

  const TransducerScorer& scorer_;
  const SearchRules& rules_;
  std::int64_t half_passage_;
  std::int64_t time_ = 0;
  std::int64_t frames_ = 0;  // without the pauses
  Predictions predictions_;
  Pruner pruner_;
  Tokens tokens_;
  Words words_;
  std::vector<Prefix> beam_, round_, extended_;
  HashCounts slots_;  // of beam_, from 1
  std::vector<Candidate> candidates_;
  std::vector<double> scores_;
  std::vector<Word> context_;
};

}  // namespace tensorlab::detail
