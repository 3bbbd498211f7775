// Decides when a run is saved, and what it resumes from.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "tensorlab/base/option_name.hpp"
#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/data/position.hpp"
#include "tensorlab/distributed/data_parallel.hpp"
#include "tensorlab/optim/optimizer.hpp"
#include "tensorlab/train/checkpoints.hpp"
#include "tensorlab/train/losses.hpp"
#include "tensorlab/train/options.hpp"
#include "tensorlab/train/state.hpp"

namespace tensorlab::detail {

/// The run itself is unharmed.
struct CheckpointNotSaved : FileError {
  using FileError::FileError;
};

/// Where a run stands, between two steps.
struct RunState {
  struct Generator {
    RngState (*get)();
    void (*set)(const RngState&);
  };

  std::int64_t step = 0;
  std::int64_t scheduled_step = 0;  ///< With dealt batches, those that all ranks have taken.
  data::Position position;
  bool position_is_shared = true;  ///< Whether that of rank 0 is good for all.
  double seconds = 0;              ///< Before this process.
  std::int64_t skipped_steps = 0;  ///< Before this epoch.
  std::int64_t steps_in_vain = 0;  ///< Of the last epochs, in which all were skipped.
  bool was_stopped = false;
  bool awaits_validation = false;  ///< The epoch's steps are all taken, and only `after_epoch` is left.
  LossLog losses;
  std::map<std::string, Generator> generators;  ///< By device.
};

/// The settings in a checkpoint's `state`, under the keys that they have now.
inline std::map<std::string, std::string> stored_settings(const Json& state,
                                                          const std::map<std::string, std::string>& former_keys) {
  std::map<std::string, std::string> settings;
  for (const Json& setting : state["settings"].members()) {
    const std::string key = percent_decoded(setting.key());
    const auto renamed = former_keys.find(key);
    settings[renamed == former_keys.end() ? key : renamed->second] = percent_decoded(setting.text());
  }
  return settings;
}

/// In a job, all ranks make the same calls. Only rank 0 writes, and all read.
class CheckpointManager {
 public:
  /// Restores all that it is given, if the options say so.
  CheckpointManager(const train::TrainerOptions& options, optim::Optimizer& optimizer, TrainingState& state,
                    RunState& run, std::function<void(const std::string&)> say);

  std::filesystem::path save(double seconds) {
    const std::string name = checkpoint_name(run_.step, run_.position.epoch);
    if (saved_.filename() == name) return saved_;
    saved_at_ = seconds;
    losses_ = tensor<float>(run_.losses.values());
    const Json loop = describe(seconds);
    const TrainingState::Gathered gathered = state_.gather();
    const auto fill = [&, this](const std::filesystem::path& path) { state_.save(path, loop, gathered); };
    try {
      group_.together([&, this] {
        if (folder_) folder_->add(run_.step, run_.position.epoch, fill, options_.checkpoints.keep, replaces_others_);
      });
    } catch (const distributed::PeerFailed& failure) {
      throw CheckpointNotSaved(failure.what());
    } catch (const FileError& failure) {
      throw CheckpointNotSaved(failure.what());
    }
    replaces_others_ = false;
    return saved_ = options_.folder / name;
  }

  /// A full disk is no reason to stop a run: there may be room at the next time.
  void try_to_save(double seconds) try {
    if (!options_.folder.empty()) save(seconds);
  } catch (const FileError& error) {
    say_(message("no checkpoint of step ", run_.step, " was saved: ", error.what()));
  } catch (const OutOfMemory&) {
    say_(message("no checkpoint of step ", run_.step, " was saved: there is no memory to copy it through"));
  }

  void save_if_due(double seconds, bool ends_epoch) {
    const train::CheckpointOptions& every = options_.checkpoints;
    const bool is_counted =
        ends_epoch ? divides(every.every_epochs, run_.position.epoch) : divides(every.every_steps, run_.step);
    if (options_.folder.empty() || (!is_counted && !is_time(seconds))) return;
    saved_at_ = seconds;
    if (has_learned() || ends_epoch) try_to_save(seconds);
  }

  void save_if_learned(double seconds) {
    if (!options_.folder.empty() && has_learned()) try_to_save(seconds);
  }

  void save_before_validation(double seconds) {
    const train::CheckpointOptions& every = options_.checkpoints;
    const std::int64_t epochs = run_.position.epoch + 1;
    if (divides(every.every_epochs, epochs) || epochs == options_.epochs || is_time(seconds)) try_to_save(seconds);
  }

 private:
  static bool divides(std::int64_t period, std::int64_t count) { return period > 0 && count % period == 0; }
  [[nodiscard]] bool is_time(double seconds) const { return seconds - saved_at_ >= options_.checkpoints.every_seconds; }

  /// Since it was last asked. A run that has diverged must not push out the checkpoints from before.
  bool has_learned() {
    const std::int64_t useful_steps = run_.step - optimizer_.skipped_steps();
    return std::exchange(useful_steps_, useful_steps) != useful_steps;
  }

  void open_folder() {
    const train::CheckpointOptions& wanted = options_.checkpoints;
    folder_.emplace(options_.folder, say_);
    const std::vector<std::filesystem::path> found = train::list_checkpoints(options_.folder);
    if (wanted.overwrite && !found.empty()) folder_->mark_as_replaced();
    if (wanted.resume) {
      if (!found.empty()) folder_->refuse_if_replaced();
      found.empty() ? say_(message(options_.folder, ": has no checkpoint; starting at the beginning")) : resume(found);
    } else if (!found.empty() && !wanted.overwrite) {
      fail<FileError>(options_.folder,
                      ": holds the checkpoints of another run; resume it, overwrite it, or choose another folder");
    }
  }

  /// Goes on from the checkpoint that rank 0 has chosen.
  void follow(const std::filesystem::path& checkpoint) {
    if (std::error_code ignored; !exists(checkpoint, ignored))
      fail<FileError>(checkpoint, ": rank ", group_.rank(), " cannot see it; resuming needs a folder that all share");
    restore(TrainingState::open(saved_ = checkpoint));
  }

  [[nodiscard]] Json describe(double seconds) const {
    Json random = Json::object(), settings = Json::object(), loop = Json::object();
    for (const auto& [device, generator] : run_.generators) {
      const RngState state = generator.get();
      random.add(device, Json::object().add("seed", state.seed).add("draws", state.draws));
    }
    if (group_.size() > 1) {
      std::vector<Json> ranks;
      const Json own = Json::object().add("position", run_.position.string()).add("random", random);
      for (const std::string& text : group_.all_gather(own.string())) ranks.push_back(Json::parse(text));
      loop.add("ranks", Json::array(ranks));
    }
    for (const auto& [name, value] : options_.settings) settings.add(percent_encoded(name), percent_encoded(value));
    loop.add("step", run_.step)
        .add("scheduled_step", run_.scheduled_step)
        .add("position", run_.position.string())
        .add("seconds", seconds)
        .add("lr", optimizer_.lr());
    loop.add("skipped_steps", run_.skipped_steps)
        .add("steps_in_vain", run_.steps_in_vain)
        .add("stopped", run_.was_stopped)
        .add("awaits_validation", run_.awaits_validation);
    return loop.add("random", random).add("settings", settings).add("batching", percent_encoded(options_.batching));
  }

  void resume(const std::vector<std::filesystem::path>& newest_first) {
    std::vector<std::string> faults;
    for (const std::filesystem::path& path : newest_first) {
      try {
        restore(TrainingState::open(path));
      } catch (const DamagedCheckpoint& error) {
        faults.emplace_back(error.what());
        continue;
      }
      for (std::size_t i = 0; i < faults.size(); ++i)
        say_(message(faults[i], "; moved to ", CheckpointFolder::set_aside(newest_first[i]).filename()));
      return say_(message("resuming from ", saved_ = path));
    }
    fail<FileError>(options_.folder, ": no checkpoint is whole; ", faults[0]);
  }

  void check_settings(const TrainingState::Opened& checkpoint) const {
    std::map<std::string, std::pair<std::string, std::string>> both;
    for (const auto& [name, value] : stored_settings(checkpoint.loop, options_.former_setting_keys))
      both[name].first = value;
    for (const auto& [name, value] : options_.settings) both[name].second = value;
    std::string changes;
    for (const auto& [name, values] : both) {
      if (values.first != values.second)
        changes += message("; ", option_name(name), " was '", values.first, "', but is '", values.second, "'");
    }
    if (!changes.empty()) fail(checkpoint.folder, ": is from a run with other settings", changes);
  }

  void restore(const TrainingState::Opened& checkpoint) {
    check_settings(checkpoint);
    state_.load(checkpoint);
    const Json& loop = checkpoint.loop;
    run_.step = loop["step"].integer();
    run_.scheduled_step = loop.find("scheduled_step") != nullptr ? loop["scheduled_step"].integer() : run_.step;
    run_.seconds = loop["seconds"].number();
    run_.skipped_steps = loop["skipped_steps"].integer();
    run_.steps_in_vain = loop["steps_in_vain"].integer();
    run_.was_stopped = loop["stopped"].boolean();
    run_.awaits_validation = loop.find("awaits_validation") != nullptr && loop["awaits_validation"].boolean();
    run_.losses.values() = losses_.to_vector();
    optimizer_.set_lr(loop["lr"].number());
    const Json* ranks = loop.find("ranks");
    const bool has_same_ranks = (ranks != nullptr ? std::ssize(ranks->items()) : 1) == group_.size();
    const Json& own = has_same_ranks && ranks != nullptr ? ranks->items()[group_.rank()] : loop;
    restore_generators(own["random"], has_same_ranks ? 0 : group_.rank());

    const std::uint64_t own_seed = run_.position.seed;
    run_.position = data::Position::parse((run_.position_is_shared ? loop : own)["position"].text());
    const bool has_same_data = has_same_ranks || run_.position_is_shared;
    if (!has_same_data) run_.position.seed = own_seed;
    const bool has_same_batches = has_same_data && percent_decoded(loop["batching"].text()) == options_.batching;
    const bool needs_batches = !run_.awaits_validation && run_.step < options_.max_steps;
    if (has_same_batches || !needs_batches || run_.losses.values().empty()) return;
    say_(message("the batches have changed, so epoch ", run_.position.epoch + 1,
                 " starts again, with the weights as they are"));
    run_.position = {run_.position.seed, run_.position.epoch};
    run_.skipped_steps = optimizer_.skipped_steps();
    run_.losses.values().clear();
  }

  void restore_generators(const Json& random, int ranks_apart) const {
    for (const auto& [device, generator] : run_.generators) {
      // A run that has moved to another device takes the state of the one that it was on.
      const Json* own = random.find(device);
      const Json& state = own != nullptr ? *own : random.members().back();
      generator.set(random_state_for(
          ranks_apart, {state["seed"].integer<std::uint64_t>(), state["draws"].integer<std::uint64_t>()}));
    }
  }

  const distributed::Group& group_ = distributed::world();
  const train::TrainerOptions& options_;
  optim::Optimizer& optimizer_;
  TrainingState& state_;
  RunState& run_;
  std::function<void(const std::string&)> say_;
  std::optional<CheckpointFolder> folder_;  // on rank 0
  Tensor<float> losses_;
  std::filesystem::path saved_;
  double saved_at_ = 0;
  std::int64_t useful_steps_ = 0;  // that were not skipped, when a checkpoint was last due
  bool replaces_others_ = false;
};

#if !defined(TENSORLAB_PREBUILT)
TENSORLAB_COMPILED CheckpointManager::CheckpointManager(const train::TrainerOptions& options,
                                                        optim::Optimizer& optimizer, TrainingState& state,
                                                        RunState& run, std::function<void(const std::string&)> say)
    : options_(options), optimizer_(optimizer), state_(state), run_(run), say_(std::move(say)) {
  const train::CheckpointOptions& wanted = options.checkpoints;
  if (wanted.resume && wanted.overwrite) fail("Trainer: it cannot both resume and overwrite");
  if (wanted.resume && options.folder.empty()) fail("Trainer: it needs a folder to resume from");
  if (options.folder.empty()) return;
  state.add_tensor("losses", losses_);
  group_.together([this] {
    if (group_.rank() == 0) open_folder();
  });
  const std::string resumed = group_.broadcast(saved_.filename().native());
  group_.together([&, this] {
    if (group_.rank() > 0 && !resumed.empty()) follow(options.folder / resumed);
  });
  replaces_others_ = wanted.overwrite;
  saved_at_ = run.seconds;
  useful_steps_ = run.step > 0 ? run.step - optimizer.skipped_steps() : 0;
}
#endif

}  // namespace tensorlab::detail
