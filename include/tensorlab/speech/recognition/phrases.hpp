// Takes a long recording through a model that has no CTC logits, phrase by phrase.
//
// Such a transducer was trained on whole utterances of one speaker. Given a chunk that starts within a sentence, or
// that has two speakers or some digital silence, it may write nothing for sentences on end. So the recording is cut at
// its pauses, nothing overlaps, and what the model has passed over is given to it again in shorter pieces.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tensorlab/speech/acoustic_model.hpp"
#include "tensorlab/speech/frontend/levels.hpp"
#include "tensorlab/speech/recognition/batches.hpp"

namespace tensorlab::detail {

struct Phrase {
  std::int64_t start = 0;  ///< Of `samples`, in the chunk.
  speech::Samples samples;
  Tensor<float> outputs;
  std::vector<speech::Word> words;  ///< Of the greedy search, with times from `start`.
};

class PhraseRunner {
 public:
  /// No batch has more than `most_samples`, padding included.
  PhraseRunner(const speech::AcousticModel& model, std::int64_t most_samples)
      : model_(model),
        greedy_(model.search(std::nullopt)),
        batch_{.max_frames = ceil_div(100 * most_samples, model.sample_rate())},
        frame_(model.frame_samples()),
        step_(std::max(model.sample_rate() / 50, 1)) {}

  /// The phrases of `chunk`, and the samples that they take up. If the sound goes on after it, its last phrase is left
  /// for the next chunk.
  [[nodiscard]] std::pair<std::vector<Phrase>, std::int64_t> run(speech::Samples chunk, bool goes_on) const {
    const Levels levels(chunk, step_);
    std::vector<std::int64_t> ends = pauses_in(levels);
    std::erase_if(ends, [&](std::int64_t end) { return end <= 0 || end >= std::ssize(chunk); });
    if (!goes_on) ends.push_back(std::ssize(chunk));
    if (ends.empty())
      ends.push_back(std::clamp(quietest(levels, levels.frames() / 2, levels.frames()), frame_, std::ssize(chunk)));
    std::vector<Phrase> checked;
    for (Phrase& phrase : recognise({0, chunk}, ends)) check(std::move(phrase), retries, checked);
    return {std::move(checked), ends.back()};
  }

  /// Whether `passes_over` is worth a second search, for a recording that went through the model whole.
  [[nodiscard]] static bool is_at_risk(const speech::AcousticModel& model, std::int64_t samples) {
    constexpr std::int64_t safe_seconds = 10;
    return !model.has_ctc_logits() && samples > safe_seconds * model.sample_rate();
  }

  /// Whether some of the sound in `clip` gives no words.
  [[nodiscard]] bool passes_over(speech::Samples clip, const Tensor<float>& outputs) const {
    return !cuts_around_missed({0, clip, outputs, words_in(outputs)}).empty();
  }

  /// Whether the phrases of `clip` give clearly more words than `outputs`, which it gave whole.
  [[nodiscard]] bool gains_words(speech::Samples clip, const Tensor<float>& outputs) const {
    return has_more_words(run(clip, false).first, {0, clip, outputs, words_in(outputs)});
  }

 private:
  // Times count steps of 20 ms.
  static constexpr std::int64_t least_pause = 40, long_pause = 100, margin = 15, least_sound = 10;
  static constexpr std::int64_t least_missed = 50;  // of sound without a word
  static constexpr int retries = 2;
  static constexpr std::size_t least_gain = 3;  // in words. A model may write one or two for a short piece of music.

  [[nodiscard]] std::vector<speech::Word> words_in(const Tensor<float>& outputs) const {
    const std::unique_ptr<speech::Decoder> decoder = greedy_->start(outputs.size(0) + 1);
    decoder->push(outputs);
    return decoder->finish(model_.frame_seconds(), 0).words;
  }

  /// As a sample at which a frame starts, so that all phrases keep their times.
  [[nodiscard]] std::int64_t quietest(const Levels& levels, std::int64_t begin, std::int64_t end) const {
    return (levels.quietest(begin, end) * step_ + frame_ / 2) / frame_ * frame_;
  }

  /// A long pause is a phrase of its own, since it would change the normalisation of its neighbours. It is not left
  /// out, since it may be a soft voice beside a loud one.
  [[nodiscard]] std::vector<std::int64_t> pauses_in(const Levels& levels) const {
    auto sounds = levels.sounds(0, levels.frames(), least_pause);
    std::erase_if(sounds,
                  [&](const auto& sound) { return levels.loud_frames(sound.first, sound.second) < least_sound; });
    std::vector<std::int64_t> cuts;
    for (std::size_t i = 0; i <= sounds.size(); ++i) {
      const bool follows = i > 0, precedes = i < sounds.size();
      const std::int64_t begin = follows ? sounds[i - 1].second : 0, end = precedes ? sounds[i].first : levels.frames();
      if (end - begin >= long_pause) {
        if (follows) cuts.push_back(quietest(levels, begin + margin, begin + least_pause));
        if (precedes) cuts.push_back(quietest(levels, end - least_pause, end - margin));
      } else if (follows && precedes) {
        cuts.push_back(quietest(levels, begin + margin, end - margin));
      }
    }
    return cuts;
  }

  /// Without the frames at its ends that are 80 dB below its peak.
  [[nodiscard]] Phrase without_silence(Phrase phrase) const {
    float peak = 0;
    for (const float sample : phrase.samples) peak = std::max(peak, std::abs(sample));
    const auto is_sound = [peak](float sample) { return std::abs(sample) > peak * 1e-4F; };
    const speech::Samples all = phrase.samples;
    const std::int64_t begin = (std::ranges::find_if(all, is_sound) - all.begin()) / frame_ * frame_;
    const std::int64_t end = all.rend() - std::find_if(all.rbegin(), all.rend(), is_sound);
    return {phrase.start + begin, all.subspan(begin, std::max<std::int64_t>(end - begin, 0))};
  }

  /// The parts of `whole` up to each of `ends`, but for those that are silent.
  [[nodiscard]] std::vector<Phrase> recognise(const Phrase& whole, std::span<const std::int64_t> ends) const {
    std::vector<Phrase> phrases;
    std::vector<std::int64_t> lengths;
    for (std::int64_t begin = 0; const std::int64_t end : ends) {
      Phrase phrase = without_silence({whole.start + begin, whole.samples.subspan(begin, end - begin)});
      begin = end;
      if (!phrase.samples.empty()) lengths.push_back(std::ssize(phrases.emplace_back(std::move(phrase)).samples));
    }
    for (const Batch& batch : group_by_length(lengths, model_.sample_rate(), batch_)) {
      std::vector<speech::Samples> clips;
      for (const std::size_t i : batch) clips.push_back(phrases[i].samples);
      const std::vector<Tensor<float>> rows = model_.outputs(clips);
      for (std::size_t b = 0; b < batch.size(); ++b) {
        Phrase& phrase = phrases[batch[b]];
        phrase.outputs = rows.at(b);
        phrase.words = words_in(phrase.outputs);
      }
    }
    return phrases;
  }

  /// Where to cut a phrase so that the longest sound without words stands alone, or is halved. The last is its end.
  [[nodiscard]] std::vector<std::int64_t> cuts_around_missed(const Phrase& phrase) const {
    const Levels levels(phrase.samples, step_);
    const std::int64_t steps = levels.frames();
    const auto step_at = [&, this](double seconds) {
      return std::min<std::int64_t>(std::llround(seconds * model_.sample_rate()) / step_, steps);
    };
    std::int64_t most = least_missed - 1, begin = 0, end = 0;
    for (std::size_t i = 0; i <= phrase.words.size(); ++i) {
      const std::int64_t from = i > 0 ? step_at(phrase.words[i - 1].end) : 0;
      const std::int64_t to = i < phrase.words.size() ? step_at(phrase.words[i].begin) : steps;
      if (to > from && levels.loud_frames(from, to) > most) most = levels.loud_frames(begin = from, end = to);
    }
    if (begin == end) return {};
    std::vector<std::int64_t> cuts;
    const std::int64_t reach = std::min((end - begin) / 3, least_pause);
    if (begin > 0) cuts.push_back(quietest(levels, begin, begin + reach));
    if (end < steps) cuts.push_back(quietest(levels, end - reach, end));
    if (cuts.empty()) cuts.push_back(quietest(levels, steps / 4, steps - steps / 4));
    std::erase_if(cuts, [&](std::int64_t cut) { return cut >= std::ssize(phrase.samples); });
    cuts.push_back(std::ssize(phrase.samples));
    return cuts;
  }

  /// Repeats count once, since what a model writes for music is mostly "Yeah, yeah."
  static std::size_t count_words(std::span<const Phrase> phrases) {
    std::size_t count = 0;
    std::string last;
    for (const Phrase& phrase : phrases) {
      for (const speech::Word& word : phrase.words) {
        const std::string plain = speech::TextNormalizer{speech::LetterCase::lower, true}(word.text);
        count += std::exchange(last, plain) != plain ? 1 : 0;
      }
    }
    return count;
  }

  static bool has_more_words(std::span<const Phrase> parts, const Phrase& whole) {
    return count_words(parts) >= count_words({&whole, 1}) + least_gain;
  }

  /// Adds the phrase to `checked`, or its parts if the model hears more in those.
  void check(Phrase phrase, int tries, std::vector<Phrase>& checked) const {
    const std::vector<std::int64_t> cuts = tries > 0 ? cuts_around_missed(phrase) : std::vector<std::int64_t>();
    std::vector<Phrase> parts;
    if (cuts.size() > 1) {
      for (Phrase& part : recognise(phrase, cuts)) check(std::move(part), tries - 1, parts);
    }
    if (!has_more_words(parts, phrase)) parts = {std::move(phrase)};
    checked.insert(checked.end(), parts.begin(), parts.end());
  }

  const speech::AcousticModel& model_;
  std::shared_ptr<const speech::Search> greedy_;
  speech::BatchOptions batch_;
  std::int64_t frame_;  // in samples
  std::int64_t step_;
};

}  // namespace tensorlab::detail
