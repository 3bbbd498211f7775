// Determinants.
#pragma once

#include "tensorlab/linalg/solve.hpp"
#include "tensorlab/linalg/svd.hpp"
#include "tensorlab/ops/math.hpp"
#include "tensorlab/ops/prod.hpp"

namespace tensorlab {
namespace detail::matrices {

template <class T, class Device>
Tensor<T, Device> determinant(const Factorised<T, Device>& lu) {
  return lu.signs * prod(diagonals(lu.factors), -1);
}

/// The matrix of cofactors, by a way that needs no inverse.
template <class T, class Device>
Tensor<T, Device> cofactors(const Tensor<T, Device>& a) {
  const auto [u, s, vh] = decomposed("linalg::det", a, 'S');
  const auto others = prod(where(eye<bool, Device>(a.size(-1)), 1, s.unsqueeze(-2)), -1);
  const auto orientation = sign(determinant(Factorised<T, Device>("linalg::det", matmul(u, vh), false)));
  return matmul(u * others.unsqueeze(-2), vh) * per_matrix(orientation);
}

}  // namespace detail::matrices

namespace linalg {

/// The determinant of `a` [..., n, n]. Its gradient is right for singular matrices too.
template <class T, class Device>
Tensor<T, Device> det(const Tensor<T, Device>& a) {
  using namespace detail::matrices;
  if constexpr (gate<op::Lu, T, Device>()) {
    const Factorised<T, Device> lu("linalg::det", a, false);
    auto result = determinant(lu);
    const auto backward = [lu, saved = Saved(lu.op, a)](const Tensor<T, Device>& grad) {
      const auto value = per_matrix(determinant(lu));
      auto slope = value * transposed(lu.inverse());
      if constexpr (!is_meta<Device>) {
        const auto singular = value == 0;
        if (any(singular).item()) slope = where(singular, cofactors(where(singular, *saved, 0)), slope);
      }
      return per_matrix(grad) * slope;
    };
    attach_gradient(lu.op, result, backward, a);
    return result;
  }
  return {};
}

/// What `slogdet` gives. For a singular matrix, they are 0 and -inf.
template <class T, class Device>
struct SlogdetResult {
  Tensor<T, Device> sign;
  Tensor<T, Device> logabsdet;
};

/// The sign of the determinant and the logarithm of its magnitude, which does not overflow as that does.
template <class T, class Device>
[[nodiscard]] SlogdetResult<T, Device> slogdet(const Tensor<T, Device>& a) {
  using namespace detail::matrices;
  if constexpr (gate<op::Lu, T, Device>()) {
    const Factorised<T, Device> lu("linalg::slogdet", a, false);
    const auto pivots = diagonals(lu.factors);
    const auto logarithm = sum(log(abs(pivots)), -1);
    const auto backward = [lu](const Tensor<T, Device>& grad) { return per_matrix(grad) * transposed(lu.inverse()); };
    attach_gradient(lu.op, logarithm, backward, a);
    return {lu.signs * prod(sign(pivots), -1), logarithm};
  }
  return {};
}

}  // namespace linalg
}  // namespace tensorlab
