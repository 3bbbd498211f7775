// Writes in place that record a gradient. The tensor keeps its memory, and gets a new node that lies over its old one.
#pragma once

#include <tuple>
#include <utility>

#include "tensorlab/ops/elementwise.hpp"
#include "tensorlab/ops/in_place/aliases.hpp"

namespace tensorlab::detail {

/// The part of a tensor that a write goes to.
struct Destination {
  Shape sizes;
  Region stored;              ///< Its offset counts from the tensor's first element.
  Region logical;             ///< For the gradient.
  bool is_in_padded = false;  ///< The tensor is the values of a Padded, and the writer leaves its padding zero.
};

inline Destination all_of(const TensorData& x, bool is_in_padded = false) {
  return {x.shape, {x.strides}, {contiguous_strides(x.shape)}, is_in_padded};
}

template <class T, class Device>
Tensor<T, Device> part_of(const Tensor<T, Device>& x, const Shape& sizes, const Region& region) {
  return alias(x, sizes, region.strides, region.offset);
}

/// A contiguous copy inside the graph.
template <class T, class Device>
Tensor<T, Device> fresh_copy(const Tensor<T, Device>& x) {
  return x.is_contiguous() ? x.clone() : x.contiguous();
}

/// Stands in for the node of a view whose elements were overwritten through another.
template <class T, class Device>
class OverwrittenNode final : public TypedNode<T, Device> {
 public:
  OverwrittenNode(const char* op, const Shape& sizes) : TypedNode<T, Device>(op, sizes, false) {}

  void apply(Handle /*gradient*/, std::span<Handle> /*results*/) override {
    fail(this->name, ": backward reached a view ", this->shape,
         " that was taken before this write changed its elements; take the view again after the write, or clone() it "
         "before");
  }
};

/// The same for a complex tensor whose parts were overwritten, or the reverse. It knows no dtype, so it cannot add.
class ReinterpretedNode final : public Node {
 public:
  ReinterpretedNode(const char* op, const Shape& sizes) : Node(op, sizes, false) {}

  void apply(Handle /*gradient*/, std::span<Handle> /*results*/) override { refuse(); }
  Handle add(Handle /*a*/, Handle /*b*/) override { refuse(); }

 private:
  [[noreturn]] void refuse() const {
    fail(name, ": backward reached a tensor ", shape,
         " that this write changed through a real view of complex numbers, or the reverse; make a new one with "
         "complex(re, im), or write to a clone()");
  }
};

/// Puts a view into the graph while none of its elements has a gradient.
template <class T, class Device>
class ConstantNode final : public TypedNode<T, Device> {
 public:
  ConstantNode(const char* op, const Shape& sizes) : TypedNode<T, Device>(op, sizes, false) {
    this->second_order = SecondOrder::composed;
  }

  void apply(Handle /*gradient*/, std::span<Handle> /*results*/) override {}
};

inline void check_can_record(const char* op, const TensorData& changed) {
  if (changed.is_state || (changed.node && changed.node->is_leaf())) {
    fail(op, ": this would change the ", changed.is_state ? "parameter or buffer " : "leaf ", changed.shape,
         " while gradients are recorded; do that under NoGrad, or write to a clone()");
  }
}

/// `retain_grad` follows a tensor to its new node, as in PyTorch, while hooks stay with the old values.
template <class T, class Device>
void keep_retaining(const Tensor<T, Device>& x, const std::shared_ptr<Node>& old) {
  if (old && old->hooks && old->hooks->keeper)
    TensorHooks<T, Device>::of("retain_grad", x).keeper = std::exchange(old->hooks->keeper, nullptr);
}

/// What `overwrite` does before a write that it records. Gives the other views that the write reaches.
template <class T, class Device>
std::vector<Tensor<T, Device>> prepare_recording(const char* op, const Tensor<T, Device>& x, const Destination& to) {
  check_can_record(op, *x.handle());
  check_writable(op, x);
  Storage& storage = *x.handle()->storage;
  if (!to.is_in_padded) {
    const std::scoped_lock lock(PaddingKeeper::mutex);
    if (storage.padding_keeper && !storage.padding_keeper->values.expired()) {
      fail(op,
           ": this would change the values() of a Padded while gradients are recorded; write to the Padded itself, or "
           "to a clone()");
    }
  }
  const Aliases<T, Device> aliases(x);
  const auto elements = part_of(x, to.sizes, to.stored);
  std::vector<Tensor<T, Device>> reached;
  for (const auto& view : aliases.views) {
    if (!may_overlap(*view.handle(), *elements.handle())) continue;
    check_can_record(op, *view.handle());
    // One that is outside the graph although x is inside has been detached, and stays so.
    if (view.requires_grad() || !x.requires_grad()) reached.push_back(view);
  }
  // So the others enter the graph together with x, or the next write would take them for detached.
  for (const auto& view : aliases.views) {
    TensorData& other = *view.handle();
    if (x.requires_grad() || other.node || other.is_state || may_overlap(other, *elements.handle())) continue;
    link_node(new ConstantNode<T, Device>(op, other.shape), other, {});
  }
  aliases.protect_saved(*elements.handle());
  if (const auto recipe = storage.recipe.lock()) recipe->forget_result();
  return reached;
}

template <class T, class Device>
void assign(const char* op, const Tensor<T, Device>& x, const Destination& to, Tensor<T, Device> value,
            T number = T(0));

/// The `split` of a write that replaces all elements of its part.
template <class T, class Device>
struct SplitReplaced {
  using Values = Tensor<T, Device>;
  bool for_value;

  Values operator()(const Values& grad, bool for_x) const {
    auto taken = for_value ? copied(grad, contiguous_strides(grad.shape())) : Values();
    if (for_x) launch<op::Fill, T, Device>(grad.output(), T(0));
    return taken;
  }

  /// The whole backward step, written with differentiable ops.
  static std::tuple<Values, Values> in_graph(const char* op, const Values& grad, const Shape& sizes,
                                             const Region& region) {
    const Values rest = fresh_copy(grad);
    Values taken = part_of(rest, sizes, region);
    attach_view(op, taken, rest, [&](Region& place) {
      place = region;
      return true;
    });
    taken = taken.clone();
    assign(op, rest, {sizes, region, region}, Values());
    return {rest, taken};
  }
};

/// Calls `write(elements)` on a part of x. `value` is what it writes; that may be undefined, and shares no memory with
/// x. `split(grad, for_x)` takes the gradient of the part, and returns that of `value` in memory of its own. With
/// `for_x` it also leaves in `grad` the gradient of the old elements. So a loop of writes costs in backward only what
/// it wrote.
template <class T, class Device, class Write, class Split>
void overwrite(const char* op, const Tensor<T, Device>& x, const Destination& to,
               [[maybe_unused]] const Tensor<T, Device>& value, const Write& write,
               [[maybe_unused]] const Split& split) {
  const auto run = [&] {
    auto elements = part_of(x, to.sizes, to.stored);
    begin_write(op, elements);
    write(elements);
    if (!to.is_in_padded) end_write(*x.handle()->storage);
    return elements;
  };
  if constexpr (is_differentiable<T>) {
    if (needs_gradient(x, value)) {
      const auto reached = prepare_recording(op, x, to);
      const auto elements = run();
      constexpr bool is_composed = std::is_same_v<Split, SplitReplaced<T, Device>>;
      const auto record = [&](const Tensor<T, Device>& whole, const Region& region) {
        const auto backward = [op, split, region, sizes = to.sizes,
                               for_x = whole.requires_grad()](Tensor<T, Device> grad) {
          if (is_composed && needs_gradient(grad)) return SplitReplaced<T, Device>::in_graph(op, grad, sizes, region);
          grad = writable(std::move(grad));
          Tensor<T, Device> for_value = split(part_of(grad, sizes, region), for_x);
          return std::tuple(std::move(grad), std::move(for_value));
        };
        attach_gradient(op, whole, backward, whole, value);
        if (!whole.requires_grad()) return;
        keep_retaining(whole, whole.handle()->node->inputs[0]);
        if (is_composed) set_second_order(whole.handle(), SecondOrder::composed);
      };
      record(x, to.logical);
      for (const auto& view : reached) {
        const std::int64_t skip = elements.handle()->offset - view.handle()->offset;
        const std::initializer_list<const TensorData*> sources{view.handle().get(), x.handle().get()};
        if (view.handle()->is_reinterpreted != x.handle()->is_reinterpreted) {
          link_node(new ReinterpretedNode(op, view.shape()), *view.handle(), sources);
          continue;
        }
        // One that holds the whole part can record the write too, unless it might bring a gradient for padding.
        if (!to.is_in_padded && view.is_contiguous() && skip >= 0 &&
            skip + reach_of(*elements.handle()) < view.numel()) {
          record(view, {elements.strides(), skip});
        } else {
          link_node(new OverwrittenNode<T, Device>(op, view.shape()), *view.handle(), sources);
        }
      }
      return;
    }
  }
  (void)run();
}

/// `value` as `overwrite` takes it: broadcast to `sizes`, and apart from x. As in PyTorch, it may have more axes of
/// size 1 in front.
template <class T, class Device>
Tensor<T, Device> value_for(const char* op, const Tensor<T, Device>& x, const Shape& sizes, Tensor<T, Device> value) {
  (void)value.shape();  // throws if it is undefined
  if (may_share_memory(*x.handle(), *value.handle())) value = value.clone();
  while (value.dim() > sizes.rank() && value.size(0) == 1) value = value.squeeze(0);
  if (value.shape() == sizes) return value;
  (void)broadcast_strides(op, value.shape(), value.strides(), sizes);
  return broadcast_to(value, sizes);
}

/// Writes `value` to a part of x, or `number` if that is undefined.
template <class T, class Device>
void assign(const char* op, const Tensor<T, Device>& x, const Destination& to, Tensor<T, Device> value, T number) {
  if (value.defined()) value = value_for(op, x, to.sizes, std::move(value));
  const auto write = [&](const Tensor<T, Device>& elements) {
    if (!value.defined()) return launch<op::Fill, T, Device>(elements.output(), number);
    launch<op::Copy, T, Device>(elements.output(), value.input());
  };
  overwrite(op, x, to, value, write, SplitReplaced<T, Device>{value.requires_grad()});
}

/// Gives x the values and the place in the graph of `result`, a new tensor of its shape.
template <class T, class Device>
void take_over(const char* op, const Tensor<T, Device>& x, const Tensor<T, Device>& result, bool is_padded) {
  TensorData& data = *x.handle();
  // An activation that has no views may as well move to the result's memory. The address of anything else may be known,
  // as to a captured graph.
  if (needs_gradient(x) && !data.storage->foreign && data.offset == 0 &&
      same_layout(data.shape, data.strides, result.strides()) && Aliases<T, Device>(x).views.empty()) {
    check_can_record(op, data);
    data.set_storage(result.handle()->storage);
    const std::shared_ptr<Node> old = std::exchange(data.node, result.handle()->node);
    if constexpr (is_differentiable<T>) keep_retaining(x, old);
  } else {
    assign(op, x, all_of(data, is_padded), result);
  }
}

}  // namespace tensorlab::detail
