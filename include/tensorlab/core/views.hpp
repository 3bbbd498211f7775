// Tensor's views and copies.
#pragma once

#include <algorithm>
#include <optional>

#include "tensorlab/core/view_node.hpp"

namespace tensorlab {
namespace detail {

inline Shape resolve_sizes(const Shape& from, const Shape& requested) {
  Shape sizes = requested;
  const auto unknown = static_cast<int>(std::find(sizes.begin(), sizes.end(), -1) - sizes.begin());
  if (unknown < sizes.rank()) sizes[unknown] = 1;
  const bool valid = std::all_of(sizes.begin(), sizes.end(), [](std::int64_t size) { return size >= 0; });
  const std::int64_t known = valid ? checked_bytes("reshape", sizes, 1) : 0;
  if (unknown < sizes.rank() && known > 0) sizes[unknown] = from.numel() / known;
  if (!valid || sizes.numel() != from.numel() || (unknown < sizes.rank() && known == 0)) {
    fail<ShapeError>("reshape: ", from, " has ", count_of(from.numel(), "element"), ", which do not fit ", requested);
  }
  return sizes;
}

/// Strides that give `sizes` without moving an element, if there are any.
inline std::optional<Shape> reshaped_strides(const Shape& shape, const Shape& strides, const Shape& sizes) {
  Shape result = contiguous_strides(sizes);
  if (shape.numel() == 0) return result;
  int old_axis = shape.rank();
  std::int64_t unused = 1;  // of the evenly spaced run of old axes taken so far
  std::int64_t step = 1;
  for (int axis = sizes.rank() - 1; axis >= 0; --axis) {
    while (unused % sizes[axis] != 0) {
      if (shape[--old_axis] == 1) continue;
      if (unused == 1) step = strides[old_axis];
      if (strides[old_axis] != step * unused) return std::nullopt;
      unused *= shape[old_axis];
    }
    result[axis] = step;
    step *= sizes[axis];
    unused /= sizes[axis];
  }
  return result;
}

[[gnu::noinline]] inline Shape reordered(const Shape& values, const Shape& sources) {
  Shape result = values;
  for (int axis = 0; axis < values.rank(); ++axis) result[axis] = values[static_cast<int>(sources[axis])];
  return result;
}

/// The gradient of an op that hands its input's values on unchanged.
inline constexpr auto pass_gradient = [](auto gradient) { return gradient; };

}  // namespace detail

template <class T, class Device>
Tensor<T, Device> Tensor<T, Device>::reshape(Shape sizes) const {
  sizes = detail::resolve_sizes(shape(), sizes);
  const auto steps = detail::reshaped_strides(shape(), strides(), sizes);
  Tensor result = steps ? detail::alias(*this, sizes, *steps)
                        : detail::alias(detail::packed(*this), sizes, detail::contiguous_strides(sizes));
  detail::attach_view("reshape", result, *this, [&, this](const detail::Region& from) {
    const auto moved = detail::reshaped_strides(this->shape(), from.strides, sizes);
    return moved ? std::optional(detail::Region{*moved, from.offset}) : std::nullopt;
  });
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
  axis = detail::wrap_axis("squeeze", axis, sizes);
  if (sizes[axis] == 1) sizes.erase(axis);
  return reshape(sizes);
}

template <class T, class Device>
Tensor<T, Device> Tensor<T, Device>::permute(const Shape& axes) const {
  Shape sources = axes;
  unsigned seen = 0;
  for (int axis = 0; axes.rank() == dim() && axis < dim(); ++axis) {
    sources[axis] = detail::wrap_axis("permute", axes[axis], shape());
    seen |= 1U << sources[axis];
  }
  if (axes.rank() != dim() || seen + 1 != 1U << dim()) {
    detail::fail<ShapeError>("permute: ", axes, " does not name each axis of ", shape(), " once");
  }
  Tensor result = detail::alias(*this, detail::reordered(shape(), sources), detail::reordered(strides(), sources));
  detail::attach_view("permute", result, *this, [&](const detail::Region& from) {
    return detail::Region{detail::reordered(from.strides, sources), from.offset};
  });
  return result;
}

template <class T, class Device>
Tensor<T, Device> Tensor<T, Device>::transpose(Axis a, Axis b) const {
  Shape axes;
  for (int axis = 0; axis < dim(); ++axis) axes.push_back(axis);
  std::swap(axes[detail::wrap_axis("transpose", a, shape())], axes[detail::wrap_axis("transpose", b, shape())]);
  return permute(axes);
}

template <class T, class Device>
Tensor<T, Device> Tensor<T, Device>::slice(Axis axis, Integer start, Integer stop, Integer step) const {
  axis = detail::wrap_axis("slice", axis, shape());
  if (step < 1) detail::fail<ShapeError>("slice: the step must be positive, but is ", step);
  const std::int64_t extent = shape()[axis];
  start = std::clamp<std::int64_t>(start + (start < 0 ? extent : 0), 0, extent);
  stop = std::clamp<std::int64_t>(stop + (stop < 0 ? extent : 0), start, extent);
  step = std::min<std::int64_t>(step, extent + 1);
  Shape sizes = shape();
  sizes[axis] = detail::ceil_div(stop - start, step);
  const auto place = [&](detail::Region region) {
    if (sizes.numel() > 0) region.offset += start * region.strides[axis];
    region.strides[axis] *= step;
    return region;
  };
  const detail::Region region = place({strides()});
  Tensor result = detail::alias(*this, sizes, region.strides, region.offset);
  detail::attach_view("slice", result, *this, place);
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
  return result;
}

template <class T, class Device>
Tensor<T, Device> Tensor<T, Device>::clone() const {
  Tensor result = detail::copied(*this, detail::dense_strides(*this));
  attach_gradient("clone", result, detail::pass_gradient, *this);
  return result;
}

}  // namespace tensorlab
