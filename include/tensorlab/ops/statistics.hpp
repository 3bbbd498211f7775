// var, stddev and logsumexp, in the three forms of ops/reduce.hpp. For half and bf16 they are computed in float.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tensorlab/ops/compare.hpp"

namespace tensorlab {

struct VarOptions {
  double correction = 1;  ///< The sum of squares is divided by the count less this.
  bool keepdim = false;
};

namespace detail {

struct Everything {};

template <class Op, Operand X, class Over>
auto reduce_over(const X& x, [[maybe_unused]] const Over& over, [[maybe_unused]] bool keepdim) {
  if constexpr (std::is_same_v<Over, Everything>) {
    return reduce_all<Op>(x);
  } else if constexpr (std::is_same_v<Over, OverTime>) {
    return reduce_time<Op>(x, {keepdim});
  } else {
    return reduce_axes<Op>(x, over, {keepdim});
  }
}

template <class X, class Over>
inline constexpr bool counts_frames = PaddedOperand<X> && !std::is_same_v<Over, Axes>;

/// How many real elements of x each element of `reduced` stands for.
template <PaddedOperand X, class Over>
TensorOf<X> real_counts(const X& x, const Over& /*over*/, const Shape& reduced) {
  if constexpr (std::is_same_v<Over, Everything>) {
    return cast<DtypeOf<X>>(sum(x.lengths()) * x.shape().product(2, x.dim()));
  } else {
    Shape shape{x.size(0)};
    while (shape.rank() < reduced.rank()) shape.push_back(1);
    return cast<DtypeOf<X>>(x.lengths()).reshape(shape);
  }
}

/// x less its mean, for a sum of squares. The gradient of that has a mean of 0 already, so backward passes it on.
template <Operand X, class Over>
Like<X> centred_for_squares(const X& x, const Over& over) {
  const auto centre = [over](const Like<X>& operand) -> TensorOf<X> {
    return values_of(operand - reduce_over<op::Mean>(operand, over, true));
  };
  const auto map = [centre, lengths = lengths_of(x)](const TensorOf<X>& values, Direction direction) {
    return direction == Direction::backward ? values : centre(rewrap<X>(with_padding(values, lengths), lengths));
  };
  const TensorOf<X> result = centre(x.detach());
  attach_gradient("var", result, LinearMap{map}, values_of(x));
  return rewrap<X>(result, lengths_of(x));
}

template <Operand X, class Over>
auto variance(const X& x, const Over& over, const VarOptions& options) {
  const auto centred = centred_for_squares(x, over);
  const auto squares = reduce_over<op::Sum>(centred * centred, over, options.keepdim);
  if constexpr (counts_frames<X, Over>) {
    // An utterance with too few frames gives 0, so that it cannot spoil its batch.
    const auto freedom = real_counts(x, over, squares.shape()) - options.correction;
    return squares * where(freedom > 0, 1 / freedom, 0);
  } else {
    const std::int64_t count = x.shape().numel() / std::max<std::int64_t>(squares.shape().numel(), 1);
    return squares / std::max(static_cast<double>(count) - options.correction, 0.0);
  }
}

/// Where nothing varies, every derivative is 0 rather than 0 / 0.
template <Operand X, class Over>
auto deviation(const X& x, const Over& over, const VarOptions& options) {
  const auto squared = variance(x, over, options);
  if (!squared.requires_grad()) return sqrt(squared);
  const auto varies = squared != 0;
  return where(varies, sqrt(where(varies, squared, 1)), 0);
}

template <Operand X, class Over>
auto log_sum_exp(const X& x, const Over& over, const ReduceOptions& options) {
  const bool has_largest = x.shape().numel() > 0;
  auto shift =
      has_largest ? reduce_over<op::Amax>(x.detach(), over, true) : reduce_over<op::Sum>(x.detach(), over, true);
  shift = where(isfinite(shift), shift, 0);
  auto total = reduce_over<op::Sum>(exp(x - shift), over, options.keepdim);
  if constexpr (counts_frames<X, Over>) total = where(real_counts(x, over, total.shape()) > 0, total, 1);
  return log(total) + shift.reshape(total.shape());
}

}  // namespace detail

#define TENSORLAB_STATISTIC(function, formula, Options)                                                 \
  template <Operand X>                                                                                  \
  Like<X> function(const X& x, const Axes& axes, const Options& options = {}) {                         \
    if constexpr (gate<op::Mean, DtypeOf<X>, DeviceOf<X>>()) {                                          \
      detail::checked_axes(#function, axes, x.shape(), PaddedOperand<X>);                               \
      return cast<DtypeOf<X>>(detail::formula(cast<Precise<DtypeOf<X>>>(x), axes, options));            \
    }                                                                                                   \
    return {};                                                                                          \
  }                                                                                                     \
  template <PaddedOperand X>                                                                            \
  TensorOf<X> function(const X& x, OverTime time, const Options& options = {}) {                        \
    if constexpr (gate<op::Mean, DtypeOf<X>, DeviceOf<X>>()) {                                          \
      return cast<DtypeOf<X>>(detail::formula(cast<Precise<DtypeOf<X>>>(x), time, options));            \
    }                                                                                                   \
    return {};                                                                                          \
  }                                                                                                     \
  template <Operand X>                                                                                  \
  TensorOf<X> function(const X& x) {                                                                    \
    if constexpr (gate<op::Mean, DtypeOf<X>, DeviceOf<X>>()) {                                          \
      return cast<DtypeOf<X>>(detail::formula(cast<Precise<DtypeOf<X>>>(x), detail::Everything{}, {})); \
    }                                                                                                   \
    return {};                                                                                          \
  }
/// Too few elements give NaN, as in PyTorch; but an utterance with too few frames gives 0.
TENSORLAB_STATISTIC(var, variance, VarOptions)
/// PyTorch's `std`, a name that C++ has taken.
TENSORLAB_STATISTIC(stddev, deviation, VarOptions)
/// log(sum(exp(x))), without overflow.
TENSORLAB_STATISTIC(logsumexp, log_sum_exp, ReduceOptions)
#undef TENSORLAB_STATISTIC

}  // namespace tensorlab
