// The two explicit moves: to another dtype and to another device.
#pragma once

#include <type_traits>

#include "tensorlab/core/operand.hpp"

namespace tensorlab {

template <class U, Operand X>
Like<X, U> cast(const X& x);

namespace detail {

/// Outside the graph. `memory(shape, strides)` gives the result.
template <class U, class T, class Device>
Tensor<U, Device> cast_values(const Tensor<T, Device>& x,
                              Tensor<U, Device> (*memory)(const Shape&, const Shape&) = &allocate<U, Device>) {
  const auto source = packed_dense(x);
  auto result = memory(source.shape(), source.strides());
  launch<op::Cast, T, Device>(result.data(), source.input().data, source.numel());
  return result;
}

template <class U, class T, class Device>
void attach_cast_gradient(const Tensor<U, Device>& result, const Tensor<T, Device>& x) {
  const auto backward = [](const auto& grad) -> Tensor<T, Device> {
    if (is_grad_enabled()) return cast<T>(grad);
    return cast_values<T>(
        grad, +[](const Shape& shape, const Shape& strides) { return gradient_memory<T, Device>(0, shape, strides); });
  };
  attach_gradient("cast", result, backward, x);
  set_second_order(result.handle(), SecondOrder::composed);
}

}  // namespace detail

/// x in dtype U; x itself if it has that dtype. Floats round to nearest even, truncate and saturate to integers (NaN
/// gives 0), and complex numbers give their real part. Differentiable between floating and complex dtypes.
template <class U, Operand X>
Like<X, U> cast(const X& x) {
  using T = DtypeOf<X>;
  using Device = DeviceOf<X>;
  if constexpr (std::is_same_v<T, U>) {
    return x;
  } else if constexpr (gate<op::Cast, T, Device>()) {
    auto result = detail::cast_values<U>(detail::values_of(x));
    detail::attach_cast_gradient(result, detail::values_of(x));
    return detail::rewrap<X>(std::move(result), detail::lengths_of(x));
  }
  return {};
}

namespace detail {

template <class Target, class T, class Device>
Tensor<T, Target> transferred(const Tensor<T, Device>& x) {
  if (!x.defined()) return {};
  auto result = allocate<T, Target>(x.shape(), dense_strides(x));
  if constexpr (!is_meta<Target> && !is_meta<Device>) {
    const auto source = packed_dense(x);
    if constexpr (std::is_same_v<Device, Cpu>) {
      upload(result, source.data());
    } else if constexpr (std::is_same_v<Target, Cpu>) {
      download(result.data(), source);
    } else {
      static_assert(std::is_same_v<typename Target::backend, typename Device::backend>,
                    "tensorlab: these back ends have no direct transfer; go through to<Cpu>(x)");
      RuntimeOf<Target>::transfer(Target::slot, result.data(), Device::slot, source.data(), x.numel() * sizeof(T));
    }
  }
  return result;
}

}  // namespace detail

/// x on the device `Target`; x itself if it is there. Differentiable. A move from Cuda to Cpu waits for the
/// stream, and so does one of more than 64 MiB to Cuda. A source on Cpu may change as soon as the call returns.
template <class Target, Operand X>
typename X::template rebind<DtypeOf<X>, Target> to(const X& x) {
  using Device = DeviceOf<X>;
  using OffHost = std::conditional_t<std::is_same_v<Target, Cpu>, Device, Target>;
  constexpr bool has_data = is_meta<Target> || !is_meta<Device>;
  static_assert(has_data, "tensorlab: a Meta tensor has no data to move to a real device");
  if constexpr (std::is_same_v<Target, Device>) {
    return x;
  } else if constexpr (gate<op::Copy, DtypeOf<X>, OffHost>()) {
    (void)x.shape();  // throws if x is undefined
    auto result = detail::transferred<Target>(detail::values_of(x));
    if constexpr (is_meta<Target> == is_meta<Device>) {
      attach_gradient("to", result, [](const auto& grad) { return to<Device>(grad); }, detail::values_of(x));
      detail::set_second_order(result.handle(), detail::SecondOrder::composed);
    }
    return detail::rewrap<X>(std::move(result), detail::transferred<Target>(detail::lengths_of(x)));
  }
  return {};
}

}  // namespace tensorlab
