// Distinct elements and slices. No two NaN are equal, and there are no gradients. The results' sizes depend on the
// data, so on Cuda these wait for the device.
#pragma once

#include <cstdint>

#include "tensorlab/ops/cumsum.hpp"
#include "tensorlab/ops/nonzero.hpp"
#include "tensorlab/ops/sort.hpp"

namespace tensorlab {

struct UniqueOptions {
  bool return_inverse = false;
  bool return_counts = false;
  OptionalInteger axis = std::nullopt;  ///< Compare the whole slices along this axis of a Tensor, and not its elements.
};

/// For structured bindings. What was not asked for is undefined.
template <class T, class Device>
struct [[nodiscard]] UniqueResult {
  Tensor<T, Device> values;
  /// Where each element or slice of the input is in `values`. It has the shape of a Tensor whose elements were
  /// compared, and otherwise one axis.
  Tensor<std::int64_t, Device> inverse;
  Tensor<std::int64_t, Device> counts;  ///< How often each of `values` occurs.
};

namespace detail {

/// Whether each slice along the first axis differs from the one before; true for the first. There is at least one.
template <class T, class Device>
Tensor<bool, Device> differs_from_previous(const Tensor<T, Device>& x) {
  auto result = allocate<bool, Device>(x.shape());
  result.slice(0, 0, 1).fill_(true);
  result.slice(0, 1).copy_(x.slice(0, 1) != x.slice(0, 0, -1));
  return result;
}

/// Numbers the runs that `starts` marks along the first axis from 0, and puts each number where `order` took its
/// element from. Without an order they stay in place.
template <class Device>
Tensor<std::int64_t, Device> run_numbers(const Tensor<bool, Device>& starts,
                                         const Tensor<std::int64_t, Device>& order) {
  auto numbers = cumsum(cast<std::int64_t>(starts), 0) - 1;
  if (!order.defined()) return numbers;
  auto result = zeros<std::int64_t, Device>(order.shape());
  Picks<Device>({"unique"}, order.shape(), 0, order).add_to(result, numbers);
  return result;
}

/// How many distinct elements of its column are smaller than each one.
template <class T, class Device>
Tensor<std::int64_t, Device> dense_ranks(const Tensor<T, Device>& columns) {
  const auto [sorted, order] = sort(columns, 0);
  return run_numbers(differs_from_previous(sorted), order);
}

/// The stable order of rows [count, width] as in a dictionary. Each round joins the ranks of neighbouring columns into
/// one key, so all rounds together sort twice the elements.
template <class T, class Device>
Tensor<std::int64_t, Device> order_of_rows(const Tensor<T, Device>& rows) {
  if (rows.size(1) == 1) return argsort(rows.select(1, 0));
  const auto ranks = dense_ranks(rows);
  const auto keys = ranks.slice(1, 0, to_end, 2) * rows.size(0);
  const auto paired = keys.slice(1, 0, rows.size(1) / 2);
  paired.copy_(paired + ranks.slice(1, 1, to_end, 2));
  return order_of_rows(keys);
}

/// Of rows [count, width]. Unless it `sorts`, only neighbours are merged.
template <class T, class Device>
UniqueResult<T, Device> distinct_rows(const Tensor<T, Device>& rows, bool sorts, const UniqueOptions& options) {
  using Index = Tensor<std::int64_t, Device>;
  const std::int64_t count = rows.size(0);
  if (count == 0) {
    const Index none = allocate<std::int64_t, Device>({0});
    return {rows, options.return_inverse ? none : Index(), options.return_counts ? none : Index()};
  }
  const Index order = sorts ? order_of_rows(rows) : Index();
  const auto ordered = sorts ? index_select(rows, 0, order) : rows;
  const auto changes = differs_from_previous(ordered);
  const auto starts = rows.size(1) == 1 ? changes.select(1, 0) : any(changes, 1);
  const Index firsts = true_positions(starts);
  UniqueResult<T, Device> result{index_select(ordered, 0, firsts), {}, {}};
  if (options.return_inverse) result.inverse = run_numbers(starts, order);
  if (options.return_counts) {
    const Index ends = filled<std::int64_t, Device>(firsts.shape(), count);
    ends.slice(0, 0, -1).copy_(firsts.slice(0, 1));
    result.counts = ends - firsts;
  }
  return result;
}

template <Operand X>
UniqueResult<DtypeOf<X>, DeviceOf<X>> distinct(const char* op, const X& x, bool sorts, const UniqueOptions& options) {
  if constexpr (gate<op::Sort, DtypeOf<X>, DeviceOf<X>>()) {
    if (!options.axis) {
      auto result = distinct_rows(real_elements(x.detach()).unsqueeze(1), sorts, options);
      result.values = result.values.squeeze(1);
      if (options.return_inverse && !PaddedOperand<X>) result.inverse = result.inverse.reshape(x.shape());
      return result;
    }
    if (PaddedOperand<X>) fail<ShapeError>(op, ": the slices of the Padded ", x.shape(), " hold padding; use values()");
    const int axis = wrap_axis(op, *options.axis, x.shape());
    const auto slices = values_of(x).detach().unsqueeze(0).transpose(0, axis + 1);
    Shape shape = slices.shape();
    const std::int64_t width = shape.product(1, shape.rank());
    if (width == 0) fail<ShapeError>(op, ": the slices along axis ", axis, " of ", x.shape(), " are empty");
    auto result = distinct_rows(slices.reshape({shape[0], width}), sorts, options);
    shape[0] = result.values.size(0);
    result.values = result.values.reshape(shape).transpose(0, axis + 1).squeeze(0);
    return result;
  }
  return {};
}

}  // namespace detail

/// The distinct elements of x, in ascending order along one axis. Padding does not count.
template <Operand X>
TensorOf<X> unique(const X& x) {
  return detail::distinct("unique", x, true, {}).values;
}

/// The same with what `options` asks for. The inverse of a Padded has an entry for each real element.
template <Operand X>
UniqueResult<DtypeOf<X>, DeviceOf<X>> unique(const X& x, const UniqueOptions& options) {
  return detail::distinct("unique", x, true, options);
}

/// The first element of each run of equal ones in the flattened x: {1, 1, 2, 1} gives {1, 2, 1}.
template <class T, class Device>
Tensor<T, Device> unique_consecutive(const Tensor<T, Device>& x) {
  return detail::distinct("unique_consecutive", x, false, {}).values;
}

/// The same with what `options` asks for.
template <class T, class Device>
UniqueResult<T, Device> unique_consecutive(const Tensor<T, Device>& x, const UniqueOptions& options) {
  return detail::distinct("unique_consecutive", x, false, options);
}

}  // namespace tensorlab
