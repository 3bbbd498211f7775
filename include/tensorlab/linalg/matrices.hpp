// The shapes and layouts that the functions of linear algebra share.
#pragma once

#include <utility>

#include "tensorlab/ops/diagonal.hpp"
#include "tensorlab/ops/matmul.hpp"
#include "tensorlab/ops/rearrange.hpp"

namespace tensorlab::detail::matrices {

inline void check_matrices(const char* op, const Shape& shape) {
  if (shape.rank() < 2) fail<ShapeError>(op, ": ", shape, " is not a matrix or a batch of them");
}

inline void check_square(const char* op, const Shape& shape) {
  if (shape.rank() < 2 || shape[-2] != shape[-1]) {
    fail<ShapeError>(op, ": ", shape, " is not a square matrix or a batch of them");
  }
}

/// The batch of `shape`, and then `sizes`.
inline Shape batch_of(Shape shape, const Shape& sizes = {}) {
  shape.erase(shape.rank() - 1);
  shape.erase(shape.rank() - 1);
  for (const std::int64_t size : sizes) shape.push_back(size);
  return shape;
}

/// `axis` of the right-hand sides `b` must match the rows of `a`.
inline void check_sides(const char* op, const Shape& a, const Shape& b, int axis) {
  if (b.rank() < -axis || b[axis] != a[-2]) {
    fail<ShapeError>(op, ": the matrices ", a, " and the right-hand sides ", b, " do not fit");
  }
}

/// The shape of the right-hand sides `b` of the matrices `a`, once their batches have been broadcast.
inline Shape broadcast_sides(const char* op, const Shape& a, const Shape& b) {
  Shape shape = broadcast_shapes(op, batch_of(a), batch_of(b));
  shape.push_back(b[-2]);
  shape.push_back(b[-1]);
  return shape;
}

/// PyTorch's rule: `b` is a vector, or has one for each matrix.
inline bool has_vector_sides(Shape a, const Shape& b) {
  a.erase(a.rank() - 1);
  return b.rank() == 1 || b == a;
}

template <class T, class Device>
Tensor<T, Device> transposed(const Tensor<T, Device>& x) {
  return x.transpose(-2, -1);
}

/// New matrices in the layout that the kernels take.
template <class T, class Device>
Tensor<T, Device> column_major(Shape shape) {
  std::swap(shape[-2], shape[-1]);
  return transposed(allocate<T, Device>(shape));
}

/// A copy of x in that layout, broadcast to `shape`, outside the graph.
template <class T, class Device>
Tensor<T, Device> column_major(const Tensor<T, Device>& x, const Shape& shape) {
  return column_major<T, Device>(shape).copy_(x.detach());
}

/// x as it is read for each matrix of `batch`.
template <class T, class Device>
View<const T> for_batch_of(const char* op, const Shape& batch, const Tensor<T, Device>& x) {
  return input_as(op, x, batch_of(batch, {x.size(-2), x.size(-1)}));
}

template <class T, class Device>
Tensor<T, Device> diagonals(const Tensor<T, Device>& x) {
  return diagonal(x, 0, -2, -1);
}

/// One number for each matrix, so that it broadcasts over that.
template <class T, class Device>
Tensor<T, Device> per_matrix(const Tensor<T, Device>& x) {
  return x.unsqueeze(-1).unsqueeze(-1);
}

/// (x - x^T) / (values[j] - values[i]), which is 0 on the diagonal. It turns the gradient of an orthogonal basis, as
/// seen in that basis, into that of the matrix which has the basis and these eigenvalues.
template <class T, class Device>
Tensor<T, Device> skew_over_gaps(const Tensor<T, Device>& x, const Tensor<T, Device>& values) {
  const auto skew = x - transposed(x);
  const auto gaps = values.unsqueeze(-2) - values.unsqueeze(-1);
  // Equal values do no harm where the loss does not depend on their vectors.
  return where(skew == 0, 0, skew / gaps);
}

}  // namespace tensorlab::detail::matrices
