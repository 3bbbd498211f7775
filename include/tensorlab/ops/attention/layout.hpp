// The order of time and heads, which a plain tensor does not show.
#pragma once

#include <cstdint>

#include "tensorlab/core/operand.hpp"
#include "tensorlab/ops/attention/head_rows.hpp"

namespace tensorlab {

/// The order of the axes of queries, keys and values. Both orders fit the same shapes, so there is no default.
enum class HeadLayout : std::uint8_t {
  time_first,  ///< [batch, time, heads, depth], which a Padded always has.
  heads_first  ///< [batch, heads, time, depth], as in PyTorch.
};

namespace detail {

/// Between `layout` and time first, in either direction.
template <Operand X>
Like<X> from_layout(const char* op, const X& x, HeadLayout layout) {
  if (layout == HeadLayout::time_first) return x;
  if constexpr (PaddedOperand<X>) {
    fail<ShapeError>(op, ": the Padded ", x.shape(), " has its time on axis 1, so its layout cannot be heads_first");
  } else {
    if (x.dim() != 4) fail<ShapeError>(op, ": ", x.shape(), " is not [batch, heads, time, depth]");
    return x.transpose(1, 2);
  }
}

/// x [batch, time, heads, depth] outside the graph. It is copied only if its rows are not runs in memory, or overlap.
template <class T, class Device>
[[gnu::noinline]] Tensor<T, Device> with_dense_rows(const Tensor<T, Device>& x) {
  const bool fits = (x.stride(3) == 1 || x.size(3) == 1) && (x.stride(1) >= x.size(3) || x.size(1) == 1);
  return fits ? x.detach() : packed(x.detach());
}

/// For x as `with_dense_rows` gives it. U is T or const T.
template <class U, class T, class Device>
[[gnu::noinline]] HeadRows<U> head_rows(const Tensor<T, Device>& x) {
  return {x.data(), x.stride(0), x.size(1) > 1 ? x.stride(1) : x.size(3), x.stride(2)};
}

}  // namespace detail
}  // namespace tensorlab
