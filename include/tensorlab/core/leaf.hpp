// Leaves, which collect gradients, and the members of Tensor that start a backward pass or read its results.
#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "tensorlab/core/autograd.hpp"

namespace tensorlab {
namespace detail {

/// Keeps its gradient's memory from pass to pass, so that optimizers and captured graphs may hold the address.
template <class T, class Device>
class Leaf final : public TypedNode<T, Device> {
 public:
  explicit Leaf(const Tensor<T, Device>& x)
      : TypedNode<T, Device>("leaf", x.shape(), true), strides(dense_strides(x)), is_parameter(x.handle()->is_state) {}

  void apply(Handle arriving, std::span<Handle> /*results*/) override {
    const Tensor<T, Device> term(std::move(arriving));
    const bool is_in_place = std::exchange(lent, {}).lock() == term.handle();
    if (!is_in_place) make_room();
    graph_watch.write(has_gradient, true);
    const BackwardPass& pass = *BackwardPass::current;
    if (pass.scale && !is_within_backward && (is_parameter || !pass.returns_gradients)) {
      pass.scale->unscale(gradient, term, std::exchange(has_gradient, true));
    } else if (std::exchange(has_gradient, true)) {
      add_into<Device>(gradient.output(), term.input());
    } else if (!is_in_place) {
      launch<op::Copy, T, Device>(gradient.output(), term.input());
    }
    ++gradient.handle()->storage->version;
    for (const auto& hook : ready_hooks) hook(gradient);
    if (after_hooks) after_hooks();
  }

  Handle lend_gradient(const Shape& wanted) override {
    if (has_gradient || !same_layout(this->shape, wanted, strides)) return nullptr;
    make_room();
    const Handle alias = gradient.detach().handle();
    lent = alias;
    return alias;
  }

  Shape strides;
  bool is_parameter;
  Tensor<T, Device> gradient;
  std::weak_ptr<TensorData> lent;  ///< While an op fills `gradient`, and until that has arrived.
  bool has_gradient = false;
  bool is_buffer = false;  ///< The user gave `gradient`, and wants to see each new one in it.
  /// One that a backward pass has made, as `nn::checkpoint` does, hands its gradient back to it, still scaled.
  bool is_within_backward = watch_state.in_backward;
  GraphWatch graph_watch;
  std::vector<std::function<void(const Tensor<T, Device>&)>> ready_hooks;
  /// For data parallelism, which may take `gradient` away.
  std::function<void()> after_hooks;

 private:
  void make_room() {
    if (!gradient.defined()) {
      const Requesting requesting(MemoryUse::gradients);
      gradient = allocate<T, Device>(this->shape, strides);
    } else if (!has_gradient && !is_buffer) {
      leave_copy_to_holders();
    }
  }

  /// Whoever kept the last gradient keeps its values, while the memory stays with this leaf.
  [[gnu::noinline]] void leave_copy_to_holders() {
    if (gradient.handle().use_count() == 1 && gradient.handle()->storage.use_count() == 1) return;
    const Tensor<T, Device> kept = std::exchange(gradient, copied(gradient, strides));
    Storage& theirs = *kept.handle()->storage;
    Storage& ours = *gradient.handle()->storage;
    std::swap(theirs.memory, ours.memory);
    std::swap(theirs.entry, ours.entry);
  }
};

template <class T, class Device>
Leaf<T, Device>& leaf_of(const char* op, const Tensor<T, Device>& x) {
  static_assert(is_differentiable<T>, "tensorlab: only floating and complex tensors have gradients");
  if (!x.requires_grad()) fail(op, ": the tensor ", x.shape(), " collects no gradient; call requires_grad_() on it");
  Node& node = *x.handle()->node;
  if (node.hooks && node.hooks->keeper) return static_cast<Leaf<T, Device>&>(*node.hooks->keeper);
  if (!node.is_leaf()) {
    fail(op, ": only leaves keep a gradient, and this tensor is the result of ", node.name,
         "; call retain_grad() on it before backward");
  }
  return static_cast<Leaf<T, Device>&>(node);
}

}  // namespace detail

template <class T, class Device>
const Tensor<T, Device>& Tensor<T, Device>::requires_grad_(bool wanted) const& {
  static_assert(is_differentiable<T>, "tensorlab: only floating and complex tensors have gradients");
  auto& node = state().node;
  if (!wanted && node && !node->is_leaf()) {
    detail::fail("requires_grad_: this tensor is the result of ", node->name, "; use detach() to leave the graph");
  }
  if (!wanted) node = nullptr;
  if (!wanted || node) return *this;
  // A weight that is trained must keep its small steps, which int8 and its files would round away.
  if (state().is_state) detail::make_plain(*state().storage);
  node = detail::own_node(new detail::Leaf<T, Device>(*this));
  return *this;
}

template <class T, class Device>
void Tensor<T, Device>::backward(BackwardOptions options) const {
  static_assert(!is_complex<T>, "tensorlab: a loss must be real; take its abs() or real(), or pass a gradient");
  if (numel() != 1) detail::fail<ShapeError>("backward: ", shape(), " is not one element; sum it, or pass a gradient");
  backward(detail::filled<T, Device>(shape(), T(1)), options);
}

template <class T, class Device>
void Tensor<T, Device>::backward(const Tensor& gradient, BackwardOptions options) const {
  if (gradient.shape() != shape()) {
    detail::fail<ShapeError>("backward: the gradient is ", gradient.shape(), ", but the tensor is ", shape());
  }
  if (!requires_grad()) detail::fail("backward: the tensor depends on nothing that needs a gradient");
  detail::BackwardPass(handle_->node).run(gradient.detach().handle(), options.retain_graph);
}

template <class T, class Device>
Tensor<T, Device> Tensor<T, Device>::grad() const {
  if (!requires_grad()) return {};
  const auto& leaf = detail::leaf_of("grad", *this);
  return leaf.has_gradient ? leaf.gradient : Tensor();
}

template <class T, class Device>
void Tensor<T, Device>::zero_grad() const {
  if (!requires_grad()) return;
  auto& leaf = detail::leaf_of("zero_grad", *this);
  leaf.graph_watch.write(leaf.has_gradient, false);
  leaf.has_gradient = false;
}

template <class T, class Device>
void Tensor<T, Device>::set_grad_buffer(const Tensor& buffer) const {
  auto& leaf = detail::leaf_of("set_grad_buffer", *this);
  if (buffer.shape() != shape() || !detail::same_layout(shape(), buffer.strides(), leaf.strides)) {
    detail::fail<ShapeError>("set_grad_buffer: the buffer is ", buffer.shape(), " with strides ", buffer.strides(),
                             ", but the tensor is ", shape(), " with strides ", leaf.strides);
  }
  if (leaf.has_gradient) launch<op::Copy, T, Device>(buffer.output(), leaf.gradient.input());
  leaf.gradient = buffer.detach();
  leaf.is_buffer = true;
}

template <class T, class Device>
void Tensor<T, Device>::on_grad_ready(std::function<void(const Tensor&)> hook) const {
  detail::leaf_of("on_grad_ready", *this).ready_hooks.push_back(std::move(hook));
}

}  // namespace tensorlab
