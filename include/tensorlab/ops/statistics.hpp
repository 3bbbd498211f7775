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

template <Operand X, class Over>
auto variance(const X& x, const Over& over, const VarOptions& options) {
  // The differences sum to 0, so the mean's own gradient does too.
  const auto centred = x - reduce_over<op::Mean>(x.detach(), over, true);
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

/// Where nothing varies, the gradient is 0 rather than 0 / 0.
template <Operand X, class Over>
auto deviation(const X& x, const Over& over, const VarOptions& options) {
  const auto squared = variance(x, over, options);
  return sqrt(squared.requires_grad() ? where(squared != 0, squared, 0) : squared);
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
