// Layers applied one after another.
#pragma once

#include <cstddef>
#include <string>
#include <tuple>
#include <utility>

#include "tensorlab/nn/module.hpp"

namespace tensorlab::nn {

/// Sequential<Linear<T, Device>, Gelu, Linear<T, Device>> mlp{{8, 32}, {}, {32, 8}}. Its keys are "0", "1" and so on,
/// as in PyTorch. For a number of like layers that is chosen at run time, use a std::vector and a loop.
template <class... Layers>
class Sequential {
 public:
  Sequential(Layers... layers) : layers_(std::move(layers)...) {}

  detail::HookSlot hooks;  ///< Internal.

  template <class F>
  void for_each_member(F&& f) {
    std::size_t index = 0;
    std::apply([&](auto&... layer) { (f(std::to_string(index++), layer), ...); }, layers_);
  }
  detail::MemberTypes<Sequential*, Layers...> tensorlab_member_types();  ///< Internal.

  template <std::size_t Index>
  auto& get() {
    return std::get<Index>(layers_);
  }
  template <std::size_t Index>
  [[nodiscard]] const auto& get() const {
    return std::get<Index>(layers_);
  }

  template <Operand X>
  auto operator()(const X& x) const {
    const detail::LayerCall call(hooks, x);
    return call.finish(apply_from<0>(*this, Like<X>(call.input())));
  }
  /// For layers whose own call is not const.
  template <Operand X>
  auto operator()(const X& x) {
    const detail::LayerCall call(hooks, x);
    return call.finish(apply_from<0>(*this, Like<X>(call.input())));
  }

 private:
  template <std::size_t Index, class Self, class X>
  static auto apply_from(Self& self, X&& x) {
    if constexpr (Index == sizeof...(Layers)) {
      return std::forward<X>(x);
    } else {
      // The layer's input is freed before the next one runs, so inference holds two results at most.
      auto result = self.template get<Index>()(std::remove_cvref_t<X>(std::forward<X>(x)));
      return apply_from<Index + 1>(self, std::move(result));
    }
  }

  std::tuple<Layers...> layers_;
};

}  // namespace tensorlab::nn
