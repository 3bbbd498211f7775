// How a reduction over any set of axes becomes one kernel call, and its gradient.
#pragma once

#include <bit>
#include <type_traits>
#include <utility>

#include "tensorlab/ops/elementwise/map.hpp"
#include "tensorlab/ops/reduce/op.hpp"
#if defined(TENSORLAB_COMPILES_CPU_KERNELS)
#include "tensorlab/ops/reduce/cpu.hpp"
#endif
#if defined(TENSORLAB_COMPILES_CUDA_KERNELS)
#include "tensorlab/ops/reduce/cuda.cuh"
#endif

namespace tensorlab::detail {

/// Bit i stands for axis i.
using AxisSet = unsigned;

inline bool has_axis(AxisSet axes, int axis) { return (axes >> axis & 1U) != 0; }
inline AxisSet all_axes(const Shape& shape) { return (1U << shape.rank()) - 1; }

inline Shape reduced_shape(Shape shape, AxisSet axes, bool keepdim) {
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (!has_axis(axes, axis)) continue;
    shape[axis] = 1;
    if (!keepdim) shape.erase(axis);
  }
  return shape;
}

template <class Device>
struct ReducePlan {
  AxisSet axes = 0;
  bool keepdim = false;
  /// Of a Padded. `axes` is then everything, time alone, or axes after time.
  Lengths<Device> lengths{};
  /// The sum of `lengths`, for a mean over everything.
  Tensor<std::int64_t, Device> frames{};

  /// The order in which the kernel reads the axes of `shape`: the reduced ones are moved next to the last of them.
  [[nodiscard]] Shape order(const Shape& shape) const {
    const auto last = static_cast<int>(std::bit_width(axes));
    Shape result;
    for (const bool reduced : {false, true}) {
      for (int axis = 0; axis < last; ++axis) {
        if (has_axis(axes, axis) == reduced) result.push_back(axis);
      }
    }
    for (int axis = last; axis < shape.rank(); ++axis) result.push_back(axis);
    return result;
  }

  [[nodiscard]] ReduceGeometry geometry(const Shape& shape) const {
    Shape sizes;
    for (const std::int64_t axis : order(shape)) sizes.push_back(shape[static_cast<int>(axis)]);
    const auto last = static_cast<int>(std::bit_width(axes));
    const RaggedAxis axis =
        ragged_axis(sizes, last - std::popcount(axes), last, has_axis(axes, 0) ? nullptr : lengths.data());
    if (!frames.defined()) return {axis, axis};
    return {axis, {{1, shape.product(2, shape.rank()), 1}}, frames.data()};
  }
};

/// The reduction itself, outside the graph.
template <class Op, class T, class Device>
auto run_reduction(const Tensor<T, Device>& x, const ReducePlan<Device>& plan) {
  const auto source = packed(Tensor<T, Device>(permuted_alias(x.handle(), plan.order(x.shape()))));
  auto result = allocate<typename Op::template Result<T>, Device>(reduced_shape(x.shape(), plan.axes, plan.keepdim));
  launch<Op, T, Device>(result.data(), source.input().data, plan.geometry(x.shape()));
  return result;
}

/// The gradient of broadcasting from `shape`, outside the graph. `grad` may be undefined.
template <class T, class Device>
Tensor<T, Device> sum_to(Tensor<T, Device> grad, const Shape& shape) {
  if (!grad.defined() || grad.shape() == shape) return grad;
  const int added = grad.dim() - shape.rank();
  AxisSet axes = 0;
  for (int axis = 0; axis < grad.dim(); ++axis) {
    if (grad.shape()[axis] != (axis < added ? 1 : shape[axis - added])) axes |= 1U << axis;
  }
  return reshaped_alias(axes == 0 ? grad : run_reduction<op::Sum>(grad, ReducePlan<Device>{axes}), shape);
}

template <class Op, class T, class Device>
void attach_sum_gradient(const Tensor<T, Device>& result, const Tensor<T, Device>& x, const ReducePlan<Device>& plan) {
  const auto map = [plan, shape = x.shape()](const Tensor<T, Device>& grad, Direction direction) {
    if (direction == Direction::forward) return run_reduction<Op>(with_padding(grad, plan.lengths), plan);
    auto share = grad.reshape(reduced_shape(shape, plan.axes, true));
    if constexpr (std::is_same_v<Op, op::Mean>) {
      // A mean over one element, with forward's counts, divides by them.
      ReduceGeometry geometry = plan.geometry(shape);
      geometry.axis = {{geometry.axis.outer, 1, geometry.axis.inner}};
      const auto whole = packed(share);
      share = allocate<T, Device>(whole.shape());
      launch<Op, T, Device>(share.data(), whole.input().data, geometry);
    }
    const auto spread = expanded(Op::name, share, shape);
    return has_axis(plan.axes, 1) ? with_padding(spread, plan.lengths) : spread;
  };
  attach_gradient(Op::name, result, LinearMap{map}, x);
}

template <class T, class Device>
struct ExtremeBackward {
  ReducePlan<Device> plan;
  Saved<T, Device> input;
  Saved<T, Device> extreme;

  Tensor<T, Device> operator()(const Tensor<T, Device>& grad) const {
    // In Precise, because half cannot count many ties.
    using P = Precise<T>;
    const Shape kept = reduced_shape(input->shape(), plan.axes, true);
    auto hits = allocate<P, Device>(input->shape());
    map_into<IsExtreme>(hits, IsExtreme{}, cast<P>(*input), cast<P>(extreme->reshape(kept)));
    const auto ties = run_reduction<op::Sum>(hits, plan).reshape(kept);
    const auto whole = cast<P>(grad.reshape(kept));
    return cast<T>(map_gradient<ExtremeGradient>(plan.lengths, ExtremeGradient{}, std::move(hits), whole, ties));
  }
};

template <class Op>
inline constexpr bool adds_up = std::is_same_v<Op, op::Sum> || std::is_same_v<Op, op::Mean>;

/// The reduction with its checks and its gradient.
template <class Op, class T, class Device>
Tensor<typename Op::template Result<T>, Device> reduce_planned(const Tensor<T, Device>& x,
                                                               const ReducePlan<Device>& plan) {
  const bool over_frames = plan.lengths.defined() && has_axis(plan.axes, 1);
  const bool nothing_to_reduce = !over_frames && plan.geometry(x.shape()).axis.size == 0;
  if (nothing_to_reduce && !adds_up<Op>) fail<ShapeError>(Op::name, ": a reduced axis of ", x.shape(), " is empty");
  auto result = run_reduction<Op>(x, plan);
  if constexpr (std::is_same_v<Op, op::Mean>) {
    if (nothing_to_reduce) {
      result.fill_(T(std::numeric_limits<float>::quiet_NaN()));
      result = with_padding(std::move(result), plan.lengths);
    }
  }
  if constexpr (is_differentiable<DtypeOf<decltype(result)>>) {
    if (ends_without_gradient(Op::name, result, x)) return result;
    if constexpr (adds_up<Op>) {
      attach_sum_gradient<Op>(result, x, plan);
    } else {
      attach_gradient(Op::name, result, ExtremeBackward<T, Device>{plan, {Op::name, x}, {Op::name, result}}, x);
    }
  }
  return result;
}

}  // namespace tensorlab::detail
