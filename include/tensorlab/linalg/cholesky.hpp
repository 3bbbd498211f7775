// The Cholesky decomposition.
#pragma once

#include "tensorlab/linalg/solve.hpp"

namespace tensorlab::linalg {

struct CholeskyOptions {
  bool upper = false;  ///< Read the upper triangle, and give the transpose of L.
};

/// The lower triangular L with L L^T = a, for a symmetric `a` [..., n, n], of which one triangle is read. The gradient
/// is symmetric. A matrix that is not positive definite throws LinAlgError.
template <class T, class Device>
Tensor<T, Device> cholesky(const Tensor<T, Device>& a, CholeskyOptions options = {}) {
  using namespace detail::matrices;
  if constexpr (gate<op::Cholesky, T, Device>()) {
    const char* const name = "linalg::cholesky";
    check_square(name, a.shape());
    if (options.upper) return transposed(cholesky(transposed(a)));
    auto lower = column_major(a, a.shape());
    launch<op::Cholesky, T, Device>(name, lower.output());
    const auto backward = [saved = Saved(name, lower)](const Tensor<T, Device>& grad) {
      const auto upper = transposed(*saved);
      const auto product = tril(matmul(upper, grad));
      const auto symmetric = (product + transposed(tril(product, -1))) * 0.5;
      return solve_triangle(upper, transposed(solve_triangle(upper, symmetric, true)), true);
    };
    attach_gradient(name, lower, backward, a);
    return lower;
  }
  return {};
}

}  // namespace tensorlab::linalg
