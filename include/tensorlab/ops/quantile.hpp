// Quantiles, from one sort of each line. For half and bf16 they are interpolated in float.
#pragma once

#include <cstdint>

#include "tensorlab/ops/check_range.hpp"
#include "tensorlab/ops/math.hpp"
#include "tensorlab/ops/sort.hpp"

namespace tensorlab {

/// What a quantile is when it falls between two elements.
enum class QuantileInterpolation : std::uint8_t { linear, lower, higher, midpoint, nearest };

struct QuantileOptions {
  bool keepdim = false;
  QuantileInterpolation interpolation = QuantileInterpolation::linear;
};

namespace detail {

template <class T, class Device>
Tensor<Precise<T>, Device> element_at_rank(const Tensor<T, Device>& x, const Tensor<std::int64_t, Device>& order,
                                           int axis, const Tensor<double, Device>& rank) {
  const auto positions = Picks<Device>({"quantile"}, x.shape(), axis, cast<std::int64_t>(rank)).gather(order);
  return cast<Precise<T>>(Picks<Device>({"quantile"}, x.shape(), axis, positions).take(x));
}

/// `q` has one axis, whose size `axis` gets.
template <Operand X>
TensorOf<X> quantiles(const X& x, const TensorOf<X, Precise<DtypeOf<X>>>& q, int axis,
                      QuantileInterpolation interpolation) {
  using P = Precise<DtypeOf<X>>;
  using Device = DeviceOf<X>;
  const bool is_ragged = PaddedOperand<X> && axis == 1;
  if (x.size(axis) == 0 && !is_ragged) fail<ShapeError>("quantile: axis ", axis, " of ", x.shape(), " is empty");
  const auto values = as_tensor(x);
  const auto order = values_of(argsort(x, axis));
  const auto at = [&](const auto& rank) { return element_at_rank(values, order, axis, rank); };
  const auto sizes = is_ragged ? cast<double>(lengths_of(x)) : full<double, Device>({1}, x.size(axis));
  const auto last = clamp_min(sizes - 1, 0).reshape(along(x.dim(), 0, sizes.numel()));
  auto rank = cast<double>(q).reshape(along(x.dim(), axis, q.numel())) * last;
  // PyTorch multiplies in x's dtype, where 0.3F * 10 is whole. It refuses the lines whose ranks that cannot hold.
  if (x.size(axis) <= 1 << 24) rank = cast<double>(cast<P>(rank));
  rank = where(isnan(at(last)), last, rank);  // NaN is sorted last
  const auto fixed = rank.detach();
  if (interpolation == QuantileInterpolation::lower) return cast<DtypeOf<X>>(at(floor(fixed)));
  if (interpolation == QuantileInterpolation::higher) return cast<DtypeOf<X>>(at(ceil(fixed)));
  if (interpolation == QuantileInterpolation::nearest) return cast<DtypeOf<X>>(at(round(fixed)));
  const auto below = at(floor(fixed));
  const auto step = at(ceil(fixed)) - below;
  if (interpolation == QuantileInterpolation::midpoint) return cast<DtypeOf<X>>(below + step / 2);
  return cast<DtypeOf<X>>(below + step * cast<P>(rank - floor(fixed)));
}

template <Operand X>
TensorOf<X> one_quantile(const X& x, double q, int axis, const QuantileOptions& options) {
  if constexpr (gate<op::CheckRange, DtypeOf<X>, DeviceOf<X>>()) {
    if (!(q >= 0 && q <= 1)) fail("quantile: q must be from 0 to 1, not ", q);
    const auto result = quantiles(x, full<Precise<DtypeOf<X>>, DeviceOf<X>>({1}, q), axis, options.interpolation);
    return options.keepdim ? result : result.squeeze(axis);
  }
  return {};
}

}  // namespace detail

/// The value below which the share `q` of the elements along `axis` lies; NaN if there is a NaN.
template <Operand X>
Like<X> quantile(const X& x, Real q, Axis axis, const QuantileOptions& options = {}) {
  detail::checked_axes("quantile", int{axis}, x.shape(), PaddedOperand<X>);
  return detail::rewrap<X>(detail::one_quantile(x, q, detail::wrap_axis("quantile", axis, x.shape()), options),
                           detail::lengths_of(x));
}

/// The same among the real frames of each utterance. An empty one gives 0.
template <PaddedOperand X>
TensorOf<X> quantile(const X& x, Real q, OverTime /*time*/, const QuantileOptions& options = {}) {
  return detail::one_quantile(x, q, 1, options);
}

/// For each element of `q`, which has at most one axis. That axis comes first in the result.
template <class T, class Device, Operand Q>
Tensor<T, Device> quantile(const Tensor<T, Device>& x, const Q& q, Axis axis, const QuantileOptions& options = {}) {
  if constexpr (gate<op::CheckRange, T, Device, Q>()) {
    if (q.dim() > 1) detail::fail<ShapeError>("quantile: q must have at most one axis, not ", q.shape());
    axis = detail::wrap_axis("quantile", axis, x.shape());
    const auto shares = detail::values_of(q).flatten();
    detail::check_range("quantile: element {} of q is not from 0 to 1", shares, 0, 1);
    auto result = detail::quantiles(x, cast<Precise<T>>(shares), axis, options.interpolation);
    if (q.dim() == 0) return options.keepdim ? result : result.squeeze(axis);
    result = result.unsqueeze(0).transpose(0, axis + 1);
    return options.keepdim ? result : result.squeeze(axis + 1);
  }
  return {};
}

/// Of all elements. `q` is a number or a tensor.
template <class T, class Device, class Q>
Tensor<T, Device> quantile(const Tensor<T, Device>& x, const Q& q, const QuantileOptions& options = {}) {
  const auto result = quantile(x.reshape({x.numel()}), q, 0, {.interpolation = options.interpolation});
  Shape shape = result.shape();
  for (int i = 0; options.keepdim && i < x.dim(); ++i) shape.push_back(1);
  return result.reshape(shape);
}

}  // namespace tensorlab
