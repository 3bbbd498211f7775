// The elements that indices and masks select, and writing to them.
#pragma once

#include <algorithm>
#include <array>
#include <initializer_list>
#include <type_traits>
#include <utility>

#include "tensorlab/ops/complex.hpp"
#include "tensorlab/ops/gather.hpp"
#include "tensorlab/ops/subscript/view.hpp"

namespace tensorlab::detail {

/// An item of a subscript that may also be an index or a mask.
template <class Device>
struct IndexItem : ViewItem {
  template <class Item>
    requires std::is_convertible_v<Item, ViewItem>
  IndexItem(Item item) : ViewItem(item) {}

  template <Operand Index>
  IndexItem(const Index& given) : ViewItem(Kind::tensor, 1) {
    constexpr bool is_mask = std::is_same_v<DtypeOf<Index>, bool>;
    constexpr bool has_no_padding = is_mask || !PaddedOperand<Index>;
    static_assert(has_no_padding, "tensorlab: the padding of this index would name element 0; use its values()");
    (void)given.shape();  // throws if it is undefined
    if constexpr (is_mask) {
      if constexpr (check_is_mask<Device, Index>()) {
        mask = values_of(given);
        axes = mask.dim();
        positions_of = &true_positions<Device>;
      }
    } else if constexpr (check_is_index<Device, Index>()) {
      index = cast<std::int64_t>(values_of(given));
    }
  }

  Tensor<std::int64_t, Device> index;
  Tensor<bool, Device> mask;
  /// Only a program that has masks compiles it.
  Tensor<std::int64_t, Device> (*positions_of)(const Tensor<bool, Device>&) = nullptr;
};

/// Picks from a part of a tensor.
template <class Device>
struct Selection {
  Destination part;
  Picks<Device> picks;
  Shape sizes;  ///< Of what is selected.
  bool may_repeat = true;
};

inline void check_mask_fits(const char* op, const Shape& mask, const Shape& view, int first) {
  for (int axis = 0; axis < mask.rank(); ++axis) {
    if (mask[axis] != view[first + axis]) {
      fail<ShapeError>(op, ": the mask ", mask, " does not match ", view, " from axis ", first, " on");
    }
  }
}

/// What the indices and masks among `items` select from the view that the other items give. They broadcast, and their
/// axes take the place of those that they index if these are adjacent, and otherwise come first. `from` is permuted so.
template <class T, class Device>
Selection<Device> select(const IndexedBy& by, SubscriptView<T, Device>& from,
                         std::initializer_list<IndexItem<Device>> items) {
  const Shape shape = from.view.shape();
  std::array<Tensor<std::int64_t, Device>, max_rank> indices;
  Shape extents, common, order;
  bool is_adjacent = true;
  bool has_index = false;
  for (const auto& item : items) {
    if (item.kind != ViewItem::Kind::tensor) continue;
    const int n = extents.rank();
    const auto first = static_cast<int>(from.tensor_axes[n]);
    if (item.mask.defined()) check_mask_fits(by.op, item.mask.shape(), shape, first);
    indices[n] = item.mask.defined() ? item.positions_of(item.mask) : item.index;
    has_index = has_index || item.index.defined();
    common = broadcast_shapes(by.op, common, indices[n].shape());
    extents.push_back(shape.product(first, first + item.axes));
    is_adjacent = is_adjacent && first == from.tensor_axes[0] + order.rank();
    for (int axis = first; axis < first + item.axes; ++axis) order.push_back(axis);
  }
  const int indexed = order.rank();
  const int start = is_adjacent && !extents.empty() ? static_cast<int>(from.tensor_axes[0]) : 0;
  Destination& part = from.destination;
  if (!is_adjacent) {
    if (part.is_in_padded) {
      fail<ShapeError>(by.op, ": indices that are not adjacent would go before the batch of a Padded; use values()");
    }
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (std::find(order.begin(), order.end(), axis) == order.end()) order.push_back(axis);
    }
    from.view = from.view.permute(order);
    part.sizes = from.view.shape();
    PermuteRule{order}(part.stored);
    PermuteRule{order}(part.logical);
  }

  const bool is_one_mask = extents.rank() == 1 && !has_index;
  Tensor<std::int64_t, Device> positions;
  if (extents.empty()) positions = filled<std::int64_t, Device>({}, 0);
  if (is_one_mask) positions = indices[0];
  for (int n = 0; n < extents.rank() && !is_one_mask; ++n) {
    positions = located(by, expanded(by.op, indices[n], common), extents[n], true, positions);
  }

  Shape sizes = part.sizes;
  for (int axis = 0; axis < indexed; ++axis) sizes.erase(start);
  for (int axis = 0; axis < common.rank(); ++axis) sizes.insert(start + axis, common[axis]);
  const Shape block{part.sizes.product(0, start), extents.numel(), part.sizes.product(start + indexed, shape.rank())};
  return {part, Picks<Device>({by.op}, block, 1, positions.reshape({1, positions.numel(), 1})), sizes,
          has_index && positions.numel() > 1};
}

/// The gradient of what was written or added by `picks`, whose shape is `sizes`.
template <class T, class Device>
Tensor<T, Device> picked_gradient(const Picks<Device>& picks, const Tensor<T, Device>& grad, const Shape& sizes,
                                  bool is_wanted) {
  return is_wanted ? reshaped_alias(picks.gather(grad), sizes) : Tensor<T, Device>();
}

/// Writes `value` to the selected elements of x, or `number` if that is undefined. Where indices repeat, the last
/// counts.
template <class T, class Device>
void assign(const char* op, const Tensor<T, Device>& x, const Selection<Device>& to, Tensor<T, Device> value,
            T number = T(0)) {
  const bool is_uniform = !value.defined() || (value.numel() == 1 && !needs_gradient(value));
  value = value_for(op, x, to.sizes, value.defined() ? std::move(value) : filled<T, Device>({}, number));
  const bool for_value = needs_gradient(value);
  constexpr bool writes_in_order = std::is_same_v<typename Device::backend, backend::Cpu>;
  const bool must_choose = to.may_repeat && !is_uniform && (for_value || !writes_in_order);
  const Picks<Device> picks = must_choose ? to.picks.without_repeats() : to.picks;
  const auto split = [picks, for_value, sizes = to.sizes](const auto& grad, bool for_x) {
    auto taken = picked_gradient(picks, grad, sizes, for_value);
    if (for_x) picks.fill(grad, T(0));
    return taken;
  };
  overwrite(op, x, to.part, value, [&](const Tensor<T, Device>& elements) { picks.copy_to(elements, value); }, split);
}

/// Adds `value` to the selected elements of x, once for each index that names them.
template <class T, class Device>
void accumulate(const char* op, const Tensor<T, Device>& x, const Selection<Device>& to, Tensor<T, Device> value) {
  value = value_for(op, x, to.sizes, std::move(value));
  const auto write = [&](const Tensor<T, Device>& elements) {
    if constexpr (is_complex<T>) {
      for (const int part : {0, 1})
        to.picks.add_to(real_alias(elements).select(-1, part), real_alias(value).select(-1, part));
    } else {
      using Sum = std::conditional_t<supports<op::ScatterAdd, Precise<T>, Device>, Precise<T>, std::int64_t>;
      const auto sums = cast<Sum>(elements);
      to.picks.add_to(sums, cast<Sum>(value.detach()));
      if constexpr (!std::is_same_v<Sum, T>) launch<op::Copy, T, Device>(elements.output(), cast<T>(sums).input());
    }
  };
  const auto split = [picks = to.picks, sizes = to.sizes, for_value = value.requires_grad()](
                         const auto& grad, bool /*for_x*/) { return picked_gradient(picks, grad, sizes, for_value); };
  overwrite(op, x, to.part, value, write, split);
}

}  // namespace tensorlab::detail
