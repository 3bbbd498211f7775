// A learning rate that falls when a metric has stopped improving.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "tensorlab/optim/optimizer.hpp"

namespace tensorlab::optim {

/// Whether a metric improves by falling or by rising.
enum class PlateauMode : std::uint8_t { min, max };
/// Whether a threshold is a share of the best metric, or an amount.
enum class ThresholdMode : std::uint8_t { rel, abs };

struct PlateauOptions {
  PlateauMode mode = PlateauMode::min;
  double factor = 0.1;         ///< That the rate is multiplied by.
  std::int64_t patience = 10;  ///< The rate falls when more steps than this in a row bring no improvement.
  double threshold = 1e-4;     ///< By how much a metric must beat the best one.
  ThresholdMode threshold_mode = ThresholdMode::rel;
  std::int64_t cooldown = 0;  ///< Steps after a fall that do not count against the patience.
  double min_lr = 0;          ///< Of the optimizer's rate; those of its groups are multiples of that.
  double eps = 1e-8;          ///< A smaller fall is not made.
};

/// PyTorch's scheduler of this name. Its state is a module, for `Trainer::track`, `io::save` and `io::load`. The
/// optimizer must stay where it is. As a member of a class, it is spelled `ReduceLROnPlateau<>`.
TENSORLAB_ON_DEMAND
class ReduceLROnPlateau {
 public:
  explicit ReduceLROnPlateau(Optimizer& optimizer, const PlateauOptions& options = {})
      : optimizer_(&optimizer),
        options_(options),
        best_(full<double>({}, options.mode == PlateauMode::min ? HUGE_VAL : -HUGE_VAL)),
        last_lr_(full<double>({}, optimizer.lr())),
        scale_(ones<double>({})),
        bad_steps_(zeros<std::int64_t>({})),
        cooldown_left_(zeros<std::int64_t>({})) {
    if (!(options.factor >= 0 && options.factor < 1))
      detail::fail(name, ": factor must be from 0 to below 1, not ", options.factor);
    require_amount("patience", static_cast<double>(options.patience));
    require_amount("threshold", options.threshold);
    require_amount("cooldown", static_cast<double>(options.cooldown));
    require_amount("min_lr", options.min_lr);
    require_amount("eps", options.eps);
  }

  /// Takes the next value of the metric, as a rule after each epoch, and says whether it has lowered the optimizer's
  /// rate. NaN is no improvement. In a job, all ranks must pass the same value.
  bool step(Real metric) {
    std::int64_t bad_steps = bad_steps_.item() + 1, cooldown_left = cooldown_left_.item();
    if (is_better(metric)) {
      best_.fill_(double{metric});
      bad_steps = 0;
    }
    if (cooldown_left > 0) {
      --cooldown_left;
      bad_steps = 0;
    }
    const bool is_due = bad_steps > options_.patience;
    const bool has_fallen = is_due && lower_rate();
    bad_steps_.fill_(is_due ? 0 : bad_steps);
    cooldown_left_.fill_(is_due ? options_.cooldown : cooldown_left);
    last_lr_.fill_(optimizer_->lr());
    return has_fallen;
  }

  /// The best metric so far.
  [[nodiscard]] double best() const { return best_.item(); }
  /// The optimizer's rate after the last step. A loop of your own gives it to `set_lr` when it resumes.
  [[nodiscard]] double last_lr() const { return last_lr_.item(); }
  /// The product of all falls so far. A schedule that sets the rate at every step multiplies by it, to keep them.
  [[nodiscard]] double scale() const { return scale_.item(); }

  template <class F>
  void for_each_member(F&& f) {
    f("best", best_);
    f("last_lr", last_lr_);
    f("scale", scale_);
    f("num_bad_epochs", bad_steps_);
    f("cooldown_counter", cooldown_left_);
  }

 private:
  static constexpr const char* name = "ReduceLROnPlateau";

  static void require_amount(const char* option, double value) {
    if (!(value >= 0 && std::isfinite(value)))
      detail::fail(name, ": ", option, " must be finite and at least 0, not ", value);
  }

  [[nodiscard]] bool is_better(double metric) const {
    const bool falls = options_.mode == PlateauMode::min;
    const double margin = falls ? -options_.threshold : options_.threshold;
    const double bar = options_.threshold_mode == ThresholdMode::rel ? best() * (1 + margin) : best() + margin;
    return falls ? metric < bar : metric > bar;
  }

  bool lower_rate() {
    const double before = optimizer_->lr(), after = std::max(before * options_.factor, options_.min_lr);
    if (before - after <= options_.eps) return false;
    optimizer_->set_lr(after);
    scale_.fill_(scale() * (after / before));
    return true;
  }

  Optimizer* optimizer_;
  PlateauOptions options_;
  nn::Buffer<double> best_, last_lr_, scale_;
  nn::Buffer<std::int64_t> bad_steps_, cooldown_left_;
};

}  // namespace tensorlab::optim
