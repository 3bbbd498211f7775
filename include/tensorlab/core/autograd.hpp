// Typed gradients: how an op records its own.
#pragma once

#include <array>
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

/// For a backward step: memory for the gradient of the op's input number `input`. Where that is a leaf which gets no
/// other gradient, it is the leaf's own, which saves a copy. The step must fill all of it, and return this very tensor.
template <class T, class Device>
[[gnu::noinline]] Tensor<T, Device> gradient_memory(std::size_t input, const Shape& shape, const Shape& strides) {
  Tensor<T, Device> lent(BackwardPass::current->borrow_gradient(input, strides));
  return lent.defined() ? lent : allocate<T, Device>(shape, strides);
}

template <class T, class Device>
Tensor<T, Device> gradient_memory(std::size_t input, const Shape& shape) {
  return gradient_memory<T, Device>(input, shape, contiguous_strides(shape));
}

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
Tensor<T, Device> Tensor<T, Device>::detach() const {
  return detail::alias(*this, shape(), strides());
}

}  // namespace tensorlab
