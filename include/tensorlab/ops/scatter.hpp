// Writing by index or by mask. All but `index_put_` give a new tensor, in which what went to the padding is dropped.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <type_traits>
#include <utility>

#include "tensorlab/ops/cumsum.hpp"
#include "tensorlab/ops/in_place.hpp"
#include "tensorlab/ops/subscript/reduce.hpp"

namespace tensorlab {

struct IndexPutOptions {
  bool accumulate = false;  ///< Add the values, once for each index that names an element.
};

/// How `scatter_reduce` joins the terms that meet. The mean of integers is rounded down.
enum class ScatterReduction : std::uint8_t { sum, prod, mean, amax, amin };

struct ScatterReduceOptions {
  bool include_self = true;  ///< Whether an element of x that gets terms is one of them itself.
};

namespace detail {

/// A copy of x, after `change(copy)`.
template <Operand X, class Change>
Like<X> changed_copy(const X& x, const Change& change) {
  return lift(x, [&](const TensorOf<X>& values) {
    auto result = fresh_copy(values);
    change(result);
    return result;
  });
}

/// Whether a number or a tensor can be written to X by `Op`; if not, the build stops.
template <class Op, Operand X, class V>
constexpr bool check_is_value() {
  if constexpr (Operand<V>) {
    return gate<Op, DtypeOf<X>, DeviceOf<X>, V>();
  } else {
    return gate<Op, DtypeOf<X>, DeviceOf<X>>();
  }
}

template <Operand X, class V>
TensorOf<X> value_as_tensor([[maybe_unused]] const char* op, const V& value) {
  if constexpr (Operand<V>) {
    (void)value.shape();  // throws if it is undefined
    return as_tensor(value);
  } else {
    return filled<DtypeOf<X>, DeviceOf<X>>({}, Element<DtypeOf<X>>(value).checked(op));
  }
}

/// What `scatter` writes to in a contiguous tensor like x. The padding of the index selects nothing.
template <Operand X, Operand Index>
Selection<DeviceOf<X>> scattered_by(IndexedBy by, const X& x, int axis, const Index& index) {
  axis = working_axis(by.op, axis, x.shape(), PaddedOperand<X>);
  const Shape corner = cropped_to(by.op, values_of(x).detach(), index.shape(), axis).shape();
  auto positions = cast<std::int64_t>(values_of(index));
  if constexpr (PaddedOperand<Index>) {
    positions = with_padding<std::int64_t>(located(by, positions, x.size(axis), false), index.lengths(), -1);
    by.problem = nullptr;
  }
  const Region region{contiguous_strides(x.shape())};
  return {{corner, region, region}, Picks<DeviceOf<X>>(by, corner, axis, positions), index.shape()};
}

/// The slices along `axis` of a contiguous tensor, where `list` is as `index_list` gives it.
template <class Device>
Selection<Device> slices_at(const IndexedBy& by, const Shape& shape, int axis,
                            const Tensor<std::int64_t, Device>& list) {
  Shape sizes = shape;
  sizes[axis] = list.numel();
  const Region region{contiguous_strides(shape)};
  return {{shape, region, region}, Picks<Device>(by, shape, axis, list), sizes, list.numel() > 1};
}

/// If one mask does all the selecting and every element that it selects gets the same values, `where` can write them,
/// and nothing has to wait for their number. Gives that mask with the rank of the view, or else nothing.
template <class T, class Device>
Tensor<bool, Device> mask_for_where(const char* op, const SubscriptView<T, Device>& from,
                                    std::initializer_list<IndexItem<Device>> items, const Shape& value) {
  const auto item = std::find_if(items.begin(), items.end(), [](const auto& each) { return each.mask.defined(); });
  if (from.tensor_axes.rank() != 1 || item == items.end()) return {};
  const auto first = static_cast<int>(from.tensor_axes[0]);
  check_mask_fits(op, item->mask.shape(), from.view.shape(), first);
  Shape sizes = item->mask.shape();
  while (sizes.rank() < from.view.dim() - first) sizes.push_back(1);
  const int after = sizes.rank() - item->axes;
  return value.product(0, value.rank() - after) == 1 ? item->mask.reshape(sizes) : Tensor<bool, Device>();
}

/// The op that decides whether `put` takes a dtype. `where` has no complex kernels.
template <class T>
using PutOp = std::conditional_t<is_complex<T>, op::Scatter, op::Where>;

template <class T, class Device, class V>
void put(const IndexedBy& by, const Tensor<T, Device>& x, std::initializer_list<IndexItem<Device>> items,
         const V& values, bool adds) {
  auto value = value_as_tensor<Tensor<T, Device>>(by.op, values);
  SubscriptView<T, Device> from(by.op, x, items, false);
  const auto mask = mask_for_where(by.op, from, items, value.shape());
  if (is_complex<T> || !mask.defined() || adds) {
    const auto selection = select(by, from, items);
    adds ? accumulate(by.op, x, selection, std::move(value)) : assign(by.op, x, selection, std::move(value));
  } else if constexpr (!is_complex<T> && Operand<V>) {
    while (value.dim() > 0 && value.size(0) == 1) value = value.squeeze(0);
    (void)input_as(by.op, value, from.view.shape());
    assign(by.op, x, from.destination, where(mask, value, from.view));
  } else if constexpr (!is_complex<T>) {
    assign(by.op, x, from.destination, masked_fill(from.view, mask, Element<T>(values).checked(by.op)));
  }
}

}  // namespace detail

/// `x[{indices...}] = values` as a call, which does not read those elements first. `values` is a number, or a tensor
/// that broadcasts to them. It never waits for a Cuda device if there is no mask, nor, without `accumulate`, if the
/// only tensor among the indices is a mask and all that it selects gets the same real values:
/// `index_put_(x, {x < 0}, 0)`.
template <class T, class Device, detail::OperandOrScalar V>
void index_put_(const Tensor<T, Device>& x,
                std::initializer_list<detail::IndexItem<std::type_identity_t<Device>>> indices, const V& values,
                IndexPutOptions options = {}) {
  if constexpr (detail::check_is_value<detail::PutOp<T>, Tensor<T, Device>, V>()) {
    detail::put(TENSORLAB_INDEXED_BY("index_put_"), x, indices, detail::as_base(values), options.accumulate);
  }
}

/// A copy of x after `index_put_`. The indices may also name the batch and time of a Padded.
template <Operand X, detail::OperandOrScalar V>
Like<X> index_put(const X& x, std::initializer_list<detail::IndexItem<DeviceOf<X>>> indices, const V& values,
                  IndexPutOptions options = {}) {
  if constexpr (detail::check_is_value<detail::PutOp<DtypeOf<X>>, X, V>()) {
    return detail::changed_copy(x, [&](const TensorOf<X>& result) {
      detail::put(TENSORLAB_INDEXED_BY("index_put"), result, indices, detail::as_base(values), options.accumulate);
    });
  }
  return {};
}

/// x, with source[i, j, k] written to [i, index[i, j, k], k] for axis 1, and likewise for others. `source` may be a
/// number. Where indices repeat, the last counts, on every device, and it alone gets a gradient.
template <Operand X, Operand Index, detail::OperandOrScalar Source>
Like<X> scatter(const X& x, Axis axis, const Index& index, const Source& source) {
  if constexpr (detail::check_is_index<DeviceOf<X>, Index>()) {
    if constexpr (detail::check_is_value<op::Scatter, X, Source>()) {
      const auto to = detail::scattered_by(TENSORLAB_INDEXED_BY("scatter"), x, axis, index);
      auto values = detail::value_as_tensor<X>("scatter", source);
      if constexpr (Operand<Source>) values = detail::cropped_to("scatter", values, index.shape(), -1);
      return detail::changed_copy(x, [&](const TensorOf<X>& result) { detail::assign("scatter", result, to, values); });
    }
  }
  return {};
}

/// `scatter`, where the terms that meet are reduced. Those that tie for an extreme share its gradient. On Cuda, sums
/// and products are taken in any order, so their last bits may vary.
template <Operand X, Operand Index, Operand Source>
Like<X> scatter_reduce(const X& x, Axis axis, const Index& index, const Source& source, ScatterReduction reduce,
                       ScatterReduceOptions options = {}) {
  using T = DtypeOf<X>;
  using P = Precise<T>;
  if constexpr (detail::check_is_index<DeviceOf<X>, Index>()) {
    if constexpr (gate<op::Copy, T, DeviceOf<X>, Source>()) {
      if constexpr (gate<op::ScatterReduce, P, DeviceOf<X>>()) {
        const auto to = detail::scattered_by(TENSORLAB_INDEXED_BY("scatter_reduce"), x, axis, index);
        const auto terms = cast<P>(detail::cropped_to("scatter_reduce", detail::as_tensor(source), index.shape(), -1));
        return detail::lift(x, [&](const TensorOf<X>& values) {
          using enum ScatterReduction;
          using Kind = detail::Combine::Kind;
          const auto start = detail::fresh_copy(cast<P>(values));
          if (reduce == sum || reduce == mean) {
            return cast<T>(detail::scatter_sum(start, to, terms, options.include_self, reduce == mean));
          }
          const Kind kind = reduce == prod ? Kind::product : (reduce == amax ? Kind::largest : Kind::smallest);
          return cast<T>(detail::scatter_combined(start, to, terms, options.include_self, {kind}));
        });
      }
    }
  }
  return {};
}

/// x, with the slices along `axis` that the one-axis `index` names set to `value`: a number, or a tensor of no axes. An
/// index below 0 counts from the end.
template <Operand X, Operand Index, detail::OperandOrScalar V>
Like<X> index_fill(const X& x, Axis axis, const Index& index, const V& value) {
  if constexpr (detail::check_is_index<DeviceOf<X>, Index>()) {
    if constexpr (detail::check_is_value<op::Scatter, X, V>()) {
      axis = detail::free_axis("index_fill", x, axis);
      const auto filler = detail::value_as_tensor<X>("index_fill", value);
      if (filler.dim() > 0) detail::fail<ShapeError>("index_fill: the value must have no axes, not ", filler.shape());
      const auto list = detail::located(TENSORLAB_INDEXED_BY("index_fill"),
                                        detail::index_list("index_fill", index, x.dim(), axis), x.size(axis), true);
      const auto to = detail::slices_at({"index_fill"}, x.shape(), axis, list);
      return detail::changed_copy(x,
                                  [&](const TensorOf<X>& result) { detail::assign("index_fill", result, to, filler); });
    }
  }
  return {};
}

/// x, with the slices of `source` along `axis` in place of those that the one-axis `index` names. Where indices repeat,
/// the last counts.
template <Operand X, Operand Index, Operand Source>
Like<X> index_copy(const X& x, Axis axis, const Index& index, const Source& source) {
  if constexpr (detail::check_is_index<DeviceOf<X>, Index>()) {
    if constexpr (detail::check_is_value<op::Scatter, X, Source>()) {
      axis = detail::free_axis("index_copy", x, axis);
      const auto to = detail::slices_at(TENSORLAB_INDEXED_BY("index_copy"), x.shape(), axis,
                                        detail::index_list("index_copy", index, x.dim(), axis));
      if (source.shape() != to.sizes) {
        detail::fail<ShapeError>("index_copy: the source must be ", to.sizes, ", not ", source.shape());
      }
      return detail::changed_copy(
          x, [&](const TensorOf<X>& result) { detail::assign("index_copy", result, to, detail::as_tensor(source)); });
    }
  }
  return {};
}

/// x, with the elements of `source` in turn where `mask` is true; x and the mask broadcast. `source` must have enough.
/// Padding takes none. Unlike `x[mask] = source`, it never waits for a Cuda device.
template <Operand X, Operand Mask, class T, class Device>
detail::BroadcastResult<DtypeOf<X>, X, Mask> masked_scatter(const X& x, const Mask& mask,
                                                            const Tensor<T, Device>& source) {
  if constexpr (detail::check_is_mask<DeviceOf<X>, Mask>()) {
    if constexpr (gate<op::Where, DtypeOf<X>, DeviceOf<X>, Tensor<T, Device>>()) {
      const auto [shape, lengths] = detail::broadcast_operands("masked_scatter", x, mask);
      const auto flags =
          detail::with_padding(detail::expanded("masked_scatter", detail::values_of(mask), shape), lengths);
      const auto counts = cumsum(cast<std::int64_t>(flags).flatten(), 0);
      // Before the first true element, 0 stands in. An empty source needs an element there, and must have no other.
      const bool is_empty = source.numel() == 0;
      const auto flat = is_empty ? zeros<T, Device>({1}) : source.flatten();
      const detail::Picks<Device> picks(
          {"masked_scatter", "masked_scatter: the mask selects more elements than the source has"}, flat.shape(), 0,
          is_empty ? counts : clamp_min(counts - 1, 0));
      using Result = detail::BroadcastResult<DtypeOf<X>, X, Mask>;
      return where(detail::rewrap<Result>(flags, lengths), picks.take(flat).reshape(shape), x);
    }
  }
  return {};
}

}  // namespace tensorlab
