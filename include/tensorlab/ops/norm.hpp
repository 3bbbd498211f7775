// Vector norms, in the three forms of ops/reduce.hpp, and what is made of them. For half and bf16 they are computed in
// float.
#pragma once

#include <cmath>
#include <type_traits>

#include "tensorlab/ops/einsum/labelled.hpp"
#include "tensorlab/ops/math.hpp"
#include "tensorlab/ops/norm/op.hpp"
#include "tensorlab/ops/statistics.hpp"
#if defined(TENSORLAB_COMPILES_CPU_KERNELS)
#include "tensorlab/ops/norm/cpu.hpp"
#endif
#if defined(TENSORLAB_COMPILES_CUDA_KERNELS)
#include "tensorlab/ops/norm/cuda.cuh"
#endif

namespace tensorlab {

struct NormalizeOptions {
  double p = 2;
  Axis axis = -1;      ///< The channels, as PyTorch's default of 1 is.
  double eps = 1e-12;  ///< The least norm that is divided by.
};

namespace detail {

template <class X, class Over>
using NormResult = std::conditional_t<std::is_same_v<Over, Axes>, Like<X>, TensorOf<X>>;

/// Made of differentiable ops, and so guarded that no derivative is infinite at 0.
template <Operand X, class Over>
NormResult<X, Over> composed_norm(const X& x, double p, const Over& over, bool keepdim) {
  if (p == 0) return reduce_over<op::Sum>(sign(where(x != 0, 1, x)), over, keepdim);
  if (p == 1) return reduce_over<op::Sum>(tensorlab::abs(x), over, keepdim);
  if (p == math::infinity<double>) return reduce_over<op::Amax>(tensorlab::abs(x), over, keepdim);
  if (p == -math::infinity<double>) return reduce_over<op::Amin>(tensorlab::abs(x), over, keepdim);
  auto base = p == 2 ? x : tensorlab::abs(x);
  if (p < 2 && needs_gradient(x)) base = where(base != 0, base, 0);
  const auto total = reduce_over<op::Sum>(tensorlab::pow(base, p), over, keepdim);
  if (p < 0 && !counts_frames<X, Over>) return tensorlab::pow(total, 1 / p);
  const auto is_zero = total == 0;
  return where(is_zero, 0, tensorlab::pow(where(is_zero, 1, total), 1 / p));
}

template <Operand X, class Over>
NormResult<X, Over> norm_over(const char* op, const X& x, double p, const Over& over, bool keepdim) {
  using T = DtypeOf<X>;
  if constexpr (gate<op::Norm, T, DeviceOf<X>>()) {
    if (std::isnan(p)) fail(op, ": p is NaN");
    ReducePlan<DeviceOf<X>> plan{std::is_same_v<Over, OverTime> ? 1U << 1 : all_axes(x.shape()), keepdim};
    if constexpr (std::is_same_v<Over, Axes>) plan.axes = checked_axes(op, over, x.shape(), PaddedOperand<X>);
    if ((p < 0 || std::isinf(p)) && !counts_frames<X, Over> && plan.geometry(x.shape()).axis.size == 0) {
      fail<ShapeError>(op, ": a reduced axis of ", x.shape(), " is empty, so it has no norm with p = ", p);
    }
    if (p != 2 || needs_gradient(x)) return cast<T>(composed_norm(cast<Precise<T>>(x), p, over, keepdim));
    // One pass. Padding adds nothing to it.
    auto result = run_reduction<op::Norm>(values_of(x), plan);
    finish_op(op, result, values_of(x));
    return rewrap<NormResult<X, Over>>(std::move(result), lengths_of(x));
  }
  return {};
}

/// The sum of a * b along `axis`. Operands that broadcast go through a matrix product, so that all pairs of two sets
/// of vectors take no more memory than the result.
template <Operand A, Operand B>
ArithmeticResult<A, B> inner_products(const A& a, const B& b, int axis) {
  if constexpr (!PaddedOperand<A> && !PaddedOperand<B>) {
    if (a.shape() != b.shape()) {
      using Labelled = contraction::Labelled<DtypeOf<A>, DeviceOf<A>>;
      const Shape labels = contraction::first_labels(a.dim());
      Shape output = labels;
      output.erase(axis);
      return contraction::contract(Labelled::of(a, labels), Labelled::of(b, labels), contraction::set_of(output),
                                   output)
          .arranged(output);
    }
  }
  return sum(a * b, axis);
}

}  // namespace detail

/// sum(|x|^p)^(1/p), with all reduced axes as one vector. A `p` of 0 counts the elements that are not 0, and INFINITY
/// and -INFINITY give the largest and the smallest magnitude. Where the norm is 0, so is its gradient. As in PyTorch,
/// `p` comes before the axes: `norm(x, 2, -1)`.
template <Operand X>
TensorOf<X> norm(const X& x, Real p = 2) {
  return detail::norm_over("norm", x, p, detail::Everything{}, false);
}

template <Operand X>
Like<X> norm(const X& x, Real p, const Axes& axes, ReduceOptions options = {}) {
  return detail::norm_over("norm", x, p, axes, options.keepdim);
}

template <PaddedOperand X>
TensorOf<X> norm(const X& x, Real p, OverTime time, ReduceOptions options = {}) {
  return detail::norm_over("norm", x, p, time, options.keepdim);
}

/// x / max(norm(x), eps) along an axis. Over the time of a Padded, each utterance is treated by itself.
template <Operand X>
Like<X> normalize(const X& x, const NormalizeOptions& options = {}) {
  using T = DtypeOf<X>;
  if constexpr (gate<op::Norm, T, DeviceOf<X>>()) {
    const int axis = detail::line_axis("normalize", options.axis, x.shape(), PaddedOperand<X>);
    const auto precise = cast<Precise<T>>(x);
    const auto divided = [&](const auto& over) {
      return cast<T>(precise / clamp_min(detail::norm_over("normalize", precise, options.p, over, true), options.eps));
    };
    if constexpr (PaddedOperand<X>) {
      if (axis == 1) return divided(over_time);
    }
    return divided(Axes(axis));
  }
  return {};
}

/// The cosine of the angle between a and b along `axis`, which is removed. The default is the channels, as PyTorch's
/// default of 1 is. Shapes broadcast, and each norm counts as at least `eps`.
template <Operand A, Operand B>
detail::ArithmeticResult<A, B> cosine_similarity(const A& a, const B& b, Axis axis = -1, Real eps = 1e-8) {
  using T = DtypeOf<A>;
  if constexpr (gate<op::Norm, T, DeviceOf<A>, B>()) {
    const Shape shape = detail::broadcast_operands("cosine_similarity", a, b).first;
    const int along = PaddedOperand<A> || PaddedOperand<B> ? detail::feature_axis("cosine_similarity", axis, shape)
                                                           : detail::wrap_axis("cosine_similarity", axis, shape);
    const auto vectors = [&](const auto& x) {
      Shape sizes = x.shape();
      while (sizes.rank() < shape.rank()) sizes.insert(0, 1);
      sizes[along] = shape[along];
      return sizes == x.shape() ? cast<Precise<T>>(x) : broadcast_to(cast<Precise<T>>(x), sizes);
    };
    const auto length = [&](const auto& x) { return clamp_min(tensorlab::norm(x, 2, along), double{eps}); };
    const auto first = vectors(a);
    const auto second = vectors(b);
    return cast<T>(detail::inner_products(first, second, along) / length(first) / length(second));
  }
  return {};
}

/// How many elements are not 0. NaN counts.
template <Operand X>
TensorOf<X, std::int64_t> count_nonzero(const X& x) {
  return sum(cast<bool>(x));
}

template <Operand X>
Like<X, std::int64_t> count_nonzero(const X& x, const Axes& axes, ReduceOptions options = {}) {
  detail::checked_axes("count_nonzero", axes, x.shape(), PaddedOperand<X>);
  return sum(cast<bool>(x), axes, options);
}

template <PaddedOperand X>
TensorOf<X, std::int64_t> count_nonzero(const X& x, OverTime time, ReduceOptions options = {}) {
  return sum(cast<bool>(x), time, options);
}

}  // namespace tensorlab
