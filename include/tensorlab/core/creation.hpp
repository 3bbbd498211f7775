// Functions that make a new Tensor.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <iterator>
#include <vector>

#include "tensorlab/core/allocate.hpp"

namespace tensorlab {

/// Its elements are undefined.
template <class T = float, class Device = Cpu>
Tensor<T, Device> empty(const Shape& shape) {
  if constexpr (gate<op::Fill, T, Device>()) return detail::allocate<T, Device>(shape);
  return {};
}

/// Every element is `value`.
template <class T = float, class Device = Cpu>
Tensor<T, Device> full(const Shape& shape, std::type_identity_t<Element<T>> value) {
  if constexpr (gate<op::Fill, T, Device>()) return detail::filled<T, Device>(shape, value.checked("full"));
  return {};
}

/// Every element is 0.
template <class T = float, class Device = Cpu>
Tensor<T, Device> zeros(const Shape& shape) {
  return full<T, Device>(shape, T(0));
}

/// Every element is 1.
template <class T = float, class Device = Cpu>
Tensor<T, Device> ones(const Shape& shape) {
  return full<T, Device>(shape, T(1));
}

/// Has x's shape and its order of axes in memory.
template <class T, class Device>
Tensor<T, Device> empty_like(const Tensor<T, Device>& x) {
  if constexpr (gate<op::Fill, T, Device>()) return detail::allocate<T, Device>(x.shape(), detail::dense_strides(x));
  return {};
}

/// Zeros with x's shape, and a Padded's lengths.
template <class T, class Device>
Tensor<T, Device> zeros_like(const Tensor<T, Device>& x) {
  return empty_like(x).zero_();
}

/// `value` in x's shape. The padding of a Padded stays zero.
template <class T, class Device>
Tensor<T, Device> full_like(const Tensor<T, Device>& x, std::type_identity_t<Element<T>> value) {
  return empty_like(x).fill_(value.checked("full_like"));
}

/// Ones in x's shape. The padding of a Padded stays zero.
template <class T, class Device>
Tensor<T, Device> ones_like(const Tensor<T, Device>& x) {
  return full_like(x, T(1));
}

/// A one-axis copy of values on the host, such as a std::vector<T> or a std::span<T>.
template <class T = float, class Device = Cpu, std::ranges::sized_range Range>
  requires std::same_as<std::ranges::range_value_t<Range>, T>
Tensor<T, Device> tensor(const Range& values) {
  if constexpr (gate<op::Copy, T, Device>()) {
    auto result = detail::allocate<T, Device>({static_cast<std::int64_t>(std::ranges::size(values))});
    if constexpr (std::ranges::contiguous_range<Range>) {
      detail::upload(result, std::ranges::data(values));
    } else {
      const auto staged = detail::allocate<T, Cpu>(result.shape());
      std::ranges::copy(values, staged.data());
      detail::upload(result, staged.data());
    }
    return result;
  }
  return {};
}

template <class T = float, class Device = Cpu>
Tensor<T, Device> tensor(std::initializer_list<std::type_identity_t<T>> values) {
  return tensor<T, Device>(std::span(values.begin(), values.size()));
}

}  // namespace tensorlab
