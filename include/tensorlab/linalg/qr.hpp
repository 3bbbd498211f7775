// The QR decomposition.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tensorlab/linalg/kernels/orthogonal.hpp"
#include "tensorlab/linalg/solve.hpp"

namespace tensorlab {
namespace linalg {

/// Whether `qr` gives as many columns of q as the matrix needs, a square q, or only r.
enum class QrMode : std::uint8_t { reduced, complete, r };

struct QrOptions {
  QrMode mode = QrMode::reduced;
};

/// What `qr` gives for [..., m, n], where k is the smaller of m and n, or m for QrMode::complete.
template <class T, class Device>
struct QrResult {
  Tensor<T, Device> q;  ///< [..., m, k], with orthonormal columns. It is undefined for QrMode::r.
  Tensor<T, Device> r;  ///< [..., k, n], upper triangular.
};

}  // namespace linalg

namespace detail::matrices {

/// The gradient of q r, given that of q if `for_q`, and else that of r.
template <class T, class Device>
Tensor<T, Device> qr_gradient(const Tensor<T, Device>& grad, bool for_q, const Tensor<T, Device>& q,
                              const Tensor<T, Device>& r) {
  const std::int64_t m = q.size(-2), k = r.size(-2), n = r.size(-1);
  if (k > n) fail("linalg::qr: QrMode::complete has no gradient for a matrix with more rows than columns");
  // q^T dq is skew and dr r^-1 is upper triangular, so the part below the diagonal tells them apart.
  const auto mixed = for_q ? matmul(transposed(q), grad) : -matmul(grad, transposed(r));
  auto turned = matmul(q, tril(mixed - transposed(mixed)));
  if (for_q && m > k) turned = turned + grad - matmul(q, mixed);
  const auto result = pad(transposed(solve_triangle(r.slice(-1, 0, k), transposed(turned), true)), {0, n - k});
  return for_q ? result : result + matmul(q, grad);
}

}  // namespace detail::matrices

namespace linalg {

/// a = q r. The gradient needs the first min(m, n) columns of `a` to be independent.
template <class T, class Device>
[[nodiscard]] QrResult<T, Device> qr(const Tensor<T, Device>& a, QrOptions options = {}) {
  using namespace detail::matrices;
  using Values = Tensor<T, Device>;
  if constexpr (gate<op::Qr, T, Device>()) {
    const char* const name = "linalg::qr";
    check_matrices(name, a.shape());
    const std::int64_t m = a.size(-2), n = a.size(-1), k = options.mode == QrMode::complete ? m : std::min(m, n);
    const bool needs_q = options.mode != QrMode::r || needs_gradient(a);
    const Values q = column_major<T, Device>(batch_of(a.shape(), {m, needs_q ? k : 0}));
    const Values r = column_major<T, Device>(batch_of(a.shape(), {k, n})).zero_();
    if (n == 0) q.copy_(eye<T, Device>(m, q.size(-1)));
    launch<op::Qr, T, Device>(name, column_major(a, a.shape()).output(), q.output(), r.output());
    const auto backward = [basis = Saved(name, q), triangle = Saved(name, r)](bool for_q) {
      return [=](const Values& grad) { return qr_gradient(grad, for_q, *basis, *triangle); };
    };
    attach_gradient(name, q, backward(true), a);
    attach_gradient(name, r, backward(false), a);
    return {options.mode == QrMode::r ? Values() : q, r};
  }
  return {};
}

}  // namespace linalg
}  // namespace tensorlab
