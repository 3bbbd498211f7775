// A run's learning rate by epoch and step, and the points of its loss curve.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "tensorlab/speech/training/history.hpp"
#include "tensorlab/speech/training/model_setup.hpp"
#include "tensorlab/train/trainer.hpp"

namespace tensorlab::detail {

class RunSchedule {
 public:
  /// Later epochs may have a few steps more or less than the first, and are counted as having as many. `setup` must
  /// outlive this.
  RunSchedule(const ModelSetup& setup, std::int64_t first_epoch_steps)
      : setup_(setup), nominal_steps_(first_epoch_steps) {
    set_peak(setup.recipe.lr);
  }

  [[nodiscard]] std::int64_t total_steps() const { return setup_.recipe.epochs * nominal_steps_; }
  [[nodiscard]] double peak() const { return peak_; }

  void set_peak(double lr) {
    peak_ = lr;
    rate_ = setup_.family().schedule(lr, setup_.recipe.warmup, total_steps());
  }

  /// In an epoch of so many `steps`.
  [[nodiscard]] double lr_at(std::int64_t epoch, std::int64_t step, std::int64_t steps) const {
    return rate_((epoch - 1) * nominal_steps_ + step * nominal_steps_ / steps);
  }

  /// Puts up to 50 points of an epoch of so many `steps` into the history. Only the last may be of fewer than its
  /// share.
  void record_losses(History& history, train::Trainer& trainer, std::int64_t epoch, std::int64_t steps,
                     bool is_last) const {
    const std::span<const float> losses = trainer.losses();
    const std::int64_t taken = std::ssize(losses), before = trainer.step() - taken;
    std::vector<History::Steps>& points = history.steps;
    for (std::int64_t begin = points.empty() || points.back().epoch != epoch ? 0 : points.back().step - before;
         begin < std::min(steps, taken);) {
      const std::int64_t end = std::min(begin + ceil_div(steps, 50), is_last ? taken : steps);
      if (end > taken) break;
      points.push_back({static_cast<int>(epoch), before + end,
                        static_cast<double>(epoch - 1) + static_cast<double>(end) / static_cast<double>(steps),
                        mean_loss(losses.subspan(begin, end - begin)), lr_at(epoch, end - 1, steps)});
      begin = end;
    }
  }

 private:
  const ModelSetup& setup_;
  std::int64_t nominal_steps_;
  double peak_ = 0;
  std::function<double(std::int64_t step)> rate_;
};

}  // namespace tensorlab::detail
