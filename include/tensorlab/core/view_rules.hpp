// The sizes and strides of views. They depend on no dtype and no device, and so are compiled once.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/core/allocate.hpp"

namespace tensorlab::detail {

/// Where a view's elements would lie if the tensor that it shows were contiguous.
struct Region {
  Shape strides;
  std::int64_t offset = 0;
};

Shape resolve_sizes(const Shape& from, const Shape& requested);

/// Strides that give `sizes` without moving an element, if there are any.
std::optional<Shape> reshaped_strides(const Shape& shape, const Shape& strides, const Shape& sizes);

[[gnu::noinline]] inline Shape reordered(const Shape& values, const Shape& sources) {
  Shape result = values;
  for (int axis = 0; axis < values.rank(); ++axis) result[axis] = values[static_cast<int>(sources[axis])];
  return result;
}

/// `axes` counted from the start. Throws unless they name each axis of `shape` once.
Shape permutation(const Shape& axes, const Shape& shape);

/// Outside the graph.
[[gnu::noinline]] inline Handle permuted_alias(const Handle& x, const Shape& sources) {
  return x.alias(reordered(x->shape, sources), reordered(x->strides, sources), 0);
}

/// Outside the graph. It copies only if no strides can give `sizes`, which have no -1.
template <class T, class Device>
[[gnu::noinline]] Tensor<T, Device> reshaped_alias(const Tensor<T, Device>& x, const Shape& sizes) {
  const auto steps = reshaped_strides(x.shape(), x.strides(), sizes);
  return steps ? alias(x, sizes, *steps) : alias(packed(x), sizes, contiguous_strides(sizes));
}

// Each of these turns the region of a tensor into that of its view, or gives false if no strides can.

struct ReshapeRule {
  const Shape& from;
  const Shape& to;

  bool operator()(Region& region) const {
    const auto moved = reshaped_strides(from, region.strides, to);
    if (moved) region.strides = *moved;
    return moved.has_value();
  }
};

struct PermuteRule {
  const Shape& sources;

  bool operator()(Region& region) const {
    region.strides = reordered(region.strides, sources);
    return true;
  }
};

class SliceRule {
 public:
  [[gnu::noinline]] SliceRule(const Shape& shape, int axis, std::int64_t start, std::int64_t stop, std::int64_t step)
      : sizes_(shape), axis_(wrap_axis("slice", axis, shape)) {
    if (step < 1) fail<ShapeError>("slice: the step must be positive, but is ", step);
    const std::int64_t extent = shape[axis_];
    start_ = std::clamp<std::int64_t>(start + (start < 0 ? extent : 0), 0, extent);
    stop = std::clamp<std::int64_t>(stop + (stop < 0 ? extent : 0), start_, extent);
    step_ = std::min<std::int64_t>(step, extent + 1);
    sizes_[axis_] = ceil_div(stop - start_, step_);
  }

  bool operator()(Region& region) const {
    if (sizes_.numel() > 0) region.offset += start_ * region.strides[axis_];
    region.strides[axis_] *= step_;
    return true;
  }

  /// The slice of x, outside the graph.
  [[nodiscard, gnu::noinline]] Handle of(const Handle& x) const {
    Region region{x->strides};
    (*this)(region);
    return x.alias(sizes_, region.strides, region.offset);
  }

 private:
  Shape sizes_;
  int axis_;
  std::int64_t start_ = 0, step_ = 1;
};

#if !defined(TENSORLAB_PREBUILT)
[[gnu::noinline]] TENSORLAB_COMPILED Shape resolve_sizes(const Shape& from, const Shape& requested) {
  Shape sizes = requested;
  int unknown = 0;
  while (unknown < sizes.rank() && sizes[unknown] != -1) ++unknown;
  if (unknown < sizes.rank()) sizes[unknown] = 1;
  bool valid = true;
  for (const std::int64_t size : sizes) valid = valid && size >= 0;
  const std::int64_t known = valid ? checked_bytes("reshape", sizes, 1) : 0;
  if (unknown < sizes.rank() && known > 0) sizes[unknown] = from.numel() / known;
  if (!valid || sizes.numel() != from.numel() || (unknown < sizes.rank() && known == 0)) {
    fail<ShapeError>("reshape: ", from, " has ", count_of(from.numel(), "element"), ", which do not fit ", requested);
  }
  return sizes;
}

[[gnu::noinline]] TENSORLAB_COMPILED std::optional<Shape> reshaped_strides(const Shape& shape, const Shape& strides,
                                                                           const Shape& sizes) {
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

[[gnu::noinline]] TENSORLAB_COMPILED Shape permutation(const Shape& axes, const Shape& shape) {
  Shape sources = axes;
  unsigned seen = 0;
  for (int axis = 0; axes.rank() == shape.rank() && axis < shape.rank(); ++axis) {
    sources[axis] = wrap_axis("permute", axes[axis], shape);
    seen |= 1U << sources[axis];
  }
  if (axes.rank() != shape.rank() || seen + 1 != 1U << shape.rank()) {
    fail<ShapeError>("permute: ", axes, " does not name each axis of ", shape, " once");
  }
  return sources;
}
#endif

}  // namespace tensorlab::detail
