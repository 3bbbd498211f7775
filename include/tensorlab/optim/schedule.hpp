// Learning-rate schedules. Each is a function of the step, counted from 0, so a resumed run needs no state from it:
//   optimizer.set_lr(schedule(step));
// Past `total_steps` a schedule keeps its last value. For a rate that follows a metric, see optim/plateau.hpp.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>

#include "tensorlab/base/error.hpp"

namespace tensorlab {
namespace detail {

inline void check_schedule(const char* name, double lr, std::int64_t step) {
  if (!(lr > 0) || !std::isfinite(lr)) fail(name, ": the learning rate must be finite and above 0, not ", lr);
  if (step < 0) fail(name, ": steps count from 0, not from ", step);
}

/// How far `step` is from `first` to `last`, from 0 to 1.
inline double schedule_progress(double step, double first, double last) {
  return step >= last ? 1 : std::max(step - first, 0.0) / (last - first);
}

/// Half a cosine wave from 0 to 1.
inline double cosine_ease(double progress) { return (1 - std::cos(std::numbers::pi * progress)) / 2; }

template <class Schedule, class Ease>
double warm_up_and_decay(const char* name, const Schedule& schedule, std::int64_t step, const Ease& ease) {
  check_schedule(name, schedule.lr, step);
  if (schedule.warmup_steps < 0 || schedule.warmup_steps >= schedule.total_steps) {
    fail(name, ": warmup_steps (", schedule.warmup_steps, ") must be from 0 to below total_steps (",
         schedule.total_steps, ")");
  }
  const auto now = static_cast<double>(step);
  const auto warmup = static_cast<double>(schedule.warmup_steps);
  if (now < warmup) return schedule.lr * (now + 1) / (warmup + 1);
  const double progress = schedule_progress(now, warmup, static_cast<double>(schedule.total_steps));
  return std::lerp(schedule.lr, schedule.final_lr, ease(progress));
}

}  // namespace detail

namespace optim {

/// The learning rates of PyTorch's OneCycleLR: up from max_lr / div_factor and down to that over final_div_factor,
/// along cosines. Unlike that class it does not also cycle the momentum.
struct OneCycle {
  double max_lr = 0;
  std::int64_t total_steps = 0;
  double pct_start = 0.3;  ///< The share of the steps that goes up.
  double div_factor = 25;
  double final_div_factor = 1e4;

  double operator()(std::int64_t step) const {
    using namespace detail;
    check_schedule("OneCycle", max_lr, step);
    if (total_steps < 1) fail("OneCycle: total_steps must be at least 1, not ", total_steps);
    if (!(pct_start >= 0 && pct_start <= 1)) fail("OneCycle: pct_start must be from 0 to 1, not ", pct_start);
    if (!(div_factor > 0 && final_div_factor > 0)) {
      fail("OneCycle: div_factor (", div_factor, ") and final_div_factor (", final_div_factor, ") must be above 0");
    }
    const double initial = max_lr / div_factor;
    // Steps count from 1 here. Subtracting 1 from the peak could fuse with its product, and move it off a whole step.
    const double peak = pct_start * static_cast<double>(total_steps);
    const auto last = static_cast<double>(total_steps);
    const double now = std::min(static_cast<double>(step) + 1, last);
    if (now <= peak) return std::lerp(initial, max_lr, cosine_ease(schedule_progress(now, 1, peak)));
    return std::lerp(max_lr, initial / final_div_factor, cosine_ease(schedule_progress(now, peak, last)));
  }
};

/// Up in equal steps to `lr` at step `warmup_steps`, then down half a cosine to `final_lr` at `total_steps`.
struct CosineDecay {
  double lr = 0;
  std::int64_t total_steps = 0;
  std::int64_t warmup_steps = 0;
  double final_lr = 0;

  double operator()(std::int64_t step) const {
    return detail::warm_up_and_decay("CosineDecay", *this, step, detail::cosine_ease);
  }
};

/// The same, but down a straight line.
struct LinearDecay {
  double lr = 0;
  std::int64_t total_steps = 0;
  std::int64_t warmup_steps = 0;
  double final_lr = 0;

  double operator()(std::int64_t step) const {
    return detail::warm_up_and_decay("LinearDecay", *this, step, [](double progress) { return progress; });
  }
};

/// Multiplies by `gamma` every `step_size` steps, as PyTorch's StepLR does.
struct StepDecay {
  double lr = 0;
  std::int64_t step_size = 0;
  double gamma = 0.1;

  double operator()(std::int64_t step) const {
    detail::check_schedule("StepDecay", lr, step);
    if (step_size < 1) detail::fail("StepDecay: step_size must be at least 1, not ", step_size);
    if (!(gamma > 0)) detail::fail("StepDecay: gamma must be above 0, not ", gamma);
    const std::int64_t drops = step / step_size;
    return lr * std::pow(gamma, static_cast<double>(drops));
  }
};

/// Multiplies by `gamma` at every step, as PyTorch's ExponentialLR does.
struct ExponentialDecay {
  double lr = 0;
  double gamma = 0;

  double operator()(std::int64_t step) const {
    detail::check_schedule("ExponentialDecay", lr, step);
    if (!(gamma > 0)) detail::fail("ExponentialDecay: gamma must be above 0, not ", gamma);
    return lr * std::pow(gamma, static_cast<double>(step));
  }
};

}  // namespace optim
}  // namespace tensorlab
