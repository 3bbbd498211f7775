// What a training run has to tell, and its form as JSON Lines.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/speech/evaluation.hpp"
#include "tensorlab/speech/training/checksums.hpp"
#include "tensorlab/speech/transcript.hpp"

namespace tensorlab {
namespace speech {

/// What `TrainHandlers::on_epoch` is told.
struct EpochReport {
  int epoch = 0;                        ///< From 1.
  double loss = 0;                      ///< The mean over the steps, of the loss for each label.
  double seconds = 0;                   ///< Since the first step of the first epoch.
  double audio_seconds_per_second = 0;  ///< Seconds of audio that this epoch's steps took in a second.
  double input_wait = 0;                ///< The share of that time in which they waited for the loader.
  std::int64_t skipped_steps = 0;       ///< Those so far that changed nothing, because a gradient was not finite.
  std::int64_t not_sped_up = 0;  ///< Utterances that kept their own speed, since their labels would not have fitted.
  std::optional<Evaluation> valid;
  std::optional<std::int64_t> stopped_at_step;  ///< If `max_steps` ended the run within this epoch.

  /// "epoch 3: loss 0.2311, WER 4.33%, CER 3.90%, 0:21".
  [[nodiscard]] std::string string() const;
};

#if !defined(TENSORLAB_PREBUILT_SPEECH)
TENSORLAB_COMPILED std::string EpochReport::string() const {
  using detail::message, detail::percent;
  std::string text = message("epoch ", epoch, ": loss ", detail::fixed(loss, 4));
  if (valid) text += ", " + detail::rates_line(valid->scored);
  if (valid && valid->skipped.utterances > 0) text += message(" (", valid->skipped.utterances, " skipped)");
  if (skipped_steps > 0) text += message(", ", detail::count_of(skipped_steps, "step"), " skipped so far");
  if (not_sped_up > 0) text += message(", ", not_sped_up, " too short to speed up");
  if (stopped_at_step) text += message(", stopped at step ", *stopped_at_step);
  return message(text, ", ", detail::clock_time(seconds));
}
#endif

}  // namespace speech

namespace detail {

struct History {
  /// The first bytes of the JSON Lines.
  static constexpr std::string_view mark = R"({"event":"start","format":"tensorlab-metrics")";

  struct Corpus {
    std::string path;
    double weight, seconds;
    std::int64_t utterances, skipped;
  };
  /// A few steps, which end at `step`.
  struct Steps {
    int epoch;
    std::int64_t step;
    double progress;  ///< In epochs.
    double loss, lr;
  };
  struct Sample {
    std::string name;
    Tensor<float> spectrogram;  ///< [frames, bins]
    double begin, seconds;
    std::string reference;
    speech::Transcript said, heard;
  };

  std::string model;
  int planned_epochs = 0;
  std::int64_t classes = 0;
  std::vector<Corpus> corpora;
  std::vector<Steps> steps;
  std::vector<speech::EpochReport> epochs;
  std::vector<Sample> samples;
  std::string ending;           ///< "saved", or why not; empty while it runs.
  std::int64_t kept_epoch = 0;  ///< If the saved weights are from before the last.
  bool gives_only_blanks = false;
  std::vector<AudioChecksums> audio;
  double epoch_start = std::nan("");  ///< When the current epoch began; NaN between two.
  double epoch_audio_seconds = 0;

  /// Counts one that was stopped by its share.
  [[nodiscard]] double epochs_until(const speech::EpochReport& report) const {
    return report.stopped_at_step && !steps.empty() ? steps.back().progress : report.epoch;
  }

  [[nodiscard]] std::string json_lines() const {
    std::vector<Json> lines, listed;
    const auto event = [&](const char* name) -> Json& { return lines.emplace_back(Json::object()).add("event", name); };
    for (const Corpus& corpus : corpora) {
      Json& json = listed.emplace_back(Json::object()).add("path", corpus.path).add("weight", corpus.weight);
      json.add("utterances", corpus.utterances).add("skipped", corpus.skipped).add("audio_seconds", corpus.seconds);
    }
    Json& start = event("start").add("format", "tensorlab-metrics").add("version", 1).add("model", model);
    start.add("classes", classes).add("epochs", planned_epochs).add("corpora", Json::array(listed));
    for (std::size_t i = 0; i < steps.size(); ++i) {
      const Steps& some = steps[i];
      event("steps").add("epoch", some.epoch).add("step", some.step).add("loss", some.loss).add("lr", some.lr);
      const bool ends_epoch = i + 1 == steps.size() || steps[i + 1].epoch != some.epoch;
      if (!ends_epoch || some.epoch > std::ssize(epochs)) continue;
      const speech::EpochReport& report = epochs[some.epoch - 1];
      Json& json = event("epoch").add("epoch", report.epoch).add("loss", report.loss).add("seconds", report.seconds);
      json.add("audio_seconds_per_second", report.audio_seconds_per_second).add("skipped_steps", report.skipped_steps);
      json.add("input_wait", report.input_wait).add("not_sped_up", report.not_sped_up);
      if (report.stopped_at_step) json.add("stopped_at_step", *report.stopped_at_step);
      if (report.valid) json.add("wer", report.valid->scored.wer()).add("cer", report.valid->scored.cer());
    }
    if (!ending.empty()) {
      Json& end = event("end").add("result", ending);
      if (kept_epoch > 0) end.add("kept_epoch", kept_epoch);
      if (gives_only_blanks) end.add("only_blanks", true);
    }
    std::string text;
    for (const Json& line : lines) text += line.string() + '\n';
    return as_text(text);
  }
};

}  // namespace detail
}  // namespace tensorlab
