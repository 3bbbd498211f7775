// A user's own function of single elements, as one kernel on either device.
#pragma once

#include <tuple>
#include <type_traits>

#include "tensorlab/ops/elementwise/broadcast.hpp"

namespace tensorlab {
namespace op {

struct Map {
  static constexpr const char* name = "map";
  static constexpr auto numbers = detail::Numbers::wide;
  static constexpr bool scalars_only = true;
  static constexpr bool takes_functors = true;
};

}  // namespace op

namespace detail {

/// Picks one operand's gradient from what a user's functor returns. The compiler drops the work for the others.
template <class G>
struct UserGradient {
  G g;

  template <int K, class V, class... In>
  TENSORLAB_HOST_DEVICE V gradient(V grad, In... in) const {
    if constexpr (sizeof...(In) == 1) {
      return static_cast<V>(g(grad, in...));
    } else {
      return static_cast<V>(std::get<K>(g(grad, in...)));
    }
  }
};

/// Keeps the zeros of padding from a functor of integers, which might divide by them.
template <class F>
struct OnRealFrames {
  F f;

  template <class V, class... Rest>
  TENSORLAB_HOST_DEVICE V operator()(bool real, V first, Rest... rest) const {
    return real ? static_cast<V>(f(first, rest...)) : V(0);
  }
};

template <class T, class /*Operand*/>
using ElementOf = Compute<T>;

/// `Elements` are what the functor is called with.
template <class F, class First, class... Elements>
constexpr bool check_functor() {
  constexpr bool callable = std::is_invocable_r_v<First, const F&, First, Elements...>;
  static_assert(callable, "tensorlab: the functor must take one element of each operand, and return a number");
  if constexpr (callable && std::is_integral_v<First>) {
    constexpr bool whole = std::is_integral_v<std::invoke_result_t<const F&, First, Elements...>>;
    static_assert(whole, "tensorlab: the functor's result would be truncated to integers; use cast<T>(x) first");
  }
  return callable;
}

template <class G, class First, class... Elements>
constexpr bool check_gradient_functor() {
  constexpr bool fits = sizeof...(Elements) == 0 ? std::is_invocable_r_v<First, const G&, First, First> : requires {
    requires std::tuple_size<std::invoke_result_t<const G&, First, First, Elements...>>::value ==
                 1 + sizeof...(Elements);
  };
  static_assert(fits, "tensorlab: the second functor must take (grad, x...), and return one gradient for each operand");
  return fits;
}

/// One of the library's functors that is launched under its own tag, so that its kernel can be prebuilt.
template <class F>
concept IsOwnOp = BuiltInOp<F> && ScalarsOnly<F>;

template <class F>
concept Functor = std::is_class_v<F> && !Operand<F>;

}  // namespace detail

/// f(x...) for each element of operands that broadcast and have one dtype. For half and bf16, f gets floats. On Cuda
/// it must be TENSORLAB_HOST_DEVICE; docs/extending.md has nvcc's rules. It throws if an operand needs a gradient.
template <detail::Functor F, Operand First, Operand... Rest>
detail::BroadcastResult<DtypeOf<First>, First, Rest...> map(const F& f, const First& first, const Rest&... rest) {
  using T = DtypeOf<First>;
  using Op = std::conditional_t<detail::IsOwnOp<F>, F, op::Map>;
  if constexpr (gate<Op, T, DeviceOf<First>, Rest...>() &&
                detail::check_functor<F, detail::Compute<T>, detail::ElementOf<T, Rest>...>()) {
    if (needs_gradient(first, rest...)) {
      detail::fail("map: an operand needs a gradient; pass a second functor for it, or detach() the operand");
    }
    if constexpr (is_integer<T> && (PaddedOperand<First> || ... || PaddedOperand<Rest>)) {
      auto [shape, lengths] = detail::broadcast_operands("map", first, rest...);
      for (int axis = 2; axis < shape.rank(); ++axis) shape[axis] = 1;
      const auto real = detail::with_padding(ones<bool, DeviceOf<First>>(shape), lengths);
      return detail::map_operands<op::Map, T, T>("map", detail::OnRealFrames<F>{f}, real, first, rest...);
    } else {
      return detail::map_operands<Op, T, T>("map", f, first, rest...);
    }
  }
  return {};
}

/// The same with gradients: `gradient(grad, x...)` gives that of the only operand, or a std::array, std::pair or
/// std::tuple with one for each.
template <detail::Functor F, detail::Functor G, Operand First, Operand... Rest>
detail::BroadcastResult<DtypeOf<First>, First, Rest...> map(const F& f, const G& gradient, const First& first,
                                                            const Rest&... rest) {
  using T = DtypeOf<First>;
  if constexpr (is_integer<T>) {
    return map(f, first, rest...);
  } else if constexpr (detail::check_functor<F, detail::Compute<T>, detail::ElementOf<T, Rest>...>() &&
                       detail::check_gradient_functor<G, detail::Compute<T>, detail::ElementOf<T, Rest>...>()) {
    return detail::pointwise<op::Map>("map", f, detail::UserGradient<G>{gradient}, first, rest...);
  }
  return {};
}

}  // namespace tensorlab
