// Differences between neighbours, and linear interpolation.
#pragma once

#include <type_traits>

#include "tensorlab/ops/math.hpp"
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

/// start + weight * (end - start), which is exactly `end` for a weight of 1. All three broadcast, and the weight may be
/// a scalar.
template <Operand A, Operand B, Operand W>
detail::BroadcastResult<DtypeOf<A>, A, B, W> lerp(const A& start, const B& end, const W& weight) {
  using T = DtypeOf<A>;
  if constexpr (gate<op::Mean, T, DeviceOf<A>, B, W>()) {
    detail::broadcast_operands("lerp", start, end, weight);
    const auto from = cast<Precise<T>>(start);
    const auto until = cast<Precise<T>>(end);
    const auto share = cast<Precise<T>>(weight);
    const auto near_start = share < 0.5;
    return cast<T>(where(near_start, from, until) + where(near_start, share, share - 1) * (until - from));
  }
  return {};
}

template <Operand A, Operand B>
detail::BroadcastResult<DtypeOf<A>, A, B> lerp(const A& start, const B& end, Real weight) {
  using T = DtypeOf<A>;
  if constexpr (gate<op::Mean, T, DeviceOf<A>, B>()) {
    detail::broadcast_operands("lerp", start, end);
    const auto from = cast<Precise<T>>(start);
    const auto until = cast<Precise<T>>(end);
    const double share = weight;
    return cast<T>(share < 0.5 ? from + (until - from) * share : until + (until - from) * (share - 1));
  }
  return {};
}

}  // namespace tensorlab
