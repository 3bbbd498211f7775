// What a trainer can be told, and what it tells.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "tensorlab/distributed/options.hpp"
#include "tensorlab/train/progress.hpp"

namespace tensorlab::train {

/// How many CUDA graphs are kept, each for one shape, unless an option says otherwise.
inline constexpr int default_max_graphs = 64;

struct CheckpointOptions {
  double every_seconds = 600;
  std::int64_t every_steps = 0;   ///< 0 for never.
  std::int64_t every_epochs = 1;  ///< 0 for never.
  /// Whether an epoch's checkpoint is also saved before `after_epoch`, which may take long or fail.
  bool before_validation = true;
  int keep = 3;
  bool resume = false;     ///< Go on from the newest one that is whole. Where there is none, start at the beginning.
  bool overwrite = false;  ///< Start again, and replace them at the first save. Without either, old ones are an error.
};

/// These matter only in a job of several ranks.
struct JobOptions {
  /// Whether each rank takes only its turn of its loader's batches. By default it does if the ranks' loaders give the
  /// same data, which the trainer finds out from a first batch.
  std::optional<bool> deal_batches = std::nullopt;
  bool shard_optimizer = false;  ///< See distributed::shard_optimizer.
  distributed::DataParallelOptions parallel;
};

struct TrainerOptions {
  std::int64_t epochs = 1;
  std::int64_t max_steps = INT64_MAX;  ///< Of the whole run, those before a resume included.
  /// The learning rate of a step, such as an optim::OneCycle. Without one, the optimizer's is left alone. Where N ranks
  /// deal the batches, a step counts as N here and in `total_steps`, so that one schedule serves any N.
  std::function<double(std::int64_t step)> schedule;

  /// For checkpoints, which are also made at the end, on a signal that would end the process, when the loader fails,
  /// and when memory runs out. Without a folder there are none.
  std::filesystem::path folder;
  CheckpointOptions checkpoints;
  /// Settings by name. A run does not go on from a checkpoint that has others.
  std::map<std::string, std::string> settings;
  /// Internal: from the key that a setting has in older checkpoints to the one that it has now.
  std::map<std::string, std::string> former_setting_keys;
  /// What decides the batches, such as their size. If a checkpoint has another, the epoch that it was in starts again.
  std::string batching;

  ProgressOptions progress;
  std::int64_t total_steps = 0;  ///< For the bar, if that is known.
  /// A file for the Chrome trace of up to 20 steps, after 2 to warm up. Their table goes to `on_message`.
  std::filesystem::path profile;
  /// What to tell the user if steps wait for batches.
  std::string input_advice = "give the loader more threads, or cache() what it decodes";

  int max_graphs = default_max_graphs;  ///< That `fit_graphed` keeps; see GraphOptions.

  JobOptions job;
};

/// What `after_epoch` is told.
struct Epoch {
  std::int64_t number = 0;         ///< From 1.
  double loss = 0;                 ///< The mean of its steps' finite losses.
  double input_wait = 0;           ///< The share of time in which they waited for the loader.
  std::int64_t skipped_steps = 0;  ///< In the whole run: those that changed nothing, since a gradient was not finite.
  double seconds = 0;              ///< That the run had taken when this epoch's last step ended.
};

/// A signal ended the run, after a checkpoint was saved. By custom, a program exits with 128 + `signal`.
struct Interrupted : Error {
  Interrupted(const std::string& text, int number) : Error(text), signal(number) {}
  int signal;
};

}  // namespace tensorlab::train
