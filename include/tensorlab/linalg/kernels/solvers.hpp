// The kernels that factorise a matrix into triangles, and solve with them.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tensorlab/linalg/kernels/batch.hpp"

namespace tensorlab {
namespace op {

struct Lu : detail::lapack::CpuOnly {};
struct Cholesky : detail::lapack::CpuOnly {};
struct SolveTriangular : detail::lapack::CpuOnly {};

}  // namespace op

template <>
struct Kernel<op::Lu, backend::Cpu> : detail::lapack::RealKernel {
  /// Turns `a` into its factors. `pivots` is [..., n, 1], and `signs` gets those of their permutations.
  template <class T>
  static void run(CpuContext& /*context*/, const char* op, const View<T>& a, const View<int>& pivots, T* signs,
                  bool must_be_regular) {
    using namespace detail::lapack;
    const auto factorise = [&](std::int64_t i, int n, int /*columns*/) {
      T* const matrix = matrix_at(a, i);
      T* const end = matrix + std::int64_t{n} * n;
      int* const rows = matrix_at(pivots, i);
      int info = 0;
      // Libraries differ in the pivot that they choose beside a NaN, and some then call the matrix singular.
      if (std::count_if(matrix, end, [](T value) { return std::isnan(value); }) > 0) {
        std::fill(matrix, end, std::numeric_limits<T>::quiet_NaN());
        std::iota(rows, rows + n, 1);
      } else {
        getrf(n, n, matrix, n, rows, info);
      }
      for (int row = 0; row < n; ++row) signs[i] *= rows[row] == row + 1 ? 1 : -1;
      return must_be_regular ? info : 0;
    };
    for_each_matrix(op, a.shape, a.shape[-1], factorise, [](int /*info*/) { return "is singular"; });
  }

  /// Turns `b` into the solution for the factorised matrix, or for its transpose.
  template <class T>
  static void run(CpuContext& /*context*/, const char* op, const View<const T>& factors, const View<const int>& pivots,
                  const View<T>& b, bool transposed) {
    using namespace detail::lapack;
    for_each_matrix(op, b.shape, b.shape[-2], [&](std::int64_t i, int n, int columns) {
      int info = 0;
      getrs(transposed ? 'T' : 'N', n, columns, matrix_at(factors, i), n, matrix_at(pivots, i), matrix_at(b, i), n,
            info);
    });
  }
};

template <>
struct Kernel<op::Cholesky, backend::Cpu> : detail::lapack::RealKernel {
  /// Turns the lower triangle of `a` into the factor, and the rest into zeros.
  template <class T>
  static void run(CpuContext& /*context*/, const char* op, const View<T>& a) {
    using namespace detail::lapack;
    const auto factorise = [&](std::int64_t i, int n, int /*columns*/) {
      T* column = matrix_at(a, i);
      int info = 0;
      potrf('L', n, column, n, info);
      for (int j = 0; j < (info > 0 ? info : n); ++j, column += n) {
        if (std::isnan(column[j])) return j + 1;  // OpenBLAS does not look
        std::fill_n(column, j, T(0));
      }
      return info;
    };
    for_each_matrix(op, a.shape, a.shape[-1], factorise, [](int order) {
      return detail::message("is not positive definite: its leading minor of order ", order, " is not positive");
    });
  }
};

template <>
struct Kernel<op::SolveTriangular, backend::Cpu> : detail::lapack::RealKernel {
  /// Turns `b` into the solution.
  template <class T>
  static void run(CpuContext& /*context*/, const char* op, const View<const T>& a, const View<T>& b, bool upper,
                  bool unitriangular) {
    using namespace detail::lapack;
    for_each_matrix(op, b.shape, b.shape[-2], [&](std::int64_t i, int n, int columns) {
      trsm('L', upper ? 'U' : 'L', 'N', unitriangular ? 'U' : 'N', n, columns, T(1), matrix_at(a, i), n,
           matrix_at(b, i), n);
    });
  }
};

}  // namespace tensorlab
