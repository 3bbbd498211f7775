// The gradient of views. A slice adds into its part of one shared sum, so a loop over slices takes linear time.
#pragma once

#include <memory>
#include <utility>

#include "tensorlab/base/function_ref.hpp"
#include "tensorlab/core/autograd.hpp"
#include "tensorlab/core/view_rules.hpp"

namespace tensorlab::detail {

/// Where a view lies in its node's input, and in the view between the two if there is one.
struct ViewPlace {
  Region region;
  std::shared_ptr<Node> skipped;
  Region region_in_skipped;
};

template <class T, class Device>
class ViewNode final : public TypedNode<T, Device>, public ViewPlace {
 public:
  ViewNode(const char* op, const Shape& sizes) : TypedNode<T, Device>(op, sizes, false) {
    this->second_order = SecondOrder::linear;
  }

  [[nodiscard]] const Region* view_region() const override { return &region; }
  [[nodiscard]] const Node* skipped_view() const override { return skipped.get(); }

  void stop_skipping() override {
    if (!skipped) return;
    this->is_watched = true;  // for views of this one, which can no longer see what lies behind it
    region = region_in_skipped;
    this->inputs[0] = std::exchange(skipped, nullptr);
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
        add_into<Device>(part, term.input());
      }
    }
    sum = std::move(total).handle();
    return true;
  }

  void apply(Handle gradient, std::span<Handle> results) override {
    if (add_to_input(gradient, results[0])) return;
    // The view shows every element, so its gradient only has to be put back in order.
    const Tensor<T, Device> ordered(permuted_alias(gradient, axes_by_stride(region.strides)));
    results[0] = reshaped_alias(ordered, this->inputs[0]->shape).handle();
  }

  Handle apply_transposed(Handle values) override {
    return alias(packed(Tensor<T, Device>(std::move(values))), this->shape, region.strides, region.offset).handle();
  }
};

/// Turns the region of a tensor into that of a view of it. It gives false if no strides can.
using ViewRule = FunctionRef<bool(Region&)>;

/// A view of a view goes straight to what that one shows, and so never needs a gradient of its size.
[[gnu::noinline]] inline void link_view(Node* made, ViewPlace& view, TensorData& result, const TensorData& x,
                                        ViewRule place) {
  view.region = {contiguous_strides(x.shape)};
  place(view.region);
  link_node(made, result, {&x});
  const Region* const shown = x.node->view_region();
  if (shown == nullptr) return;
  Region in_whole = *shown;
  if (!place(in_whole)) return;
  view.region_in_skipped = std::exchange(view.region, in_whole);
  view.skipped = std::exchange(made->inputs[0], x.node->inputs[0]);
}

/// Records that `result` is a view of x.
template <class T, class Device>
[[gnu::noinline]] void attach_view([[maybe_unused]] const char* op, [[maybe_unused]] const Tensor<T, Device>& result,
                                   [[maybe_unused]] const Tensor<T, Device>& x, [[maybe_unused]] ViewRule place) {
  if constexpr (is_differentiable<T>) {
    if (!finish_op(op, result, x)) return;
    auto* const node = new ViewNode<T, Device>(op, result.shape());
    link_view(node, *node, *result.handle(), *x.handle(), place);
  }
}

}  // namespace tensorlab::detail
