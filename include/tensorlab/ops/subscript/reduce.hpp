// The reductions of `scatter_reduce`. `start` is a contiguous copy that they may change, and `terms` is what `to`
// takes.
#pragma once

#include <cstdint>
#include <tuple>

#include "tensorlab/ops/subscript/selection.hpp"

namespace tensorlab::detail {

/// The part of x that `to` picks from; it shares the elements of x if that is contiguous.
template <class T, class Device>
Tensor<T, Device> selectable(const Tensor<T, Device>& x, const Selection<Device>& to) {
  return part_of(packed(x), to.part.sizes, to.part.logical);
}

/// For each element, how many of its terms are flagged. It is one of them itself if `include_self`, or if it gets none.
template <class Device>
Tensor<std::int64_t, Device> count_terms(const Tensor<bool, Device>& own, const Selection<Device>& to,
                                         const Tensor<bool, Device>& flags, bool include_self) {
  auto counts = cast<std::int64_t>(packed(own));
  if (!include_self) to.picks.fill(selectable(counts, to), std::int64_t{0});
  to.picks.add_to(selectable(counts, to), cast<std::int64_t>(flags));
  return counts;
}

template <class T, class Device>
Tensor<T, Device> scatter_sum(const Tensor<T, Device>& start, const Selection<Device>& to,
                              const Tensor<T, Device>& terms, bool include_self, bool takes_mean) {
  if (!include_self) assign("scatter_reduce", start, to, {}, T(0));
  accumulate("scatter_reduce", start, to, terms);
  if (!takes_mean) return start;
  const auto counts = count_terms(ones<bool, Device>(start.shape()), to, ones<bool, Device>(to.sizes), include_self);
  if constexpr (is_floating<T>) {
    return start / cast<T>(counts);
  } else {
    map_into<FloorMean>(counts, FloorMean{}, cast<std::int64_t>(start), counts);
    return cast<T>(counts);
  }
}

/// The gradients of the factors `start` and `terms`: each is the product of the others, which is right at zeros too.
template <class T, class Device>
auto product_gradients(const Tensor<T, Device>& grad, const Tensor<T, Device>& start, const Selection<Device>& to,
                       const Tensor<T, Device>& terms) {
  const auto zeros_met = count_terms(start == 0, to, terms == 0, true);
  const auto product = packed(masked_fill(start, start == 0, 1));
  to.picks.combine_with(selectable(product, to), masked_fill(terms, terms == 0, 1), {Combine::Kind::product});
  const auto scaled = grad * product;
  const auto of_factor = [](const Tensor<T, Device>& factor, const Tensor<T, Device>& whole,
                            const Tensor<std::int64_t, Device>& zeros) {
    const auto is_zero = factor == 0;
    return where(zeros == cast<std::int64_t>(is_zero), whole / masked_fill(factor, is_zero, 1), 0);
  };
  // A term that was skipped gets a count that no factor has.
  const auto zeros_of_terms = to.picks.gather(selectable(zeros_met, to), std::int64_t{-1});
  return std::tuple(of_factor(start, scaled, zeros_met),
                    of_factor(terms, to.picks.gather(selectable(scaled, to)), zeros_of_terms));
}

/// Those that tie for the extreme `result` share its gradient.
template <class T, class Device>
auto extreme_gradients(const Tensor<T, Device>& grad, const Tensor<T, Device>& start, const Selection<Device>& to,
                       const Tensor<T, Device>& terms, const Tensor<T, Device>& result, bool include_self) {
  const auto start_wins = (start == result) | isnan(start);
  const auto term_wins = (terms == to.picks.gather(selectable(result, to))) | isnan(terms);
  const auto share = grad / cast<T>(count_terms(start_wins, to, term_wins, include_self));
  return std::tuple(where(start_wins, share, 0), where(term_wins, to.picks.gather(selectable(share, to)), 0));
}

template <class T, class Device>
Tensor<T, Device> scatter_combined(const Tensor<T, Device>& start, const Selection<Device>& to,
                                   const Tensor<T, Device>& terms, bool include_self, Combine f) {
  constexpr const char* op = "scatter_reduce";
  const bool multiplies = f.kind == Combine::Kind::product;
  const T worst = f.kind == Combine::Kind::largest ? worst_value<T, true>() : worst_value<T, false>();
  if (!include_self) assign(op, start, to, {}, multiplies ? T(1) : worst);
  auto result = needs_gradient(start, terms) ? copied(start, contiguous_strides(start.shape())) : start;
  to.picks.combine_with(selectable(result, to), terms, f);
  if constexpr (is_floating<T>) {
    const auto backward = [=, saved_start = Saved(op, start), saved_terms = Saved(op, terms),
                           saved_result =
                               Saved(op, multiplies ? Tensor<T, Device>() : result)](const Tensor<T, Device>& grad) {
      return multiplies ? product_gradients(grad, *saved_start, to, *saved_terms)
                        : extreme_gradients(grad, *saved_start, to, *saved_terms, *saved_result, include_self);
    };
    attach_gradient(op, result, backward, start, terms);
  }
  return result;
}

}  // namespace tensorlab::detail
