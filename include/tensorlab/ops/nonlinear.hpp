// Activation functions. ops/elementwise.hpp has relu, tanh and sigmoid.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "tensorlab/ops/compare.hpp"
#include "tensorlab/ops/elementwise.hpp"
#include "tensorlab/ops/nonlinear/op.hpp"

namespace tensorlab {
namespace detail {

template <class T, class Device>
struct GluBackward {
  using Values = Tensor<T, Device>;
  int axis;
  Saved<T, Device> input;

  [[nodiscard]] Values half_of(const Values& whole, std::int64_t index) const {
    const std::int64_t size = whole.size(axis) / 2;
    return whole.slice(axis, index * size, (index + 1) * size);
  }

  Values operator()(const Values& grad) const {
    Values both = allocate<T, Device>(input->shape());
    const Values a = half_of(*input, 0);
    const Values b = half_of(*input, 1);
    map_into<op::Glu>(half_of(both, 0), PartialOf<0, op::Glu>{}, grad, a, b);
    map_into<op::Glu>(half_of(both, 1), PartialOf<1, op::Glu>{}, grad, a, b);
    return both;
  }
};

}  // namespace detail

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

/// clamp(x, 0, 6), but without a gradient at 0 and 6, as in PyTorch.
template <Operand X>
Like<X> relu6(const X& x) {
  using T = DtypeOf<X>;
  if constexpr (is_floating<T>) {
    if constexpr (gate<op::Clamp, T, DeviceOf<X>>()) {
      using P = Precise<T>;
      return detail::clamp_between(x, {0, 6}, {std::numeric_limits<P>::min(), std::nextafter(P(6), P(0))});
    }
    return {};
  } else {
    return clamp(x, 0, 6);
  }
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

/// The same, but x itself where beta * x is above `threshold`.
template <Operand X>
Like<X> softplus(const X& x, Real beta, Real threshold) {
  return where(x * double{beta} > double{threshold}, x, softplus(x, beta));
}

/// log(sigmoid(x)), without underflow.
template <Operand X>
Like<X> logsigmoid(const X& x) {
  return softplus(x, -1);
}

/// leaky_relu with learned slopes: `weight` is [channels] or [1].
template <Operand X, Operand W>
detail::BroadcastResult<DtypeOf<X>, X, W> prelu(const X& x, const W& weight) {
  auto result = detail::pairwise<op::Prelu>(x, weight);
  if (x.dim() == 0 && result.shape() == Shape{1}) return result.reshape({});
  return result;
}

/// The first half of `axis` times the sigmoid of the second.
template <Operand X>
Like<X> glu(const X& x, Axis axis = -1) {
  if constexpr (gate<op::Glu, DtypeOf<X>, DeviceOf<X>>()) {
    axis = detail::free_axis("glu", x, axis);
    if (x.size(axis) % 2 != 0) detail::fail<ShapeError>("glu: axis ", axis, " of ", x.shape(), " has no two halves");
    const TensorOf<X> input = detail::values_of(x).detach();
    const detail::GluBackward<DtypeOf<X>, DeviceOf<X>> backward{axis, {"glu", input}};
    const TensorOf<X> first = backward.half_of(input, 0);
    const auto result = empty<DtypeOf<X>, DeviceOf<X>>(first.shape());
    detail::map_into<op::Glu>(result, op::Glu{}, first, backward.half_of(input, 1));
    attach_gradient("glu", result, backward, detail::values_of(x));
    return detail::rewrap<X>(result, detail::lengths_of(x));
  }
  return {};
}

}  // namespace tensorlab
