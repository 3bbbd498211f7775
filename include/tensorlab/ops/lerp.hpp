// Linear interpolation between two tensors.
#pragma once

#include "tensorlab/ops/elementwise.hpp"

namespace tensorlab {
namespace op {

struct Lerp {
  static constexpr const char* name = "lerp";
  static constexpr auto numbers = detail::Numbers::floating;

  /// Measuring from the nearer end makes both ends exact.
  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V start, V end, V weight) const {
    const auto near_start = weight < V(0.5);
    return math::where(near_start, start, end) + math::where(near_start, weight, weight - V(1)) * (end - start);
  }

  TENSORLAB_ALSO_SIMD
  template <int K, class V>
  TENSORLAB_HOST_DEVICE V gradient(V grad, V start, V end, V weight) const {
    return grad * (K == 0 ? V(1) - weight : K == 1 ? weight : end - start);
  }
};

}  // namespace op

namespace detail {

template <int K, class T>
using LerpGradientCall = MapCall<PartialOf<K, op::Lerp>, T, T, T, T, T>;

template <class T>
struct KernelCalls<op::Lerp, T>
    : Calls<MapCall<op::Lerp, T, T, T, T>, LerpGradientCall<0, T>, LerpGradientCall<1, T>, LerpGradientCall<2, T>> {};

}  // namespace detail

/// start + weight * (end - start), which is exactly `end` for a weight of 1. All three broadcast, and the weight may be
/// a scalar.
template <Operand A, Operand B, Operand W>
detail::BroadcastResult<DtypeOf<A>, A, B, W> lerp(const A& start, const B& end, const W& weight) {
  return detail::pointwise<op::Lerp>("lerp", op::Lerp{}, op::Lerp{}, start, end, weight);
}

template <Operand A, Operand B>
detail::BroadcastResult<DtypeOf<A>, A, B> lerp(const A& start, const B& end, Real weight) {
  using T = DtypeOf<A>;
  if constexpr (gate<op::Lerp, T, DeviceOf<A>, B>()) {
    // In Precise, so that the weight is not rounded to half or bf16.
    using P = Precise<T>;
    const auto share = detail::filled<P, DeviceOf<A>>({}, static_cast<P>(double{weight}));
    return cast<T>(tensorlab::lerp(cast<P>(start), cast<P>(end), share));
  }
  return {};
}

}  // namespace tensorlab
