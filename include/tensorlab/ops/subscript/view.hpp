// The view that the numbers, slices and new axes of a subscript give.
#pragma once

#include <initializer_list>

#include "tensorlab/ops/in_place/write.hpp"

namespace tensorlab::detail {

/// The view of x, outside the graph. Its first `fixed` axes must stay as they are. `tensor_axes` is told at which axis
/// of the view each index or mask starts.
template <class Item>
Handle subscripted(const char* op, const Handle& x, std::initializer_list<Item> items, int fixed = 0,
                   Shape* tensor_axes = nullptr) {
  using Kind = ViewItem::Kind;
  int named = 0;
  int ellipses = 0;
  for (const ViewItem& item : items) {
    named += item.axes;
    ellipses += item.kind == Kind::rest ? 1 : 0;
  }
  if (ellipses > 1) fail<ShapeError>(op, ": there may be only one ellipsis");
  if (named > x->shape.rank()) fail<ShapeError>(op, ": ", named, " axes are indexed, but the tensor is ", x->shape);

  Handle view = x.alias(x->shape, x->strides, 0);
  int axis = 0;
  int given = 0;  // the same axis in x
  for (const ViewItem& item : items) {
    const Slice& slice = item.slice;
    if (item.kind == Kind::range && (slice.start != 0 || slice.stop != to_end || slice.step != 1)) {
      if (slice.step < 1)
        fail<ShapeError>(op, ": the step must be positive, but is ", slice.step, "; use flip to reverse an axis");
      view = SliceRule(view->shape, axis, slice.start, slice.stop, slice.step).of(view);
    }
    if (given < fixed && item.kind != Kind::rest &&
        (item.kind != Kind::range || view->shape[axis] != x->shape[given])) {
      fail<ShapeError>(op, ": axis ", given, " of the Padded ", x->shape, " is its batch or time; use values()");
    }
    if (item.kind == Kind::position) {
      const std::int64_t size = x->shape[given++];
      if (slice.start < -size || slice.start >= size) {
        fail<ShapeError>(op, ": index ", slice.start, " is out of range for axis ", given - 1, " of ", x->shape);
      }
      if (view->shape.numel() > 0) view->offset += (slice.start + (slice.start < 0 ? size : 0)) * view->strides[axis];
      view->shape.erase(axis);
      view->strides.erase(axis);
    } else if (item.kind == Kind::new_axis) {
      view->strides.insert(axis, axis < view->shape.rank() ? view->shape[axis] * view->strides[axis] : 1);
      view->shape.insert(axis++, 1);
    } else {
      if (item.kind == Kind::tensor && tensor_axes != nullptr) tensor_axes->push_back(axis);
      const int passed = item.kind == Kind::rest ? x->shape.rank() - named : item.axes;
      axis += passed;
      given += passed;
    }
  }
  return view;
}

/// Where the view lies if a tensor of that shape lies in `region`.
template <class Item>
Region subscripted(const char* op, const Shape& shape, const Region& region, std::initializer_list<Item> items) {
  const Handle view = subscripted(op, Handle(nullptr, region.offset, shape, region.strides), items);
  return {view->strides, view->offset};
}

/// `subscripted` inside the graph, and where a write to it goes.
template <class T, class Device>
struct SubscriptView {
  template <class Item>
  SubscriptView(const char* op, const Tensor<T, Device>& x, std::initializer_list<Item> items, bool is_padded) {
    const Shape& shape = x.shape();
    view = Tensor<T, Device>(subscripted(op, x.handle(), items, is_padded ? 2 : 0, &tensor_axes));
    const Region stored{view.strides(), view.handle()->offset - x.handle()->offset};
    const Region logical = x.is_contiguous() ? stored : subscripted(op, shape, {contiguous_strides(shape)}, items);
    destination = {view.shape(), stored, logical, is_padded};
    attach_view(op, view, x, [&](Region& region) {
      region = subscripted(op, shape, region, items);
      return true;
    });
  }

  Tensor<T, Device> view;
  Destination destination;
  Shape tensor_axes;
};

}  // namespace tensorlab::detail
