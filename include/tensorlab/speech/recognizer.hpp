// From audio to text with a saved model.
#pragma once

#include <algorithm>
#include <filesystem>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "tensorlab/ops/ctc_decode.hpp"
#include "tensorlab/speech/batches.hpp"
#include "tensorlab/speech/configured_model.hpp"
#include "tensorlab/speech/evaluation.hpp"
#include "tensorlab/speech/model_folder.hpp"

namespace tensorlab {
namespace speech {

struct Transcript {
  std::string text;
  std::string error;       ///< Why the file could not be transcribed; empty if it was.
  bool truncated = false;  ///< The file was cut short, and `text` is for the part that is there.
};

}  // namespace speech

namespace detail {

/// `model` must be in evaluation mode. A clip that does not fit in memory even alone gets an error.
template <class T, class Device>
std::vector<speech::Transcript> transcribe_clips(const ConfiguredModel<T, Device>& model,
                                                 const speech::Vocabulary& vocabulary, std::span<const Clip> clips,
                                                 const speech::BatchOptions& options) {
  const NoGrad no_grad;
  std::vector<speech::Transcript> transcripts;
  for (const Clip& clip : clips) transcripts.push_back({.text = {}, .error = clip.error, .truncated = clip.truncated});
  for (std::vector<Batch> waiting = group_by_length(clips, options); !waiting.empty();) {
    const Batch batch = std::move(waiting.back());
    waiting.pop_back();
    if (model.output_frames(clips[batch.back()].features.size(0)) == 0) continue;
    try {
      const auto logits = model(pad_features<T, Device>(clips, batch));
      const auto rows = ctc_greedy_decode(logits, {.blank = vocabulary.blank()}).to_vectors();
      for (std::size_t b = 0; b < batch.size(); ++b) transcripts[batch[b]].text = vocabulary.decode(rows[b]);
    } catch (const OutOfMemory& error) {
      if (batch.size() == 1) {
        transcripts[batch[0]].error = blame_batch(error, clips, batch);
      } else {
        for (const std::size_t i : batch) waiting.push_back({i});
      }
    }
  }
  return transcripts;
}

inline void score(speech::Evaluation& evaluation, std::span<const speech::Utterance> utterances,
                  std::span<const speech::Transcript> transcripts, const speech::MessageHandler& warn) {
  for (std::size_t i = 0; i < utterances.size(); ++i) {
    const bool failed = !transcripts[i].error.empty();
    if (failed) warn_skipped(warn, utterances[i], transcripts[i].error);
    (failed ? evaluation.skipped : evaluation.scored).add(utterances[i].text, transcripts[i].text);
  }
}

inline void warn_unknown_tokens(const speech::MessageHandler& warn, const speech::Vocabulary& vocabulary,
                                std::span<const speech::Utterance> utterances) {
  std::set<std::string> tokens;
  std::vector<const speech::Utterance*> affected;
  for (const speech::Utterance& utterance : utterances) {
    std::set<std::string> unknown = vocabulary.unknown_tokens(utterance.text);
    if (!unknown.empty()) affected.push_back(&utterance);
    tokens.merge(unknown);
  }
  if (affected.empty() || !warn) return;
  warn(message(affected[0]->source, affected.size() > 1 ? message(" and ", affected.size() - 1, " more") : "",
               ": the model's vocabulary lacks ", quoted_list(tokens), "; these count as errors"));
}

}  // namespace detail

namespace speech {

/// A model folder, loaded on a device. It decodes greedily, and many threads may share one.
template <class T = float, class Device = Cpu>
class Recognizer {
 public:
  explicit Recognizer(const std::filesystem::path& folder, const BatchOptions& batch = {})
      : Recognizer(ModelFolder(folder), batch) {}

  explicit Recognizer(const ModelFolder& folder, const BatchOptions& batch = {})
      : config_(folder.config()), batch_(batch), log_mel_(config_.features), model_(config_) {
    detail::check_options(batch);
    folder.load(model_);
    nn::set_training(model_, false);
  }

  [[nodiscard]] const ModelConfig& config() const { return config_; }

  /// One recording of one channel, at any rate.
  [[nodiscard]] std::string transcribe(std::span<const float> samples, int sample_rate) const {
    detail::Clip clip;
    clip.features = log_mel_(io::resample(samples, sample_rate, config_.features.sample_rate));
    clip.seconds = static_cast<double>(samples.size()) / sample_rate;
    clip.name = "the samples given";
    Transcript transcript = std::move(decode({&clip, 1})[0]);
    if (!transcript.error.empty()) throw OutOfMemory(transcript.error);
    return std::move(transcript.text);
  }

  /// One result for each file, in order. A bad file does not stop the others.
  [[nodiscard]] std::vector<Transcript> transcribe(std::span<const std::filesystem::path> files) const {
    std::vector<Transcript> transcripts;
    for_each_group(files, [&, this](auto group) {
      std::vector<detail::Clip> clips(group.size());
      detail::for_each_file(std::ssize(group),
                            [&, this](std::int64_t i) { clips[i] = detail::read_clip(group[i], log_mel_); });
      for (Transcript& transcript : decode(clips)) transcripts.push_back(std::move(transcript));
    });
    return transcripts;
  }

  /// Utterances whose audio cannot be used go to `warn` and are counted apart. Throws if that is all of them.
  [[nodiscard]] Evaluation evaluate(std::span<const Utterance> utterances, const MessageHandler& warn = {}) const {
    detail::warn_unknown_tokens(warn, config_.vocabulary, utterances);
    Evaluation evaluation;
    for_each_group(utterances, [&, this](auto group) {
      detail::score(evaluation, group, decode(detail::read_clips(group, log_mel_)), warn);
    });
    if (evaluation.scored.utterances == 0) {
      detail::fail("evaluate: none of ", detail::count_of(std::ssize(utterances), "utterance"), " could be scored");
    }
    return evaluation;
  }

 private:
  /// Only one group's features are in memory at a time.
  template <class Item, class F>
  static void for_each_group(std::span<const Item> items, const F& f) {
    constexpr std::size_t group_size = 256;
    for (std::size_t first = 0; first < items.size(); first += group_size) {
      f(items.subspan(first, std::min(group_size, items.size() - first)));
    }
  }

  [[nodiscard]] std::vector<Transcript> decode(std::span<const detail::Clip> clips) const {
    return detail::transcribe_clips(model_, config_.vocabulary, clips, batch_);
  }

  ModelConfig config_;
  BatchOptions batch_;
  LogMel log_mel_;
  detail::ConfiguredModel<T, Device> model_;
};

}  // namespace speech
}  // namespace tensorlab
