// Sliding windows along one axis.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tensorlab/ops/remainder.hpp"

namespace tensorlab {
namespace detail {

struct SlidingWindows {
  Shape whole;
  int axis;
  std::int64_t size, step;

  [[nodiscard]] std::int64_t count() const { return whole[axis] < size ? 0 : (whole[axis] - size) / step + 1; }

  bool operator()(Region& region) const {
    region.strides.push_back(region.strides[axis]);
    if (count() > 1) region.strides[axis] *= step;
    return true;
  }
};

template <class T, class Device>
Tensor<T, Device> add_windows(const Tensor<T, Device>& windows, const SlidingWindows& rule);

template <class T, class Device>
Tensor<T, Device> view_windows(const Tensor<T, Device>& x, const SlidingWindows& rule) {
  Shape sizes = x.shape();
  sizes[rule.axis] = rule.count();
  sizes.push_back(rule.size);
  checked_bytes("unfold", sizes, sizeof(T));
  Region region{x.strides()};
  rule(region);
  auto result = alias(x, sizes, region.strides);
  if (rule.step >= rule.size || rule.count() <= 1) {
    attach_view("unfold", result, x, rule);
  } else if constexpr (is_differentiable<T>) {
    const auto map = [rule](const Tensor<T, Device>& values, Direction direction) {
      if (direction == Direction::forward) return view_windows(values, rule);
      return cast<T>(add_windows(cast<Precise<T>>(values), rule));
    };
    attach_gradient("unfold", result, LinearMap{map}, x);
  }
  return result;
}

/// The transpose of `view_windows`: each element is the sum of its places in all windows.
template <class T, class Device>
Tensor<T, Device> add_windows(const Tensor<T, Device>& windows, const SlidingWindows& rule) {
  auto total = filled<T, Device>(rule.whole, T(0));
  const auto places = view_windows(total, rule), terms = windows.detach();
  // Windows that are this many apart share no element, so they can be added at once.
  const std::int64_t apart = std::min(ceil_div(rule.size, rule.step), rule.count());
  for (std::int64_t first = 0; first < apart; ++first) {
    add_into<Device>(places.slice(rule.axis, first, to_end, apart).output(),
                     terms.slice(rule.axis, first, to_end, apart).input());
  }
  return total;
}

}  // namespace detail

/// A view of the windows of `size` elements that start `step` apart along `axis`. That axis then counts the windows,
/// and a new last axis runs through each. Writing to windows that overlap throws. Over the time of a Padded the result
/// is a copy, and each utterance has the windows that fit into it.
template <Operand X>
Like<X> unfold(const X& x, Axis axis, Integer size, Integer step) {
  const int along = detail::working_axis("unfold", axis, x.shape(), PaddedOperand<X>);
  const bool over_frames = PaddedOperand<X> && along == 1;
  if (step < 1) detail::fail<ShapeError>("unfold: the step must be positive, but is ", step);
  if (size < 0 || (size > x.size(along) && !over_frames)) {
    detail::fail<ShapeError>("unfold: a window of size ", size, " does not fit axis ", axis, " of ", x.shape());
  }
  const detail::SlidingWindows rule{x.shape(), along, size, step};
  if constexpr (PaddedOperand<X>) {
    if (over_frames) {
      const auto spare = cast<std::int64_t>(x.lengths()) - rule.size;
      return {detail::view_windows(x.values(), rule), clamp_min(floor_divide(spare, rule.step) + 1, 0)};
    }
  }
  return detail::rewrap<X>(detail::view_windows(detail::values_of(x), rule), detail::lengths_of(x));
}

}  // namespace tensorlab
