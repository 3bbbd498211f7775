// Completes the training options, and refuses those that make no sense.
#pragma once

#include <cmath>

#include "tensorlab/speech/recipe.hpp"
#include "tensorlab/speech/recognition/batches.hpp"
#include "tensorlab/speech/speed.hpp"

namespace tensorlab::detail {

inline void check_options(const speech::TrainOptions& options) {
  const auto require = [](bool holds, const char* name, double value, const char* wanted) {
    if (!holds || !std::isfinite(value)) fail("train: ", name, " is ", value, ", but must be ", wanted);
  };
  const speech::AugmentOptions& augment = options.augment;
  if (options.train.empty()) fail("train: it needs a manifest");
  for (const auto& [path, weight] : options.train)
    require(weight > 0 && weight <= 1000, "a weight", weight, "above 0 and at most 1000");
  for (const double speed : augment.speeds) speed_as_rate(speed);
  require(options.epochs >= 0, "epochs", options.epochs, "at least 1, or 0 for those of the recipe");
  require(options.loader_threads.value_or(0) >= 0, "loader_threads", options.loader_threads.value_or(0), "at least 0");
  require(options.lr.value_or(1) > 0, "lr", options.lr.value_or(1), "above 0");
  const auto is_share = [](const std::optional<double>& share) { return !share || (*share >= 0 && *share <= 1); };
  require(is_share(options.warmup), "warmup", options.warmup.value_or(0), "from 0 to 1");
  require(is_share(options.average), "average", options.average.value_or(0), "from 0 to 1");
  require(options.weight_decay.value_or(0) >= 0, "weight_decay", options.weight_decay.value_or(0), "at least 0");
  require(options.max_grad_norm > 0, "max_grad_norm", options.max_grad_norm, "above 0");
  require(augment.gain_db >= 0 && augment.gain_db <= 100, "gain_db", augment.gain_db, "from 0 to 100");
  require(augment.noise_share >= 0 && augment.noise_share <= 1, "noise_share", augment.noise_share, "from 0 to 1");
  require(augment.min_snr_db >= -100, "min_snr_db", augment.min_snr_db, "at least -100");
  require(augment.max_snr_db >= augment.min_snr_db, "max_snr_db", augment.max_snr_db, "at least min_snr_db");
  check_options(options.batch);
}

/// Fills in the options that the corpora and the trainer read. A family's own recipe is checked as they are.
inline void follow_recipe(speech::TrainOptions& options, const speech::Recipe& recipe) {
  if (recipe.epochs < 1) fail("train: the recipe has ", recipe.epochs, " epochs, but needs at least 1");
  options.epochs = recipe.epochs;
  if (recipe.speed_steps < 0 || recipe.speed_steps > 10)
    fail("train: the recipe has ", recipe.speed_steps, " speed_steps, outside 0 to 10");
  if (std::vector<double>& speeds = options.augment.speeds; speeds.empty()) {
    for (std::int64_t step = -recipe.speed_steps; step <= recipe.speed_steps; ++step)
      speeds.push_back(static_cast<double>(20 + step) / 20);
  }
  speech::TrainOptions all = options;
  all.lr = recipe.lr, all.warmup = recipe.warmup, all.weight_decay = recipe.weight_decay, all.average = recipe.average;
  check_options(all);
}

}  // namespace tensorlab::detail
