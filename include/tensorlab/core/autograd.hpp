// Typed gradients: how an op records its own, and how leaves collect them.
#pragma once

#include <array>
#include <functional>
#include <tuple>
#include <utility>
#include <vector>

#include "tensorlab/base/host_observer.hpp"
#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/core/backward.hpp"
#include "tensorlab/core/inspection.hpp"
#include "tensorlab/core/loss_scale.hpp"
#include "tensorlab/core/saved.hpp"

namespace tensorlab {

/// Whether tensors of dtype T can have gradients. As in PyTorch, that of a complex z is dL/d(real z) + i dL/d(imag z).
template <class T>
inline constexpr bool is_differentiable = is_floating<T> || is_complex<T>;

/// Whether an op on these tensors must record its gradient.
template <class... Inputs>
bool needs_gradient(const Inputs&... inputs) {
  return is_grad_enabled() && (inputs.requires_grad() || ...);
}

namespace detail {

template <class T, class Device>
class TypedNode : public Node {
 public:
  Handle add(Handle a, Handle b) override {
    Tensor<T, Device> sum(std::move(a));
    Tensor<T, Device> term(std::move(b));
    if (!is_exclusive(sum)) std::swap(sum, term);
    sum = writable(std::move(sum));
    add_into<Device>(sum.output(), term.input());
    return std::move(sum).handle();
  }
  [[nodiscard]] bool is_half() const override { return std::is_same_v<T, half>; }

 protected:
  using Node::Node;
};

// What follows is instantiated for each op, so all that does not depend on the op is in functions of its own.

template <class... Inputs>
[[gnu::noinline]] void hand_over(const char* op, std::tuple<Inputs...>& gradients, std::span<Handle> results) {
  [&]<std::size_t... I>(std::index_sequence<I...>) {
    if (is_watched()) inspect_gradients(op, {inspected(std::get<I>(gradients))...});
    ((results[I] = std::move(std::get<I>(gradients)).handle()), ...);
  }(std::index_sequence_for<Inputs...>{});
}

std::shared_ptr<Node> own_node(Node* made);

/// Makes `made` the node of `result`, which then owns it.
void link_node(Node* made, TensorData& result, std::initializer_list<const TensorData*> inputs);

enum class Direction : std::uint8_t { backward, forward };

/// The backward step of an op that is linear in its only input. `map(values, Direction::forward)` is the transpose of
/// that step, masks included, and gives the op its higher derivatives.
template <class F>
struct LinearMap {
  F map;

  template <class Values>
  Values operator()(Values gradient) const {
    return map(std::move(gradient), Direction::backward);
  }
};
template <class F>
LinearMap(F) -> LinearMap<F>;

template <class Backward>
inline constexpr bool is_linear_map = false;
template <class F>
inline constexpr bool is_linear_map<LinearMap<F>> = true;

/// For the op that has just made `result`, whether or not it has recorded a gradient.
inline void set_second_order(const Handle& result, SecondOrder kind) {
  if (result->node) result->node->second_order = kind;
}

template <class T, class Device, class Backward, class... Inputs>
class OpNode final : public TypedNode<T, Device> {
 public:
  template <class Given>
  OpNode(const char* op, const Shape& result, Given&& backward)
      : TypedNode<T, Device>(op, result, false), backward_(std::forward<Given>(backward)) {
    if constexpr (is_linear_map<Backward>) this->second_order = SecondOrder::linear;
  }
  OpNode(const OpNode&) = delete;
  OpNode& operator=(const OpNode&) = delete;
  ~OpNode() override { release(); }

  void apply(Handle gradient, std::span<Handle> results) override {
    std::tuple<Inputs...> gradients = backward_(Tensor<T, Device>(std::move(gradient)));
    hand_over(this->name, gradients, results);
  }

  Handle apply_transposed([[maybe_unused]] Handle values) override {
    if constexpr (is_linear_map<Backward>) {
      return backward_.map(Tensor<T, Device>(std::move(values)), Direction::forward).handle();
    }
    return nullptr;
  }

  /// For the rules of autograd/, until `release`.
  [[nodiscard]] const Backward& closure() const { return backward_; }

  [[gnu::noinline]] void release() override {
    if (!std::exchange(this->released, true)) backward_.~Backward();
  }

 private:
  // Alive until `release`. A std::optional for each op's closure is slow to compile.
  union {
    Backward backward_;  // NOLINT(readability-identifier-naming): it is private
  };
};

/// Keeps its gradient's memory from pass to pass, so that optimizers and captured graphs may hold the address.
template <class T, class Device>
class Leaf final : public TypedNode<T, Device> {
 public:
  explicit Leaf(const Tensor<T, Device>& x)
      : TypedNode<T, Device>("leaf", x.shape(), true), strides(dense_strides(x)), is_parameter(x.handle()->is_state) {}

  void apply(Handle arriving, std::span<Handle> /*results*/) override {
    const Tensor<T, Device> term(std::move(arriving));
    if (!gradient.defined()) {
      const Requesting requesting(MemoryUse::gradients);
      gradient = allocate<T, Device>(this->shape, strides);
    } else if (!has_gradient && !is_buffer) {
      leave_copy_to_holders();
    }
    graph_watch.write(has_gradient, true);
    const BackwardPass& pass = *BackwardPass::current;
    if (pass.scale && !is_within_backward && (is_parameter || !pass.returns_gradients)) {
      pass.scale->unscale(gradient, term, std::exchange(has_gradient, true));
    } else if (std::exchange(has_gradient, true)) {
      add_into<Device>(gradient.output(), term.input());
    } else {
      launch<op::Copy, T, Device>(gradient.output(), term.input());
    }
    ++gradient.handle()->storage->version;
    for (const auto& hook : ready_hooks) hook(gradient);
    if (after_hooks) after_hooks();
  }

  Shape strides;
  bool is_parameter;
  Tensor<T, Device> gradient;
  bool has_gradient = false;
  bool is_buffer = false;  ///< The user gave `gradient`, and wants to see each new one in it.
  /// One that a backward pass has made, as `nn::checkpoint` does, hands its gradient back to it, still scaled.
  bool is_within_backward = watch_state.in_backward;
  GraphWatch graph_watch;
  std::vector<std::function<void(const Tensor<T, Device>&)>> ready_hooks;
  /// For data parallelism, which may take `gradient` away.
  std::function<void()> after_hooks;

 private:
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

/// A graph holds fixed where a parameter or a buffer lies, and whether it is frozen.
void note_weights(std::initializer_list<const Handle*> tensors);

#if !defined(TENSORLAB_PREBUILT)
[[gnu::noinline]] TENSORLAB_COMPILED std::shared_ptr<Node> own_node(Node* made) { return {made, &Node::destroy}; }

[[gnu::noinline]] TENSORLAB_COMPILED void link_node(Node* made, TensorData& result,
                                                    std::initializer_list<const TensorData*> inputs) {
  std::shared_ptr<Node> node = own_node(made);
  node->inputs = std::vector<std::shared_ptr<Node>>(inputs.size());
  std::shared_ptr<Node>* next = node->inputs.data();
  for (const TensorData* input : inputs) {
    if (input != nullptr) *next = input->node;
    ++next;
  }
  result.node = std::move(node);
}

[[gnu::cold, gnu::noinline]] TENSORLAB_COMPILED void note_weights(std::initializer_list<const Handle*> tensors) {
  for (const Handle* tensor : tensors) {
    const Storage* storage = *tensor ? (*tensor)->storage.get() : nullptr;
    if (storage != nullptr && storage->entry && storage->entry->use() == MemoryUse::weights)
      HostObserver::noted->read(*tensor, &(*tensor)->node, sizeof((*tensor)->node));
  }
}
#endif

inline namespace TENSORLAB_COMPILER {

/// Shows an op's result to whoever watches, and says whether the op must record its gradient.
template <class T, class Device, class... Inputs>
[[gnu::noinline]] bool finish_op(const char* op, const Tensor<T, Device>& result, const Inputs&... inputs) {
  if (is_watched()) inspect_result(op, inspected(result), {inspected(inputs)...});
  if (HostObserver::noted != nullptr) note_weights({&inputs.handle()...});
  return needs_gradient(inputs...);
}

}  // namespace TENSORLAB_COMPILER

/// For an op that takes complex tensors, but has a gradient only for real ones.
template <class... Inputs>
void refuse_complex_gradient(const char* op, const Inputs&... inputs) {
  if (needs_gradient(inputs...)) fail(op, ": it has no gradient for complex tensors; apply it to view_as_real(z)");
}

/// For an op that leaves early, without `attach_gradient`, where this is true.
template <class T, class Device, class... Inputs>
bool ends_without_gradient(const char* op, const Tensor<T, Device>& result, const Inputs&... inputs) {
  return !needs_gradient(inputs...) && !finish_op(op, result, inputs...);
}

}  // namespace detail

/// Records how the new tensor `result` depends on `inputs`, if any of them needs a gradient. `backward` takes the
/// gradient of `result` and returns that of the input, or a tuple with one for each; an undefined tensor means zeros.
/// It must capture tensors as `Saved`.
template <class T, class Device, class Backward, class... Inputs>
void attach_gradient([[maybe_unused]] const char* op, [[maybe_unused]] const Tensor<T, Device>& result,
                     [[maybe_unused]] Backward&& backward, [[maybe_unused]] const Inputs&... inputs) {
  if constexpr (is_differentiable<T> && (is_differentiable<typename Inputs::value_type> || ...)) {
    if (!detail::finish_op(op, result, inputs...)) return;
    using Made = detail::OpNode<T, Device, std::decay_t<Backward>,
                                typename Inputs::template rebind<typename Inputs::value_type>...>;
    detail::link_node(new Made(op, result.shape(), std::forward<Backward>(backward)), *result.handle(),
                      {inputs.handle().get()...});
  }
}

template <class T, class Device>
const Tensor<T, Device>& Tensor<T, Device>::requires_grad_(bool wanted) const& {
  static_assert(is_differentiable<T>, "tensorlab: only floating and complex tensors have gradients");
  auto& node = state().node;
  if (!wanted && node && !node->is_leaf()) {
    detail::fail("requires_grad_: this tensor is the result of ", node->name, "; use detach() to leave the graph");
  }
  if (!wanted) node = nullptr;
  if (wanted && !node) node = detail::own_node(new detail::Leaf<T, Device>(*this));
  return *this;
}

template <class T, class Device>
Tensor<T, Device> Tensor<T, Device>::detach() const {
  return detail::alias(*this, shape(), strides());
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
