// What all optimizers have in common.
#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/optim/scaled_loss.hpp"
#include "tensorlab/optim/states.hpp"
#if !defined(TENSORLAB_PREBUILT)
#include <fnmatch.h>
#endif

namespace tensorlab::detail {
struct Delegation;
}

namespace tensorlab::optim {

/// Settings of their own for some parameters. A parameter belongs to the first group that names it.
struct ParameterGroup {
  std::vector<std::string> keys;  ///< Patterns as in a shell, such as "encoder.*" or "*.bias". Each must match a key.
  double lr_scale = 1;            ///< Times the optimizer's learning rate, so that one schedule serves all groups.
  std::optional<double> weight_decay = std::nullopt;
};

/// The third argument of every optimizer.
using ParameterGroups = std::vector<ParameterGroup>;

/// The default of `max_grad_norm`.
inline constexpr double no_clipping = std::numeric_limits<double>::infinity();

/// Steps float and double parameters on any devices. It holds handles to them, so the model may be moved. Those that
/// are frozen or have no gradient are left alone. The classes that derive from it add no member, so a variable of this
/// type can hold any of them. The options of each have these fields too:
///   weight_decay   This much of each weight is added to its gradient.
///   max_grad_norm  Steps as if `clip_grad_norm_` had run, at no cost, and leaves the gradients as they are.
///   loss_scale     For half: the first factor of `scale_loss`, such as 65536. It halves when a step overflows, and
///                  doubles after 2000 that do not. 0 means no scaling. If it is not given, train::Trainer starts at
///                  65536 for a model that computes in half.
///
/// On Cuda a step is four launches however many parameters there are, never waits, and can be captured as a graph.
class Optimizer {
 public:
  void zero_grad();

  /// Changes nothing, and is counted in `skipped_steps`, if the gradients' norm is not finite or a kernel has reported
  /// a fault that was not thrown yet.
  void step();

  /// `loss` times the current loss scale: scale_loss(loss).backward(). That backward pass divides the scale out again
  /// as it reaches each parameter, so `grad()`, clipping and other optimizers see the gradient of `loss` itself.
  /// Without `loss_scale` it is `loss`. The scale stays on the device, so nothing waits.
  template <class T, class Device>
  [[nodiscard]] Tensor<T, Device> scale_loss(const Tensor<T, Device>& loss) const {
    if (!scales_loss()) return loss;
    if constexpr (gate<op::GradSquareSum, T, Device>()) {
      const auto scale = std::make_shared<detail::LossScale>();
      scale->owner = groups_.front().get();
      for (const auto& group : groups_) group->copy_loss_scale(*scale);
      return detail::scaled_loss(loss, scale);
    }
    return {};
  }

  [[nodiscard]] bool scales_loss() const { return settings_.loss_scale.value_or(0) != 0; }

  /// Internal: whether `loss_scale` was not given, and the trainer has not started one.
  [[nodiscard]] bool may_start_loss_scale() const { return !settings_.loss_scale; }
  /// Internal: starts at PyTorch's first scale, if it may.
  void start_loss_scale();

  /// Whether `distributed::shard_optimizer` has divided its state among the ranks.
  [[nodiscard]] bool is_sharded() const { return static_cast<bool>(fetch_delegated_); }

  [[nodiscard]] double lr() const { return lr_; }

  /// Also holds for the replays of a step that was captured before. A step that calls it cannot be captured.
  void set_lr(double lr);

  /// On Cuda it waits for the device.
  [[nodiscard]] std::int64_t skipped_steps() const;

  /// The optimizer's own tensors as a module, for `nn::for_each_tensor`, `io::save` and `io::load`: "skipped_steps";
  /// "KEY.step" and PyTorch's arrays, such as "KEY.exp_avg", for each parameter that is or was trained; and with loss
  /// scaling "KEY.loss_scale" for the first of each dtype and device. To restore them, write to them in place. The
  /// result refers to this optimizer and to `model`, the one that it was made with.
  template <class Module>
  [[nodiscard]] detail::OptimizerState<Module> state(const Module& model) const {
    return {settings_, groups_, model};
  }

 protected:
  template <class Rule, class Module, class Options>
  [[gnu::noinline]] Optimizer(const char* name, const Rule& rule, const Module& model, const Options& options,
                              const ParameterGroups& groups, bool decoupled_decay = false)
      : settings_{name, rule.state_names(), options.max_grad_norm, options.loss_scale, decoupled_decay} {
    start(options.lr, options.weight_decay);
    const detail::Requesting requesting(detail::MemoryUse::optimizer);
    std::vector<std::string> keys;
    nn::for_each_parameter(model, [&, this]<class P>(const std::string& key, const P& parameter) {
      if constexpr (gate<Rule, DtypeOf<P>, DeviceOf<P>>()) {
        keys.push_back(key);
        const ParameterGroup* const own = group_of(key, groups);
        const double decay = own != nullptr ? own->weight_decay.value_or(options.weight_decay) : options.weight_decay;
        detail::add_stepped(groups_, rule, settings_, lr_, parameter, own != nullptr ? own->lr_scale : 1, decay);
      }
    });
    check_groups(groups, keys);
  }

  void require(bool holds, const char* option, double value, const char* range) const;
  void require_amount(const char* option, double value) const {
    require(value >= 0 && std::isfinite(value), option, value, "finite and at least 0");
  }
  void require_decay(const char* option, double value) const {
    require(value >= 0 && value < 1, option, value, "from 0 to below 1");
  }

 private:
  friend struct detail::Delegation;

  /// Checks the options that all optimizers share.
  void start(double lr, double weight_decay);

  /// Null if there is none.
  static const ParameterGroup* group_of(const std::string& key, const ParameterGroups& groups);

  void check_groups(const ParameterGroups& groups, const std::vector<std::string>& keys) const;

  detail::StepSettings settings_;
  double lr_ = 0;
  detail::Groups<detail::SteppedGroup> groups_;
  std::function<void()> fetch_delegated_;
};

#if !defined(TENSORLAB_PREBUILT)
TENSORLAB_COMPILED void Optimizer::zero_grad() {
  for (const auto& group : groups_) group->zero_grad();
}

TENSORLAB_COMPILED void Optimizer::step() {
  detail::measure_together(groups_, true);
  for (const auto& group : groups_) group->update();
  if (fetch_delegated_) fetch_delegated_();
}

TENSORLAB_COMPILED void Optimizer::start_loss_scale() {
  if (!may_start_loss_scale()) return;
  settings_.loss_scale = 65536;
  for (const auto& group : groups_) group->start_loss_scale(*settings_.loss_scale);
}

TENSORLAB_COMPILED void Optimizer::set_lr(double lr) {
  require_amount("lr", lr);
  lr_ = lr;
  for (const auto& group : groups_) group->set_lr(lr);
}

TENSORLAB_COMPILED std::int64_t Optimizer::skipped_steps() const { return groups_.front()->skipped_steps(); }

[[gnu::noinline]] TENSORLAB_COMPILED void Optimizer::require(bool holds, const char* option, double value,
                                                             const char* range) const {
  if (!holds) detail::fail(settings_.name, ": ", option, " must be ", range, ", not ", value);
}

TENSORLAB_COMPILED void Optimizer::start(double lr, double weight_decay) {
  set_lr(lr);
  require(settings_.max_grad_norm > 0, "max_grad_norm", settings_.max_grad_norm, "above 0");
  const double scale = settings_.loss_scale.value_or(0);
  require(scale == 0 || (scale >= 1 && std::isfinite(scale)), "loss_scale", scale, "0, or finite and at least 1");
  require_amount("weight_decay", weight_decay);
}

[[gnu::cold]] TENSORLAB_COMPILED const ParameterGroup* Optimizer::group_of(const std::string& key,
                                                                           const ParameterGroups& groups) {
  for (const ParameterGroup& group : groups) {
    for (const std::string& pattern : group.keys) {
      if (fnmatch(pattern.c_str(), key.c_str(), 0) == 0) return &group;
    }
  }
  return nullptr;
}

[[gnu::cold]] TENSORLAB_COMPILED void Optimizer::check_groups(const ParameterGroups& groups,
                                                              const std::vector<std::string>& keys) const {
  if (groups_.empty())
    detail::fail(settings_.name, ": the model has no parameters; are they in its TENSORLAB_MEMBERS?");
  for (const ParameterGroup& group : groups) {
    require_amount("a group's lr_scale", group.lr_scale);
    require_amount("a group's weight_decay", group.weight_decay.value_or(0));
    for (const std::string& pattern : group.keys) {
      bool is_matched = false;
      for (const std::string& key : keys) is_matched = is_matched || fnmatch(pattern.c_str(), key.c_str(), 0) == 0;
      if (!is_matched) detail::fail(settings_.name, ": no parameter has a key like '", pattern, "'");
    }
  }
}
#endif

}  // namespace tensorlab::optim

namespace tensorlab::detail {

/// Keeps an optimizer's constructor from taking another optimizer for a model.
template <class Module>
concept Trainable = !std::is_base_of_v<optim::Optimizer, Module>;

}  // namespace tensorlab::detail
