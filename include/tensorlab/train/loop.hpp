// The course of a training run, whatever its model, data and devices. train/trainer.hpp has its public form.
#pragma once

#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "tensorlab/base/option_name.hpp"
#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/data/loader.hpp"
#include "tensorlab/optim/optimizer.hpp"
#include "tensorlab/train/checkpoint_manager.hpp"
#include "tensorlab/train/hooks.hpp"
#include "tensorlab/train/signals.hpp"
#include "tensorlab/train/step_profiler.hpp"

namespace tensorlab::detail {

class TrainingLoop : public TrainingHooks {
 public:
  TrainingLoop(const TrainingLoop&) = delete;
  TrainingLoop& operator=(const TrainingLoop&) = delete;

  /// The steps that were taken, skipped ones included.
  [[nodiscard]] std::int64_t step() const { return run_.step; }
  /// The epochs that have ended, which is the number of the current one counted from 0.
  [[nodiscard]] std::int64_t epoch() const { return run_.position.epoch; }
  /// That the run has taken, also before a resume.
  [[nodiscard]] double seconds() const { return run_.seconds + (progress_ ? progress_->elapsed_seconds() : 0); }
  [[nodiscard]] bool is_finished() const {
    return run_.was_stopped || epoch() >= options_.epochs || step() >= options_.max_steps;
  }
  /// Of this epoch's steps so far. It waits for the device.
  [[nodiscard]] const std::vector<float>& losses() { return run_.losses.values(); }

  /// After `fit`: if `max_steps` or `stop` ended the run before an epoch's `after_epoch`, what that would have been
  /// told.
  [[nodiscard]] const std::optional<train::Epoch>& unfinished_epoch() const { return unfinished_epoch_; }

  /// Ends the run after this step or epoch, for good.
  void stop() { run_.was_stopped = true; }
  /// This step counts as so much of the bar's unit, and not as 1.
  void count_step_as(double amount) { amount_ = amount; }
  /// In a job, from within the loss: what this rank's loss is a mean over. It is for a mean that you take yourself.
  void set_loss_weight(double weight) {
    weight_ = weight;
    ++weights_given_;
  }
  /// Takes the bar away, and calls `on_message`.
  void print(const std::string& line) {
    if (group_.rank() > 0) return;
    if (progress_) progress_->clear();
    if (on_message) on_message(line);
  }

 protected:
  /// The batches that one step had.
  struct StepBatches {
    int batches;     ///< On all ranks together; 0 at the end of an epoch.
    bool has_batch;  ///< On this one.
  };

  struct BatchSource {
    /// Dealt out from one pipeline, numbered alike on all ranks, or each rank's own.
    enum class Kind : std::uint8_t { dealt, counted, own } kind;
    std::function<StepBatches()> next_step;  ///< Trains on the next batch.
    std::function<data::Position()> position;
    std::function<void(const data::Position&)> seek;
    std::function<data::LoaderStats()> stats;
    std::function<void()> reset_stats;
  };

  struct ModelCalls {
    std::function<void(bool)> set_training;
    std::function<std::unique_ptr<distributed::DataParallel>()> join_ranks;
    std::function<void()> share_buffers;
  };

  TrainingLoop(optim::Optimizer& optimizer, train::TrainerOptions options, ModelCalls model);
  ~TrainingLoop() = default;

  /// If `read` throws on one rank, it does on all. They are then between two steps, and can save the run.
  template <class Read>
  void read_input(const Read& read) {
    std::exception_ptr failure;
    try {
      const ProfileRange waiting("input");
      read();
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
    input_failed_ = std::ranges::max(rendezvous("the input of a step", {failure ? 1.0 : 0.0}))[0] != 0;
    if (input_failed_) group_.together([&] { failure ? std::rethrow_exception(failure) : void(); });
  }

  /// The model's loss is `make_loss()`, on a batch of so many rows.
  template <class MakeLoss>
  StepBatches run_step(bool has_batch, std::int64_t rows, const MakeLoss& make_loss) {
    const StepBatches taken{parallel_ ? parallel_->count_batches(has_batch) : has_batch ? 1 : 0, has_batch};
    if (taken.batches == 0) return taken;
    rows_ = static_cast<double>(rows);
    weight_.reset();
    run_.losses.add(optimize(has_batch, make_loss, true));
    return taken;
  }

  /// For a process on its own. The rate is set first, since `step` may replay a call of `optimize`.
  template <class Step>
  StepBatches run_graphed_step(const Step& step) {
    follow_schedule();
    run_.losses.add(step());
    return {1, true};
  }

  /// For a job on GPUs. `signature()` describes the inputs that it has just made of the batch. Where the ranks agree on
  /// a plan, the step is `replay(plan, share, rows)`, which may replay a call of `backward_as_planned`.
  template <class Device, class Signature, class MakeLoss, class Replay>
  StepBatches run_graphed_step_in_job(bool has_batch, std::int64_t rows, const Signature& signature,
                                      const MakeLoss& make_loss, const Replay& replay) {
    constexpr std::size_t most_plans = 4096;
    weight_.reset();
    std::string key = has_batch ? signature() : "";
    const std::optional<double> weight = weight_;
    if (!weight) key += std::to_string(rows);
    const auto found = has_batch && options_.max_graphs > 0 ? plans_.find(key) : plans_.end();
    const StepPlan* const plan = found != plans_.end() ? &found->second : nullptr;
    if (const auto share = parallel_->agree_on_plan(plan, weight.value_or(rows))) {
      try {
        const auto loss = replay(*plan, *share, weight ? 0 : rows);
        // Outside the graph, this exchange also shows the communicator's watchdog when the graph's have ended.
        exchange<op::AllReduce, DtypeOf<decltype(loss)>, Device>(loss.data(), 1, distributed::ReduceOp::sum,
                                                                 Completion::now);
        run_.losses.add(loss);
      } catch (...) {
        transport().give_up();
        throw;
      }
      follow_schedule();
      optimizer_.step();
      return {group_.size(), true};
    }
    // A replay would miss a weight that the loss itself sets, and a message that it sends to the other ranks.
    const auto host_effects = [this] { return weights_given_ + rendezvous_count; };
    bool can_replay = false;
    const StepBatches taken = run_step(has_batch, rows, [&, this] {
      weight_ = weight;
      const std::int64_t before = host_effects();
      auto loss = make_loss();
      can_replay = host_effects() == before;
      return loss;
    });
    if (plans_.size() >= most_plans) plans_.clear();
    const auto made = can_replay ? parallel_->template last_plan<Device>() : std::nullopt;
    if (made) plans_.insert_or_assign(std::move(key), *made);
    return taken;
  }

  /// `rows` is 0 if the loss has a weight.
  template <class MakeLoss, class Share>
  auto backward_as_planned(const StepPlan& plan, const MakeLoss& make_loss, const Share& share, std::int64_t rows) {
    const GradMode recording(true);
    optimizer_.zero_grad();
    const auto loss = [&]() -> TensorOf<std::remove_cvref_t<decltype(make_loss())>> {
      const ProfileRange range("forward");
      return make_loss();
    }();
    const ProfileRange range("backward");
    return parallel_->backward_as_planned(plan, loss, optimizer_.scale_loss(loss),
                                          rows > 0 ? std::optional<double>(rows) : std::nullopt, share);
  }

  void forget_plans() { plans_.clear(); }

  template <class MakeLoss>
  auto optimize(bool has_batch, const MakeLoss& make_loss, bool sets_lr) {
    const GradMode recording(true);
    optimizer_.zero_grad();
    TensorOf<std::remove_cvref_t<decltype(make_loss())>> loss;
    if (const ProfileRange range("forward"); has_batch) loss = make_loss();
    if (has_batch && optimizer_.may_start_loss_scale() && passes_through_half(loss)) optimizer_.start_loss_scale();
    if (const ProfileRange range("backward"); parallel_) {
      has_batch ? parallel_->backward(optimizer_.scale_loss(loss), weight_, rows_) : parallel_->sit_out();
      loss = parallel_->mean(loss);
    } else {
      optimizer_.scale_loss(loss).backward();
    }
    const ProfileRange range("optimizer");
    if (sets_lr) follow_schedule();
    optimizer_.step();
    return loss;
  }

  void run(const BatchSource& source);

  TrainingState& state() { return state_; }
  RunState& run_state() { return run_; }
  train::TrainerOptions& options() { return options_; }

 private:
  struct SharedStatus {
    int signal = 0;
    double seconds = 0;
  };

  void follow_schedule() {
    if (options_.schedule) optimizer_.set_lr(options_.schedule(run_.scheduled_step));
  }

  void join_ranks(const BatchSource& source) {
    const train::CheckpointOptions& saving = options_.checkpoints;
    std::string terms =
        message("epochs ", options_.epochs, "\nmax_steps ", options_.max_steps, "\nlr ", optimizer_.lr(),
                "\nshard_optimizer ", options_.job.shard_optimizer, "\nbatching '", options_.batching, "'\n");
    terms += options_.folder.empty() ? "no checkpoints\n"
                                     : message("checkpoints every ", saving.every_seconds, " s, ", saving.every_steps,
                                               " steps and ", saving.every_epochs, " epochs\n");
    if (source.kind == BatchSource::Kind::dealt) terms += message("a loader with seed ", run_.position.seed, '\n');
    for (const auto& [name, value] : options_.settings) terms += message(option_name(name), " '", value, "'\n");
    group_.check_same("the run's settings", terms);
    parallel_ = model_.join_ranks();
  }

  /// A signal or a `stop` on one rank holds for all, and all go by the clock of rank 0.
  SharedStatus agree(const std::optional<StopSignals>& signals) {
    const RankValues own{static_cast<double>(signals ? signals->received() : 0), run_.was_stopped ? 1.0 : 0.0,
                         seconds()};
    const std::vector<RankValues> all_values = rendezvous("the end of a step", own);
    for (const RankValues& values : all_values) run_.was_stopped = run_.was_stopped || values[1] != 0;
    return {static_cast<int>(std::ranges::max(all_values)[0]), all_values[0][2]};
  }

  /// 0 if that is not known.
  [[nodiscard]] std::int64_t steps_for_the_bar(const BatchSource& source) const {
    if (options_.total_steps <= 0) return options_.max_steps == INT64_MAX ? 0 : options_.max_steps;
    const std::int64_t rest = std::max<std::int64_t>(options_.total_steps - run_.scheduled_step, 0);
    return std::min(step() + rest / (source.kind == BatchSource::Kind::dealt ? group_.size() : 1), options_.max_steps);
  }

  /// It names no last epoch that `max_steps` may keep the run from.
  [[nodiscard]] std::string bar_label() const {
    if (options_.epochs == 1) return "training";
    return message("epoch ", epoch() + 1, options_.max_steps == INT64_MAX ? message('/', options_.epochs) : "");
  }

  void begin_epoch(const BatchSource& source) {
    model_.set_training(true);
    source.reset_stats();
    if (before_epoch) before_epoch();
  }

  void end_step(const BatchSource& source, const StepBatches& taken) {
    if (taken.has_batch) run_.position = source.position();
    run_.scheduled_step += source.kind == BatchSource::Kind::dealt ? taken.batches : 1;
    ++run_.step;
    ++steps_here_;
    if (after_step) after_step();
    progress_->advance(std::exchange(amount_, 1));
    if (profiler_) profiler_->end_step();
    if (!progress_->due()) return;
    warn_if_input_is_slow(source);
    progress_->show(bar_label(), mean_loss(losses()));
    if (on_progress) on_progress();
  }

  /// The run's skipped steps, and how many of its last steps are in epochs that have no others.
  std::pair<std::int64_t, std::int64_t> checked_skips() {
    const std::int64_t steps = std::ssize(losses()), skipped = optimizer_.skipped_steps();
    const std::int64_t in_vain = skipped - run_.skipped_steps == steps ? run_.steps_in_vain + steps : 0;
    // A few in a row are what a loss scale needs to settle.
    bool is_scaled = false;  // a rank that has had no batch has not seen that the model needs a scale
    for (const RankValues& values : rendezvous("the end of an epoch", {optimizer_.scales_loss() ? 1.0 : 0.0}))
      is_scaled = is_scaled || values[0] != 0;
    if (in_vain <= (is_scaled ? 30 : 0)) return {skipped, in_vain};
    fail("train: no step of epoch ", epoch() + 1,
         " had a finite gradient; try a lower learning rate, or TENSORLAB_DETECT_NAN=1 to find the op");
  }

  train::Epoch current_epoch(const BatchSource& source) {
    return {epoch() + 1, mean_loss(losses()), source.stats().input_wait(), optimizer_.skipped_steps(), seconds()};
  }

  void end_epoch(const BatchSource& source, CheckpointManager& checkpoints, double agreed_seconds) {
    if (profiler_) profiler_->report();
    progress_->clear();
    warn_if_input_is_slow(source);
    if (losses().empty()) fail("train: the loader gave no batch in epoch ", epoch() + 1);
    const auto [skipped, in_vain] = checked_skips();
    model_.set_training(false);
    if (parallel_) model_.share_buffers();
    const train::Epoch ended = current_epoch(source);
    run_.awaits_validation = true;
    // Saving takes all ranks, though only one may have the hook.
    const bool wants_to_save = after_epoch && options_.checkpoints.before_validation;
    if (std::ranges::max(rendezvous("validation", {wants_to_save ? 1.0 : 0.0}))[0] != 0)
      checkpoints.save_before_validation(agreed_seconds);
    data::Position after_last_batch = std::exchange(run_.position, source.position());
    try {
      if (after_epoch) after_epoch(ended);
    } catch (...) {
      run_.position = std::move(after_last_batch);  // so that a resumed run ends the epoch again
      throw;
    }
    run_.awaits_validation = false;
    run_.skipped_steps = skipped;
    run_.steps_in_vain = in_vain;
    run_.losses.values().clear();
  }

  void warn_if_input_is_slow(const BatchSource& source) {
    const data::LoaderStats stats = source.stats();
    if (!stats.is_bottleneck() || std::exchange(has_warned_of_input_, true)) return;
    print(message("input is the bottleneck: training waited for batches ", fixed(100 * stats.input_wait(), 0),
                  "% of the time; ", options_.input_advice));
  }

  void wind_down() {
    profiler_.reset();
    progress_->clear();
    model_.set_training(false);
  }

  optim::Optimizer& optimizer_;
  train::TrainerOptions options_;
  ModelCalls model_;
  const distributed::Group& group_ = distributed::world();
  std::unique_ptr<distributed::DataParallel> parallel_;  // in a job of several ranks
  TrainingState state_;
  RunState run_;
  std::optional<train::Progress> progress_;
  std::optional<StepProfiler> profiler_;
  std::optional<train::Epoch> unfinished_epoch_;
  std::int64_t steps_here_ = 0;
  double amount_ = 1, rows_ = 1;
  std::optional<double> weight_;
  std::int64_t weights_given_ = 0;
  std::map<std::string, StepPlan> plans_;  // by the signature of a batch
  bool has_run_ = false, has_warned_of_input_ = false, input_failed_ = false;
};

#if !defined(TENSORLAB_PREBUILT)
TENSORLAB_COMPILED TrainingLoop::TrainingLoop(optim::Optimizer& optimizer, train::TrainerOptions options,
                                              ModelCalls model)
    : optimizer_(optimizer), options_(std::move(options)), model_(std::move(model)) {
  if (group_.rank() > 0) options_.progress.stream = nullptr, options_.profile.clear();
  check_at_least("Trainer", "epochs", options_.epochs, 1);
  check_at_least("Trainer", "max_steps", options_.max_steps, 0);
  check_at_least("Trainer", "the checkpoints to keep", options_.checkpoints.keep, 1);
}

TENSORLAB_COMPILED void TrainingLoop::run(const BatchSource& source) {
  if (std::exchange(has_run_, true)) fail("Trainer: fit runs once; make another trainer");
  run_.position = {source.position().seed};  // a loader that was used before starts again
  run_.position_is_shared = source.kind != BatchSource::Kind::own;
  if (group_.size() > 1) join_ranks(source);
  const auto say = [this](const std::string& line) { print(without_controls(line)); };
  CheckpointManager checkpoints(options_, optimizer_, state_, run_, say);
  const data::Position start = run_.awaits_validation ? data::Position{run_.position.seed, epoch() + 1} : run_.position;
  if (start != source.position()) source.seek(start);
  std::optional<StopSignals> signals;
  if (!options_.folder.empty()) signals.emplace();
  progress_.emplace(steps_for_the_bar(source), options_.progress, step());
  if (step() > 0 && is_finished()) print(message("the run has already ended, at step ", step()));
  if (!options_.profile.empty()) profiler_.emplace(options_.profile, say);
  SharedStatus agreed;
  const auto obey_signal = [&, this] {
    if (agreed.signal == 0) return;
    throw train::Interrupted(message("stopped by ", StopSignals::name_of(agreed.signal), " after step ", step(),
                                     "; saved ", checkpoints.save(agreed.seconds)),
                             agreed.signal);
  };
  try {
    for (bool starts_epoch = true; !is_finished();) {
      obey_signal();
      if (starts_epoch) begin_epoch(source);
      const StepBatches taken = run_.awaits_validation ? StepBatches{0, false} : source.next_step();
      starts_epoch = taken.batches == 0;
      starts_epoch ? end_epoch(source, checkpoints, agreed.seconds) : end_step(source, taken);
      agreed = agree(signals);
      if (!is_finished()) checkpoints.save_if_due(agreed.seconds, starts_epoch);
    }
  } catch (const OutOfMemory&) {
    wind_down();
    // In a job, the others would not come to the checkpoint.
    if (steps_here_ > 0 && !parallel_ && !input_failed_) checkpoints.try_to_save(seconds());
    if (input_failed_) checkpoints.save_if_learned(seconds());
    throw;
  } catch (...) {
    wind_down();
    if (input_failed_) checkpoints.save_if_learned(seconds());
    throw;
  }
  if (parallel_) model_.share_buffers();
  if (profiler_) profiler_->report();
  wind_down();
  if (const std::int64_t skipped = losses().empty() ? 0 : checked_skips().first; skipped > 0)
    print(count_of(skipped, "step") + " had no finite gradient, and changed nothing");
  if (!losses().empty()) unfinished_epoch_ = current_epoch(source);
  if (!options_.folder.empty()) checkpoints.save(seconds());
  agreed = agree(signals);
  obey_signal();
}
#endif

}  // namespace tensorlab::detail
