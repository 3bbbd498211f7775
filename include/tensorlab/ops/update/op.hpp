// What every optimizer's step shares: skipping, clipping, loss scaling and weight decay.
#pragma once

#include <array>
#include <cstdint>

#include "tensorlab/ops/grad_clip/op.hpp"
#include "tensorlab/ops/update/rules.hpp"

namespace tensorlab::detail {

/// Its kernel is run(Update<Rule, T>).
template <class Rule>
concept UpdateRule = requires(const Rule& rule) { rule.state_names(); };

/// The pointers lead into the device's memory, so that a captured step sees new values at each replay.
template <class T>
struct StepInputs {
  ParameterTable<T> table;
  SquareSums squares;
  double max_grad_norm;
  bool decoupled_decay;
  const double* lr;
  std::int64_t* skipped_steps;
  /// [2]: the loss scale, which backward has divided out, and the steps since it changed. Null without loss scaling.
  const double* loss_scale;
  double* next_loss_scale;
};

/// What one step multiplies one parameter's arrays by.
template <class Rule, class T>
struct StepFactors {
  typename Rule::template Factors<T> own;
  T clip, l2, keep;
  bool skip;

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE TENSORLAB_INLINE V stepped(V value, V grad, std::array<V, Rule::states>& state) const {
    grad = grad * V(clip);
    // Tested, so that a weight of minus infinity, which masks a class, does not turn its gradient into NaN.
    if (l2 != 0) grad = grad + value * V(l2);
    return value * V(keep) - Rule::change(own, grad, state);
  }
};

/// PyTorch's GradScaler: halve after an overflow, and double after 2000 steps without one.
TENSORLAB_HOST_DEVICE inline void adapt_loss_scale(double* next, const double* now, bool overflowed) {
  constexpr double growth_interval = 2000;
  constexpr double largest = 0x1p40;
  const bool grows = !overflowed && now[1] + 1 >= growth_interval;
  next[0] = overflowed ? math::larger(now[0] / 2, 1.0) : grows && now[0] < largest ? now[0] * 2 : now[0];
  next[1] = overflowed || grows ? 0 : now[1] + 1;
}

template <class Rule, class T>
struct Update : StepInputs<T> {
  Rule rule;
  StepFactors<Rule, T>* factors;  ///< [table.size]

  /// Decides whether the step happens, counts it and works out its factors. Called for each entry, and at least once.
  TENSORLAB_HOST_DEVICE void operator()(std::int64_t index) const {
    const StepInputs<T>& in = *this;
    const double norm = in.squares.norm();
    const bool skip = !math::is_finite(norm);
    if (in.loss_scale != nullptr && index == 0) adapt_loss_scale(in.next_loss_scale, in.loss_scale, skip);
    if (skip && index == 0) ++*in.skipped_steps;
    if (index >= in.table.size) return;
    if (skip) {
      factors[index] = {.skip = true};
      return;
    }
    const ParameterEntry<T>& entry = in.table.entries[index];
    const auto step = static_cast<double>(++*entry.step);
    const double rate = *in.lr * entry.lr_scale;
    factors[index] = {.own = rule.template factors<T>(rate, step),
                      .clip = static_cast<T>(clip_factor(norm, in.max_grad_norm)),
                      .l2 = static_cast<T>(in.decoupled_decay ? 0 : entry.weight_decay),
                      .keep = static_cast<T>(in.decoupled_decay ? 1 - rate * entry.weight_decay : 1),
                      .skip = entry.value == nullptr};  // another rank steps it
  }
};

template <UpdateRule Rule, class T>
struct KernelCalls<Rule, T> : Calls<void(Update<Rule, T>)> {};

}  // namespace tensorlab::detail
