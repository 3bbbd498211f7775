// Where a layer keeps its hooks, and how its call runs them. Only programs that register one compile nn/hooks.hpp.
#pragma once

#include <memory>
#include <typeinfo>

#include "tensorlab/core/operand.hpp"

namespace tensorlab::detail {

/// A layer's input or output, which a hook may replace.
struct HookedValue {
  const std::type_info* type;
  void* object;
};

/// A layer's hooks. It never changes, so copies of a layer may share it, and threads may run it together.
class HookList {
 public:
  /// Runs what comes before the layer. `state` takes what the rest of this call needs.
  virtual void start(HookedValue input, std::shared_ptr<const void>& state) const = 0;
  virtual void finish(HookedValue input, HookedValue output, const void* state) const = 0;

 protected:
  HookList() = default;
  HookList(const HookList&) = default;
  HookList& operator=(const HookList&) = default;
  ~HookList() = default;
};

/// As the member `hooks`, it lets a layer take hooks. The layer's call must then go through a LayerCall.
struct HookSlot {
  std::shared_ptr<const HookList> list;
};

/// One call of a layer:
///   const detail::LayerCall call(hooks, x);
///   return call.finish(relu(call.input()));
template <class X>
class LayerCall {
 public:
  [[gnu::noinline]] LayerCall(const HookSlot& hooks, const X& x) : list_(hooks.list), input_(&x) {
    if (!list_) return;
    input_ = &(hooked_input_ = x);
    list_->start({&typeid(X), &hooked_input_}, state_);
  }
  LayerCall(const LayerCall&) = delete;
  LayerCall& operator=(const LayerCall&) = delete;
  [[gnu::noinline]] ~LayerCall() = default;

  [[nodiscard]] const X& input() const { return *input_; }

  template <class Y>
  [[nodiscard, gnu::noinline]] Y finish(Y output) const {
    if (list_) list_->finish({&typeid(X), &hooked_input_}, {&typeid(Y), &output}, state_.get());
    return output;
  }

 private:
  std::shared_ptr<const HookList> list_;  // a hook may register another, which replaces the layer's list
  std::shared_ptr<const void> state_;
  mutable X hooked_input_;
  const X* input_;
};

template <Operand X>
LayerCall(const HookSlot&, const X&) -> LayerCall<Like<X>>;

/// The module that M is, or that an nn::Hooked wraps.
template <class M>
struct Unhooked {
  using Type = M;
};

}  // namespace tensorlab::detail
