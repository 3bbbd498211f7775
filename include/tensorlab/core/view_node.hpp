// The gradient of views. A slice adds into its part of one shared sum, so a loop over slices takes linear time.
#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "tensorlab/core/autograd.hpp"

namespace tensorlab::detail {

/// Where a view's elements would lie if the tensor that it shows were contiguous.
struct Region {
  Shape strides;
  std::int64_t offset = 0;
};

template <class T, class Device>
class ViewNode final : public TypedNode<T, Device> {
 public:
  ViewNode(const char* op, const Shape& sizes, std::shared_ptr<Node> base, const Region& place)
      : TypedNode<T, Device>(op, sizes, false), region(place) {
    this->inputs.push_back(std::move(base));
  }

  bool add_to_input(Handle& gradient, Handle& sum) override {
    const Shape& whole = this->inputs[0]->shape;
    if (this->shape.numel() == whole.numel() && whole.numel() > 0) return false;
    const Tensor<T, Device> term(std::move(gradient));
    const bool is_first = !sum;
    auto total = is_first ? filled<T, Device>(whole, T(0)) : writable(Tensor<T, Device>(std::move(sum)));
    if (term.numel() > 0) {
      const View<T> part{total.data() == nullptr ? nullptr : total.data() + region.offset, this->shape, region.strides};
      if (is_first) {
        launch<op::Copy, T, Device>(part, term.input());
      } else {
        launch<op::Accumulate, T, Device>(part, term.input());
      }
    }
    sum = std::move(total).handle();
    return true;
  }

  void apply(Handle gradient, std::span<Handle> results) override {
    if (add_to_input(gradient, results[0])) return;
    // The view shows every element, so its gradient only has to be put back in order.
    const auto ordered = Tensor<T, Device>(std::move(gradient)).permute(axes_by_stride(region.strides));
    results[0] = ordered.reshape(this->inputs[0]->shape).handle();
  }

  Region region;
};

/// Records that `result` is a view of x. `place(region)` turns the region of x into that of `result`, or gives nothing
/// if no strides can. A view of a view goes straight to what that one shows, and so never needs a gradient of its size.
template <class T, class Device, class Place>
void attach_view([[maybe_unused]] const char* op, [[maybe_unused]] const Tensor<T, Device>& result,
                 [[maybe_unused]] const Tensor<T, Device>& x, [[maybe_unused]] const Place& place) {
  if constexpr (is_floating<T>) {
    if (!finish_op(op, result, x)) return;
    std::shared_ptr<Node> base = x.handle()->node;
    std::optional<Region> region;
    if (const auto* view = dynamic_cast<const ViewNode<T, Device>*>(base.get())) {
      region = place(view->region);
      if (region) base = view->inputs[0];
    }
    if (!region) region = place(Region{contiguous_strides(x.shape())});
    result.handle()->node.reset(new ViewNode<T, Device>(op, result.shape(), std::move(base), *region), &Node::destroy);
  }
}

}  // namespace tensorlab::detail
