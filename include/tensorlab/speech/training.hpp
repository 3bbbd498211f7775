// Trains a CTC speech model from a manifest, and saves it as a model folder.
#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "tensorlab/ops/random.hpp"
#include "tensorlab/optim/adam.hpp"
#include "tensorlab/optim/schedule.hpp"
#include "tensorlab/speech/corpus.hpp"
#include "tensorlab/speech/recognizer.hpp"
#include "tensorlab/train/progress.hpp"

namespace tensorlab {
namespace speech {

struct EpochReport {
  int epoch = 0;                   ///< From 1.
  double loss = 0;                 ///< The mean over the steps, of the CTC loss for each label.
  double seconds = 0;              ///< Since the first step of the first epoch.
  std::int64_t skipped_steps = 0;  ///< Those so far that changed nothing, because a gradient was not finite.
  std::optional<Evaluation> valid;

  /// "epoch 3: loss 0.2311, WER 4.33%, CER 3.90%, 0:21".
  [[nodiscard]] std::string string() const {
    using detail::message, detail::percent;
    std::string text = message("epoch ", epoch, ": loss ", detail::fixed(loss, 4));
    if (valid) text += message(", WER ", percent(valid->scored.wer()), ", CER ", percent(valid->scored.cer()));
    if (valid && valid->skipped.utterances > 0) text += message(" (", valid->skipped.utterances, " skipped)");
    if (skipped_steps > 0) text += message(", ", detail::count_of(skipped_steps, "step"), " skipped so far");
    return message(text, ", ", detail::clock_time(seconds));
  }
};

/// Each is called with the progress bar cleared.
struct TrainHandlers {
  MessageHandler on_message;  ///< Each skipped utterance, and a summary of each manifest.
  std::function<void(const EpochReport&)> on_epoch;
};

}  // namespace speech

namespace detail {

inline void check_options(const speech::TrainOptions& options) {
  if (options.epochs < 1) fail("train: epochs is ", options.epochs, ", but must be at least 1");
  for (const auto& [name, value] : {std::pair("lr", options.lr), std::pair("max_grad_norm", options.max_grad_norm)}) {
    if (!std::isfinite(value) || value <= 0) fail("train: ", name, " is ", value, ", but must be above 0");
  }
  check_options(options.batch);
}

/// The same order with every standard library, which std::shuffle does not promise.
inline std::vector<Batch> shuffled(std::vector<Batch> batches, std::uint64_t seed, int epoch) {
  std::seed_seq seeds{seed, seed >> 32, static_cast<std::uint64_t>(epoch)};
  std::mt19937_64 bits(seeds);
  for (std::size_t count = batches.size(); count > 1; --count) std::swap(batches[count - 1], batches[bits() % count]);
  return batches;
}

inline std::string manifest_summary(const std::filesystem::path& path, std::int64_t used, std::int64_t skipped) {
  if (used == 0) fail<FileError>(path, ": no utterance is usable; ", skipped, " skipped");
  return message(path, ": ", count_of(used, "utterance"), ", ", skipped, " skipped");
}

/// Reads the clips once, and names at once those that every epoch will skip.
inline std::vector<Clip> load_validation(const std::filesystem::path& path,
                                         std::span<const speech::Utterance> utterances, const speech::LogMel& log_mel,
                                         const speech::MessageHandler& say) {
  std::vector<Clip> clips = read_clips(utterances, log_mel);
  std::int64_t skipped = 0;
  for (std::size_t i = 0; i < clips.size(); ++i) {
    if (clips[i].error.empty()) continue;
    warn_skipped(say, utterances[i], clips[i].error);
    ++skipped;
  }
  say(manifest_summary(path, std::ssize(clips) - skipped, skipped));
  return clips;
}

template <class T, class Device>
class CtcTrainer {
 public:
  using Model = ConfiguredModel<T, Device>;

  CtcTrainer(Model& model, const Corpus& corpus, const speech::TrainOptions& options)
      : model_(model),
        corpus_(corpus),
        options_(options),
        batches_(group_by_length(corpus.clips, options.batch)),
        optimizer_(model, {.lr = options.lr, .max_grad_norm = options.max_grad_norm, .loss_scale = first_loss_scale}),
        schedule_{.max_lr = options.lr, .total_steps = options.epochs * std::ssize(batches_)},
        progress_(
            schedule_.total_steps,
            {.unit = "audio s", .seconds = options.progress_seconds, .stream = options.progress ? stderr : nullptr}) {}

  /// The loss is summed on the device, so the host waits only for the bar and at the end.
  speech::EpochReport run_epoch(int epoch) {
    nn::set_training(model_, true);
    auto loss_sum = zeros<Precise<T>, Device>({});
    double steps = 0;
    for (const Batch& batch : shuffled(batches_, options_.seed, epoch)) {
      try {
        loss_sum = loss_sum + step(batch);
      } catch (const OutOfMemory& error) {
        throw OutOfMemory(blame_batch(error, corpus_.clips, batch));
      }
      ++steps;
      double seconds = 0;
      for (const std::size_t i : batch) seconds += corpus_.clips[i].seconds;
      progress_.advance(seconds);
      if (progress_.due()) progress_.show(message("epoch ", epoch, '/', options_.epochs), loss_sum.item() / steps);
    }
    const double loss = loss_sum.item() / steps;
    progress_.clear();
    const std::int64_t skipped_before = std::exchange(skipped_steps_, optimizer_.skipped_steps());
    if (skipped_steps_ - skipped_before == std::ssize(batches_)) {
      fail("train: no step of epoch ", epoch, " had a finite gradient, so nothing is saved; try a lower learning rate");
    }
    return {epoch, loss, progress_.elapsed_seconds(), skipped_steps_, std::nullopt};
  }

 private:
  /// Only half has too little range for small gradients. A low start loses few steps of a short run to overflow.
  static constexpr double first_loss_scale = std::is_same_v<T, half> ? 256 : 0;

  Tensor<Precise<T>, Device> step(const Batch& batch) {
    const auto labels =
        pad_batch<Device, std::int64_t>(batch, [&, this](std::size_t i) -> auto& { return corpus_.labels[i]; });
    // Empty rows that fill up the batch have no loss, but they count in the mean.
    const auto dilution = static_cast<Precise<T>>(labels.size(0)) / static_cast<Precise<T>>(batch.size());
    optimizer_.zero_grad();
    const auto loss = dilution * ctc_loss(model_(pad_features<T, Device>(corpus_.clips, batch)), labels,
                                          {.blank = corpus_.vocabulary.blank(), .reduction = Reduction::mean});
    optimizer_.scale_loss(loss).backward();
    optimizer_.set_lr(schedule_(steps_++));
    optimizer_.step();
    return loss.detach();
  }

  Model& model_;
  const Corpus& corpus_;
  const speech::TrainOptions& options_;
  std::vector<Batch> batches_;
  optim::Adam optimizer_;
  optim::OneCycle schedule_;
  train::Progress progress_;
  std::int64_t steps_ = 0;
  std::int64_t skipped_steps_ = 0;
};

}  // namespace detail

namespace speech {

/// Trains with Adam on a one-cycle schedule, and writes the folder `options.out`. The options, the manifests and that
/// folder are checked before any audio is decoded. It calls `manual_seed`, and holds all features in memory.
template <class T = float, class Device = Cpu>
void train_recognizer(const TrainOptions& options, const TrainHandlers& handlers = {}) {
  const MessageHandler say = handlers.on_message ? handlers.on_message : [](const std::string&) {};
  detail::check_options(options);
  check_output_folder(options.out);
  const std::vector<Utterance> utterances = read_manifest(options.train);
  const std::vector<Utterance> valid = options.valid ? read_manifest(*options.valid) : std::vector<Utterance>();
  const int sample_rate = options.sample_rate ? *options.sample_rate : detail::commonest_sample_rate(utterances);
  ModelConfig config{options.model, options.dropout, {.sample_rate = sample_rate, .bins = options.bins}, {}};
  detail::model_config::check(config);

  const LogMel log_mel(config.features);
  const auto corpus = detail::load_corpus(utterances, log_mel, options.tokens,
                                          detail::ConfiguredModel<T, Device>::output_frames_of(config), say);
  config.vocabulary = corpus.vocabulary;
  say(detail::message(detail::manifest_summary(options.train, std::ssize(corpus.clips), corpus.skipped), "; ",
                      detail::clock_time(corpus.seconds), " of audio at ", sample_rate, " Hz; ",
                      config.vocabulary.tokens().size(), " different ", to_string(options.tokens)));
  if (config.vocabulary.tokens().empty()) detail::fail<FileError>(options.train, ": every transcript is empty");
  std::vector<detail::Clip> valid_clips;
  if (options.valid) valid_clips = detail::load_validation(*options.valid, valid, log_mel, say);
  detail::warn_unknown_tokens(say, config.vocabulary, valid);

  manual_seed(options.seed);
  detail::ConfiguredModel<T, Device> model(config);
  detail::CtcTrainer<T, Device> trainer(model, corpus, options);
  for (int epoch = 1; epoch <= options.epochs; ++epoch) {
    EpochReport report = trainer.run_epoch(epoch);
    if (options.valid) {
      nn::set_training(model, false);
      const auto transcripts = detail::transcribe_clips(model, config.vocabulary, valid_clips, options.batch);
      detail::score(report.valid.emplace(), valid, transcripts, {});
    }
    if (handlers.on_epoch) handlers.on_epoch(report);
  }
  save_model(model, config, options.out);
}

}  // namespace speech
}  // namespace tensorlab
