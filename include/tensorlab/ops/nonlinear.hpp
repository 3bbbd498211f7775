// Activation functions. ops/elementwise.hpp has relu, tanh and sigmoid.
#pragma once

#include <cmath>
#include <cstdint>

#include "tensorlab/ops/elementwise.hpp"
#include "tensorlab/ops/nonlinear/op.hpp"

namespace tensorlab {

/// `none` is the exact form, by erf.
enum class GeluApproximation : std::uint8_t { none, tanh };

/// x times the normal distribution function of x.
template <Operand X>
Like<X> gelu(const X& x, GeluApproximation approximate = GeluApproximation::none) {
  return detail::unary(x, op::Gelu{approximate == GeluApproximation::tanh});
}

/// x * sigmoid(x), also called swish.
TENSORLAB_UNARY_FUNCTION(silu, op::Silu)
/// x * tanh(softplus(x)).
TENSORLAB_UNARY_FUNCTION(mish, op::Mish)
/// clamp(x / 6 + 0.5, 0, 1).
TENSORLAB_UNARY_FUNCTION(hardsigmoid, op::Hardsigmoid)
/// x * hardsigmoid(x).
TENSORLAB_UNARY_FUNCTION(hardswish, op::Hardswish)

/// clamp(x, 0, 6).
template <Operand X>
Like<X> relu6(const X& x) {
  return clamp(x, 0, 6);
}

/// x above 0, and `negative_slope` * x below.
template <Operand X>
Like<X> leaky_relu(const X& x, Real negative_slope = 0.01) {
  return detail::unary(x, op::LeakyRelu{negative_slope});
}

/// x above 0, and alpha * (exp(x) - 1) below.
template <Operand X>
Like<X> elu(const X& x, Real alpha = 1) {
  return detail::unary(x, op::Elu{alpha});
}

/// log(1 + exp(beta * x)) / beta, without overflow.
template <Operand X>
Like<X> softplus(const X& x, Real beta = 1) {
  if (beta == 0 || !std::isfinite(beta)) detail::fail("softplus: beta must be finite and not 0, but is ", beta);
  return detail::unary(x, op::Softplus{beta});
}

/// log(sigmoid(x)), without underflow.
template <Operand X>
Like<X> logsigmoid(const X& x) {
  return softplus(x, -1);
}

/// leaky_relu with learned slopes: `weight` is [channels] or [1].
template <Operand X, Operand W>
detail::BroadcastResult<DtypeOf<X>, X, W> prelu(const X& x, const W& weight) {
  return detail::pairwise<op::Prelu>(x, weight);
}

/// The first half of `axis` times the sigmoid of the second.
template <Operand X>
Like<X> glu(const X& x, Axis axis = -1) {
  if constexpr (gate<op::Glu, DtypeOf<X>, DeviceOf<X>>()) {
    axis = detail::free_axis("glu", x, axis);
    if (x.size(axis) % 2 != 0) detail::fail<ShapeError>("glu: axis ", axis, " of ", x.shape(), " has no two halves");
    const auto part = [axis, size = x.size(axis) / 2](const TensorOf<X>& whole, std::int64_t index) {
      return whole.slice(axis, index * size, (index + 1) * size);
    };
    const TensorOf<X> input = detail::values_of(x).detach();
    const auto result = empty<DtypeOf<X>, DeviceOf<X>>(part(input, 0).shape());
    detail::map_into<op::Glu>(result, op::Glu{}, part(input, 0), part(input, 1));
    const auto backward = [part, saved = Saved("glu", input)](const TensorOf<X>& grad) {
      auto both = empty<DtypeOf<X>, DeviceOf<X>>(saved->shape());
      const TensorOf<X> a = part(*saved, 0);
      const TensorOf<X> b = part(*saved, 1);
      detail::map_into<op::Glu>(part(both, 0), detail::PartialOf<0, op::Glu>{}, grad, a, b);
      detail::map_into<op::Glu>(part(both, 1), detail::PartialOf<1, op::Glu>{}, grad, a, b);
      return both;
    };
    attach_gradient("glu", result, backward, detail::values_of(x));
    return detail::rewrap<X>(result, detail::lengths_of(x));
  }
  return {};
}

}  // namespace tensorlab
