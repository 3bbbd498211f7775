// Reductions. Each has three forms:
//   sum(x)                  over everything; a Tensor without axes
//   sum(x, 2), sum(x, {0, 2}, {.keepdim = true})
//                           over given axes; those of a Padded start at 2, and the result is Padded
//   sum(padded, over_time)  [batch, time, ...] to the Tensor [batch, ...]; a row of length 0 gives 0
// The padding of a Padded never counts.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <type_traits>

#include "tensorlab/ops/loss/counted_mean.hpp"
#include "tensorlab/ops/reduce/plan.hpp"

namespace tensorlab {

/// One axis, or a list of them. As in PyTorch, an empty list means all.
class Axes {
 public:
  Axes() = default;
  template <detail::Number N>
  Axes(N axis) : list_{Axis(axis)} {}
  Axes(std::initializer_list<Axis> axes) {
    for (const Axis axis : axes) list_.push_back(axis);
  }
  Axes(const Shape& axes) : list_(axes) {}

  [[nodiscard]] const Shape& list() const { return list_; }

 private:
  Shape list_;
};

/// Names the time axis of a Padded. It is no number, because reducing it changes the result's type to Tensor.
struct OverTime {
  explicit OverTime() = default;
};
/// In place of an axis: reduces the real frames of each utterance.
inline constexpr OverTime over_time{};

struct ReduceOptions {
  bool keepdim = false;  ///< Keep each reduced axis, with size 1.
};

namespace detail {

template <class Op, Operand X>
using ReducedDtype = typename Op::template Result<DtypeOf<X>>;

inline AxisSet checked_axes(const char* op, const Axes& axes, const Shape& shape, bool padded) {
  AxisSet set = axes.list().empty() ? all_axes(shape) : 0;
  for (const std::int64_t given : axes.list()) {
    if (axes.list().rank() == 1 && is_scalar_axis(given, shape)) break;
    const int axis = wrap_axis(op, given, shape);
    if (has_axis(set, axis)) fail<ShapeError>(op, ": axes ", axes.list(), " name an axis of ", shape, " twice");
    set |= 1U << axis;
  }
  if (padded && (has_axis(set, 0) || has_axis(set, 1))) {
    fail<ShapeError>(op, ": axes ", axes.list(), " include the batch or time of the Padded ", shape,
                     "; pass over_time, or use values()");
  }
  return set;
}

template <class Op, Operand X>
Like<X, ReducedDtype<Op, X>> reduce_axes(const X& x, const Axes& axes, ReduceOptions options) {
  if constexpr (gate<Op, DtypeOf<X>, DeviceOf<X>>()) {
    const AxisSet set = checked_axes(Op::name, axes, x.shape(), PaddedOperand<X>);
    return rewrap<X>(reduce_planned<Op>(values_of(x), {set, options.keepdim, lengths_of(x)}), lengths_of(x));
  }
  return {};
}

template <class Op, PaddedOperand X>
TensorOf<X, ReducedDtype<Op, X>> reduce_time(const X& x, ReduceOptions options) {
  if constexpr (gate<Op, DtypeOf<X>, DeviceOf<X>>()) {
    return reduce_planned<Op>(values_of(x), {1U << 1, options.keepdim, x.lengths()});
  }
  return {};
}

template <class Op, Operand X>
TensorOf<X, ReducedDtype<Op, X>> reduce_all(const X& x) {
  using T = DtypeOf<X>;
  using Device = DeviceOf<X>;
  if constexpr (gate<Op, T, Device>()) {
    ReducePlan<Device> plan{all_axes(x.shape()), false, lengths_of(x)};
    if constexpr (PaddedOperand<X> && !std::is_same_v<Op, op::Sum>) {
      plan.frames = run_reduction<op::Sum>(x.lengths(), ReducePlan<Device>{all_axes(x.lengths().shape())});
    }
    if constexpr (PaddedOperand<X> && !adds_up<Op>) {
      const T worst = convert<T>(worst_value<Compute<T>, std::is_same_v<Op, op::Amax>>());
      return reduce_planned<Op>(masked(values_of(x), x.lengths(), worst), plan);
    } else if constexpr (PaddedOperand<X> && std::is_same_v<Op, op::Mean>) {
      return counted_mean(reduce_planned<Op>(values_of(x), plan), plan.frames, MeanSource(x.shape()));
    } else if constexpr (std::is_same_v<Op, op::Mean>) {
      return counted_mean(reduce_planned<Op>(values_of(x), plan), x.numel(), MeanSource(x.shape(), true));
    } else {
      return reduce_planned<Op>(values_of(x), plan);
    }
  }
  return {};
}

}  // namespace detail

#define TENSORLAB_REDUCTION(function, Op)                                                                        \
  template <Operand X>                                                                                           \
  TensorOf<X, detail::ReducedDtype<Op, X>> function(const X& x) {                                                \
    return detail::reduce_all<Op>(x);                                                                            \
  }                                                                                                              \
  template <Operand X>                                                                                           \
  Like<X, detail::ReducedDtype<Op, X>> function(const X& x, const Axes& axes, ReduceOptions options = {}) {      \
    return detail::reduce_axes<Op>(x, axes, options);                                                            \
  }                                                                                                              \
  template <PaddedOperand X>                                                                                     \
  TensorOf<X, detail::ReducedDtype<Op, X>> function(const X& x, OverTime /*time*/, ReduceOptions options = {}) { \
    return detail::reduce_time<Op>(x, options);                                                                  \
  }
/// Integers and bool give int64.
TENSORLAB_REDUCTION(sum, op::Sum)
/// The mean over an empty axis of a Tensor is NaN.
TENSORLAB_REDUCTION(mean, op::Mean)
/// NaN wins, and equal extremes share the gradient evenly.
TENSORLAB_REDUCTION(amax, op::Amax)
/// The smallest element, by the rules of `amax`.
TENSORLAB_REDUCTION(amin, op::Amin)
#undef TENSORLAB_REDUCTION

// Without an axis these index the flattened Tensor; a Padded has no such index.
#define TENSORLAB_POSITION(function, Op)                                                          \
  template <class T, class Device>                                                                \
  Tensor<std::int64_t, Device> function(const Tensor<T, Device>& x) {                             \
    return detail::reduce_all<Op>(x);                                                             \
  }                                                                                               \
  template <Operand X>                                                                            \
  Like<X, std::int64_t> function(const X& x, Axis axis, ReduceOptions options = {}) {             \
    return detail::reduce_axes<Op>(x, axis, options);                                             \
  }                                                                                               \
  template <PaddedOperand X>                                                                      \
  TensorOf<X, std::int64_t> function(const X& x, OverTime /*time*/, ReduceOptions options = {}) { \
    return detail::reduce_time<Op>(x, options);                                                   \
  }
/// The position of the first NaN, or else of the first extreme.
TENSORLAB_POSITION(argmax, op::Argmax)
/// The position of the first NaN, or else of the first smallest element.
TENSORLAB_POSITION(argmin, op::Argmin)
#undef TENSORLAB_POSITION

}  // namespace tensorlab
