// The positions of the elements that are not zero.
#pragma once

#include <array>
#include <cstdint>

#include "tensorlab/ops/gather.hpp"

namespace tensorlab {
namespace op {

struct Unravel {
  static constexpr auto numbers = detail::Numbers::logical;
};

}  // namespace op

namespace detail {

/// Turns flat positions into rows of indices.
struct UnravelPosition {
  std::int64_t* out;
  const std::int64_t* positions;
  std::array<std::int64_t, max_rank> sizes;
  int rank;

  TENSORLAB_HOST_DEVICE void operator()(std::int64_t i, Fault& /*fault*/) const {
    std::int64_t rest = positions[i];
    for (int axis = rank - 1; axis > 0; --axis) {
      const std::int64_t size = sizes[axis], outer = rest / size;
      out[i * rank + axis] = rest - outer * size;
      rest = outer;
    }
    out[i * rank] = rest;
  }
};

template <class T>
struct KernelCalls<op::Unravel, T> : Calls<IndexCall<UnravelPosition>> {};

}  // namespace detail

/// [count, x.dim()]: a row of indices for each element that is not zero, in the order of the flattened x. NaN is not
/// zero, and padding is. `unbind(nonzero(x), 1)` is PyTorch's `as_tuple=True`. The result's size depends on the data,
/// so on Cuda this waits for the device.
template <Operand X>
TensorOf<X, std::int64_t> nonzero(const X& x) {
  using Device = DeviceOf<X>;
  if constexpr (gate<op::Cast, DtypeOf<X>, Device>()) {
    const auto positions = detail::true_positions(cast<bool>(detail::values_of(x)));
    if (x.dim() == 1) return positions.unsqueeze(1);
    auto result = detail::allocate<std::int64_t, Device>({positions.numel(), x.dim()});
    detail::UnravelPosition unravel{result.data(), positions.data(), {}, x.dim()};
    for (int axis = 0; axis < x.dim(); ++axis) unravel.sizes[axis] = x.size(axis);
    if (result.numel() > 0) launch<op::Unravel, bool, Device>(positions.numel(), unravel);
    return result;
  }
  return {};
}

namespace detail {

/// Along one axis, and without the padding. For a Padded, it waits for the device.
template <Operand X>
TensorOf<X> real_elements(const X& x) {
  if constexpr (PaddedOperand<X>) {
    return masked_select(x, ones<bool, DeviceOf<X>>({}));
  } else {
    return x.reshape({x.numel()});
  }
}

}  // namespace detail
}  // namespace tensorlab
