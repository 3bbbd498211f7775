// The Adam and AdamW optimizers.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "tensorlab/ops/adam.hpp"
#include "tensorlab/ops/elementwise.hpp"
#include "tensorlab/optim/groups.hpp"

namespace tensorlab {
namespace optim {

struct AdamOptions {
  double lr = 1e-3;
  std::array<double, 2> betas{0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0;  ///< This much of each weight is added to its gradient.
  /// Steps as if `clip_grad_norm_` had run, at no cost, and leaves the gradients as they are.
  double max_grad_norm = std::numeric_limits<double>::infinity();
  /// For half: the first factor of `scale_loss`, such as 65536. It halves when a step overflows, and doubles after 2000
  /// that do not. 0 means no scaling.
  double loss_scale = 0;
};

struct AdamWOptions {
  double lr = 1e-3;
  std::array<double, 2> betas{0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 1e-2;                                      ///< Each step shrinks the weights by lr times this.
  double max_grad_norm = std::numeric_limits<double>::infinity();  ///< As in AdamOptions.
  double loss_scale = 0;                                           ///< Likewise.
};

}  // namespace optim

namespace detail {

class AdamGroup : public ParameterGroup {
 public:
  virtual void zero_grad() = 0;
  virtual void set_lr(double lr) = 0;
  /// After `measure_together`.
  virtual void update(const op::Adam::Constants& constants) = 0;
  [[nodiscard]] virtual std::int64_t skipped_steps() const = 0;
};

template <class T, class Device>
class TypedAdamGroup final : public TypedGroup<AdamGroup, T, Device> {
 public:
  struct State {
    Tensor<T, Device> parameter;
    nn::Buffer<T, Device> exp_avg, exp_avg_sq;
    nn::Buffer<std::int64_t, Device> step;

    /// A parameter that has always been frozen costs no memory.
    void allocate_if_trained() {
      if (step.defined() || !parameter.requires_grad()) return;
      if (is_being_captured<Device>()) {
        fail("Adam: a parameter ", parameter.shape(), " has no state yet; take a step before capturing one");
      }
      exp_avg = zeros_like(parameter);
      exp_avg_sq = zeros_like(parameter);
      step = zeros<std::int64_t, Device>({});
    }
  };

  TypedAdamGroup(double lr, double loss_scale) : lr_(full<double, Device>({}, lr)) {
    if (loss_scale > 0) loss_scale_ = tensor<double, Device>({loss_scale, 0});
  }

  void add(const Tensor<T, Device>& parameter) {
    positions_[parameter.handle().get()] = states_.size();
    states_.emplace_back().parameter = parameter;
    states_.back().allocate_if_trained();
  }

  /// Null for another model's parameter.
  State* state_of(const Tensor<T, Device>& parameter) {
    const auto found = positions_.find(parameter.handle().get());
    return found == positions_.end() ? nullptr : &states_[found->second];
  }

  nn::Buffer<std::int64_t, Device>& skip_counter() { return skipped_; }
  nn::Buffer<double, Device>& loss_scale() { return loss_scale_; }

  void zero_grad() override {
    for (const State& state : states_) state.parameter.zero_grad();
  }

  void set_lr(double lr) override { lr_.fill_(lr); }

  void update(const op::Adam::Constants& constants) override {
    adam_step<T, Device>(this->table(), constants, this->squares(), lr_, skipped_, loss_scale_);
    for (const State& state : states_) {
      if (state.parameter.grad().defined()) ++state.parameter.handle()->storage->version;
    }
  }

  [[nodiscard]] std::int64_t skipped_steps() const override {
    if constexpr (is_meta<Device>) {
      return 0;
    } else {
      return skipped_.item();
    }
  }

 private:
  std::vector<op::ParameterEntry<T>> entries() override {
    std::vector<op::ParameterEntry<T>> listed;
    listed.reserve(states_.size());
    for (State& state : states_) {
      const Tensor<T, Device> grad = state.parameter.grad();
      if (!grad.defined()) continue;
      state.allocate_if_trained();
      listed.push_back({.grad = grad.data(),
                        .count = grad.numel(),
                        .value = state.parameter.data(),
                        .exp_avg = state.exp_avg.data(),
                        .exp_avg_sq = state.exp_avg_sq.data(),
                        .step = state.step.data()});
    }
    return listed;
  }

  std::vector<State> states_;
  std::unordered_map<const TensorData*, std::size_t> positions_;
  Tensor<double, Device> lr_;
  nn::Buffer<double, Device> loss_scale_;
  nn::Buffer<std::int64_t, Device> skipped_{zeros<std::int64_t, Device>({})};
};

/// What `Adam::state` returns. The model supplies the names and the types that the optimizer does not know.
template <class Module>
struct AdamState {
  const Groups<AdamGroup>& groups;
  const Module& model;

  template <class F>
  void for_each_member(F&& f) {
    bool first = true;
    nn::for_each_parameter(model, [&]<class P>(const std::string& key, const P& parameter) {
      auto* const group = find_group<TypedAdamGroup<DtypeOf<P>, DeviceOf<P>>>(groups);
      auto* const state = group != nullptr ? group->state_of(parameter) : nullptr;
      if (state == nullptr) fail("Adam: the parameter ", key, " is not one that this optimizer was made with");
      if (std::exchange(first, false)) f("skipped_steps", group->skip_counter());
      state->allocate_if_trained();
      f(join_key(key, "exp_avg"), state->exp_avg);
      f(join_key(key, "exp_avg_sq"), state->exp_avg_sq);
      f(join_key(key, "step"), state->step);
      f(join_key(key, "loss_scale"), group->loss_scale());  // tied, so it is stored once for each group
    });
  }
};

}  // namespace detail

namespace optim {

/// Adam, with PyTorch's defaults and arithmetic, for float and double parameters on any devices. It holds handles to
/// the parameters, so the model may be moved. Those that are frozen or have no gradient are left alone.
///
/// On Cuda a step is four launches however many parameters there are, never waits, and can be captured as a graph.
class Adam {
 public:
  template <class Module>
    requires(!std::is_base_of_v<Adam, Module>)
  explicit Adam(const Module& model, const AdamOptions& options = {}) : Adam(model, options, false) {}

  void zero_grad() {
    for (const auto& group : groups_) group->zero_grad();
  }

  /// Changes nothing, and is counted in `skipped_steps`, if the gradients' norm is not finite or a kernel has reported
  /// a fault that was not thrown yet.
  void step() {
    detail::measure_together(groups_, true);
    for (const auto& group : groups_) group->update(constants_);
  }

  /// `loss` times the current loss scale, which `step` divides out again: scale_loss(loss).backward(). Without
  /// `loss_scale` it is `loss` itself. The scale stays on the device, so nothing waits.
  template <class T, class Device>
  [[nodiscard]] Tensor<T, Device> scale_loss(const Tensor<T, Device>& loss) const {
    if (!scales_loss_) return loss;
    if constexpr (gate<op::Adam, T, Device>()) {
      auto* const group = detail::find_group<detail::TypedAdamGroup<T, Device>>(groups_);
      if (group == nullptr) detail::fail(name(), ": scale_loss needs a loss of the dtype and device of a parameter");
      return loss * cast<T>(group->loss_scale().select(0, 0)).clone();
    }
    return {};
  }

  [[nodiscard]] double lr() const { return lr_; }

  /// Also holds for the replays of a step that was captured before.
  void set_lr(double lr) {
    require(lr >= 0 && std::isfinite(lr), "lr", lr, "finite and at least 0");
    lr_ = lr;
    for (const auto& group : groups_) group->set_lr(lr);
  }

  /// On Cuda it waits for the device.
  [[nodiscard]] std::int64_t skipped_steps() const { return groups_.front()->skipped_steps(); }

  /// The optimizer's own tensors as a module, for `nn::for_each_tensor`, `io::save` and `io::load`: "skipped_steps",
  /// and "KEY.exp_avg", "KEY.exp_avg_sq" and "KEY.step" for each parameter that is or was trained, and with loss
  /// scaling "KEY.loss_scale" for the first of each dtype and device. To restore them,
  /// write to them in place. The result refers to this optimizer and to `model`, the one that it was made with.
  template <class Module>
  [[nodiscard]] detail::AdamState<Module> state(const Module& model) const {
    return {groups_, model};
  }

 protected:
  template <class Module, class Options>
  Adam(const Module& model, const Options& options, bool decoupled_decay)
      : constants_{options.betas[0],     options.betas[1],      options.eps,
                   options.weight_decay, options.max_grad_norm, decoupled_decay},
        scales_loss_(options.loss_scale != 0) {
    set_lr(options.lr);
    for (const double beta : options.betas) require(beta >= 0 && beta < 1, "each of betas", beta, "from 0 to below 1");
    require(options.eps > 0, "eps", options.eps, "above 0");
    require(options.weight_decay >= 0 && std::isfinite(options.weight_decay), "weight_decay", options.weight_decay,
            "finite and at least 0");
    require(options.max_grad_norm > 0, "max_grad_norm", options.max_grad_norm, "above 0");
    require(!scales_loss_ || (options.loss_scale >= 1 && std::isfinite(options.loss_scale)), "loss_scale",
            options.loss_scale, "0, or finite and at least 1");
    nn::for_each_parameter(model, [&]<class P>(const std::string& /*key*/, const P& parameter) {
      if constexpr (gate<op::Adam, DtypeOf<P>, DeviceOf<P>>()) {
        detail::find_or_add_group<detail::TypedAdamGroup<DtypeOf<P>, DeviceOf<P>>>(groups_, lr_, options.loss_scale)
            .add(parameter);
      }
    });
    if (groups_.empty()) detail::fail(name(), ": the model has no parameters; are they in its TENSORLAB_MEMBERS?");
  }

 private:
  [[nodiscard]] const char* name() const { return constants_.decoupled_decay ? "AdamW" : "Adam"; }

  void require(bool holds, const char* option, double value, const char* range) const {
    if (!holds) detail::fail(name(), ": ", option, " must be ", range, ", not ", value);
  }

  op::Adam::Constants constants_;
  bool scales_loss_;
  double lr_ = 0;
  detail::Groups<detail::AdamGroup> groups_;
};

/// Adam with decoupled weight decay. It adds no member, so an `Adam` variable can hold one.
class AdamW : public Adam {
 public:
  template <class Module>
    requires(!std::is_base_of_v<Adam, Module>)
  explicit AdamW(const Module& model, const AdamWOptions& options = {}) : Adam(model, options, true) {}
};

}  // namespace optim
}  // namespace tensorlab
