// Dropout's tag and arithmetic.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tensorlab/base/built_in_ops.hpp"
#include "tensorlab/base/convert.hpp"

namespace tensorlab {
namespace op {

/// run(key, count, DropoutRule<T>, T* out, const T* in), like the random ops; `out` may be `in`
struct Dropout {
  static constexpr auto numbers = detail::Numbers::floating;
};

}  // namespace op

namespace detail {

template <class T>
struct DropoutRule {
  static constexpr int words = 1;
  std::uint32_t lowest_kept;
  Compute<T> scale;

  /// What is kept is also multiplied by `factor`.
  explicit DropoutRule(double p = 0, double factor = 1)
      : lowest_kept(convert<std::uint32_t>(p * 0x1p32)), scale(static_cast<Compute<T>>(p < 1 ? factor / (1 - p) : 0)) {}

  TENSORLAB_HOST_DEVICE T operator()(const std::uint32_t* bits, T x) const {
    // Of a product with the comparison, g++ makes a branch, which it does not vectorise.
    using Mask = std::conditional_t<sizeof(scale) == 4, std::uint32_t, std::uint64_t>;
    const Mask kept = Mask{0} - static_cast<Mask>(bits[0] >= lowest_kept);
    return convert<T>(convert<Compute<T>>(x) * bits_as<Compute<T>>(bits_as<Mask>(scale) & kept));
  }
};

template <class T>
struct KernelCalls<op::Dropout, T> : Calls<void(const std::uint64_t*, std::int64_t, DropoutRule<T>, T*, const T*)> {};

}  // namespace detail
}  // namespace tensorlab
