// Tensor's views and copies.
#pragma once

#include <utility>

#include "tensorlab/core/view_node.hpp"

namespace tensorlab {
namespace detail {

/// The gradient of an op that hands its input's values on unchanged.
inline constexpr auto pass_gradient = [](auto gradient) { return gradient; };

}  // namespace detail

template <class T, class Device>
Tensor<T, Device> Tensor<T, Device>::reshape(Shape sizes) const {
  sizes = detail::resolve_sizes(shape(), sizes);
  Tensor result = detail::reshaped_alias(*this, sizes);
  detail::attach_view("reshape", result, *this, detail::ReshapeRule{shape(), sizes});
  return result;
}

template <class T, class Device>
Tensor<T, Device> Tensor<T, Device>::flatten(Axis first, Axis last) const {
  if (dim() == 0) return reshape({1});
  const int begin = detail::wrap_axis("flatten", first, shape());
  const int end = detail::wrap_axis("flatten", last, shape()) + 1;
  if (begin >= end) detail::fail<ShapeError>("flatten: axis ", first, " comes after axis ", last, " of ", shape());
  Shape sizes = shape();
  sizes[begin] = sizes.product(begin, end);
  for (int axis = end - 1; axis > begin; --axis) sizes.erase(axis);
  return reshape(sizes);
}

template <class T, class Device>
Tensor<T, Device> Tensor<T, Device>::unsqueeze(Axis axis) const {
  Shape sizes = shape();
  sizes.insert(detail::wrap_axis("unsqueeze", axis, sizes, 1), 1);
  return reshape(sizes);
}

template <class T, class Device>
Tensor<T, Device> Tensor<T, Device>::squeeze(Axis axis) const {
  Shape sizes = shape();
  if (detail::is_scalar_axis(axis, sizes)) return reshape(sizes);
  axis = detail::wrap_axis("squeeze", axis, sizes);
  if (sizes[axis] == 1) sizes.erase(axis);
  return reshape(sizes);
}

template <class T, class Device>
Tensor<T, Device> Tensor<T, Device>::permute(const Shape& axes) const {
  const Shape sources = detail::permutation(axes, shape());
  Tensor result(detail::permuted_alias(handle_, sources));
  detail::attach_view("permute", result, *this, detail::PermuteRule{sources});
  return result;
}

template <class T, class Device>
Tensor<T, Device> Tensor<T, Device>::transpose(Axis a, Axis b) const {
  Shape axes;
  if (detail::is_scalar_axis(a, shape()) && detail::is_scalar_axis(b, shape())) return permute(axes);
  for (int axis = 0; axis < dim(); ++axis) axes.push_back(axis);
  std::swap(axes[detail::wrap_axis("transpose", a, shape())], axes[detail::wrap_axis("transpose", b, shape())]);
  return permute(axes);
}

template <class T, class Device>
Tensor<T, Device> Tensor<T, Device>::slice(Axis axis, Integer start, Integer stop, Integer step) const {
  const detail::SliceRule rule(shape(), axis, start, stop, step);
  Tensor result(rule.of(handle_));
  detail::attach_view("slice", result, *this, rule);
  return result;
}

template <class T, class Device>
Tensor<T, Device> Tensor<T, Device>::select(Axis axis, Integer index) const {
  const std::int64_t extent = shape()[detail::wrap_axis("select", axis, shape())];
  if (index < -extent || index >= extent) {
    detail::fail<ShapeError>("select: index ", index, " is out of range for axis ", axis, " of ", shape());
  }
  if (index < 0) index = index + extent;
  return slice(axis, index, index + 1).squeeze(axis);
}

template <class T, class Device>
Tensor<T, Device> Tensor<T, Device>::contiguous() const {
  if (is_contiguous()) return *this;
  Tensor result = detail::packed(*this);
  attach_gradient("contiguous", result, detail::pass_gradient, *this);
  detail::set_second_order(result.handle(), detail::SecondOrder::symmetric);
  return result;
}

template <class T, class Device>
Tensor<T, Device> Tensor<T, Device>::clone() const {
  Tensor result = detail::copied(*this, detail::dense_strides(*this));
  attach_gradient("clone", result, detail::pass_gradient, *this);
  detail::set_second_order(result.handle(), detail::SecondOrder::symmetric);
  return result;
}

}  // namespace tensorlab
