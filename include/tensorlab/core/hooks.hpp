// Hooks on the gradient of a tensor.
#pragma once

#include <functional>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "tensorlab/core/leaf.hpp"

namespace tensorlab {
namespace detail {

template <class T, class Device>
class TensorHooks final : public GradientHooks {
 public:
  using Values = Tensor<T, Device>;

  static TensorHooks& of(const char* op, const Values& x) {
    static_assert(is_differentiable<T>, "tensorlab: only floating and complex tensors have gradients");
    if (!x.requires_grad()) fail(op, ": the tensor ", x.shape(), " needs no gradient, so none will ever reach it");
    Node& node = *x.handle()->node;
    node.watch();
    if (!node.hooks) node.hooks = std::make_shared<TensorHooks>();
    return static_cast<TensorHooks&>(*node.hooks);
  }

  /// `call` gives an undefined tensor to leave the gradient as it is.
  std::shared_ptr<bool> add(std::function<Values(const Values&)> call) {
    std::erase_if(hooks_, [](const Hook& hook) { return !*hook.is_active; });
    return hooks_.emplace_back(Hook{std::move(call), std::make_shared<bool>(true)}).is_active;
  }

  Handle run(Handle arriving) override {
    Values gradient(std::move(arriving));
    for (const Hook& hook : std::vector(hooks_)) {  // a copy, since a hook may add another
      if (!*hook.is_active) continue;
      if (is_being_captured<Device>()) fail<DeviceError>("register_hook: the hook would not be called by a replay");
      Values replacement = (*hook.call)(gradient);
      if (!replacement.defined()) continue;
      if (replacement.shape() != gradient.shape()) {
        fail<ShapeError>("register_hook: the hook gave ", replacement.shape(), " for a gradient ", gradient.shape());
      }
      gradient = std::move(replacement);
    }
    if (keeper && BackwardPass::current->query == nullptr) keeper->apply(gradient.handle(), {});
    return std::move(gradient).handle();
  }

 private:
  struct Hook {
    Hook(std::function<Values(const Values&)> given, std::shared_ptr<bool> flag)
        : call(std::make_shared<decltype(given)>(std::move(given))), is_active(std::move(flag)) {}

    std::shared_ptr<std::function<Values(const Values&)>> call;  ///< Shared, so that a mutable hook keeps its state.
    std::shared_ptr<bool> is_active;
  };

  std::vector<Hook> hooks_;
};

/// What `hook` returns for `gradient`; undefined if it returns nothing.
template <class Gradient, class Hook>
Gradient call_hook(Hook& hook, const Gradient& gradient) {
  if constexpr (std::is_void_v<std::invoke_result_t<Hook&, const Gradient&>>) {
    hook(gradient);
    return {};
  } else {
    return hook(gradient);
  }
}

}  // namespace detail

template <class T, class Device>
template <class Hook>
HookHandle Tensor<T, Device>::register_hook(Hook hook) const {
  const auto is_active =
      detail::TensorHooks<T, Device>::of("register_hook", *this)
          .add([hook = std::move(hook)](const Tensor& gradient) mutable { return detail::call_hook(hook, gradient); });
  // A leaf outlives a step, and CUDA graphs that were captured earlier would not call the hook.
  if (handle_->node->is_leaf()) detail::HostObserver::note_mode_change(is_active.get());
  return HookHandle(is_active);
}

template <class T, class Device>
void Tensor<T, Device>::retain_grad() const {
  if (requires_grad() && handle_->node->is_leaf()) return;
  auto& hooks = detail::TensorHooks<T, Device>::of("retain_grad", *this);
  if (!hooks.keeper) hooks.keeper = detail::own_node(new detail::Leaf<T, Device>(*this));
}

}  // namespace tensorlab
