// Functions that make a new Tensor.
#pragma once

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

namespace detail {

/// T, or if that is void the dtype of the elements. Where they have none, float keeps a second error away.
template <class T, class Value>
using DtypeOfRange = std::conditional_t<!std::is_void_v<T>, T, std::conditional_t<is_dtype<Value>, Value, float>>;

}  // namespace detail

/// A one-axis copy of values on the host, such as a std::vector or a std::span. It has their dtype, unless another is
/// named: `tensor<float>(doubles)` converts them, and throws if one does not fit.
template <class T = void, class Device = Cpu, std::ranges::sized_range Range>
Tensor<detail::DtypeOfRange<T, std::ranges::range_value_t<Range>>, Device> tensor(const Range& values) {
  using Value = std::ranges::range_value_t<Range>;
  using U = detail::DtypeOfRange<T, Value>;
  constexpr bool has_dtype = is_dtype<Value> || !std::is_void_v<T>;
  constexpr bool is_flat = std::is_same_v<Value, U> || std::is_convertible_v<Value, Element<U>>;
  static_assert(is_flat && has_dtype,
                "tensorlab: tensor() takes a flat range of numbers; reshape the result for more axes, and name the "
                "dtype if their type is none, as in tensor<std::int64_t>(values)");
  if constexpr (is_flat && has_dtype && gate<op::Copy, U, Device>()) {
    auto result = detail::allocate<U, Device>({static_cast<std::int64_t>(std::ranges::size(values))});
    if constexpr (std::ranges::contiguous_range<Range> && std::is_same_v<Value, U>) {
      detail::upload(result, std::ranges::data(values));
    } else {
      const auto staged = detail::allocate<U, Cpu>(result.shape());
      U* next = staged.data();
      for (const Value value : values) *next++ = Element<U>(value).checked("tensor");
      detail::upload(result, staged.data());
    }
    return result;
  }
  return {};
}

/// The same for a list in braces, which makes float unless a dtype is named.
template <class T = float, class Device = Cpu>
Tensor<T, Device> tensor(std::initializer_list<std::type_identity_t<T>> values) {
  return tensor<T, Device>(std::span(values.begin(), values.size()));
}

}  // namespace tensorlab
