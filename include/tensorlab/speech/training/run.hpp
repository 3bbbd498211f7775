// The course of a training run, for any dtype and device.
#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tensorlab/optim/schedule.hpp"
#include "tensorlab/speech/distributed.hpp"
#include "tensorlab/speech/manifest.hpp"
#include "tensorlab/speech/training/fit_check.hpp"
#include "tensorlab/speech/training/log.hpp"
#include "tensorlab/speech/training/resuming.hpp"

namespace tensorlab {
namespace speech {

/// Each is called with the progress bar cleared. In a job that is on rank 0, but for a file that another cannot read.
struct TrainHandlers {
  MessageHandler on_message;  ///< Each skipped utterance, and a summary of each manifest.
  std::function<void(const EpochReport&)> on_epoch;
};

}  // namespace speech

namespace detail {

inline void check_options(const speech::TrainOptions& options) {
  const auto require = [](bool holds, const char* name, double value, const char* wanted) {
    if (!holds || !std::isfinite(value)) fail("train: ", name, " is ", value, ", but must be ", wanted);
  };
  const speech::AugmentOptions& augment = options.augment;
  if (options.train.empty() || augment.speeds.empty()) fail("train: it needs a manifest, and at least one speed");
  for (const auto& [path, weight] : options.train)
    require(weight > 0 && weight <= 1000, "a weight", weight, "above 0 and at most 1000");
  for (const double speed : augment.speeds) speed_as_rate(speed);
  require(options.epochs >= 1, "epochs", options.epochs, "at least 1");
  require(options.loader_threads.value_or(0) >= 0, "loader_threads", options.loader_threads.value_or(0), "at least 0");
  require(options.lr.value_or(1) > 0, "lr", options.lr.value_or(1), "above 0");
  require(options.max_grad_norm > 0, "max_grad_norm", options.max_grad_norm, "above 0");
  require(augment.gain_db >= 0 && augment.gain_db <= 100, "gain_db", augment.gain_db, "from 0 to 100");
  require(augment.noise_share >= 0 && augment.noise_share <= 1, "noise_share", augment.noise_share, "from 0 to 1");
  require(augment.min_snr_db >= -100, "min_snr_db", augment.min_snr_db, "at least -100");
  require(augment.max_snr_db >= augment.min_snr_db, "max_snr_db", augment.max_snr_db, "at least min_snr_db");
  check_options(options.batch);
}

/// An allocation failure's message, with the batch that it happened in.
inline OutOfMemory blame_batch(const OutOfMemory& error, std::span<const Draw> draws, int sample_rate) {
  std::string text =
      message(error.what(), "\n  It was in a batch of ", count_of(std::ssize(draws), "utterance"), " of up to ",
              static_cast<double>(std::ranges::max(draws, {}, &Draw::length).length) / sample_rate, " s: ");
  for (const Draw& draw : draws) {
    text += message(&draw == draws.data() ? "" : ", ", draw.utterance->source, " (", draw.utterance->audio, ')');
  }
  const char* advice =
      draws.size() > 1 ? "; resume with a smaller --batch or --max-frames" : "; cut the recording into shorter ones";
  OutOfMemory blamed(text + (error.smaller_batch_may_help ? advice : ""));
  blamed.smaller_batch_may_help = error.smaller_batch_may_help;
  return blamed;
}

class TrainingRun {
 public:
  /// All that can be refused without decoding audio is refused first.
  TrainingRun(const speech::TrainOptions& options, const speech::TrainHandlers& handlers)
      : options_(options),
        handlers_(handlers),
        manifests_(read_manifests(options)),
        plan_(options.model, manifests_, options.manifests.encoding),
        log_(options.out, plan_.config, say_) {
    speech::check_output_folder(options.out, plan_.config);
    check_may_write(options, plan_.config);
    if (options.augment.spec_augment && plan_.config.is_wav2vec2()) {
      fail("wav2vec2 masks its own frames; use --mask-time-prob, not --spec-augment");
    }
    if (options.valid) valid_ = speech::read_manifest(*options.valid, options.manifests);
  }

  void run(const speech::Engine& engine) {
    const Mixture mixture(manifests_, plan_, options_, say_);
    const speech::ModelConfig& config = plan_.config;
    say_(message(config.name, " at ", config.features.sample_rate, " Hz, with ", config.vocabulary.classes(),
                 " classes for ", token_noun(config.vocabulary.kind()), 's'));
    if (group_.size() > 1) say_(message(group_.size(), " ranks, each with batches of up to ", options_.batch.size));
    describe(mixture);
    say_(FitCheck(engine, config, mixture, options_.shard_optimizer ? group_.size() : 1).check(options_.batch));
    const std::unique_ptr<Learner> learner = engine.start_learning(plan_, options_);
    const speech::AnyRecognizer recognizer(learner->model(), {.batch = options_.batch});
    trainer_ = learner->make_trainer(trainer_options(mixture));
    hook_into_trainer(mixture, recognizer);
    try {
      fit(*learner, mixture.batches(engine.rounds_shapes));
      if (!leads_) return;
      if (log_.history.samples.empty()) log_.take_samples(recognizer, samples_);
      learner->save(options_.out);
    } catch (const Error& error) {
      if (!batch_.plan || !leads_) throw;  // the folder's log is still another run's
      log_.history.ending =
          message(dynamic_cast<const train::Interrupted*>(&error) != nullptr ? "" : "not saved: ", error.what());
      log_.write();
      throw;
    }
    log_.model_was_saved();
  }

 private:
  static std::vector<speech::Manifest> read_manifests(const speech::TrainOptions& options) {
    check_options(options);
    std::vector<speech::Manifest> manifests;
    manifests.reserve(options.train.size());
    for (const auto& [path, weight] : options.train)
      manifests.push_back(speech::read_manifest(path, options.manifests));
    return manifests;
  }

  void describe(const Mixture& mixture) {
    History& history = log_.history;
    history.model = plan_.config.name;
    history.planned_epochs = options_.epochs;
    history.classes = plan_.config.vocabulary.classes();
    for (const Mixture::Corpus& corpus : mixture.corpora()) {
      history.corpora.push_back(
          {corpus.manifest->path, corpus.weight, corpus.seconds, std::ssize(corpus.usable), corpus.skipped()});
    }
    if (!valid_) return choose_samples(manifests_[0], mixture.corpora()[0].clips);

    // What every epoch will skip is named now, and once.
    std::int64_t cache_bytes = 0, skipped = 0;
    const std::vector<Clip> clips = survey(valid_->utterances, plan_, cache_bytes);
    for (std::size_t i = 0; i < clips.size(); ++i) {
      if (clips[i].defect != Defect::missing && clips[i].defect != Defect::unreadable) continue;
      warn_skipped(say_, valid_->utterances[i], clips[i].cause);
      ++skipped;
    }
    for (const std::string& line : valid_->unpaired) say_(line + "; skipped");
    if (skipped == std::ssize(clips)) fail<FileError>(valid_->path, ": no utterance is usable; ", skipped, " skipped");
    say_(message(valid_->path, ": ", count_of(std::ssize(clips) - skipped, "utterance"), ", ",
                 skipped + std::ssize(valid_->unpaired), " skipped"));
    warn_unknown_tokens(say_, plan_.config.vocabulary, valid_->utterances);
    choose_samples(*valid_, clips);
  }

  /// Spread over the manifest, and short enough to read.
  void choose_samples(const speech::Manifest& manifest, std::span<const Clip> clips) {
    constexpr std::size_t wanted = 4;
    for (std::size_t i = 0; i < clips.size() && samples_.size() < wanted; ++i) {
      const bool suits = clips[i].length > 0 && clips[i].length <= 30 * std::int64_t{plan_.config.features.sample_rate};
      if (suits && i >= samples_.size() * clips.size() / wanted) samples_.push_back(manifest.utterances[i]);
    }
  }

  train::TrainerOptions trainer_options(const Mixture& mixture) {
    // Later epochs may have a few batches more or less. The schedule and the bar count them as so many.
    nominal_steps_ = mixture.plan_epoch(1, options_.batch).steps();
    const double usual_lr = plan_.config.is_wav2vec2()                         ? 1e-4
                            : plan_.init || plan_.config.name == "deepspeech2" ? 5e-4
                                                                               : 2e-3;
    schedule_ = {.max_lr = options_.lr.value_or(usual_lr), .total_steps = options_.epochs * nominal_steps_};
    train::TrainerOptions result{.epochs = options_.epochs, .max_steps = options_.max_steps};
    result.schedule = [this](std::int64_t /*step*/) {
      return lr_at(trainer_->epoch() + 1, batch_.index / group_.size());
    };
    if (options_.checkpoints.keep != 0)
      result.folder = checkpoint_folder(options_), result.checkpoints = options_.checkpoints;
    result.settings = lasting_settings(options_, plan_.config, mixture);
    result.batching = message(options_.batch.size, ' ', options_.batch.max_frames, ' ', group_.size());
    result.max_graphs = options_.max_graphs;
    result.job = {.deal_batches = true,
                  .shard_optimizer = options_.shard_optimizer,
                  .parallel = {.sync_batch_norm = options_.sync_batch_norm}};
    result.progress = {"audio s", options_.progress_seconds, options_.progress ? stderr : nullptr};
    result.total_steps = schedule_.total_steps * group_.size();
    if (options_.profile) result.profile = options_.out / "profile.json";
    result.input_advice = "raise --loader-threads or --cache-mb, or store the audio as WAV at the model's rate";
    if (options_.profile && leads_) create_directories(options_.out);
    return result;
  }

  void hook_into_trainer(const Mixture& mixture, const speech::AnyRecognizer& recognizer) {
    trainer_->on_message = handlers_.on_message;
    trainer_->track(
        "history", [this] { return saved_history(log_.history); },
        [this](const std::string& text) { restore_history(log_.history, text); });
    // Unless it is given again, the rate stays that of the run.
    const auto restore_lr = [this](const std::string& text) {
      schedule_.max_lr = options_.lr.value_or(Json::parse(text).number());
    };
    trainer_->track("peak_lr", [this] { return Json(schedule_.max_lr).string(); }, restore_lr);
    trainer_->before_epoch = [this] {
      written_at_ = epoch_start_ = trainer_->seconds();
      audio_seconds_ = 0;
    };
    trainer_->on_progress = [this] {
      constexpr double seconds_between_writes = 30;
      if (trainer_->seconds() - written_at_ < seconds_between_writes) return;
      written_at_ = trainer_->seconds();
      record_losses(trainer_->epoch() + 1);
      log_.write();
    };
    trainer_->after_epoch = [&, this](const train::Epoch& epoch) {
      const double now = trainer_->seconds();
      speech::EpochReport report{static_cast<int>(epoch.number),        epoch.loss,       now,
                                 audio_seconds_ / (now - epoch_start_), epoch.input_wait, epoch.skipped_steps};
      // A run that went on from an epoch's last step has not seen that epoch's plan.
      if (!batch_.plan) batch_.plan = std::make_shared<EpochPlan>(mixture.plan_epoch(epoch.number, options_.batch));
      batch_.rows = 0;  // what fails from here on is not that batch
      report.not_sped_up = batch_.plan->not_sped_up;
      record_losses(epoch.number);
      if (valid_) report.valid = speech::evaluate_together(recognizer, valid_->utterances);
      if (leads_) log_.take_samples(recognizer, samples_);
      log_.history.epochs.push_back(report);
      if (!leads_) return;
      log_.write();
      if (handlers_.on_epoch) handlers_.on_epoch(report);
    };
  }

  void fit(Learner& learner, const data::Stream<HostBatch>& batches) {
    const int rate = plan_.config.features.sample_rate;
    const int threads = options_.loader_threads.value_or(data::LoaderOptions().threads);
    try {
      learner.fit(*trainer_, batches, {.seed = 0, .threads = threads, .epochs = options_.epochs},
                  [&, this](const BatchNotes& notes) {
                    batch_ = notes;
                    for (const std::string& warning : notes.warnings) {
                      if (handlers_.on_message) leads_ ? say_(warning) : handlers_.on_message(warning);
                    }
                    double seconds = 0;
                    for (const auto& batch :
                         std::span(notes.plan->batches).subspan(notes.index - group_.rank(), group_.size())) {
                      for (const Draw& draw : batch) seconds += static_cast<double>(draw.length) / rate;
                    }
                    audio_seconds_ += seconds;
                    trainer_->count_step_as(seconds);
                  });
    } catch (const OutOfMemory& error) {
      if (batch_.rows == 0) throw;
      throw blame_batch(error, batch_.plan->batches[batch_.index], rate);
    } catch (const FileError& error) {
      if (!trainer_->is_finished()) throw;
      say_(message("the last checkpoint was not saved: ", error.what()));  // the model is smaller, and may still be
    }
  }

  [[nodiscard]] double lr_at(std::int64_t epoch, std::int64_t step) const {
    return schedule_((epoch - 1) * nominal_steps_ + step * nominal_steps_ / batch_.plan->steps());
  }

  /// Puts up to 50 points of an epoch into the history.
  void record_losses(std::int64_t epoch) {
    const std::span<const float> losses = trainer_->losses();
    const std::int64_t steps = batch_.plan->steps(), before = trainer_->step() - std::ssize(losses);
    std::vector<History::Steps>& points = log_.history.steps;
    for (std::int64_t begin = points.empty() || points.back().epoch != epoch ? 0 : points.back().step - before;
         begin < steps;) {
      const std::int64_t end = std::min(begin + ceil_div(steps, 50), steps);
      if (end > std::ssize(losses)) break;
      points.push_back({static_cast<int>(epoch), before + end,
                        static_cast<double>(epoch - 1) + static_cast<double>(end) / static_cast<double>(steps),
                        mean_loss(losses.subspan(begin, end - begin)), lr_at(epoch, end - 1)});
      begin = end;
    }
  }

  const distributed::Group& group_ = distributed::world();
  bool leads_ = group_.rank() == 0;  // and so speaks and writes for all
  const speech::TrainOptions& options_;
  const speech::TrainHandlers& handlers_;
  std::unique_ptr<train::Trainer> trainer_;
  speech::MessageHandler say_ = [this](const std::string& line) {
    if (trainer_) return trainer_->print(line);
    if (leads_ && handlers_.on_message) handlers_.on_message(line);
  };
  std::vector<speech::Manifest> manifests_;
  std::optional<speech::Manifest> valid_;
  ModelPlan plan_;
  TrainingLog log_;
  std::vector<speech::Utterance> samples_;
  BatchNotes batch_;  // of the last step
  optim::OneCycle schedule_;
  std::int64_t nominal_steps_ = 0;
  double epoch_start_ = 0, written_at_ = 0, audio_seconds_ = 0;
};

}  // namespace detail

namespace speech {

/// Trains with Adam on a one-cycle schedule, and writes the folder `options.out`, with metrics.jsonl and report.html.
/// The options, the manifests and that folder are checked before any audio is decoded. It calls `manual_seed`.
/// Ctrl-C, SIGTERM and SIGUSR1 save a checkpoint and throw train::Interrupted. In a job, all ranks call it.
inline void train_recognizer(const Engine& engine, const TrainOptions& options, const TrainHandlers& handlers = {}) {
  detail::TrainingRun(options, handlers).run(engine);
}

}  // namespace speech
}  // namespace tensorlab
