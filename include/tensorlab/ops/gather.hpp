// Reading and adding by index or by mask. Indices may have any integer dtype. Only those of `take_along_dim` count from
// the end.
#pragma once

#include <cstdint>
#include <optional>
#include <tuple>

#include "tensorlab/ops/compare.hpp"
#include "tensorlab/ops/gather/picks.hpp"
#include "tensorlab/ops/packed_weight/rows.hpp"

namespace tensorlab {
namespace detail {

/// The corner of x that `index` covers on every axis but `axis`, which may be -1 for none.
template <class T, class Device>
Tensor<T, Device> cropped_to(const char* op, Tensor<T, Device> x, const Shape& index, int axis) {
  bool fits = index.rank() == x.dim();
  for (int i = 0; fits && i < x.dim(); ++i) fits = i == axis || index[i] <= x.size(i);
  if (!fits) fail<ShapeError>(op, ": index ", index, " has another rank than ", x.shape(), ", or is larger");
  for (int i = 0; i < x.dim(); ++i) {
    if (i != axis && index[i] < x.size(i)) x = x.slice(i, 0, index[i]);
  }
  return x;
}

template <class T, class Device>
Tensor<T, Device> gathered(const IndexedBy& by, const Tensor<T, Device>& x, int axis,
                           const Tensor<std::int64_t, Device>& index) {
  const auto source = cropped_to(by.op, x, index.shape(), axis);
  return Picks<Device>(by, source.shape(), axis, index).take(source);
}

template <Operand X, Operand Index>
BroadcastResult<DtypeOf<X>, Index, X> gather_by(const IndexedBy& by, const X& x, int axis, const Index& index) {
  constexpr bool by_frame = PaddedOperand<X> && !PaddedOperand<Index>;
  axis = by_frame ? free_axis(by.op, x, axis) : wrap_axis(by.op, axis, x.shape());
  if (by_frame && !keeps_frames(x, index.shape())) {
    fail<ShapeError>(by.op, ": index ", index.shape(), " lacks the frames of the Padded ", x.shape());
  }
  auto result = gathered(by, as_tensor(x), axis, cast<std::int64_t>(values_of(index)));
  if constexpr (PaddedOperand<Index>) {
    return lift(index, [&](const auto& /*values*/) { return result; });
  } else {
    return rewrap<X>(result, lengths_of(x));
  }
}

/// `index` and `terms` have one shape.
template <class T, class Device>
Tensor<T, Device> scattered(const IndexedBy& by, const Tensor<T, Device>& x, int axis,
                            const Tensor<std::int64_t, Device>& index, const Tensor<T, Device>& terms) {
  const auto sums = writable(cast<Precise<T>>(x.detach()));
  const auto corner = cropped_to(by.op, sums, index.shape(), axis);
  const Picks<Device> picks(by, corner.shape(), axis, index);
  picks.add_to(corner, cast<Precise<T>>(terms.detach()));
  auto result = cast<T>(sums);
  const auto backward = [=, shape = index.shape(), for_terms = terms.requires_grad()](const Tensor<T, Device>& grad) {
    return std::tuple(grad, for_terms ? picks.take(cropped_to(by.op, grad, shape, axis)) : Tensor<T, Device>());
  };
  attach_gradient(by.op, result, backward, x, terms);
  set_second_order(result.handle(), SecondOrder::composed);
  return result;
}

/// `index` checked against `size`, and joined to the positions along `earlier` axes, if there are any.
template <class Device>
Tensor<std::int64_t, Device> located(const IndexedBy& by, const Tensor<std::int64_t, Device>& index, std::int64_t size,
                                     bool counts_from_end, const Tensor<std::int64_t, Device>& earlier = {}) {
  const auto given = packed(index);
  auto positions = earlier.defined() ? earlier : allocate<std::int64_t, Device>(index.shape());
  launch<Locate, std::int64_t, Device>(
      given.numel(), Locate{positions.data(), earlier.data(), given.data(), size, counts_from_end, by.problem});
  return positions;
}

template <Operand Index>
TensorOf<Index, std::int64_t> index_list(const char* op, const Index& index, int rank, int axis) {
  if (index.dim() > 1) fail<ShapeError>(op, ": the index must have one axis, not ", index.shape());
  return cast<std::int64_t>(values_of(index)).reshape(along(rank, axis, index.shape().numel()));
}

inline void check_padding_row(const char* op, std::int64_t row, const Shape& table) {
  if (row < -table[0] || row >= table[0]) fail<ShapeError>(op, ": padding_idx ", row, " is no row of ", table);
}

template <class Device>
Tensor<std::int64_t, Device> true_positions(const Tensor<bool, Device>& mask) {
  const auto flags = packed(mask);
  auto positions = allocate<std::int64_t, Device>({sum(flags).item()});
  if (positions.numel() > 0) launch<op::Nonzero, bool, Device>(positions.data(), flags.input().data, flags.numel());
  return positions;
}

}  // namespace detail

/// result[i, j, k] = x[i, index[i, j, k], k] for axis 1, and likewise for others. The result has the shape of `index`,
/// and its lengths if it is Padded. Only a Padded index can pick along the time of a Padded.
template <Operand X, Operand Index>
detail::BroadcastResult<DtypeOf<X>, Index, X> gather(const X& x, Axis axis, const Index& index) {
  if constexpr (detail::check_is_index<DeviceOf<X>, Index>()) {
    if constexpr (gate<op::Gather, DtypeOf<X>, DeviceOf<X>>()) {
      return detail::gather_by(TENSORLAB_INDEXED_BY("gather"), x, axis, index);
    }
  }
  return {};
}

/// `gather`, where x and `index` broadcast on the other axes, as for the result of `argmax` with `keepdim`. An
/// index below 0 counts from the end, except along the time of a Padded.
template <Operand X, Operand Index>
detail::BroadcastResult<DtypeOf<X>, Index, X> take_along_dim(const X& x, const Index& index, Axis axis) {
  if constexpr (detail::check_is_index<DeviceOf<X>, Index>()) {
    const int along = detail::wrap_axis("take_along_dim", axis, x.shape());
    bool fits = index.dim() == x.dim();
    Shape source = x.shape();
    Shape picked = index.shape();
    for (int i = 0; fits && i < x.dim(); ++i) {
      if (i == along) continue;
      fits = source[i] == picked[i] || source[i] == 1 || picked[i] == 1;
      source[i] = picked[i] = source[i] == 1 ? picked[i] : source[i];
    }
    if (!fits) {
      detail::fail<ShapeError>("take_along_dim: index ", index.shape(), " and ", x.shape(),
                               " must have one rank, and broadcast outside axis ", axis);
    }
    const auto positions = detail::lift(index, [&](const TensorOf<Index>& values) {
      return detail::located(TENSORLAB_INDEXED_BY("take_along_dim"), cast<std::int64_t>(values), x.size(along),
                             !PaddedOperand<X> || along != 1);
    });
    return detail::gather_by({"take_along_dim"}, source == x.shape() ? Like<X>(x) : broadcast_to(x, source), axis,
                             broadcast_to(positions, picked));
  }
  return {};
}

/// The same with both flattened.
template <class T, class Device, class I, class IndexDevice>
Tensor<T, Device> take_along_dim(const Tensor<T, Device>& x, const Tensor<I, IndexDevice>& index) {
  return take_along_dim(x.flatten(), index.flatten(), 0);
}

/// The slices of x along `axis` that the one-axis `index` names, in its order.
template <Operand X, Operand Index>
Like<X> index_select(const X& x, Axis axis, const Index& index) {
  if constexpr (detail::check_is_index<DeviceOf<X>, Index>()) {
    if constexpr (gate<op::Gather, DtypeOf<X>, DeviceOf<X>>()) {
      axis = detail::free_axis("index_select", x, axis);
      const detail::Picks<DeviceOf<X>> picks(TENSORLAB_INDEXED_BY("index_select"), x.shape(), axis,
                                             detail::index_list("index_select", index, x.dim(), axis));
      return detail::rewrap<X>(picks.take(detail::values_of(x)), detail::lengths_of(x));
    }
  }
  return {};
}

/// x, with source[i, j, k] added at [i, index[i, j, k], k] for axis 1, and likewise for others. On Cuda, terms that
/// meet are added in any order, so the last bits may vary; so may those of the gradient of any op in this file.
template <Operand X, Operand Index, Operand Source>
Like<X> scatter_add(const X& x, Axis axis, const Index& index, const Source& source) {
  using T = DtypeOf<X>;
  if constexpr (detail::check_is_index<DeviceOf<X>, Index>()) {
    if constexpr (gate<op::Copy, T, DeviceOf<X>, Source>()) {
      if constexpr (gate<op::ScatterAdd, Precise<T>, DeviceOf<X>>()) {
        axis = detail::working_axis("scatter_add", axis, x.shape(), PaddedOperand<X>);
        auto terms = detail::cropped_to("scatter_add", detail::as_tensor(source), index.shape(), -1);
        if constexpr (PaddedOperand<Index>) terms = index.with_values(terms).values();
        return detail::lift(x, [&](const TensorOf<X>& values) {
          return detail::scattered(TENSORLAB_INDEXED_BY("scatter_add"), values, axis,
                                   cast<std::int64_t>(detail::values_of(index)), terms);
        });
      }
    }
  }
  return {};
}

/// x, with the slices of `source` along `axis` added to those that the one-axis `index` names.
template <Operand X, Operand Index, Operand Source>
Like<X> index_add(const X& x, Axis axis, const Index& index, const Source& source) {
  using T = DtypeOf<X>;
  if constexpr (detail::check_is_index<DeviceOf<X>, Index>()) {
    if constexpr (gate<op::Copy, T, DeviceOf<X>, Source>()) {
      if constexpr (gate<op::ScatterAdd, Precise<T>, DeviceOf<X>>()) {
        axis = detail::free_axis("index_add", x, axis);
        const auto list = detail::index_list("index_add", index, x.dim(), axis);
        Shape shape = x.shape();
        shape[axis] = list.numel();
        if (source.shape() != shape) {
          detail::fail<ShapeError>("index_add: the source must be ", shape, ", not ", source.shape());
        }
        return detail::lift(x, [&](const TensorOf<X>& values) {
          return detail::scattered(TENSORLAB_INDEXED_BY("index_add"), values, axis,
                                   detail::expanded("index_add", list, shape), detail::as_tensor(source));
        });
      }
    }
  }
  return {};
}

/// [...] -> [..., classes], with a 1 at each index and 0 elsewhere.
template <Operand Index>
Like<Index, std::int64_t> one_hot(const Index& index, Integer classes) {
  using Device = DeviceOf<Index>;
  if constexpr (detail::check_is_index<Device, Index>()) {
    if (classes < 1) detail::fail<ShapeError>("one_hot: there must be at least 1 class, not ", classes);
    return detail::lift(index, [&](const TensorOf<Index>& values) {
      Shape shape = values.shape();
      shape.push_back(classes);
      auto result = zeros<std::int64_t, Device>(shape);
      const auto positions = cast<std::int64_t>(values).unsqueeze(-1);
      detail::Picks<Device>(TENSORLAB_INDEXED_BY("one_hot"), shape, values.dim(), positions)
          .add_to(result, ones_like(positions));
      return result;
    });
  }
  return {};
}

/// The rows of weight [entries, features] that `index` names: [...] -> [..., features]. Row `padding_idx` gets no
/// gradient.
template <Operand Index, Operand W>
Like<Index, DtypeOf<W>> embedding(const Index& index, const W& weight, OptionalInteger padding_idx = std::nullopt) {
  using Device = DeviceOf<W>;
  if constexpr (detail::check_is_index<Device, Index>()) {
    if constexpr (gate<op::Gather, DtypeOf<W>, Device>()) {
      if (weight.dim() != 2) detail::fail<ShapeError>("embedding: weight ", weight.shape(), " is not a matrix");
      TensorOf<W> table = detail::as_tensor(weight);
      if (padding_idx) {
        detail::check_padding_row("embedding", *padding_idx, table.shape());
        const TensorOf<W> origin = std::exchange(table, table.detach());
        const auto backward = [row = *padding_idx](TensorOf<W> grad) {
          grad = detail::writable(std::move(grad));
          grad.select(0, row).zero_();
          return grad;
        };
        attach_gradient("embedding", table, backward, origin);
        detail::set_second_order(table.handle(), detail::SecondOrder::symmetric);
      }
      return detail::lift(index, [&](const TensorOf<Index>& values) {
        Shape shape = values.shape();
        shape.push_back(table.size(1));
        const auto rows = cast<std::int64_t>(values).reshape({values.numel(), 1});
        if constexpr (detail::may_be_packed<DtypeOf<W>, Device>) {
          if (table.handle()->storage->is_packed && !needs_gradient(table)) {
            const TensorOf<W> found(detail::look_up_packed(table.handle(), detail::packed(rows).data(), rows.numel()));
            if (found.defined()) return (void)detail::finish_op("embedding", found, table), found.reshape(shape);
          }
        }
        return detail::Picks<Device>(TENSORLAB_INDEXED_BY("embedding"), table.shape(), 0, rows)
            .take(table)
            .reshape(shape);
      });
    }
  }
  return {};
}

/// The elements of x where `mask` is true, along one axis; the two broadcast. Padding is never selected. The result's
/// size depends on the data, so on Cuda this waits for the device.
template <Operand X, Operand Mask>
TensorOf<X> masked_select(const X& x, const Mask& mask) {
  if constexpr (detail::check_is_mask<DeviceOf<X>, Mask>()) {
    if constexpr (gate<op::Gather, DtypeOf<X>, DeviceOf<X>>()) {
      const auto [shape, lengths] = detail::broadcast_operands("masked_select", x, mask);
      const auto flags =
          detail::with_padding(detail::expanded("masked_select", detail::values_of(mask), shape), lengths);
      const auto flat = broadcast_to(detail::values_of(x), shape).flatten();
      return detail::Picks<DeviceOf<X>>({"masked_select"}, flat.shape(), 0, detail::true_positions(flags)).take(flat);
    }
  }
  return {};
}

}  // namespace tensorlab
