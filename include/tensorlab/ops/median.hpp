// Medians and k-th values. They are selected without sorting, in linear time. Of equal elements, the index is that of
// the one which `sort` would put in that place.
#pragma once

#include <cstdint>
#include <limits>

#include "tensorlab/ops/sort.hpp"

namespace tensorlab {
namespace detail {

/// Gives Tensors that keep the axis. Where a line has no such element, the value is 0 and the index 0 or -1.
template <class T, class Device>
ValuesAndIndices<Tensor<T, Device>> ranked(const char* op, const Tensor<T, Device>& x, const Lengths<Device>& lengths,
                                           int axis, const RankRule& rule) {
  Shape shape = x.shape();
  shape[axis] = 1;
  const auto indices = allocate<std::int64_t, Device>(shape);
  if (indices.numel() > 0) {
    launch<op::Kthvalue, T, Device>(indices.data(), packed(x).input().data,
                                    ragged_axis(x.shape(), axis, axis + 1, lengths.data()), rule);
  }
  return {Picks<Device>({op}, x.shape(), axis, indices).take(x), indices};
}

template <Operand X>
ValuesAndIndices<Like<X>> ranked_along(const char* op, const X& x, int axis, const RankRule& rule,
                                       ReduceOptions options) {
  if constexpr (gate<op::Kthvalue, DtypeOf<X>, DeviceOf<X>>()) {
    checked_axes(op, axis, x.shape(), PaddedOperand<X>);
    axis = wrap_axis(op, axis, x.shape());
    if (rule.place >= x.size(axis)) {
      fail<ShapeError>(op, ": axis ", axis, " of ", x.shape(), " has fewer than ", count_of(rule.place + 1, "element"));
    }
    const auto lengths = lengths_of(x);
    const auto found = ranked(op, values_of(x), lengths, axis, rule);
    return with_axis(options, axis, rewrap<X>(found.values, lengths), rewrap<X>(found.indices, lengths));
  }
  return {};
}

template <PaddedOperand X>
ValuesAndIndices<TensorOf<X>> ranked_in_time(const char* op, const X& x, const RankRule& rule, ReduceOptions options) {
  if constexpr (gate<op::Kthvalue, DtypeOf<X>, DeviceOf<X>>()) {
    const auto found = ranked(op, x.values(), x.lengths(), 1, rule);
    return with_axis(options, 1, found.values,
                     rule.place > 0 ? where(found.indices > 0, found.indices, 0) : found.indices);
  }
  return {};
}

template <class T, class Device>
struct ShareEvenly {
  Tensor<bool, Device> among;

  Tensor<T, Device> operator()(const Tensor<T, Device>& grad) const {
    return where(among, cast<T>(cast<Precise<T>>(grad) / cast<Precise<T>>(sum(among))), 0);
  }
};

template <Operand X>
TensorOf<X> median_of_all(const char* op, const X& x, RankRule rule) {
  using T = DtypeOf<X>;
  using Device = DeviceOf<X>;
  if constexpr (gate<op::Kthvalue, T, Device>()) {
    const T largest = convert<T>(is_floating<T> ? std::numeric_limits<double>::quiet_NaN() : math::infinity<double>);
    Tensor<std::int64_t, Device> real;
    if constexpr (PaddedOperand<X>) {
      real = sum(x.lengths()) * x.shape().product(2, x.dim());
      rule.real = real.data();
    } else if (!is_floating<T> && x.numel() == 0) {
      fail<ShapeError>(op, ": ", x.shape(), " has no elements");
    }
    const auto all = with_padding(values_of(x).detach(), lengths_of(x), largest).reshape({x.shape().numel()});
    const auto result = !PaddedOperand<X> && all.numel() == 0 ? filled<T, Device>({}, largest)
                                                              : ranked(op, all, {}, 0, rule).values.squeeze(0);
    if constexpr (is_floating<T>) {
      if (ends_without_gradient(op, result, values_of(x))) return result;
      const auto is_median = values_of((x.detach() == result) | (isnan(x) & isnan(result)));
      attach_gradient(op, result, ShareEvenly<T, Device>{is_median}, values_of(x));
      set_second_order(result.handle(), SecondOrder::composed);
    }
    return result;
  }
  return {};
}

inline RankRule kth_smallest(std::int64_t k) {
  if (k < 1) fail<ShapeError>("kthvalue: k counts from 1, and cannot be ", k);
  return {RankRule::Kind::exactly, k - 1};
}

}  // namespace detail

/// The k-th smallest element along `axis`, with k counted from 1, and its position. NaN is the largest.
template <Operand X>
ValuesAndIndices<Like<X>> kthvalue(const X& x, Integer k, Axis axis = -1, ReduceOptions options = {}) {
  return detail::ranked_along("kthvalue", x, axis, detail::kth_smallest(k), options);
}

/// The same among the real frames of each utterance. One with fewer than k gives 0, at position 0.
template <PaddedOperand X>
ValuesAndIndices<TensorOf<X>> kthvalue(const X& x, Integer k, OverTime /*time*/, ReduceOptions options = {}) {
  return detail::ranked_in_time("kthvalue", x, detail::kth_smallest(k), options);
}

#define TENSORLAB_MEDIAN(function)                                                                    \
  template <Operand X>                                                                                \
  TensorOf<X> function(const X& x) {                                                                  \
    return detail::median_of_all(#function, x, {detail::RankRule::Kind::function});                   \
  }                                                                                                   \
  template <Operand X>                                                                                \
  ValuesAndIndices<Like<X>> function(const X& x, Axis axis, ReduceOptions options = {}) {             \
    return detail::ranked_along(#function, x, axis, {detail::RankRule::Kind::function}, options);     \
  }                                                                                                   \
  template <PaddedOperand X>                                                                          \
  ValuesAndIndices<TensorOf<X>> function(const X& x, OverTime /*time*/, ReduceOptions options = {}) { \
    return detail::ranked_in_time(#function, x, {detail::RankRule::Kind::function}, options);         \
  }
/// The middle element, or the lower of the middle two; NaN if there is a NaN. Without an axis, the elements that equal
/// it share the gradient evenly. With one, it also gives the position, which alone gets the gradient.
TENSORLAB_MEDIAN(median)
/// The median of the elements that are not NaN.
TENSORLAB_MEDIAN(nanmedian)
#undef TENSORLAB_MEDIAN

}  // namespace tensorlab
