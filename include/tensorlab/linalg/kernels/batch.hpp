// How the kernels of linear algebra go through a batch of matrices, and report the first that fails.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include "tensorlab/base/registry.hpp"
#include "tensorlab/base/view.hpp"
#include "tensorlab/linalg/kernels/lapack.hpp"

namespace tensorlab {
namespace linalg {

/// A matrix is singular, not positive definite or not finite, or an iteration did not converge.
struct LinAlgError : Error {
  using Error::Error;
};

}  // namespace linalg

namespace detail::lapack {

/// The base of the tags. Their kernels take Views [..., rows, columns] of one batch, with each matrix in column-major
/// order and without gaps, and first the name of the function that the user called.
struct CpuOnly {
  static constexpr bool cpu_only = true;
};

struct RealKernel {
  using dtypes = Types<float, double>;
};

/// Matrix number `index` of the batch.
template <class T>
T* matrix_at(const View<T>& x, std::int64_t index) {
  T* data = x.data;
  for (int axis = x.shape.rank() - 3; data != nullptr && axis >= 0; --axis) {
    data += index % x.shape[axis] * x.strides[axis];
    index /= x.shape[axis];
  }
  return data;
}

inline std::string matrix_name(Shape shape, std::int64_t index) {
  if (shape.rank() == 2) return "the matrix";
  Shape place;
  for (int axis = shape.rank() - 3; axis >= 0; --axis) {
    place.insert(0, index % shape[axis]);
    index /= shape[axis];
  }
  return message("matrix ", place, " of the batch");
}

/// Calls `f(index, rows, columns)` for each matrix of `shape` that has elements. Threads share out a large batch, and
/// otherwise work together on each matrix. `f` gives a code that is 0 for success, and `explain(code)` what any other
/// says of the matrix. `depth` is about the number of operations for each element.
template <class F, class Explain>
void for_each_matrix(const char* op, const Shape& shape, std::int64_t depth, const F& f, const Explain& explain) {
  if (shape.numel() == 0) return;
  const int rows = checked_count(op, shape[-2]), columns = checked_count(op, shape[-1]);
  const std::int64_t count = shape.product(0, shape.rank() - 2), elements = shape[-2] * shape[-1];
  constexpr std::int64_t cost_of_call = 256, elements_for_threads = 256 * 256;
  const bool together = count < get_num_threads() && elements >= elements_for_threads;
  const int parts = together ? 1 : cpu::parts_for(count, cost_of_call + elements * depth);
  const auto codes = cpu::scratch<int>(count);
  {
    const ThreadLimit limit(parts > 1 ? 1 : get_num_threads());
    cpu::parallel_parts(parts, count, [&](int /*part*/, std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i) codes.data()[i] = f(i, rows, columns);
    });
  }
  for (std::int64_t i = 0; i < count; ++i) {
    if (codes.data()[i] != 0) fail<linalg::LinAlgError>(op, ": ", matrix_name(shape, i), ' ', explain(codes.data()[i]));
  }
}

/// For an `f` that cannot fail.
template <class F>
void for_each_matrix(const char* op, const Shape& shape, std::int64_t depth, const F& f) {
  const auto succeeding = [&](std::int64_t i, int rows, int columns) { return f(i, rows, columns), 0; };
  for_each_matrix(op, shape, depth, succeeding, [](int /*code*/) { return ""; });
}

}  // namespace detail::lapack
}  // namespace tensorlab
