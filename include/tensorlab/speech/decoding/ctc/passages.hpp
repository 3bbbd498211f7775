// Decodes logits as they arrive. A long recording is cut at pauses, so that no search or alignment grows with it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "tensorlab/speech/decoding/ctc/prefix_search.hpp"
#include "tensorlab/speech/search.hpp"

namespace tensorlab::detail {

class PassageDecoder final : public speech::Decoder {
 public:
  /// Without `rules` it decodes greedily. Up to `most_frames` are one passage.
  PassageDecoder(const speech::Vocabulary& vocabulary, const SearchRules* rules, std::int64_t most_frames)
      : vocabulary_(vocabulary),
        rules_(rules),
        most_frames_(most_frames),
        space_(vocabulary.space()),
        has_spaces_(vocabulary.has_spaces()),
        waiting_{vocabulary.classes(), {}} {
    if (rules != nullptr) context_ = rules->first_context();
  }

  void push(const Tensor<float>& logits) override {
    const LogProbs scores = log_probs("Recognizer", logits, vocabulary_);
    waiting_.values.insert(waiting_.values.end(), scores.values.begin(), scores.values.end());
    while (waiting_.frames() > most_frames_) decode(waiting_.take(find_cut()), false);
  }

  void pause(std::int64_t frames) override {
    if (waiting_.frames() > 0) decode(waiting_.take(waiting_.frames()), false);
    tokens_.push_back({vocabulary_.blank(), first_frame_, first_frame_ + frames, 1});
    first_frame_ += frames;
    after_pause_ = true;
  }

  speech::Transcript finish(double frame_seconds, double offset) override {
    decode(waiting_, true);
    speech::Transcript transcript;
    transcript.words = speech::words_of(tokens_, vocabulary_, frame_seconds, offset);
    transcript.text = speech::text_of(transcript.words);
    if (rules_ == nullptr) return transcript;
    // The search knows no times, so its best text may have a word that a long pause has now cut in two.
    transcript.alternatives.push_back({transcript.text, alternatives_[0].score});
    for (const speech::Alternative& other : std::span(alternatives_).subspan(1)) {
      if (std::ranges::count(transcript.alternatives, other.text, &speech::Alternative::text) > 0) continue;
      transcript.alternatives.push_back(other);
    }
    return transcript;
  }

 private:
  /// Whether a space is written before the token. Between Chinese characters or syllables, any pause will do for a cut.
  [[nodiscard]] bool starts_word(std::int64_t label) const { return has_spaces_ && vocabulary_.starts_word(label); }

  /// The middle of the longest pause that reaches into the later half; one between words, if there is any.
  [[nodiscard]] std::int64_t find_cut() const {
    const std::int64_t earliest = most_frames_ / 2;
    std::tuple<bool, std::int64_t, std::int64_t> best{false, 0, most_frames_};
    bool has_space = false;
    for (std::int64_t t = 0, start = 0; t < most_frames_; ++t) {
      const std::int64_t label = waiting_.best(t);
      const bool is_pause = label == vocabulary_.blank() || label == space_;
      has_space = is_pause && (has_space || label == space_);
      if (!is_pause) start = t + 1;
      if (t < earliest) continue;
      const std::int64_t next = waiting_.best(t + 1);
      const bool before_word = next != label && next != space_ && starts_word(next);
      if (is_pause || before_word) {
        best = std::max(best, {has_space || before_word, t + 1 - start, std::max((start + t + 1) / 2, earliest)});
      }
    }
    return std::get<2>(best);
  }

  void decode(const LogProbs& scores, bool is_last) {
    speech::Alignment path = best_path(scores, vocabulary_.blank());
    // The beam search drops the spaces at a passage's ends, so the best path says whether one parts it from the last.
    const bool is_spaced =
        !vocabulary_.spells_words() || ended_in_space_ || (!path.tokens.empty() && path.tokens.front().label == space_);
    ended_in_space_ = path.tokens.empty() ? ended_in_space_ : path.tokens.back().label == space_;
    if (rules_ != nullptr) {
      const auto hypotheses = search_passage(*rules_, scores, context_, is_last);
      path = forced_path(scores, hypotheses[0].labels, vocabulary_.blank());
      extend_alternatives(hypotheses, is_spaced);
      if (is_spaced && space_ >= 0) tokens_.push_back({space_, first_frame_, first_frame_, 1});
      ended_in_space_ = ended_in_space_ || (is_spaced && path.tokens.empty());
      after_pause_ = after_pause_ && path.tokens.empty();
    }
    for (const speech::TokenSpan& token : path.tokens) {
      tokens_.push_back({token.label, first_frame_ + token.begin, first_frame_ + token.end, token.probability});
    }
    first_frame_ += scores.frames();
  }

  /// The best pairs of a text so far and one of this passage.
  void extend_alternatives(const std::vector<speech::Hypothesis>& hypotheses, bool is_spaced) {
    std::vector<std::tuple<double, std::size_t, std::size_t>> pairs;
    for (std::size_t i = 0; i < alternatives_.size(); ++i) {
      for (std::size_t j = 0; j < hypotheses.size(); ++j)
        pairs.emplace_back(-alternatives_[i].score - hypotheses[j].score, i, j);
    }
    std::ranges::sort(pairs);
    pairs.resize(std::min<std::size_t>(pairs.size(), rules_->options.n_best));
    std::vector<speech::Alternative> extended;
    for (const auto& [cost, i, j] : pairs) {
      const std::string &head = alternatives_[i].text, &tail = hypotheses[j].text;
      const bool is_parted = !head.empty() && !tail.empty() &&
                             (is_spaced || starts_word(hypotheses[j].labels[0]) ||
                              (after_pause_ && has_spaces_ && needs_space(head, tail)));
      extended.push_back({message(head, is_parted ? " " : "", tail), -cost});
    }
    alternatives_ = std::move(extended);
  }

  const speech::Vocabulary& vocabulary_;
  const SearchRules* rules_;
  std::int64_t most_frames_;
  std::int64_t space_;
  bool has_spaces_;
  LogProbs waiting_;
  std::int64_t first_frame_ = 0;  // of waiting_, in the recording
  bool ended_in_space_ = false;
  bool after_pause_ = false;  // no token has come since
  std::vector<LmScorer::Word> context_;
  std::vector<speech::TokenSpan> tokens_;
  std::vector<speech::Alternative> alternatives_{{}};
};

}  // namespace tensorlab::detail
