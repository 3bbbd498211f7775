// The tags and arithmetic of the activation functions.
#pragma once

#include <numbers>

#include "tensorlab/ops/math/op.hpp"

namespace tensorlab::op {

struct Gelu {
  bool by_tanh;
  TENSORLAB_UNARY_MEMBERS(gelu, floating, true, x* share(x), grad*(share(x) + x * density(x)))

  /// 2 sqrt(2 / pi): the tanh form is the sigmoid of twice its argument.
  static constexpr double steepness = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  static constexpr double cubic = 0.044715;

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE TENSORLAB_INLINE V share(V x) const {
    if (by_tanh) return math::sigmoid(V(steepness) * (x + V(cubic) * x * x * x));
    return math::normal_cdf(x);
  }
  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE TENSORLAB_INLINE V density(V x) const {
    if (!by_tanh) return math::normal_pdf(x);
    return Sigmoid{}.gradient(V(steepness) * (V(1) + V(3 * cubic) * x * x), share(x));
  }
};

struct Silu {
  TENSORLAB_UNARY_MEMBERS(silu, floating, true, x* math::sigmoid(x), grad* slope_at(x, math::sigmoid(x)))

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE static V slope_at(V x, V gate) {
    return gate * (V(1) + x * (V(1) - gate));
  }
};

struct Mish {
  TENSORLAB_UNARY_MEMBERS(mish, floating, true, x* math::tanh(math::softplus(x)),
                          grad* slope_at(x, math::tanh(math::softplus(x))))

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE static V slope_at(V x, V gate) {
    return gate + x * math::sigmoid(x) * (V(1) - gate * gate);
  }
};

struct LeakyRelu {
  double leak;
  TENSORLAB_UNARY_MEMBERS(leaky_relu, floating, false, math::where(x > V(0), x, x* V(leak)),
                          math::where(x > V(0), grad, grad* V(leak)))
};

struct Elu {
  double alpha;
  TENSORLAB_UNARY_MEMBERS(elu, floating, false, math::where(x <= V(0), V(alpha) * math::expm1(x), x),
                          math::where(x <= V(0), grad* V(alpha) * math::exp(x), grad))
};

struct Softplus {
  double beta;
  TENSORLAB_UNARY_MEMBERS(softplus, floating, false, math::softplus(x* V(beta)) / V(beta),
                          grad* math::sigmoid(x* V(beta)))
};

struct Hardsigmoid {
  TENSORLAB_UNARY_MEMBERS(hardsigmoid, floating, false, math::smaller(V(6), math::relu(x + V(3))) / V(6),
                          math::where(x > V(-3) && x < V(3), grad / V(6), V(0)))
};

struct Hardswish {
  TENSORLAB_UNARY_MEMBERS(hardswish, floating, true, x* Hardsigmoid{}(x),
                          math::where(x <= V(-3), V(0), math::where(x >= V(3), grad, grad*(x / V(3) + V(0.5)))))
};

struct Prelu {
  static constexpr const char* name = "prelu";
  static constexpr auto numbers = detail::Numbers::floating;
  TENSORLAB_BINARY_MEMBERS(math::where(a > V(0), a, a* b), math::where(a > V(0), grad, grad* b),
                           math::where(a > V(0), V(0), grad* a))
};

struct Glu {
  static constexpr const char* name = "glu";
  static constexpr auto numbers = detail::Numbers::floating;
  TENSORLAB_BINARY_MEMBERS(a* math::sigmoid(b), grad* math::sigmoid(b), Sigmoid{}.gradient(grad* a, math::sigmoid(b)))
};

}  // namespace tensorlab::op
