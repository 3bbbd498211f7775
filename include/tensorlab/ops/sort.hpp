// Sorting, the largest few, and extremes with their positions. Sorting is stable, and NaN counts as the largest.
#pragma once

#include <cstdint>
#include <utility>

#include "tensorlab/ops/gather.hpp"
#include "tensorlab/ops/sort/op.hpp"
#if defined(TENSORLAB_COMPILES_CPU_KERNELS)
#include "tensorlab/ops/sort/cpu.hpp"
#endif
#if defined(TENSORLAB_COMPILES_CUDA_KERNELS)
#include "tensorlab/ops/sort/cuda.cuh"
#endif

namespace tensorlab {

/// For structured bindings: the elements that were picked, and where they were.
template <Operand X>
struct [[nodiscard]] ValuesAndIndices {
  X values;
  Like<X, std::int64_t> indices;
};

struct SortOptions {
  bool descending = false;
};

struct TopkOptions {
  bool largest = true;
};

struct SearchsortedOptions {
  bool right = false;  ///< Give the position after equal elements, not before.
};

namespace detail {

struct AtMost {
  std::int64_t limit;
  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t places(std::int64_t size) const {
    return math::smaller(size, limit);
  }
};

template <Operand X>
Like<X, std::int64_t> first_in_order(const char* op, const X& x, int axis, std::int64_t count, bool descending) {
  if (PaddedOperand<X> && axis == 1) count = std::min(count, x.size(1));
  if (count < 0 || count > x.size(axis))
    fail<ShapeError>(op, ": axis ", axis, " of ", x.shape(), " has no ", count_of(count, "element"));
  Shape shape = x.shape();
  shape[axis] = count;
  auto lengths = lengths_of(x);
  auto order = allocate<std::int64_t, DeviceOf<X>>(shape);
  if (order.numel() > 0) {
    launch<op::Sort, DtypeOf<X>, DeviceOf<X>>(
        order.data(), packed(values_of(x)).input().data,
        SortGeometry{ragged_axis(x.shape(), axis, axis + 1, lengths.data()), count, descending});
  }
  if (axis == 1 && count < x.size(1)) lengths = mapped_lengths(lengths, AtMost{count});
  return rewrap<X>(std::move(order), lengths);
}

/// Drops `axis`, which has size 1, unless it is to be kept.
template <Operand X>
ValuesAndIndices<X> with_axis(ReduceOptions options, int axis, const X& values, const Like<X, std::int64_t>& indices) {
  if (options.keepdim) return {values, indices};
  return {values.squeeze(axis), indices.squeeze(axis)};
}

template <class Op, Operand X>
ValuesAndIndices<Like<X>> extreme_along(const X& x, int axis, ReduceOptions options) {
  if constexpr (gate<Op, DtypeOf<X>, DeviceOf<X>>()) {
    const auto indices = reduce_axes<Op>(x, axis, {.keepdim = true});
    if constexpr (!PaddedOperand<X>) {
      if (x.dim() == 0) return {x.clone(), indices};
    }
    return with_axis(options, axis, gather(x, axis, indices), indices);
  }
  return {};
}

template <class Op, PaddedOperand X>
ValuesAndIndices<TensorOf<X>> extreme_in_time(const X& x, ReduceOptions options) {
  if constexpr (gate<Op, DtypeOf<X>, DeviceOf<X>>()) {
    const auto indices = reduce_time<Op>(x, {.keepdim = true});
    return with_axis(options, 1, Picks<DeviceOf<X>>({Op::name}, x.shape(), 1, indices).take(x.values()), indices);
  }
  return {};
}

}  // namespace detail

/// The positions that put `axis` in order. Over the time of a Padded, each utterance is sorted by itself.
template <Operand X>
Like<X, std::int64_t> argsort(const X& x, Axis axis = -1, SortOptions options = {}) {
  if constexpr (gate<op::Sort, DtypeOf<X>, DeviceOf<X>>()) {
    axis = detail::working_axis("sort", axis, x.shape(), PaddedOperand<X>);
    return detail::first_in_order("sort", x, axis, x.size(axis), options.descending);
  }
  return {};
}

/// x in order along `axis`, with the positions that `argsort` gives.
template <Operand X>
ValuesAndIndices<Like<X>> sort(const X& x, Axis axis = -1, SortOptions options = {}) {
  if constexpr (gate<op::Sort, DtypeOf<X>, DeviceOf<X>>()) {
    const auto indices = argsort(x, axis, options);
    return {gather(x, axis, indices), indices};
  }
  return {};
}

/// The k largest or smallest along `axis`, the most extreme first, and equal ones in their order. Only those k are
/// sorted, so the time is linear in x's size. An utterance with fewer frames gives all it has.
template <Operand X>
ValuesAndIndices<Like<X>> topk(const X& x, Integer k, Axis axis = -1, TopkOptions options = {}) {
  if constexpr (gate<op::Sort, DtypeOf<X>, DeviceOf<X>>()) {
    axis = detail::working_axis("topk", axis, x.shape(), PaddedOperand<X>);
    const auto indices = detail::first_in_order("topk", x, axis, k, options.largest);
    return {gather(x, axis, indices), indices};
  }
  return {};
}

#define TENSORLAB_EXTREME(function, whole, Op)                                                        \
  template <Operand X>                                                                                \
  TensorOf<X> function(const X& x) {                                                                  \
    return whole(x);                                                                                  \
  }                                                                                                   \
  template <Operand X>                                                                                \
  ValuesAndIndices<Like<X>> function(const X& x, Axis axis, ReduceOptions options = {}) {             \
    return detail::extreme_along<Op>(x, axis, options);                                               \
  }                                                                                                   \
  template <PaddedOperand X>                                                                          \
  ValuesAndIndices<TensorOf<X>> function(const X& x, OverTime /*time*/, ReduceOptions options = {}) { \
    return detail::extreme_in_time<Op>(x, options);                                                   \
  }
/// Without an axis, `amax`. With one, also the first position of each largest element, which alone gets the gradient.
TENSORLAB_EXTREME(max, amax, op::Argmax)
/// The same for the smallest.
TENSORLAB_EXTREME(min, amin, op::Argmin)
#undef TENSORLAB_EXTREME

/// Where each of `values` would go to keep the last axis of `sorted` in order. `sorted` has one axis, or the leading
/// axes of `values`.
template <class T, class Device, Operand X>
Like<X, std::int64_t> searchsorted(const Tensor<T, Device>& sorted, const X& values, SearchsortedOptions options = {}) {
  if constexpr (gate<op::Searchsorted, T, Device, X>()) {
    Shape shape = values.shape();
    if (!shape.empty() && sorted.dim() > 1) shape.back() = sorted.size(-1);
    if (sorted.dim() != 1 && (shape.empty() || shape != sorted.shape())) {
      detail::fail<ShapeError>("searchsorted: ", sorted.shape(), " and ", values.shape(), " differ in leading axes");
    }
    return detail::lift(values, [&](const Tensor<T, Device>& wanted) {
      auto result = detail::allocate<std::int64_t, Device>(wanted.shape());
      launch<op::Searchsorted, T, Device>(
          result.numel(),
          detail::SearchSorted<T>{result.data(), detail::packed(sorted).data(), detail::packed(wanted).data(),
                                  sorted.size(-1), sorted.dim() == 1 ? 0 : wanted.size(-1), options.right});
      return result;
    });
  }
  return {};
}

/// The same for one number, which T must hold, in a `sorted` of one axis. The result has no axes.
template <class T, class Device>
Tensor<std::int64_t, Device> searchsorted(const Tensor<T, Device>& sorted, std::type_identity_t<Element<T>> value,
                                          SearchsortedOptions options = {}) {
  return searchsorted(sorted, full<T, Device>({}, value.checked("searchsorted")), options);
}

/// The same for a sequence that `sorter`, the result of `argsort(sequence)`, puts in order.
template <class T, class Device, Operand X, Operand Sorter>
Like<X, std::int64_t> searchsorted(const Tensor<T, Device>& sequence, const X& values, const Sorter& sorter,
                                   SearchsortedOptions options = {}) {
  if constexpr (detail::check_is_index<Device, Sorter>()) {
    if (sequence.dim() == 0 || sorter.shape() != sequence.shape()) {
      detail::fail<ShapeError>("searchsorted: the sorter ", sorter.shape(), " does not fit the sequence ",
                               sequence.shape());
    }
    const auto order = cast<std::int64_t>(detail::values_of(sorter));
    const auto sorted =
        detail::gathered(TENSORLAB_INDEXED_BY("searchsorted"), sequence.detach(), order.dim() - 1, order);
    return searchsorted(sorted, values, options);
  }
  return {};
}

/// The bucket of each element: the i for which boundaries[i - 1] < x <= boundaries[i], or with `right`,
/// boundaries[i - 1] <= x < boundaries[i]. `boundaries` has one axis, in ascending order.
template <Operand X, class T, class Device>
Like<X, std::int64_t> bucketize(const X& x, const Tensor<T, Device>& boundaries, SearchsortedOptions options = {}) {
  if (boundaries.dim() != 1) {
    detail::fail<ShapeError>("bucketize: the boundaries must have one axis, not ", boundaries.shape());
  }
  return searchsorted(boundaries, x, options);
}

}  // namespace tensorlab
