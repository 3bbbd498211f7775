// The singular value decomposition.
#pragma once

#include <algorithm>

#include "tensorlab/linalg/kernels/orthogonal.hpp"
#include "tensorlab/linalg/matrices.hpp"

namespace tensorlab {
namespace linalg {

struct SvdOptions {
  bool full_matrices = true;  ///< Make `u` and `vh` square. As in PyTorch, the further vectors pass on no gradient.
};

/// What `svd` gives for [..., m, n], where k is the smaller of m and n.
template <class T, class Device>
struct SvdResult {
  Tensor<T, Device> u;   ///< [..., m, k], or [..., m, m].
  Tensor<T, Device> s;   ///< [..., k], in descending order.
  Tensor<T, Device> vh;  ///< [..., k, n], or [..., n, n].
};

}  // namespace linalg

namespace detail::matrices {

/// Outside the graph. `job` is that of the kernel.
template <class T, class Device>
linalg::SvdResult<T, Device> decomposed(const char* op, const Tensor<T, Device>& a, char job) {
  check_matrices(op, a.shape());
  const std::int64_t m = a.size(-2), n = a.size(-1), k = std::min(m, n);
  const auto vectors = [&](std::int64_t all) { return job == 'A' ? all : job == 'S' ? k : 0; };
  const auto u = column_major<T, Device>(batch_of(a.shape(), {m, vectors(m)}));
  const auto s = allocate<T, Device>(batch_of(a.shape(), {k}));
  const auto vh = column_major<T, Device>(batch_of(a.shape(), {vectors(n), n}));
  if (k == 0 && job == 'A') {
    u.copy_(eye<T, Device>(m));
    vh.copy_(eye<T, Device>(n));
  }
  launch<op::Svd, T, Device>(op, column_major(a, a.shape()).output(), u.output(), s.data(), vh.output(), job);
  return {u, s, vh};
}

/// The gradient of u diag(s) vh, given that of u. That for vh is the same for the transpose.
template <class T, class Device>
Tensor<T, Device> left_vectors_gradient(const Tensor<T, Device>& all_grad, const Tensor<T, Device>& all_u,
                                        const Tensor<T, Device>& s, const Tensor<T, Device>& all_vh) {
  const std::int64_t k = s.size(-1);
  const auto grad = all_grad.slice(-1, 0, k), u = all_u.slice(-1, 0, k), row = s.unsqueeze(-2);
  const auto within = matmul(transposed(u), grad);
  auto result = matmul(u, skew_over_gaps(within, s * s) * row);
  if (u.size(-2) > k) {
    const auto outside = grad - matmul(u, within);
    result = result + where(outside == 0, 0, outside / row);
  }
  return matmul(result, all_vh.slice(-2, 0, k));
}

/// Each result has a gradient of its own, and they add up.
template <class T, class Device>
linalg::SvdResult<T, Device> differentiable_svd(const char* op, const Tensor<T, Device>& a, char job) {
  using Values = Tensor<T, Device>;
  const auto result = decomposed(op, a, job);
  const Saved u(op, result.u), s(op, result.s), vh(op, result.vh);
  const auto of_u = [=](const Values& grad) { return left_vectors_gradient(grad, *u, *s, *vh); };
  const auto of_s = [=](const Values& grad) {
    return matmul(u->slice(-1, 0, grad.size(-1)) * grad.unsqueeze(-2), vh->slice(-2, 0, grad.size(-1)));
  };
  const auto of_vh = [=](const Values& grad) {
    return transposed(left_vectors_gradient(transposed(grad), transposed(*vh), *s, transposed(*u)));
  };
  attach_gradient(op, result.u, of_u, a);
  attach_gradient(op, result.s, of_s, a);
  attach_gradient(op, result.vh, of_vh, a);
  return result;
}

template <class T, class Device>
Tensor<T, Device> singular_values(const char* op, const Tensor<T, Device>& a) {
  return differentiable_svd(op, a, needs_gradient(a) ? 'S' : 'N').s;
}

}  // namespace detail::matrices

namespace linalg {

/// a = u diag(s) vh. The sign of each pair of vectors depends on the LAPACK library, and their gradients are infinite
/// where two values are equal. A matrix that holds NaN or infinity throws LinAlgError.
template <class T, class Device>
[[nodiscard]] SvdResult<T, Device> svd(const Tensor<T, Device>& a, SvdOptions options = {}) {
  if constexpr (gate<op::Svd, T, Device>()) {
    return detail::matrices::differentiable_svd("linalg::svd", a, options.full_matrices ? 'A' : 'S');
  }
  return {};
}

/// Only the values of `svd`, which is faster. Their gradient is always finite.
template <class T, class Device>
Tensor<T, Device> svdvals(const Tensor<T, Device>& a) {
  if constexpr (gate<op::Svd, T, Device>()) return detail::matrices::singular_values("linalg::svdvals", a);
  return {};
}

}  // namespace linalg
}  // namespace tensorlab
