// The kernels of the decompositions that have orthogonal factors.
#pragma once

#include <algorithm>
#include <cmath>

#include "tensorlab/linalg/kernels/batch.hpp"

namespace tensorlab {
namespace op {

struct Qr : detail::lapack::CpuOnly {};
struct Svd : detail::lapack::CpuOnly {};
struct Eigh : detail::lapack::CpuOnly {};

}  // namespace op

namespace detail::lapack {

/// An iteration is not even started on such a matrix, since some never end.
inline constexpr int not_finite = -1;

template <class T>
bool all_finite(const T* values, std::int64_t count) {
  return std::all_of(values, values + count, [](T value) { return std::isfinite(value); });
}

inline const char* iteration_failure(int code) {
  return code == not_finite ? "holds NaN or infinity" : "is so ill-conditioned that the iteration did not converge";
}

}  // namespace detail::lapack

template <>
struct Kernel<op::Qr, backend::Cpu> : detail::lapack::RealKernel {
  /// Overwrites `a`. `q` may have no columns, and `r` must hold zeros.
  template <class T>
  static void run(CpuContext& context, const char* op, const View<T>& a, const View<T>& q, const View<T>& r) {
    using namespace detail::lapack;
    for_each_matrix(op, a.shape, 4 * std::min(a.shape[-2], a.shape[-1]), [&](std::int64_t i, int m, int n) {
      const int k = std::min(m, n), columns = static_cast<int>(q.shape[-1]);
      const auto scales = context.scratch<T>(k);
      T* const matrix = matrix_at(a, i);
      int info = 0;
      with_workspace<T>(op, [&](T* work, int size) { geqrf(m, n, matrix, m, scales.data(), work, size, info); });
      T* const triangle = matrix_at(r, i);
      for (std::int64_t j = 0; j < n; ++j) {
        std::copy_n(matrix + j * m, std::min<std::int64_t>(j + 1, k), triangle + j * r.shape[-2]);
      }
      if (columns == 0) return;
      T* const basis = matrix_at(q, i);
      std::copy_n(matrix, std::int64_t{m} * k, basis);
      with_workspace<T>(op,
                        [&](T* work, int size) { orgqr(m, columns, k, basis, m, scales.data(), work, size, info); });
    });
  }
};

template <>
struct Kernel<op::Svd, backend::Cpu> : detail::lapack::RealKernel {
  /// Overwrites `a`. `job` is LAPACK's: 'A' for all vectors, 'S' for as many as there are values, and 'N' for none.
  template <class T>
  static void run(CpuContext& context, const char* op, const View<T>& a, const View<T>& u, T* values, const View<T>& vh,
                  char job) {
    using namespace detail::lapack;
    const std::int64_t k = std::min(a.shape[-2], a.shape[-1]);
    // LAPACK's own count of its workspace would overflow.
    if (job != 'N') checked_count(op, 5.0 * k * k + 8.0 * k);
    const auto decompose = [&](std::int64_t i, int m, int n) {
      T* const matrix = matrix_at(a, i);
      if (!all_finite(matrix, std::int64_t{m} * n)) return not_finite;
      const auto integers = context.scratch<int>(8 * k);
      int info = 0;
      with_workspace<T>(op, [&](T* work, int size) {
        gesdd(job, m, n, matrix, m, values + i * k, matrix_at(u, i), m, matrix_at(vh, i),
              std::max(static_cast<int>(vh.shape[-2]), 1), work, size, integers.data(), info);
      });
      return info;
    };
    for_each_matrix(op, a.shape, 32 * k, decompose, iteration_failure);
  }
};

template <>
struct Kernel<op::Eigh, backend::Cpu> : detail::lapack::RealKernel {
  /// Reads the lower triangle of `a`, and overwrites it, with the eigenvectors if they are wanted.
  template <class T>
  static void run(CpuContext& context, const char* op, const View<T>& a, T* values, bool wants_vectors) {
    using namespace detail::lapack;
    const std::int64_t order = a.shape[-1];
    if (wants_vectors) checked_count(op, 2.0 * order * order + 8.0 * order);
    const auto decompose = [&](std::int64_t i, int n, int /*columns*/) {
      T* const matrix = matrix_at(a, i);
      for (std::int64_t j = 0; j < n; ++j) {
        if (!all_finite(matrix + j * n + j, n - j)) return not_finite;
      }
      const int integer_count = 3 + 5 * n;
      const auto integers = context.scratch<int>(integer_count);
      int info = 0;
      with_workspace<T>(op, [&](T* work, int size) {
        syevd(wants_vectors ? 'V' : 'N', 'L', n, matrix, n, values + i * n, work, size, integers.data(), integer_count,
              info);
      });
      return info;
    };
    for_each_matrix(op, a.shape, 16 * order, decompose, iteration_failure);
  }
};

}  // namespace tensorlab
