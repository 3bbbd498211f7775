// Replacing NaN and infinities.
#pragma once

#include <limits>
#include <optional>

#include "tensorlab/ops/compare.hpp"

namespace tensorlab {
namespace op {

struct NanToNum {
  static constexpr auto numbers = detail::Numbers::floating;
};

}  // namespace op

struct NanToNumOptions {
  double nan = 0;
  std::optional<double> posinf = std::nullopt;  ///< By default, the largest finite number of the dtype.
  std::optional<double> neginf = std::nullopt;  ///< By default, the lowest.
};

namespace detail {

template <class T>
struct ReplaceNonfinite {
  Compute<T> nan, posinf, neginf;

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V x) const {
    constexpr Compute<T> infinity = math::infinity<Compute<T>>;
    const V bounded = math::where(x == V(infinity), V(posinf), math::where(x == V(-infinity), V(neginf), x));
    return math::where(math::is_nan(x), V(nan), bounded);
  }
};

template <class T>
struct KernelCalls<op::NanToNum, T> : Calls<MapCall<ReplaceNonfinite<T>, T, T>> {};

}  // namespace detail

/// x with numbers in place of NaN and the infinities. Those elements get no gradient.
template <Operand X>
Like<X> nan_to_num(const X& x, const NanToNumOptions& options = {}) {
  using T = DtypeOf<X>;
  if constexpr (gate<op::NanToNum, T, DeviceOf<X>>()) {
    constexpr double largest = std::is_same_v<T, half>   ? 0x1.ffcp15
                               : std::is_same_v<T, bf16> ? 0x1.fep127
                                                         : std::numeric_limits<Precise<T>>::max();
    const auto checked = [](double value) { return detail::checked_element<T>("nan_to_num", value); };
    const detail::ReplaceNonfinite<T> f{checked(options.nan), checked(options.posinf.value_or(largest)),
                                        checked(options.neginf.value_or(-largest))};
    auto result = detail::map_operands<op::NanToNum, T, T>("nan_to_num", f, x);
    if (detail::ends_without_gradient("nan_to_num", detail::values_of(result), detail::values_of(x))) return result;
    return where(isfinite(x), x, result);
  }
  return {};
}

}  // namespace tensorlab
