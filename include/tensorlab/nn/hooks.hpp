// Hooks on layers: functions that read or replace what goes into a layer, what comes out, and their gradients.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "tensorlab/nn/module.hpp"
#include "tensorlab/nn/module/hook_list.hpp"

namespace tensorlab {
namespace nn {

/// A module of any type that also takes hooks: `nn::Hooked<Block> block{64}`. It has the constructors, members and keys
/// of `Module`. Hooks see the first argument of its call, which must be a Tensor or a Padded, and its whole result.
template <class Module>
struct Hooked : Module {
  using Module::Module;
  Hooked() = default;
  Hooked(Module module) : Module(std::move(module)) {}

  detail::HookSlot hooks;  ///< Internal.

  template <Operand X, class... Rest>
    requires std::is_invocable_v<const Module&, const Like<X>&, Rest...>
  auto operator()(const X& x, Rest&&... rest) const {
    const detail::LayerCall call(hooks, x);
    return call.finish(static_cast<const Module&>(*this)(call.input(), std::forward<Rest>(rest)...));
  }
  /// For a module whose own call is not const.
  template <Operand X, class... Rest>
  auto operator()(const X& x, Rest&&... rest) {
    const detail::LayerCall call(hooks, x);
    return call.finish(static_cast<Module&>(*this)(call.input(), std::forward<Rest>(rest)...));
  }
};

}  // namespace nn

namespace detail {

template <class Module>
struct Unhooked<nn::Hooked<Module>> {
  using Type = Module;
};

/// A class that derives from a layer has that layer's slot, but its own call may never run those hooks.
template <class M>
constexpr bool takes_hooks() {
  if constexpr (requires { typename M::RecurrentLayers; }) {
    return true;
  } else {
    return requires { requires std::is_same_v<decltype(&M::hooks), HookSlot M::*>; };
  }
}

template <HookStage Stage, class Layer, class F>
HookHandle hook_layer(const char* op, Layer& layer, F hook) {
  constexpr bool is_hookable = takes_hooks<Layer>() && !std::is_const_v<Layer>;
  static_assert(is_hookable,
                "tensorlab: this module is const, or its call runs no hooks; declare it as nn::Hooked<Module>");
  if constexpr (is_hookable) {
    return add_hook<Stage, Layer>(layer.hooks, message(op, ": the hook on ", short_name(typeid(Layer))),
                                  std::move(hook));
  }
  return {};
}

template <HookStage Stage, class Model, class F>
HookHandle hook_layer(const char* op, Model& model, std::string_view key, F hook) {
  constexpr bool can_change = !std::is_const_v<Model>;
  static_assert(can_change, "tensorlab: registering a hook changes the model, so it must not be const");
  HookSlot* slot = nullptr;
  const std::type_info* type = nullptr;
  auto find = [&]<class Member>(const std::string& name, [[maybe_unused]] Member& member) {
    if (name != key) return;
    type = &typeid(Member);
    if constexpr (takes_hooks<Member>()) slot = &member.hooks;
  };
  walk(model, find);
  if (type == nullptr) fail(op, ": the model has no layer '", key, "'");
  if (slot == nullptr) {
    fail(op, ": '", key, "' is a ", short_name(*type), ", which runs no hooks; a module does if it is an nn::Hooked");
  }
  return add_hook<Stage, Model>(*slot, message(op, ": the hook on '", key, "'"), std::move(hook));
}

}  // namespace detail

namespace nn {

/// Calls `hook(input, output)`, or `hook(output)`, after each call of `layer`. If it returns a value, that takes the
/// place of the output. Hooks run in the order in which they were registered.
///
/// A hook that names its parameters' types throws if the layer is called with others. With `const auto&`, it is
/// compiled for both a Tensor and a Padded of the layer's dtype and device. A step that runs a hook is not captured as
/// a CUDA graph.
template <class Layer, class F>
HookHandle register_forward_hook(Layer& layer, F hook) {
  return detail::hook_layer<detail::HookStage::forward>("register_forward_hook", layer, std::move(hook));
}

/// The same for the layer of `model` that has this key, such as "encoder.layers.3".
template <class Model, class F>
HookHandle register_forward_hook(Model& model, std::string_view key, F hook) {
  return detail::hook_layer<detail::HookStage::forward>("register_forward_hook", model, key, std::move(hook));
}

/// Calls `hook(input)` before each call of `layer`. If it returns a value, that takes the place of the input.
template <class Layer, class F>
HookHandle register_forward_pre_hook(Layer& layer, F hook) {
  return detail::hook_layer<detail::HookStage::forward_pre>("register_forward_pre_hook", layer, std::move(hook));
}

/// The same for the layer of `model` that has this key.
template <class Model, class F>
HookHandle register_forward_pre_hook(Model& model, std::string_view key, F hook) {
  return detail::hook_layer<detail::HookStage::forward_pre>("register_forward_pre_hook", model, key, std::move(hook));
}

/// Calls `hook(grad_input, grad_output)` when backward has passed a call of `layer`. If it returns a value, that takes
/// the place of `grad_input`, which is undefined if the input needs no gradient.
template <class Layer, class F>
HookHandle register_full_backward_hook(Layer& layer, F hook) {
  return detail::hook_layer<detail::HookStage::backward>("register_full_backward_hook", layer, std::move(hook));
}

/// The same for the layer of `model` that has this key.
template <class Model, class F>
HookHandle register_full_backward_hook(Model& model, std::string_view key, F hook) {
  return detail::hook_layer<detail::HookStage::backward>("register_full_backward_hook", model, key, std::move(hook));
}

/// Calls `hook(grad_output)` when backward reaches a call of `layer`. If it returns a value, that takes the place of
/// the gradient, for the layer's parameters too.
template <class Layer, class F>
HookHandle register_full_backward_pre_hook(Layer& layer, F hook) {
  return detail::hook_layer<detail::HookStage::backward_pre>("register_full_backward_pre_hook", layer, std::move(hook));
}

/// The same for the layer of `model` that has this key.
template <class Model, class F>
HookHandle register_full_backward_pre_hook(Model& model, std::string_view key, F hook) {
  return detail::hook_layer<detail::HookStage::backward_pre>("register_full_backward_pre_hook", model, key,
                                                             std::move(hook));
}

}  // namespace nn
}  // namespace tensorlab
