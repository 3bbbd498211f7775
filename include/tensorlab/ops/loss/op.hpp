// The tag and arithmetic of losses that compare element with element. In each, a is the input and b the target.
#pragma once

#include "tensorlab/ops/math/op.hpp"

namespace tensorlab {
namespace op {

struct Loss {
  static constexpr const char* name = "loss";
  static constexpr auto numbers = detail::Numbers::precise;
};

}  // namespace op

namespace detail {

/// The gradients of F, but 0 where the term has no weight: its NaN or infinity would otherwise give NaN there.
template <class F>
struct SparingUnweighted {
  F f;

  TENSORLAB_ALSO_SIMD
  template <int K, class V, class... Operands>
  TENSORLAB_HOST_DEVICE V gradient(V grad, Operands... operands) const {
    return math::where(grad == V(0), V(0), f.template gradient<K>(grad, operands...));
  }
};

/// A term of the cross entropy, from a log-probability and its share of the target.
struct WeightedLogProbability {
  TENSORLAB_BINARY_MEMBERS(a* b, grad* b, grad* a)
};

struct SquaredError {
  TENSORLAB_BINARY_MEMBERS(squared(a - b), V(2) * grad * (a - b), V(2) * grad * (b - a))
};

/// With a beta of 0, the absolute error.
struct SmoothedError {
  double beta;
  TENSORLAB_BINARY_MEMBERS(of_distance(math::fabs(a - b)), grad* slope_at(a - b), grad* slope_at(b - a))

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V of_distance(V distance) const {
    return beta == 0 ? distance
                     : math::where(distance < V(beta), V(0.5 / beta) * distance * distance, distance - V(0.5 * beta));
  }
  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V slope_at(V error) const {
    return beta == 0 ? sign_of(error) : math::where(math::fabs(error) >= V(beta), sign_of(error), error / V(beta));
  }
};

/// Takes the logit, the target and perhaps the weight of positives.
struct BinaryCrossEntropy {
  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V x, V target, V weight = V(1)) const {
    return (V(1) - target) * x + (V(1) + (weight - V(1)) * target) * math::softplus(-x);
  }
  TENSORLAB_ALSO_SIMD
  template <int K, class V>
  TENSORLAB_HOST_DEVICE V gradient(V grad, V x, V target, V weight = V(1)) const {
    if (K == 0) return grad * ((V(1) - target + weight * target) * math::sigmoid(x) - weight * target);
    if (K == 1) return grad * (math::where(weight == V(1), V(0), (weight - V(1)) * math::softplus(-x)) - x);
    return grad * target * math::softplus(-x);
  }
};

/// A target of 0 adds nothing, whatever the input.
struct Divergence {
  TENSORLAB_BINARY_MEMBERS(math::where(b == V(0), V(0), b*(math::log(b) - a)), -grad* b,
                           math::where(b == V(0), V(0), grad*(math::log(b) + V(1) - a)))
};

struct LogDivergence {
  TENSORLAB_BINARY_MEMBERS(math::where(b == V(-HUGE_VAL), V(0), math::exp(b) * (b - a)), -grad* math::exp(b),
                           math::where(b == V(-HUGE_VAL), V(0), grad* math::exp(b) * (b + V(1) - a)))
};

template <class T, class... F>
using LossCalls = Calls<PairwiseCalls<T, F, SparingUnweighted<F>>...>;
template <class T, int... K>
using PositiveWeightCalls = Calls<MapCall<BinaryCrossEntropy, T, T, T, T>,
                                  MapCall<PartialOf<K, SparingUnweighted<BinaryCrossEntropy>>, T, T, T, T, T>...>;

template <class T>
struct KernelCalls<op::Loss, T> : Calls<LossCalls<T, WeightedLogProbability, SquaredError, SmoothedError,
                                                  BinaryCrossEntropy, Divergence, LogDivergence>,
                                        PositiveWeightCalls<T, 0, 1, 2>> {};

}  // namespace detail
}  // namespace tensorlab
