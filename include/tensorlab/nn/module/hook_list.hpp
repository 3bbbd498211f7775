// Puts a user's function into a layer's list of hooks, which knows no types.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "tensorlab/base/activity.hpp"
#include "tensorlab/core/hook_handle.hpp"
#include "tensorlab/nn/module/parametrization.hpp"
#include "tensorlab/ops/custom_gradient.hpp"
#include "tensorlab/ops/grad_clip.hpp"

namespace tensorlab::detail {

/// In the order in which they see a call's forward pass.
enum class HookStage : std::uint8_t { forward_pre, forward, backward, backward_pre };

/// A hook of any types. `kept` belongs to one call of the layer.
class LayerHook {
 public:
  LayerHook(HookStage when, std::string label) : stage(when), label_(std::move(label)) {}
  LayerHook(const LayerHook&) = delete;
  LayerHook& operator=(const LayerHook&) = delete;
  virtual ~LayerHook() = default;

  virtual void start(HookedValue input, std::shared_ptr<void>& kept) = 0;
  virtual void finish(HookedValue input, HookedValue output, const std::shared_ptr<void>& kept) = 0;

  const HookStage stage;
  bool is_active = true;

 protected:
  /// Null unless the value is an X.
  template <class X>
  X* as(HookedValue value) const {
    if (*value.type != typeid(X)) return nullptr;
    if constexpr (Operand<X>) {
      if (is_being_captured<DeviceOf<X>>()) fail<DeviceError>(label_, " would not be called by a replay");
    }
    return static_cast<X*>(value.object);
  }

  [[noreturn]] void refuse(const char* what, HookedValue value) const {
    fail(label_, " does not take the layer's ", what, ", which is a ", demangled(*value.type));
  }

 private:
  std::string label_;
};

TENSORLAB_ON_DEMAND
class OrderedHooks final : public HookList {
 public:
  /// The hooks of `earlier` that were not removed, and `added`.
  OrderedHooks(const HookList* earlier, std::shared_ptr<LayerHook> added) {
    if (earlier != nullptr) hooks_ = static_cast<const OrderedHooks*>(earlier)->hooks_;
    std::erase_if(hooks_, [](const auto& hook) { return !hook->is_active; });
    // Backward meets the hooks in the reverse of this order.
    const auto follows = [&](const auto& hook) {
      return hook->stage > added->stage || (hook->stage == added->stage && added->stage >= HookStage::backward);
    };
    const auto place = std::find_if(hooks_.begin(), hooks_.end(), follows);
    hooks_.insert(place, std::move(added));
  }

  void start(HookedValue input, std::shared_ptr<const void>& state) const override {
    const auto kept = std::make_shared<Kept>(hooks_.size());
    state = kept;
    for (std::size_t i = 0; i < hooks_.size(); ++i) {
      if (hooks_[i]->is_active) hooks_[i]->start(input, (*kept)[i]);
    }
  }

  void finish(HookedValue input, HookedValue output, const void* state) const override {
    for (std::size_t i = 0; i < hooks_.size(); ++i) {
      if (hooks_[i]->is_active) hooks_[i]->finish(input, output, (*static_cast<const Kept*>(state))[i]);
    }
  }

 private:
  using Kept = std::vector<std::shared_ptr<void>>;

  std::vector<std::shared_ptr<LayerHook>> hooks_;
};

/// Calls a hook, whose result, if it has one that is defined, takes the place of `value`.
template <class X, class F, class... Arguments>
void replace_by_hook([[maybe_unused]] X& value, F& hook, const Arguments&... arguments) {
  if constexpr (std::is_void_v<std::invoke_result_t<F&, const Arguments&...>>) {
    hook(arguments...);
  } else {
    X result = hook(arguments...);
    if constexpr (Operand<X>) {
      if (!result.defined()) return;
    }
    value = std::move(result);
  }
}

/// `Signatures` are Types<First> or Types<First, Second>: the parameters that F can be called with.
template <HookStage Stage, class F, class... Signatures>
class TypedHook final : public LayerHook, public std::enable_shared_from_this<TypedHook<Stage, F, Signatures...>> {
 public:
  TypedHook(std::string label, F hook) : LayerHook(Stage, std::move(label)), hook_(std::move(hook)) {}

  void start([[maybe_unused]] HookedValue input, [[maybe_unused]] std::shared_ptr<void>& kept) override {
    if constexpr (Stage == HookStage::forward_pre || Stage == HookStage::backward) {
      if (!(start_as(Signatures{}, input, kept) || ...)) refuse("input", input);
    }
  }

  void finish([[maybe_unused]] HookedValue input, [[maybe_unused]] HookedValue output,
              [[maybe_unused]] const std::shared_ptr<void>& kept) override {
    if constexpr (Stage != HookStage::forward_pre) {
      if ((finish_as(Signatures{}, input, output, kept) || ...)) return;
      (takes_input(Signatures{}, input) || ...) ? refuse("output", output) : refuse("input", input);
    }
  }

 private:
  template <class... X>
  static bool takes_input(Types<X...> /*signature*/, [[maybe_unused]] HookedValue input) {
    return sizeof...(X) == 1 || *input.type == typeid(std::tuple_element_t<0, std::tuple<X...>>);
  }

  /// x again, with `see(gradient)` on its way back, which may change the gradient.
  template <class X, class See>
  void watch_gradient(X& x, See see) {
    const auto backward = [self = this->shared_from_this(), see](X gradient) {
      if (self->is_active) see(self->hook_, gradient);
      return gradient;
    };
    if (needs_gradient(values_of(x))) x = with_gradient("a layer's backward hook", x, backward, x);
  }

  template <class In>
  bool start_as(Types<In> /*signature*/, HookedValue input, std::shared_ptr<void>& /*kept*/) {
    In* const x = as<In>(input);
    if (x != nullptr) replace_by_hook(*x, hook_, *x);
    return x != nullptr;
  }

  template <class In, class Out>
  bool start_as(Types<In, Out> /*signature*/, HookedValue input, std::shared_ptr<void>& kept) {
    In* const x = as<In>(input);
    if (x == nullptr) return false;
    if constexpr (is_floating<DtypeOf<In>>) {
      if (!needs_gradient(values_of(*x))) return true;
      const auto grad_output = std::make_shared<Out>();
      kept = grad_output;
      watch_gradient(*x, [grad_output](F& hook, In& gradient) {
        // A forward hook may have kept the input, and a gradient then comes without passing the layer.
        if (grad_output->defined()) replace_by_hook(gradient, hook, gradient, std::exchange(*grad_output, {}));
      });
    }
    return true;
  }

  template <class Out>
  bool finish_as(Types<Out> /*signature*/, HookedValue /*input*/, HookedValue output,
                 const std::shared_ptr<void>& /*kept*/) {
    Out* const y = as<Out>(output);
    if (y == nullptr) return false;
    if constexpr (Stage == HookStage::forward) {
      replace_by_hook(*y, hook_, *y);
    } else {
      watch_gradient(*y, [](F& hook, Out& gradient) { replace_by_hook(gradient, hook, gradient); });
    }
    return true;
  }

  template <class In, class Out>
  bool finish_as(Types<In, Out> /*signature*/, HookedValue input, HookedValue output,
                 [[maybe_unused]] const std::shared_ptr<void>& kept) {
    const In* const x = as<In>(input);
    Out* const y = as<Out>(output);
    if (x == nullptr || y == nullptr) return false;
    if constexpr (Stage == HookStage::forward) {
      replace_by_hook(*y, hook_, *x, *y);
    } else {
      watch_gradient(*y, [grad_output = std::static_pointer_cast<Out>(kept)](F& hook, const Out& gradient) {
        if (grad_output) {
          *grad_output = gradient;
        } else {
          In none;
          replace_by_hook(none, hook, none, gradient);
        }
      });
    }
    return true;
  }

  F hook_;
};

template <class Result, class... Parameters>
Types<std::remove_cvref_t<Parameters>...> parameters_of(const std::function<Result(Parameters...)>& /*function*/);

/// What a layer<T, Device> takes and gives.
template <class Layer>
struct LayerOperands {};

template <template <class, class> class Layer, class T, class Device>
  requires is_dtype<T>
struct LayerOperands<Layer<T, Device>> {
  using Out = Tensor<T, Device>;
  using In = Tensor<std::conditional_t<requires { Layer<T, Device>::takes_indices; }, std::int64_t, T>, Device>;
};

template <class F, class... X>
constexpr bool takes(Types<X...> /*signature*/) {
  return std::is_invocable_v<F&, const X&...>;
}

/// Keeps those of the candidates that F can be called with.
template <class F, class... Kept>
Types<Kept...> callable_with(Types<Kept...> /*kept*/) {
  return {};
}

template <class F, class... Kept, class Next, class... Rest>
auto callable_with(Types<Kept...> kept, Next /*next*/, Rest... rest) {
  if constexpr (takes<F>(Next{})) {
    return callable_with<F>(Types<Kept..., Next>{}, rest...);
  } else {
    return callable_with<F>(kept, rest...);
  }
}

/// The lists of parameters that F may be called with, as a hook of `Stage` on a `Layer`.
template <HookStage Stage, class Layer, class F>
auto hook_signatures() {
  using Operands = LayerOperands<typename Unhooked<std::remove_const_t<Layer>>::Type>;
  if constexpr (requires(F& hook) { std::function(hook); }) {
    return callable_with<F>(Types<>{}, decltype(parameters_of(std::function(std::declval<F&>()))){});
  } else if constexpr (requires { typename Operands::Out; }) {
    using In = typename Operands::In;
    using Out = typename Operands::Out;
    using PaddedIn = Padded<DtypeOf<In>, DeviceOf<In>>;
    using PaddedOut = Padded<DtypeOf<Out>, DeviceOf<Out>>;
    if constexpr (Stage == HookStage::forward_pre) {
      return callable_with<F>(Types<>{}, Types<In>{}, Types<PaddedIn>{});
    } else {
      return callable_with<F>(Types<>{}, Types<In, Out>{}, Types<PaddedIn, PaddedOut>{}, Types<Out>{},
                              Types<PaddedOut>{});
    }
  } else {
    return Types<>{};
  }
}

template <HookStage Stage, class... X>
constexpr bool suits_stage(Types<X...> /*signature*/) {
  constexpr std::size_t count = sizeof...(X);
  if constexpr (Stage == HookStage::forward) return count == 1 || count == 2;
  return count == (Stage == HookStage::backward ? 2 : 1) && (Operand<X> && ...);
}

template <HookStage Stage, class F, class... X>
constexpr bool has_fitting_result(Types<X...> /*signature*/) {
  using Result = std::invoke_result_t<F&, const X&...>;
  using Replaced = std::tuple_element_t<Stage == HookStage::forward ? sizeof...(X) - 1 : 0, std::tuple<X...>>;
  return std::is_void_v<Result> || std::is_convertible_v<Result, Replaced>;
}

template <HookStage Stage, class F, class... Signatures>
HookHandle add_typed_hook(HookSlot& slot, const std::string& label, F hook, Types<Signatures...> /*signatures*/) {
  constexpr bool fits = sizeof...(Signatures) > 0 && (suits_stage<Stage>(Signatures{}) && ...);
  static_assert(fits,
                "tensorlab: a hook takes (input), (output), (input, output), (grad_output) or (grad_input, "
                "grad_output) as const references; name their types unless the layer is a template<T, Device>");
  if constexpr (fits) {
    constexpr bool can_replace = (has_fitting_result<Stage, F>(Signatures{}) && ...);
    static_assert(can_replace, "tensorlab: a hook returns nothing, or a value of the type that it replaces");
    if constexpr (can_replace) {
      const auto added = std::make_shared<TypedHook<Stage, F, Signatures...>>(label, std::move(hook));
      slot.list = std::make_shared<OrderedHooks<std::void_t<F>>>(slot.list.get(), added);
      HostObserver::note_layer_change();
      return HookHandle(std::shared_ptr<bool>(added, &added->is_active));
    }
  }
  return {};
}

template <HookStage Stage, class Layer, class F>
HookHandle add_hook(HookSlot& slot, const std::string& label, F hook) {
  return add_typed_hook<Stage>(slot, label, std::move(hook), hook_signatures<Stage, Layer, F>());
}

}  // namespace tensorlab::detail
