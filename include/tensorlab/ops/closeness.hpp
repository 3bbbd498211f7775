// Whether tensors are equal, exactly or within a tolerance.
#pragma once

#include <type_traits>

#include "tensorlab/ops/compare.hpp"
#include "tensorlab/ops/math.hpp"

namespace tensorlab {

struct CloseOptions {
  double rtol = 1e-5;
  double atol = 1e-8;
  bool equal_nan = false;  ///< Whether NaN is close to NaN.
};

namespace detail {

template <Operand A, Operand B>
MaskResult<A, B> close_elements(const char* op, const A& a, const B& b, const CloseOptions& options) {
  using T = DtypeOf<A>;
  if constexpr (gate<op::Compare, T, DeviceOf<A>, B>()) {
    if (!(options.rtol >= 0 && options.atol >= 0)) {
      fail(op, ": rtol and atol must be at least 0, but are ", options.rtol, " and ", options.atol);
    }
    auto close = compare(op, {false, true, false, false}, a, b);
    if (options.rtol == 0 && options.atol == 0 && !options.equal_nan) return close;
    using Wide = std::conditional_t<is_floating<T>, Precise<T>, double>;
    const auto actual = cast<Wide>(a.detach());
    const auto expected = cast<Wide>(b.detach());
    const auto gap = tensorlab::abs(actual - expected);
    close = close | (tensorlab::isfinite(gap) & (gap <= tensorlab::abs(expected) * options.rtol + options.atol));
    return options.equal_nan ? close | (tensorlab::isnan(actual) & tensorlab::isnan(expected)) : close;
  }
  return {};
}

}  // namespace detail

/// True where |a - b| <= atol + rtol * |b|. Shapes broadcast, and an infinity is close only to itself.
template <Operand A, Operand B>
detail::MaskResult<A, B> isclose(const A& a, const B& b, const CloseOptions& options = {}) {
  return detail::close_elements("isclose", a, b, options);
}

/// Whether `isclose` holds for all elements. On Cuda it waits for the device.
template <Operand A, Operand B>
[[nodiscard]] bool allclose(const A& a, const B& b, const CloseOptions& options = {}) {
  if constexpr (gate<op::Compare, DtypeOf<A>, DeviceOf<A>, B>()) {
    return all(detail::close_elements("allclose", a, b, options)).item();
  }
  return false;
}

/// Whether a and b have the same shape and elements, and two Padded the same lengths. NaN equals nothing. On Cuda it
/// waits for the device.
template <Operand A, Operand B>
[[nodiscard]] bool equal(const A& a, const B& b) {
  if constexpr (gate<op::Compare, DtypeOf<A>, DeviceOf<A>, B>()) {
    if (a.shape() != b.shape()) return false;
    if constexpr (PaddedOperand<A> && PaddedOperand<B>) {
      if (!tensorlab::equal(a.lengths(), b.lengths())) return false;
    }
    return !any(a != b).item();
  }
  return false;
}

}  // namespace tensorlab
