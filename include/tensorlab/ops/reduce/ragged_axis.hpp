// The geometry that reductions, scans and softmax share.
#pragma once

#include <cstdint>

#include "tensorlab/base/view.hpp"

namespace tensorlab {
namespace detail {

/// A contiguous [outer, size, inner] block of which, with `lengths`, only a part is real.
struct RaggedAxis : AlongAxis {
  const std::int32_t* lengths = nullptr;
  /// 0 if the middle axis is time. Otherwise `outer` is [batch, time, rows_per_frame].
  std::int64_t rows_per_frame = 0;
  std::int64_t time = 0;

  /// How many positions of the middle axis are real in slice `o`.
  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t length(std::int64_t o) const {
    if (lengths == nullptr) return size;
    if (rows_per_frame == 0) return lengths[o];
    const std::int64_t frame = o / rows_per_frame;
    return frame % time < lengths[frame / time] ? size : 0;
  }
};

/// The axes from `first` up to, but without, `last` as the middle one. With lengths they are time alone, or follow it.
inline RaggedAxis ragged_axis(const Shape& shape, int first, int last, const std::int32_t* lengths) {
  if (shape.empty()) return {{1, 1, 1}};
  RaggedAxis axis{{shape.product(0, first), shape.product(first, last), shape.product(last, shape.rank())}, lengths};
  if (first >= 2) {
    axis.rows_per_frame = shape.product(2, first);
    axis.time = shape[1];
  }
  return axis;
}

/// `axis` from the start, for an op that works along it: any axis of a Tensor, any but the batch of a Padded.
inline int working_axis(const char* op, int axis, const Shape& shape, bool padded) {
  const int wrapped = wrap_axis(op, axis, shape);
  if (padded && wrapped == 0) {
    fail<ShapeError>(op, ": axis ", axis, " of the Padded ", shape, " is its batch; use values()");
  }
  return wrapped;
}

/// The same for an op that keeps the shape and reads it only through `ragged_axis`, and so also takes a scalar.
inline int line_axis(const char* op, int axis, const Shape& shape, bool padded) {
  return is_scalar_axis(axis, shape) ? 0 : working_axis(op, axis, shape, padded);
}

}  // namespace detail
}  // namespace tensorlab
