// Norms of matrices.
#pragma once

#include <cmath>
#include <string_view>

#include "tensorlab/linalg/svd.hpp"
#include "tensorlab/ops/norm.hpp"

namespace tensorlab::linalg {

/// [..., m, n] -> [...]. `ord` is "fro" for the Frobenius norm, or "nuc" for the sum of the singular values.
template <class T, class Device>
Tensor<T, Device> matrix_norm(const Tensor<T, Device>& a, std::string_view ord = "fro") {
  if constexpr (gate<op::Svd, T, Device>()) {
    const char* const name = "linalg::matrix_norm";
    detail::matrices::check_matrices(name, a.shape());
    if (ord == "fro") return norm(a, 2, {-2, -1});
    if (ord != "nuc") detail::fail(name, ": the order \"", ord, "\" is neither \"fro\" nor \"nuc\"");
    return sum(detail::matrices::singular_values(name, a), -1);
  }
  return {};
}

/// For an `ord` of 2, the largest singular value. For 1 and INFINITY, the largest sum of magnitudes in a column and in
/// a row. Their negatives give the smallest.
template <class T, class Device, detail::Number N>
Tensor<T, Device> matrix_norm(const Tensor<T, Device>& a, N ord) {
  if constexpr (gate<op::Svd, T, Device>()) {
    const char* const name = "linalg::matrix_norm";
    detail::matrices::check_matrices(name, a.shape());
    const double kind = std::fabs(Real(ord));
    if (kind != 1 && kind != 2 && !std::isinf(kind)) {
      detail::fail(name, ": the order ", ord, " is none of 1, 2, INFINITY and their negatives");
    }
    const auto sizes = kind == 2 ? detail::matrices::singular_values(name, a) : norm(a, 1, kind == 1 ? -2 : -1);
    if (sizes.size(-1) == 0) return sum(sizes, -1);
    return ord > 0 ? amax(sizes, -1) : amin(sizes, -1);
  }
  return {};
}

}  // namespace tensorlab::linalg
