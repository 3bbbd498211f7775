// Dropout of whole channels.
#pragma once

#include "tensorlab/ops/dropout.hpp"
#include "tensorlab/ops/elementwise.hpp"

namespace tensorlab {
namespace detail {

template <int Dimensions, Operand X>
Like<X> drop_channels(const X& x, double p, bool training) {
  if constexpr (gate<op::Dropout, DtypeOf<X>, DeviceOf<X>>()) {
    if (const bool valid = p >= 0 && p <= 1; !valid)
      fail("dropout", Dimensions, "d: p must be from 0 to 1, but is ", p);
    if (x.dim() != Dimensions + 2) {
      fail<ShapeError>("dropout", Dimensions, "d: input ", x.shape(), " does not have ", Dimensions,
                       Dimensions == 1 ? " axis" : " axes", " between batch and channels");
    }
    if (!training || p == 0) return x;
    Shape channels = x.shape();
    for (int axis = 1; axis <= Dimensions; ++axis) channels[axis] = 1;
    return x * dropout(ones<DtypeOf<X>, DeviceOf<X>>(channels), p);
  }
  return {};
}

}  // namespace detail

/// Zeroes each channel of each item of x [batch, time, channels] with probability `p`, and scales the others by
/// 1 / (1 - p). Unless `training`, or if `p` is 0, it returns x itself and draws nothing.
template <Operand X>
Like<X> dropout1d(const X& x, Real p = 0.5, bool training = true) {
  return detail::drop_channels<1>(x, p, training);
}

/// `dropout1d` for x [batch, height, width, channels].
template <Operand X>
Like<X> dropout2d(const X& x, Real p = 0.5, bool training = true) {
  return detail::drop_channels<2>(x, p, training);
}

/// `dropout1d` for x [batch, depth, height, width, channels].
template <Operand X>
Like<X> dropout3d(const X& x, Real p = 0.5, bool training = true) {
  return detail::drop_channels<3>(x, p, training);
}

}  // namespace tensorlab
