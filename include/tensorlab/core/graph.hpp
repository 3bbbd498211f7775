// The gradient graph and the engine that runs it backward. It knows no dtype and no device.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "tensorlab/base/setting.hpp"
#include "tensorlab/core/storage.hpp"

namespace tensorlab {
namespace detail {
inline thread_local bool recording_gradients = true;
}

/// Whether ops on this thread record what backward needs.
inline bool is_grad_enabled() { return detail::recording_gradients; }

/// Sets whether this thread records gradients, while it lives.
class GradMode {
 public:
  [[nodiscard]] explicit GradMode(bool enabled) : previous_(std::exchange(detail::recording_gradients, enabled)) {}
  ~GradMode() { detail::recording_gradients = previous_; }
  GradMode(const GradMode&) = delete;
  GradMode& operator=(const GradMode&) = delete;

 private:
  bool previous_;
};

/// This thread records no gradients while it lives.
struct NoGrad : GradMode {
  [[nodiscard]] NoGrad() : GradMode(false) {}
};

namespace detail {

/// What is known of a leaf's place in a module. A constructor hides a module's members from the compiler, so a
/// parameter in a container that was left out of the list may show only here, by getting a gradient.
enum class Listing : std::uint8_t {
  unchecked,
  never_listed,  ///< A parameter on the heap that no module has listed so far.
  listed,
  listed_beside_others  ///< By a module that has unlisted members of unknown types.
};

/// Takes the gradient of one tensor, and gives those of the tensors that it was computed from.
class Node {
 public:
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  // NOLINTNEXTLINE(modernize-use-equals-default): g++ 12 would warn that it is never defined
  [[gnu::noinline]] virtual ~Node() {}

  /// Fills `results`, one for each of `inputs`; a null handle stands for zeros.
  virtual void apply(Handle gradient, std::span<Handle> results) = 0;
  /// In place of `apply`, a node with one input may add its result to the input's `sum` itself, and say so.
  virtual bool add_to_input(Handle& /*gradient*/, Handle& /*sum*/) { return false; }
  /// The sum of two gradients of this node's tensor.
  virtual Handle add(Handle a, Handle b) = 0;
  /// Frees what was saved for `apply`.
  virtual void release() {}
  /// Whether this node's tensor is of dtype half.
  [[nodiscard]] virtual bool is_half() const { return false; }

  [[nodiscard]] bool is_leaf() const { return order == leaf_order; }

  const char* name;
  Shape shape;
  std::vector<std::shared_ptr<Node>> inputs;
  /// Later nodes run first, which frees activations early. Leaves run as soon as their gradient is whole.
  std::uint64_t order;
  bool released = false;
  std::atomic<Listing> listing{Listing::unchecked};
  /// The node of `Padded::values()` over this one, which all calls share.
  std::weak_ptr<Node> masked_values;

  static std::uint64_t next_order() {
    static std::atomic<std::uint64_t> counter{0};
    return counter.fetch_add(1, std::memory_order_relaxed);
  }

  /// Deletes without recursion, which a long chain of nodes would overflow the stack with.
  static void destroy(Node* node) {
    static thread_local Node* queue = nullptr;
    static thread_local bool draining = false;
    node->next_to_destroy_ = std::exchange(queue, node);
    if (std::exchange(draining, true)) return;
    while (queue != nullptr) delete std::exchange(queue, queue->next_to_destroy_);
    draining = false;
  }

 protected:
  [[gnu::noinline]] Node(const char* op, const Shape& result_shape, bool leaf)
      : name(op), shape(result_shape), order(leaf ? leaf_order : next_order()) {}

 private:
  static constexpr std::uint64_t leaf_order = std::numeric_limits<std::uint64_t>::max();

  Node* next_to_destroy_ = nullptr;
};

struct LossScale;

/// The backward pass that this thread is in.
struct BackwardPass {
  static inline thread_local BackwardPass* current = nullptr;

  explicit BackwardPass(const Node* first) : root(first), outer_(std::exchange(current, this)) {
    if (outer_ != nullptr) scale = outer_->scale;
  }
  BackwardPass(const BackwardPass&) = delete;
  BackwardPass& operator=(const BackwardPass&) = delete;
  ~BackwardPass() { current = outer_; }

  const Node* root;
  std::shared_ptr<const LossScale> scale;  ///< Null unless the gradients are scaled.
  int scaled_terms = 0;                    ///< The results of `scale_loss` that the pass has yet to reach.

 private:
  BackwardPass* outer_;
};

struct PendingGradient {
  int senders = 0;
  Handle sum;
};

inline std::unordered_map<Node*, PendingGradient> count_senders(Node* root) {
  std::unordered_map<Node*, PendingGradient> pending;
  const Node* never_listed = nullptr;
  bool has_unknown_members = false;
  for (std::vector<Node*> stack{root}; !stack.empty();) {
    const Node* node = stack.back();
    stack.pop_back();
    if (node->released) {
      fail("backward: the graph at ", node->name,
           " was freed by an earlier backward; pass {.retain_graph = true} there");
    }
    const Listing listing = node->listing.load(std::memory_order_relaxed);
    if (listing == Listing::never_listed) never_listed = node;
    has_unknown_members = has_unknown_members || listing == Listing::listed_beside_others;
    for (const auto& input : node->inputs) {
      if (input && pending[input.get()].senders++ == 0) stack.push_back(input.get());
    }
  }
  if (never_listed != nullptr && has_unknown_members) {
    fail("backward: a parameter ", never_listed->shape,
         " gets a gradient, but no module lists it, so it would never be trained or saved; add the member that holds "
         "it to TENSORLAB_MEMBERS or TENSORLAB_EXCLUDED, or freeze it");
  }
  return pending;
}

/// Whether `nn::checkpoint` is running a forward pass for the second time, which must leave no trace in a model.
inline thread_local bool is_recomputing = false;

/// All state is local, so a node may itself run a backward pass. Nodes are freed from the order `free_from` on.
inline void run_backward(const TensorData& output, Handle seed, std::uint64_t free_from) {
  const NoGrad no_grad;
  const Setting in_backward(watch_state.in_backward, true);
  const std::shared_ptr<Node> root = output.node;  // a hook may drop the output
  BackwardPass pass(root.get());
  auto pending = count_senders(root.get());
  pending[root.get()].sum = std::move(seed);

  const auto earlier = [](const Node* a, const Node* b) { return a->order < b->order; };
  std::vector<Node*> ready{root.get()};
  while (!ready.empty()) {
    std::pop_heap(ready.begin(), ready.end(), earlier);
    Node* node = ready.back();
    ready.pop_back();

    std::vector<Handle> results(node->inputs.size());
    if (Handle gradient = std::exchange(pending[node].sum, nullptr)) {
      const bool added =
          results.size() == 1 && node->inputs[0] && node->add_to_input(gradient, pending[node->inputs[0].get()].sum);
      if (!added) node->apply(std::move(gradient), results);
    }
    if (node->order >= free_from) node->release();

    for (std::size_t i = 0; i < results.size(); ++i) {
      Node* input = node->inputs[i].get();
      if (input == nullptr) continue;
      PendingGradient& target = pending[input];
      if (Handle result = std::move(results[i])) {
        if (result->shape != input->shape) {
          fail<ShapeError>(node->name, ": backward gave a gradient ", result->shape, " for an input ", input->shape);
        }
        target.sum = target.sum ? input->add(std::move(target.sum), std::move(result)) : std::move(result);
      }
      if (--target.senders == 0) {
        ready.push_back(input);
        std::push_heap(ready.begin(), ready.end(), earlier);
      }
    }
  }
}

}  // namespace detail
}  // namespace tensorlab
