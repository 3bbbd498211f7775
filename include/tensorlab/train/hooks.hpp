// Where a program's own code runs in a training loop.
#pragma once

#include <cstdio>
#include <functional>
#include <string>

#include "tensorlab/train/options.hpp"

namespace tensorlab::detail {

/// In a job, the first and the last are called on rank 0, and the others on all ranks.
struct TrainingHooks {
  /// Each line for the user. By default they go to stderr.
  std::function<void(const std::string&)> on_message = [](const std::string& line) {
    std::fprintf(stderr, "%s\n", line.c_str());
  };
  /// With the model in training mode; also where a run goes on within an epoch.
  std::function<void()> before_epoch;
  std::function<void()> after_step;
  /// With the model in evaluation mode. Gradients are still recorded. A run that ends in it calls it again on resuming.
  std::function<void(const train::Epoch&)> after_epoch;
  /// When the bar is drawn, for which the host waits for the device anyway.
  std::function<void()> on_progress;
};

}  // namespace tensorlab::detail
