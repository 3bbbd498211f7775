// Eigenvalues and eigenvectors of symmetric matrices.
#pragma once

#include "tensorlab/linalg/kernels/orthogonal.hpp"
#include "tensorlab/linalg/matrices.hpp"

namespace tensorlab {
namespace linalg {

struct EighOptions {
  bool upper = false;  ///< Read the upper triangle, as PyTorch's UPLO="U" does, and not the lower.
};

/// What `eigh` gives.
template <class T, class Device>
struct EighResult {
  Tensor<T, Device> eigenvalues;   ///< [..., n], in ascending order.
  Tensor<T, Device> eigenvectors;  ///< [..., n, n], with one in each column.
};

}  // namespace linalg

namespace detail::matrices {

template <class T, class Device>
linalg::EighResult<T, Device> symmetric_eigen(const char* op, const Tensor<T, Device>& a, bool upper,
                                              bool wants_vectors) {
  using Values = Tensor<T, Device>;
  check_square(op, a.shape());
  const Values vectors = column_major(upper ? transposed(a) : a, a.shape());
  const Values values = allocate<T, Device>(batch_of(a.shape(), {a.size(-1)}));
  launch<op::Eigh, T, Device>(op, vectors.output(), values.data(), wants_vectors);
  const Saved basis(op, vectors), spectrum(op, values);
  const auto of_values = [=](const Values& grad) { return matmul(*basis * grad.unsqueeze(-2), transposed(*basis)); };
  const auto of_vectors = [=](const Values& grad) {
    const Values within = skew_over_gaps(matmul(transposed(*basis), grad), *spectrum) * 0.5;
    return matmul(*basis, matmul(within, transposed(*basis)));
  };
  attach_gradient(op, values, of_values, a);
  attach_gradient(op, vectors, of_vectors, a);
  return {values, vectors};
}

}  // namespace detail::matrices

namespace linalg {

/// a = V diag(eigenvalues) V^T, for a symmetric `a` [..., n, n], of which one triangle is read. The gradient is
/// symmetric. The sign of each vector depends on the LAPACK library, and their gradients are infinite where two values
/// are equal. A triangle that holds NaN or infinity throws LinAlgError.
template <class T, class Device>
[[nodiscard]] EighResult<T, Device> eigh(const Tensor<T, Device>& a, EighOptions options = {}) {
  if constexpr (gate<op::Eigh, T, Device>()) {
    return detail::matrices::symmetric_eigen("linalg::eigh", a, options.upper, true);
  }
  return {};
}

/// Only the values of `eigh`, which is faster. Their gradient is always finite.
template <class T, class Device>
Tensor<T, Device> eigvalsh(const Tensor<T, Device>& a, EighOptions options = {}) {
  if constexpr (gate<op::Eigh, T, Device>()) {
    return detail::matrices::symmetric_eigen("linalg::eigvalsh", a, options.upper, needs_gradient(a)).eigenvalues;
  }
  return {};
}

}  // namespace linalg
}  // namespace tensorlab
