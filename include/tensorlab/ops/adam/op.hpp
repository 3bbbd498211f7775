// Adam's update: its tag, and the arithmetic that both back ends share.
#pragma once

#include <cmath>
#include <cstdint>

#include "tensorlab/ops/grad_clip/op.hpp"

namespace tensorlab {
namespace op {

struct Adam {
  struct Constants {
    double beta1, beta2, eps, weight_decay, max_grad_norm;
    bool decoupled_decay;
  };

  /// What one step multiplies one parameter's arrays by.
  template <class T>
  struct Factors {
    T clip, l2, keep, one_minus_beta1, beta2, one_minus_beta2, step_size, inverse_root_correction, eps;
    bool skip;
  };

  /// The pointers lead into the device's memory, so that a captured step sees new values at each replay.
  template <class T>
  struct Arguments {
    ParameterTable<T> table;
    Constants constants;
    SquareSums squares;
    const double* lr;
    std::int64_t* skipped_steps;
    /// [2]: the factor in the gradients, and the steps since it changed. Null without loss scaling.
    const double* loss_scale;
    double* next_loss_scale;
    Factors<T>* workspace;  ///< [table.size]
  };
  // run(Arguments<T>)
};

}  // namespace op

namespace detail {

/// PyTorch's GradScaler: halve after an overflow, and double after 2000 steps without one.
TENSORLAB_HOST_DEVICE inline void adapt_loss_scale(double* next, const double* now, bool overflowed) {
  constexpr double growth_interval = 2000;
  constexpr double largest = 0x1p40;
  const bool grows = !overflowed && now[1] + 1 >= growth_interval;
  next[0] = overflowed ? math::larger(now[0] / 2, 1.0) : grows && now[0] < largest ? now[0] * 2 : now[0];
  next[1] = overflowed || grows ? 0 : now[1] + 1;
}

/// Decides whether the step happens, counts it and works out its factors. Called for each entry, and at least once.
template <class T>
struct BeginAdamStep {
  op::Adam::Arguments<T> arguments;

  TENSORLAB_HOST_DEVICE void operator()(std::int64_t entry) const {
    const op::Adam::Constants& constants = arguments.constants;
    const double scale = arguments.loss_scale != nullptr ? arguments.loss_scale[0] : 1;
    const double norm = arguments.squares.norm() / scale;
    const bool skip = !math::is_finite(norm);
    if (arguments.loss_scale != nullptr && entry == 0)
      adapt_loss_scale(arguments.next_loss_scale, arguments.loss_scale, skip);
    if (skip && entry == 0) ++*arguments.skipped_steps;
    if (entry >= arguments.table.size) return;
    if (skip) {
      arguments.workspace[entry] = {.skip = true};
      return;
    }
    const auto step = static_cast<double>(++*arguments.table.entries[entry].step);
    const double lr = *arguments.lr;
    arguments.workspace[entry] = {
        .clip = static_cast<T>(clip_factor(norm, constants.max_grad_norm) / scale),
        .l2 = static_cast<T>(constants.decoupled_decay ? 0 : constants.weight_decay),
        .keep = static_cast<T>(constants.decoupled_decay ? 1 - lr * constants.weight_decay : 1),
        .one_minus_beta1 = static_cast<T>(1 - constants.beta1),
        .beta2 = static_cast<T>(constants.beta2),
        .one_minus_beta2 = static_cast<T>(1 - constants.beta2),
        .step_size = static_cast<T>(lr / (1 - std::pow(constants.beta1, step))),
        .inverse_root_correction = static_cast<T>(1 / std::sqrt(1 - std::pow(constants.beta2, step))),
        .eps = static_cast<T>(constants.eps),
        .skip = false};
  }
};

TENSORLAB_ALSO_SIMD
template <class T, class V>
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE void adam_update(const op::Adam::Factors<T>& factors, V grad, V& value,
                                                        V& exp_avg, V& exp_avg_sq) {
  grad = grad * V(factors.clip);
  // Tested, so that a weight of minus infinity, which masks a class, does not turn its gradient into NaN.
  if (factors.l2 != 0) grad = grad + value * V(factors.l2);
  exp_avg = exp_avg + (grad - exp_avg) * V(factors.one_minus_beta1);
  exp_avg_sq = exp_avg_sq * V(factors.beta2) + grad * V(factors.one_minus_beta2) * grad;
  const V denominator = math::sqrt(exp_avg_sq) * V(factors.inverse_root_correction) + V(factors.eps);
  value = value * V(factors.keep) - V(factors.step_size) * (exp_avg / denominator);
}

}  // namespace detail
}  // namespace tensorlab
