// Differences between neighbours.
#pragma once

#include <type_traits>

#include "tensorlab/ops/rearrange.hpp"

namespace tensorlab {

/// x[i + 1] - x[i] along `axis`, taken `n` times; for bool, whether they differ. Over the time of a Padded, each
/// utterance gets `n` frames shorter.
template <Operand X>
Like<X> diff(const X& x, Integer n = 1, Axis axis = -1) {
  const int along = detail::working_axis("diff", axis, x.shape(), PaddedOperand<X>);
  if (n < 0) detail::fail("diff: the order must be at least 0, but is ", n);
  const auto without = [along](const Like<X>& y, int first, int last) {
    if constexpr (PaddedOperand<X>) {
      if (along == 1) return detail::remap("diff", y, along, {detail::Remap::Kind::constant, -first, -last});
    }
    return y.slice(along, first, y.size(along) - last);
  };
  Like<X> result = x;
  for (std::int64_t order = 0; order < n && result.size(along) > 0; ++order) {
    if constexpr (std::is_same_v<DtypeOf<X>, bool>) {
      result = without(result, 1, 0) ^ without(result, 0, 1);
    } else {
      result = without(result, 1, 0) - without(result, 0, 1);
    }
  }
  return result;
}

}  // namespace tensorlab
