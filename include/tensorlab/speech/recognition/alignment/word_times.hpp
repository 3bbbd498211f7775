// The times of written words, from the path of their tokens or else from their neighbours.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "tensorlab/speech/recognition/alignment/text_path.hpp"
#include "tensorlab/speech/transcript.hpp"

namespace tensorlab::detail {

/// All times in it are in frames.
class WordTimer {
 public:
  /// `sounds` are the tokens of the best path but the spaces.
  WordTimer(std::span<const WrittenWord> words, std::span<const WordPart> parts,
            std::span<const speech::TokenSpan> sounds, std::int64_t frames, double frame_seconds)
      : words_(words),
        parts_(parts),
        sounds_(sounds),
        frames_(frames),
        frame_seconds_(frame_seconds),
        times_(parts.size()) {}

  /// At least one of `paths` has tokens.
  std::vector<speech::Word> words_along(std::span<const PartPath> paths, double offset) {
    std::size_t first = 0;
    std::int64_t last_end = 0;
    for (std::size_t i = 0; i <= parts_.size(); ++i) {
      if (i < parts_.size() && paths[i].tokens.empty()) continue;
      std::span<const speech::TokenSpan> tokens;
      if (i < parts_.size()) tokens = main_run(paths[i].tokens, long_pause);
      if (first < i) fill_gap(first, i, last_end, tokens.empty() ? frames_ : tokens.front().begin);
      if (tokens.empty()) break;
      times_[i] = extent(tokens);
      for (const speech::TokenSpan& token : paths[i].tokens) times_[i].probability += token.probability;
      last_end = tokens.back().end;
      first = i + 1;
    }
    return joined(offset);
  }

 private:
  using Tokens = std::span<const speech::TokenSpan>;
  struct Time {
    double begin = 0;
    double end = 0;
    double probability = 0;  // the sum over its tokens
  };

  static constexpr double short_pause = 0.5;   // seconds; none inside a word is longer
  static constexpr double slow_letter = 0.15;  // the most seconds that a letter takes
  static constexpr double unheard_word = 0.3;  // the seconds of a word of which the model hears nothing

  static Time extent(Tokens tokens) {
    return {static_cast<double>(tokens.front().begin), static_cast<double>(tokens.back().end)};
  }

  [[nodiscard]] double seconds(std::int64_t frames) const { return static_cast<double>(frames) * frame_seconds_; }

  /// The most tokens in a row with no such pause among them.
  [[nodiscard]] Tokens main_run(Tokens tokens, double pause) const {
    Tokens longest;
    for (std::size_t begin = 0, end = 1; begin < tokens.size(); begin = end++) {
      while (end < tokens.size() && seconds(tokens[end].begin - tokens[end - 1].end) < pause) ++end;
      if (end - begin > longest.size()) longest = tokens.subspan(begin, end - begin);
    }
    return longest;
  }

  /// Of more speech than the words can take, theirs is next to the neighbour that they belong with. It ends at a pause.
  [[nodiscard]] Tokens nearest(Tokens sounds, double length, std::size_t count, bool from_end) const {
    const auto at = [&](std::size_t i) { return sounds[from_end ? sounds.size() - 1 - i : i]; };
    const double reach = unheard_word + slow_letter * length;
    double taken = seconds(at(0).end - at(0).begin);
    std::size_t size = 1;
    for (; size < sounds.size(); ++size) {
      const double pause = seconds(from_end ? at(size - 1).begin - at(size).end : at(size).begin - at(size - 1).end);
      taken += std::min(pause, short_pause) + seconds(at(size).end - at(size).begin);
      const bool has_enough = count == 1 || taken > reach / 3;
      if (taken > reach || (pause >= short_pause && has_enough && size >= count)) break;
    }
    return from_end ? sounds.last(size) : sounds.first(size);
  }

  /// Shares the speech of frames [begin, end) among parts [first, last), by their lengths.
  void fill_gap(std::size_t first, std::size_t last, std::int64_t begin, std::int64_t end) {
    const bool is_start = first == 0, is_end = last == parts_.size();
    const bool leads =
        is_start || (!is_end && words_[parts_[first].word].leads && parts_[first].word != parts_[first - 1].word);
    double length = 0;
    std::size_t count = 0;
    for (std::size_t i = first; i < last; ++i) {
      length += parts_[i].length;
      count += parts_[i].length > 0 ? 1 : 0;
    }
    Tokens sounds = count == 0 ? Tokens() : tokens_within(sounds_, begin, end);
    const bool is_too_much = static_cast<double>(sounds.size()) > 3 * length;
    if (!sounds.empty() && (is_start || is_end || is_too_much)) sounds = nearest(sounds, length, count, leads);
    if (sounds.empty() || sounds.size() < count) return share_evenly(first, last, begin, end, leads);

    double before = 0;
    auto now = static_cast<double>(sounds[0].begin);
    for (std::size_t i = first, used = 0; i < last; ++i) {
      if (words_[parts_[i].word].leads && used < sounds.size()) now = static_cast<double>(sounds[used].begin);
      times_[i] = {now, now};
      if (parts_[i].length == 0) continue;
      before += parts_[i].length;
      const auto share = static_cast<std::size_t>(std::lround(before / length * static_cast<double>(sounds.size())));
      const std::size_t next = cut_near(sounds, share, used + 1, sounds.size() - --count);
      times_[i] = extent(main_run(sounds.subspan(used, next - used), 2 * short_pause));
      now = times_[i].end;
      used = next;
    }
  }

  /// The cut from `least` to `most` that is near `wanted` and has the longest pause.
  static std::size_t cut_near(Tokens sounds, std::size_t wanted, std::size_t least, std::size_t most) {
    wanted = std::clamp(wanted, least, most);
    if (wanted == sounds.size()) return wanted;
    const std::size_t reach = (wanted - least + 2) / 2;
    const auto pause = [&](std::size_t i) { return sounds[i].begin - sounds[i - 1].end; };
    std::size_t best = wanted;
    for (std::size_t i = std::max(wanted - reach, least); i <= std::min({wanted + reach, most, sounds.size() - 1});
         ++i) {
      if (pause(i) > pause(best)) best = i;
    }
    return best;
  }

  void share_evenly(std::size_t first, std::size_t last, std::int64_t begin, std::int64_t end, bool leads) {
    const auto count = static_cast<double>(last - first);
    const double each = std::min(static_cast<double>(end - begin) / count, unheard_word / frame_seconds_);
    const double start = leads ? static_cast<double>(end) - count * each : static_cast<double>(begin);
    const auto edge = [&](std::size_t i) {
      return std::clamp(start + static_cast<double>(i - first) * each, static_cast<double>(begin),
                        static_cast<double>(end));
    };
    for (std::size_t i = first; i < last; ++i) times_[i] = {edge(i), edge(i + 1)};
  }

  /// A word whose parts have a long pause between them gets the times of the side that was heard better.
  [[nodiscard]] std::vector<speech::Word> joined(double offset) const {
    std::vector<speech::Word> result;
    for (std::size_t i = 0; i < parts_.size();) {
      const WordPart& part = parts_[i];
      Time best{0, 0, -1}, run = {times_[i].begin, times_[i].begin};
      double probability = 0, labels = 0;
      for (; i < parts_.size() && parts_[i].word == part.word; ++i) {
        if ((times_[i].begin - run.end) * frame_seconds_ >= long_pause) run = {times_[i].begin};
        run = {run.begin, times_[i].end, run.probability + times_[i].probability};
        if (run.probability >= best.probability) best = run;
        probability += times_[i].probability;
        labels += static_cast<double>(parts_[i].labels.size());
      }
      const auto edge = [&, this](std::size_t k) {
        return offset + std::lerp(best.begin, best.end, static_cast<double>(k) / static_cast<double>(part.word_count)) *
                            frame_seconds_;
      };
      for (std::size_t k = 0; k < part.word_count; ++k) {
        const WrittenWord& word = words_[part.word + k];
        result.push_back({word.text, edge(k), edge(k + 1), probability / std::max(labels, 1.0), word.follows_space});
      }
    }
    return result;
  }

  std::span<const WrittenWord> words_;
  std::span<const WordPart> parts_;
  Tokens sounds_;
  std::int64_t frames_;
  double frame_seconds_;
  std::vector<Time> times_;  // of each part
};

}  // namespace tensorlab::detail
