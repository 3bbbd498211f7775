// The gradients of arithmetic, of functions of several elements and of losses, written with differentiable ops.
#pragma once

#include <array>
#include <cstddef>
#include <type_traits>

#include "tensorlab/autograd/rules/unary.hpp"
#include "tensorlab/ops/lerp.hpp"
#include "tensorlab/ops/local_response_norm.hpp"
#include "tensorlab/ops/loss/op.hpp"
#include "tensorlab/ops/remainder.hpp"

namespace tensorlab::detail {

template <class Op, class T, class Device>
void record(const BinaryBackward<Op, T, Device>& op, const BackwardStep& step) {
  const BroadcastStep<T, Device> at(step, op.lengths);
  if constexpr (std::is_same_v<Op, op::Mul>) {
    at.give(0, [&] { return at.grad * at.input(1, op.saved_b); });
    at.give(1, [&] { return at.grad * at.input(0, op.factor); });
  } else if constexpr (std::is_same_v<Op, op::Div>) {
    const auto divided = at.grad / at.input(1, op.saved_b);
    at.give(0, [&] { return Tensor<T, Device>(divided); });
    at.give(1, [&] { return -divided * at.result(op.factor); });
  } else {
    at.give(0, [&] { return at.grad; });
    at.give(1, [&] { return std::is_same_v<Op, op::Sub> ? -at.grad : at.grad; });
  }
}

template <class T, class Device>
void record(const DivisorBackward<T, Device>& op, const BackwardStep& step) {
  const BroadcastStep<T, Device> at(step, op.lengths);
  at.give(0, [&] { return -at.grad * at.result(op.quotient) / at.input(0, op.divisor); });
}

template <class T, class Device>
void record(const WhereBackward<T, Device>& op, const BackwardStep& step) {
  const BroadcastStep<T, Device> at(step, {});
  at.give(0, [&] { return where(*op.condition, at.grad, 0); });
  at.give(1, [&] { return where(*op.condition, 0, at.grad); });
}

/// The derivative of a function of a and b for operand k.
template <class G, class Values>
Values partial_slope([[maybe_unused]] const G& f, std::size_t k, const std::array<Values, 2>& operands) {
  const auto& [a, b] = operands;
  const Values& own = operands[k];
  const Values& other = operands[1 - k];
  using T = DtypeOf<Values>;
  if constexpr (is_one_of<G, op::Maximum>) return where(own < other, 0, where<T>(own == other, 0.5, 1));
  if constexpr (is_one_of<G, op::Minimum>) return where(own > other, 0, where<T>(own == other, 0.5, 1));
  if constexpr (is_one_of<G, op::Prelu>) return where(a > 0, k == 0 ? 1 : 0, other);
  if constexpr (is_one_of<G, op::Atan2>) {
    const Values squares = square(a) + square(b);
    return (k == 0 ? b : -a) / where(squares == 0, math::infinity<double>, squares);
  }
  if constexpr (is_one_of<G, op::Logaddexp>) return sigmoid(where((own == other) & isinf(own), 0, own - other));
  if constexpr (is_one_of<G, op::Pow>) {
    if (k == 0) return where((b == 0) & (a == 0), 0, b * pow(where((b == 0) & (a == 0), 1, a), b - 1));
    const Values base = where((a == 0) & (b >= 0), 1, a);
    return pow(base, b) * log(base);
  }
  if constexpr (is_one_of<G, WeightedLogProbability>) return other;
  if constexpr (is_one_of<G, SquaredError>) return 2 * (own - other);
  if constexpr (is_one_of<G, SmoothedError>) {
    const Values error = own - other;
    return f.beta == 0 ? sign(error) : where(abs(error) >= f.beta, sign(error), error / f.beta);
  }
  if constexpr (is_one_of<G, BinaryCrossEntropy>) return k == 0 ? sigmoid(a) - b : -a;
  if constexpr (is_one_of<G, Divergence>) return k == 0 ? -b : where(b == 0, 0, log(where(b == 0, 1, b)) + 1 - a);
  if constexpr (is_one_of<G, LogDivergence>) return k == 0 ? -exp(b) : exp(b) * where(b == -HUGE_VAL, 0, b + 1 - a);
}

template <class Values>
Values partial_slope(const FixedPower& f, std::size_t /*k*/, const std::array<Values, 1>& x) {
  return f.exponent == 0 ? zeros_like(x[0]) : f.exponent * pow(x[0], f.exponent - 1);
}

template <class Values>
Values partial_slope(const BinaryCrossEntropy& /*f*/, std::size_t k, const std::array<Values, 3>& operands) {
  const auto& [x, target, weight] = operands;
  if (k == 0) return (1 - target + weight * target) * sigmoid(x) - weight * target;
  return k == 1 ? (weight - 1) * softplus(-x) - x : target * softplus(-x);
}

template <class Values>
Values partial_slope(const op::Lerp& /*f*/, std::size_t k, const std::array<Values, 3>& operands) {
  const auto& [start, end, weight] = operands;
  return k == 0 ? 1 - weight : k == 1 ? weight : end - start;
}

template <class Values>
Values partial_slope(const WholeDivision& f, std::size_t k, const std::array<Values, 2>& operands) {
  const auto& [a, b] = operands;
  if (f.gives == WholeDivision::Gives::floor_divide) return zeros_like(a);
  if (k == 0) return ones_like(a);
  return f.gives == WholeDivision::Gives::fmod ? -trunc(a / b) : -floor_divide(a, b);
}

template <class Values>
Values partial_slope(const DampByNeighbours& f, std::size_t k, const std::array<Values, 2>& operands) {
  const LocalResponseNormOptions& options = f.options;
  const Values base = options.k + options.alpha * operands[1];
  const Values damping = pow(base, -options.beta);
  return k == 0 ? damping : -options.alpha * options.beta * operands[0] * damping / base;
}

template <class G, class Values, std::size_t N>
Values partial_gradient(const G& f, std::size_t k, const Values& grad, const std::array<Values, N>& operands) {
  return grad * partial_slope(f, k, operands);
}

/// A finite slope stays where `grad` is 0, since the derivative for `grad` needs it.
template <class F, class Values, std::size_t N>
Values partial_gradient(const SparingUnweighted<F>& loss, std::size_t k, const Values& grad,
                        const std::array<Values, N>& operands) {
  const Values slope = partial_slope(loss.f, k, operands);
  return grad * where(isfinite(slope) | (grad != 0), slope, 0);
}

template <class Op, class G, class T, class Device, int N>
void record(const PointwiseBackward<Op, G, T, Device, N>& op, const BackwardStep& step) {
  const BroadcastStep<T, Device> at(step, op.lengths);
  std::array<Tensor<T, Device>, N> operands;
  for (std::size_t k = 0; k < N; ++k) operands[k] = at.input(k, op.inputs[k]);
  for (std::size_t k = 0; k < N; ++k) at.give(k, [&] { return partial_gradient(op.gradients, k, at.grad, operands); });
}

template <class T, class Device, class Op, class... G>
void add_pairwise_rules() {
  (add_rule<T, Device, PointwiseBackward<Op, G, T, Device, 2>, Tensor<T, Device>, Tensor<T, Device>>(), ...);
}

template <class T, class Device>
void add_pointwise_rules() {
  using Values = Tensor<T, Device>;
  [&]<class... Ops>(Ops... /*ops*/) { (add_rule<T, Device, BinaryBackward<Ops, T, Device>, Values, Values>(), ...); }(
      op::Add{}, op::Sub{}, op::Mul{}, op::Div{});
  [&]<class... Ops>(Ops... /*ops*/) { (add_pairwise_rules<T, Device, Ops, Ops>(), ...); }(
      op::Maximum{}, op::Minimum{}, op::Prelu{}, op::Atan2{}, op::Logaddexp{}, op::Pow{});
  add_pairwise_rules<T, Device, op::Remainder, WholeDivision>();
  add_rule<T, Device, PointwiseBackward<op::Lerp, op::Lerp, T, Device, 3>, Values, Values, Values>();
  add_rule<T, Device, DivisorBackward<T, Device>, Values>();
  add_rule<T, Device, WhereBackward<T, Device>, Values, Values>();
  add_rule<T, Device, PointwiseBackward<op::Pow, FixedPower, T, Device, 1>, Values>();
  if constexpr (supports<op::Loss, T, Device>) {
    add_pairwise_rules<T, Device, DampByNeighbours, DampByNeighbours>();
    [&]<class... Losses>(Losses... /*losses*/) {
      add_pairwise_rules<T, Device, op::Loss, SparingUnweighted<Losses>...>();
    }(WeightedLogProbability{}, SquaredError{}, SmoothedError{}, BinaryCrossEntropy{}, Divergence{}, LogDivergence{});
    add_rule<T, Device, PointwiseBackward<op::Loss, SparingUnweighted<BinaryCrossEntropy>, T, Device, 3>, Values,
             Values, Values>();
  }
}

}  // namespace tensorlab::detail
