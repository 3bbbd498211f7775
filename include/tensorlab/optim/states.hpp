// An optimizer's own tensors, for the parameters of one dtype and device.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tensorlab/ops/update.hpp"
#include "tensorlab/optim/groups.hpp"

namespace tensorlab::detail {

struct StepSettings {
  const char* name;
  StateNames state_names;
  double max_grad_norm;
  std::optional<double> loss_scale;  ///< The first one. Empty while it is left to the trainer.
  bool decoupled_decay;
};

class SteppedGroup : public DeviceGroup {
 public:
  virtual void zero_grad() = 0;
  virtual void set_lr(double lr) = 0;
  virtual void start_loss_scale(double first) = 0;
  /// Adds a copy of the loss scale as it is now.
  virtual void copy_loss_scale(LossScale& scale) const = 0;
  /// Its gradient still counts in the norm, but it has no state here and is left as it is.
  virtual void delegate(const Handle& parameter) = 0;
  /// After `measure_together`.
  virtual void update() = 0;
  [[nodiscard]] virtual std::int64_t skipped_steps() const = 0;
};

template <class T, class Device>
class TypedSteppedGroup final : public TypedGroup<SteppedGroup, T, Device> {
 public:
  struct State {
    Tensor<T, Device> parameter;
    double lr_scale, weight_decay;
    std::array<nn::Buffer<T, Device>, most_states> arrays;
    nn::Buffer<std::int64_t, Device> step;
    bool is_delegated = false;
    std::uint32_t revision = parameter.handle()->revision;
  };

  template <class Rule>
  [[gnu::cold]] TypedSteppedGroup(const Rule& rule, const StepSettings& settings, double lr)
      : settings_(settings),
        update_([rule](const StepInputs<T>& inputs) { update_parameters<T, Device>(rule, inputs); }),
        lr_(full<double, Device>({}, lr)) {
    if (settings.loss_scale.value_or(0) > 0) start_loss_scale(*settings.loss_scale);
  }

  [[gnu::cold]] void add(const Tensor<T, Device>& parameter, double lr_scale, double weight_decay) {
    positions_.add(parameter.handle());
    states_.push_back({parameter, lr_scale, weight_decay, {}, {}});
    allocate_if_trained(states_.back());
  }

  /// Null for another model's parameter.
  State* state_of(const Tensor<T, Device>& parameter) {
    const std::int64_t found = positions_.find(parameter.handle());
    return found < 0 ? nullptr : &allocate_if_trained(states_[found]);
  }

  nn::Buffer<std::int64_t, Device>& skip_counter() { return skipped_; }
  nn::Buffer<double, Device>& loss_scale() { return loss_scale_; }

  void zero_grad() override {
    for (const State& state : states_) state.parameter.zero_grad();
  }

  void set_lr(double lr) override {
    if constexpr (!is_meta<Device>) {
      if (HostObserver::noted != nullptr && is_being_captured<Device>())
        fail<DeviceError>(settings_.name, ": every replay would set the same rate; call set_lr outside the step");
    }
    lr_.fill_(lr);
  }

  void start_loss_scale(double first) override { loss_scale_ = tensor<double, Device>({first, 0}); }

  void copy_loss_scale(LossScale& scale) const override {
    const Tensor<double, Device> copy = copied(alias(loss_scale_, {}, {}), {});
    scale.copies.push_back({&typeid(Device), copy.handle()});
    scale.read_copy = []([[maybe_unused]] const Handle& value) {
      if constexpr (is_meta<Device>) {
        return 1.0;
      } else {
        return Tensor<double, Device>(value).item();
      }
    };
  }

  [[gnu::cold]] void delegate(const Handle& parameter) override {
    const std::int64_t found = positions_.find(parameter);
    if (found < 0) return;
    states_[found].is_delegated = true;
    states_[found].arrays = {};
  }

  void update() override {
    // Every entry reads the scale while one of them decides the next.
    const auto next_scale = loss_scale_.defined() ? empty_like(loss_scale_) : Tensor<double, Device>();
    update_({this->table(), this->squares(), settings_.max_grad_norm, settings_.decoupled_decay, lr_.data(),
             skipped_.data(), loss_scale_.data(), next_scale.data()});
    if (loss_scale_.defined()) loss_scale_.copy_(next_scale);
    for (const State& state : states_) {
      if (state.parameter.grad().defined()) count_update(*state.parameter.handle()->storage);
    }
    if (HostObserver::noted != nullptr) note_update(*HostObserver::noted);
  }

  [[nodiscard]] std::int64_t skipped_steps() const override {
    if constexpr (is_meta<Device>) {
      return 0;
    } else {
      return skipped_.item();
    }
  }

 private:
  /// A graph holds fixed which parameters have a gradient, and where this group's state lies.
  [[gnu::cold]] void note_update(HostObserver& host) const {
    graph_watch_.read(loss_scale_);
    for (const State& state : states_) {
      const Handle& parameter = state.parameter.handle();
      host.read(parameter, &parameter->node, sizeof(parameter->node));
      if (!state.parameter.requires_grad()) continue;
      Leaf<T, Device>& leaf = leaf_of(settings_.name, state.parameter);
      leaf.graph_watch.write(leaf.has_gradient, true);
      if (leaf.has_gradient)
        host.on_replay(parameter,
                       [](const void* data) { count_update(*static_cast<const TensorData*>(data)->storage); });
    }
  }

  /// A parameter that has always been frozen costs no memory.
  State& allocate_if_trained(State& state) const {
    if (!state.step.defined() && state.parameter.requires_grad()) allocate_state(state);
    return state;
  }

  [[gnu::cold, gnu::noinline]] void allocate_state(State& state) const {
    if (is_being_captured<Device>()) {
      fail(settings_.name, ": a parameter ", state.parameter.shape(),
           " has no state yet; take a step before capturing one");
    }
    const Requesting requesting(MemoryUse::optimizer);
    for (int i = 0; i < most_states && !state.is_delegated; ++i) {
      if (settings_.state_names[i] != nullptr) state.arrays[i] = zeros_like(state.parameter);
    }
    state.step = zeros<std::int64_t, Device>({});
  }

  std::vector<ParameterEntry<T>> entries() override {
    std::vector<ParameterEntry<T>> listed;
    listed.reserve(states_.size());
    for (State& state : states_) {
      check_revision(settings_.name, state.parameter.handle(), state.revision);
      const Tensor<T, Device> grad = state.parameter.grad();
      if (!grad.defined()) continue;
      const auto& arrays = allocate_if_trained(state).arrays;
      const TensorData& parameter = *state.parameter.handle();
      const Storage& storage = *parameter.storage;
      const PreparedCopy* const copy = storage.is_prepared && parameter.offset + grad.numel() <= storage.weight_count
                                           ? storage.prepared.get()
                                           : nullptr;
      // Asking for the address to write to would make that copy stale.
      T* const value = copy != nullptr ? const_cast<T*>(state.parameter.input().data) : state.parameter.data();
      auto* const narrow = copy != nullptr ? Tensor<std::uint16_t, Device>(copy->values).data() : nullptr;
      listed.push_back({.grad = grad.data(),
                        .count = grad.numel(),
                        .value = state.is_delegated ? nullptr : value,
                        .state = {arrays[0].data(), arrays[1].data(), arrays[2].data()},
                        .step = state.step.data(),
                        .lr_scale = state.lr_scale,
                        .weight_decay = state.weight_decay,
                        .prepared = narrow != nullptr ? narrow + parameter.offset : nullptr,
                        .is_half = copy != nullptr && copy->is_half});
    }
    return listed;
  }

  StepSettings settings_;
  std::function<void(const StepInputs<T>&)> update_;
  std::vector<State> states_;
  TensorNumbers positions_;
  Tensor<double, Device> lr_;
  nn::Buffer<double, Device> loss_scale_;
  nn::Buffer<std::int64_t, Device> skipped_{zeros<std::int64_t, Device>({})};
  GraphWatch graph_watch_;
};

/// Puts `parameter` into the group of its dtype and device, which is made if there is none.
template <class Rule, class T, class Device>
[[gnu::cold]] void add_stepped(Groups<SteppedGroup>& groups, const Rule& rule, const StepSettings& settings, double lr,
                               const Tensor<T, Device>& parameter, double lr_scale, double weight_decay) {
  find_or_add_group<TypedSteppedGroup<T, Device>>(groups, rule, settings, lr).add(parameter, lr_scale, weight_decay);
}

/// What `Optimizer::state` returns. The model supplies the names and the types that the optimizer does not know.
template <class Module>
struct OptimizerState {
  const StepSettings& settings;
  const Groups<SteppedGroup>& groups;
  const Module& model;

  template <class F>
  void for_each_member(F&& f) {
    bool first = true;
    nn::for_each_parameter(model, [&, this]<class P>(const std::string& key, const P& parameter) {
      auto* const group = find_group<TypedSteppedGroup<DtypeOf<P>, DeviceOf<P>>>(groups);
      auto* const state = group != nullptr ? group->state_of(parameter) : nullptr;
      if (state == nullptr)
        fail(settings.name, ": the parameter ", key, " is not one that this optimizer was made with");
      if (std::exchange(first, false)) f("skipped_steps", group->skip_counter());
      for (int i = 0; i < most_states; ++i) {
        if (settings.state_names[i] != nullptr) f(join_key(key, settings.state_names[i]), state->arrays[i]);
      }
      f(join_key(key, "step"), state->step);
      f(join_key(key, "loss_scale"), group->loss_scale());  // tied, so it is stored once for each group
    });
  }
};

}  // namespace tensorlab::detail
