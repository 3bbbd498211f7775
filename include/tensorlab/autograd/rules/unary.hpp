// The gradients of functions of one element, written with differentiable ops.
#pragma once

#include <numbers>
#include <type_traits>

#include "tensorlab/autograd/rules/step.hpp"
#include "tensorlab/ops/cat.hpp"
#include "tensorlab/ops/compare.hpp"
#include "tensorlab/ops/math.hpp"
#include "tensorlab/ops/nonlinear.hpp"

namespace tensorlab::detail {

template <class Op, class... Ops>
inline constexpr bool is_one_of = (std::is_same_v<Op, Ops> || ...);

template <class Op>
inline constexpr bool is_piecewise_linear = is_one_of<Op, op::Relu, op::LeakyRelu, op::Hardsigmoid, op::Abs, op::Sign,
                                                      op::Floor, op::Ceil, op::Round, op::Trunc>;

template <class Values>
Values gelu_slope(const op::Gelu& gelu, const Values& x) {
  using op::Gelu;
  if (!gelu.by_tanh) {
    return 0.5 + 0.5 * erf(x * (std::numbers::sqrt2 / 2)) + x * exp(-0.5 * square(x)) * (Gelu::steepness / 4);
  }
  const Values share = sigmoid(Gelu::steepness * x * (1 + Gelu::cubic * square(x)));
  return share * (1 + (1 - share) * x * (Gelu::steepness + 3 * Gelu::steepness * Gelu::cubic * square(x)));
}

/// The derivative of `f`. x is what the op saved: its result if `saves_result`, and otherwise its input.
template <class Op, class Values>
Values slope_of([[maybe_unused]] const Op& f, const Values& x) {
  if constexpr (is_one_of<Op, op::Exp>) return x;
  if constexpr (is_one_of<Op, op::Log>) return reciprocal(x);
  if constexpr (is_one_of<Op, op::Sqrt>) return 0.5 / x;
  if constexpr (is_one_of<Op, op::Tanh>) return 1 - square(x);
  if constexpr (is_one_of<Op, op::Sigmoid>) return x * (1 - x);
  if constexpr (is_one_of<Op, op::Square>) return 2 * x;
  if constexpr (is_one_of<Op, op::Reciprocal>) return -1 / x / x;
  if constexpr (is_one_of<Op, op::Rsqrt>) return -0.5 * rsqrt(x) / x;
  if constexpr (is_one_of<Op, op::Expm1>) return exp(x);
  if constexpr (is_one_of<Op, op::Log1p>) return reciprocal(x + 1);
  if constexpr (is_one_of<Op, op::Log2>) return std::numbers::log2e / x;
  if constexpr (is_one_of<Op, op::Log10>) return std::numbers::log10e / x;
  if constexpr (is_one_of<Op, op::Sin>) return cos(x);
  if constexpr (is_one_of<Op, op::Cos>) return -sin(x);
  if constexpr (is_one_of<Op, op::Tan>) return reciprocal(square(cos(x)));
  if constexpr (is_one_of<Op, op::Asin>) return rsqrt(1 - square(x));
  if constexpr (is_one_of<Op, op::Acos>) return -rsqrt(1 - square(x));
  if constexpr (is_one_of<Op, op::Atan>) return reciprocal(1 + square(x));
  if constexpr (is_one_of<Op, op::Sinh>) return cosh(x);
  if constexpr (is_one_of<Op, op::Cosh>) return sinh(x);
  if constexpr (is_one_of<Op, op::Erf>) return 2 * std::numbers::inv_sqrtpi * exp(-square(x));
  if constexpr (is_one_of<Op, op::Gelu>) return gelu_slope(f, x);
  if constexpr (is_one_of<Op, op::Softplus>) return sigmoid(x * f.beta);
  if constexpr (is_one_of<Op, op::Elu>) return where(x <= 0, f.alpha * exp(where(x <= 0, x, 0)), 1);
  if constexpr (is_one_of<Op, op::Hardswish>) return where(x <= -3, 0, where(x >= 3, 1, x / 3 + 0.5));
  if constexpr (is_one_of<Op, op::Silu>) {
    const Values gate = sigmoid(x);
    return gate * (1 + x * (1 - gate));
  }
  if constexpr (is_one_of<Op, op::Mish>) {
    const Values gate = tanh(softplus(x));
    return gate + x * sigmoid(x) * (1 - square(gate));
  }
}

template <class Op, class T, class Device>
void record([[maybe_unused]] const UnaryBackward<Op, T, Device>& op, const BackwardStep& step) {
  if constexpr (is_piecewise_linear<Op>) {
    record_linear_step(step, true);
  } else {
    const BroadcastStep<T, Device> at(step, op.lengths);
    at.give(0,
            [&] { return at.grad * slope_of(op.f, Op::saves_result ? at.result(op.saved) : at.input(0, op.saved)); });
  }
}

template <class T, class Device>
void record(const GluBackward<T, Device>& op, const BackwardStep& step) {
  const Tensor<T, Device> grad(step.gradient);
  const auto x = in_graph(*op.input, step.node->inputs[0]);
  const auto gate = sigmoid(op.half_of(x, 1));
  const auto passed = grad * gate;
  step.results[0] = cat({passed, passed * op.half_of(x, 0) * (1 - gate)}, op.axis).handle();
}

template <class T, class Device, class... Ops>
void add_rules_of_functions() {
  (add_rule<T, Device, UnaryBackward<Ops, T, Device>, Tensor<T, Device>>(), ...);
}

template <class T, class Device>
void add_unary_rules() {
  using namespace op;
  add_rules_of_functions<T, Device, Relu, LeakyRelu, Hardsigmoid, Abs, Sign, Floor, Ceil, Round, Trunc, Exp, Log, Sqrt,
                         Tanh, Sigmoid, Square, Reciprocal, Rsqrt, Expm1, Log1p, Log2, Log10, Sin, Cos, Tan, Asin, Acos,
                         Atan, Sinh, Cosh, Erf, Gelu, Softplus, Elu, Hardswish, Silu, Mish>();
  add_rule<T, Device, GluBackward<T, Device>, Tensor<T, Device>>();
}

}  // namespace tensorlab::detail
