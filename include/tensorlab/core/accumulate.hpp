// Adding one gradient to another in place.
#pragma once

#include "tensorlab/core/allocate.hpp"

namespace tensorlab::detail {

/// The real dtype of a complex one's parts; any other dtype itself.
template <class T>
struct RealOfDtype {
  using type = T;
};
template <class R>
struct RealOfDtype<std::complex<R>> {
  using type = R;
};
template <class T>
using RealOf = typename RealOfDtype<T>::type;

/// Complex elements as real ones, with a last axis of size 2.
template <class R, class T>
View<R> as_parts(const View<T>& x) {
  View<R> parts{reinterpret_cast<R*>(x.data), x.shape, x.strides};
  for (int axis = 0; axis < x.shape.rank(); ++axis) parts.strides[axis] *= 2;
  parts.shape.push_back(2);
  parts.strides.push_back(1);
  return parts;
}

/// Launches op::Accumulate, whose real kernels serve complex numbers too.
template <class Device, class T, class... Rest>
void add_into(const View<T>& out, const View<const T>& in, const Rest&... rest) {
  if constexpr (is_complex<T>) {
    launch<op::Accumulate, RealOf<T>, Device>(as_parts<RealOf<T>>(out), as_parts<const RealOf<T>>(in), rest...);
  } else {
    launch<op::Accumulate, T, Device>(out, in, rest...);
  }
}

}  // namespace tensorlab::detail
