// The pseudoinverse, least squares and the rank.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>

#include "tensorlab/linalg/svd.hpp"
#include "tensorlab/ops/math.hpp"

namespace tensorlab {
namespace linalg {

/// A singular value counts as 0 unless it is above both `atol`, and `rtol` times the largest.
struct RankOptions {
  double atol = 0;
  /// By default, the dtype's epsilon times the larger side of the matrix, or 0 if `atol` is given.
  std::optional<double> rtol = std::nullopt;
};

/// What `lstsq` gives.
template <class T, class Device>
struct LstsqResult {
  Tensor<T, Device> solution;
  Tensor<std::int64_t, Device> rank;  ///< Of each matrix.
};

}  // namespace linalg

namespace detail::matrices {

/// Which of the singular values `s` of matrices of `shape` count.
template <class T, class Device>
Tensor<bool, Device> significant(const char* op, const Tensor<T, Device>& s, const Shape& shape,
                                 const linalg::RankOptions& options) {
  const double rounding = std::numeric_limits<T>::epsilon() * static_cast<double>(std::max(shape[-2], shape[-1]));
  const double rtol = options.rtol.value_or(options.atol > 0 ? 0 : rounding);
  if (!(rtol >= 0 && options.atol >= 0)) {
    fail(op, ": atol and rtol must be at least 0, but are ", options.atol, " and ", rtol);
  }
  return s > clamp_min(s.slice(-1, 0, 1) * rtol, options.atol);
}

/// The gradient of `a`, given that of its pseudoinverse p. No product is larger than `a`.
template <class T, class Device>
Tensor<T, Device> pseudoinverse_gradient(const Tensor<T, Device>& grad, const Tensor<T, Device>& a,
                                         const Tensor<T, Device>& p) {
  if (a.size(-2) < a.size(-1))
    return transposed(pseudoinverse_gradient(transposed(grad), transposed(a), transposed(p)));
  const auto mixed = matmul(grad, transposed(p));
  const auto columns = matmul(transposed(grad), matmul(p, transposed(p)));
  const auto rows = matmul(transposed(p), transposed(mixed));
  return columns - matmul(a, matmul(p, columns)) + rows - matmul(rows, matmul(p, a)) - matmul(transposed(p), mixed);
}

/// The pseudoinverse, as the solution for the identity. Unlike that of `svd`, its gradient is finite at equal values.
template <class T, class Device>
linalg::LstsqResult<T, Device> pseudoinverse(const char* op, const Tensor<T, Device>& a,
                                             const linalg::RankOptions& options) {
  const auto [u, s, vh] = decomposed(op, a, 'S');
  const auto counts = significant(op, s, a.shape(), options);
  const auto result = matmul(transposed(vh) * where(counts, reciprocal(s), 0).unsqueeze(-2), transposed(u));
  const auto backward = [input = Saved(op, a), output = Saved(op, result)](const Tensor<T, Device>& grad) {
    return pseudoinverse_gradient(grad, *input, *output);
  };
  attach_gradient(op, result, backward, a);
  return {result, sum(counts, -1)};
}

}  // namespace detail::matrices

namespace linalg {

/// The Moore-Penrose inverse: [..., m, n] -> [..., n, m]. A matrix that holds NaN or infinity throws LinAlgError.
template <class T, class Device>
Tensor<T, Device> pinv(const Tensor<T, Device>& a, const RankOptions& options = {}) {
  if constexpr (gate<op::Svd, T, Device>()) return detail::matrices::pseudoinverse("linalg::pinv", a, options).solution;
  return {};
}

/// The x that minimises the norm of a x - b, and of several the one with the least norm, for `a` [..., m, n] of any
/// rank. `b` is as for `solve`.
template <class T, class Device, class U, class OtherDevice>
[[nodiscard]] LstsqResult<T, Device> lstsq(const Tensor<T, Device>& a, const Tensor<U, OtherDevice>& b,
                                           const RankOptions& options = {}) {
  using namespace detail::matrices;
  if constexpr (gate<op::Svd, T, Device, Tensor<U, OtherDevice>>()) {
    check_matrices("linalg::lstsq", a.shape());
    const bool has_vectors = has_vector_sides(a.shape(), b.shape());
    check_sides("linalg::lstsq", a.shape(), b.shape(), has_vectors ? -1 : -2);
    const auto sides = has_vectors ? b.unsqueeze(-1) : b;
    broadcast_sides("linalg::lstsq", a.shape(), sides.shape());
    const auto [inverse, rank] = pseudoinverse("linalg::lstsq", a, options);
    const auto x = matmul(inverse, sides);
    return {has_vectors ? x.squeeze(-1) : x, rank};
  }
  return {};
}

/// How many singular values of each matrix count.
template <class T, class Device>
Tensor<std::int64_t, Device> matrix_rank(const Tensor<T, Device>& a, const RankOptions& options = {}) {
  using namespace detail::matrices;
  if constexpr (gate<op::Svd, T, Device>()) {
    const char* const name = "linalg::matrix_rank";
    return sum(significant(name, singular_values(name, a.detach()), a.shape(), options), -1);
  }
  return {};
}

}  // namespace linalg
}  // namespace tensorlab
