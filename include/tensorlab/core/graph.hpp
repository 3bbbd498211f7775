// The nodes of the gradient graph, which core/backward.hpp runs. They know no dtype and no device.
#pragma once

#include <atomic>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/base/setting.hpp"
#include "tensorlab/core/storage.hpp"

namespace tensorlab {
namespace detail {
TENSORLAB_SHARED inline thread_local bool recording_gradients = true;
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

/// How `grad` records a node's backward step, so that it can be differentiated again.
enum class SecondOrder : std::uint8_t {
  by_rule,    ///< By a rule of autograd/, or not at all.
  composed,   ///< `apply` calls only differentiable ops, and saved nothing that a gradient depends on.
  symmetric,  ///< `apply` is a fixed linear map that is its own transpose, such as a mask.
  linear      ///< `apply` is a fixed linear map, and `apply_transposed` is its transpose.
};

struct Region;
class Node;

/// What the user has attached to a tensor's gradient. core/hooks.hpp has the typed part.
class GradientHooks {
 public:
  GradientHooks(const GradientHooks&) = delete;
  GradientHooks& operator=(const GradientHooks&) = delete;

  /// Gives the gradient that goes on.
  virtual Handle run(Handle gradient) = 0;

  std::shared_ptr<Node> keeper;  ///< The leaf that `retain_grad` has added.

 protected:
  GradientHooks() = default;
  ~GradientHooks() = default;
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
  /// A leaf may give the memory of its gradient, for the only op that sends it one to fill. Otherwise it is null.
  virtual Handle lend_gradient(const Shape& /*strides*/) { return nullptr; }
  /// For SecondOrder::linear: takes a tensor like the first input, and gives one like this node's own.
  virtual Handle apply_transposed(Handle /*values*/) { return nullptr; }
  /// The sum of two gradients of this node's tensor.
  virtual Handle add(Handle a, Handle b) = 0;
  /// Frees what was saved for `apply`.
  virtual void release() {}
  /// Whether this node's tensor is of dtype half.
  [[nodiscard]] virtual bool is_half() const { return false; }
  /// Null unless this node's tensor is a view.
  [[nodiscard]] virtual const Region* view_region() const { return nullptr; }
  /// A view of a view sends its gradient past that one, which this gives. Otherwise it gives null.
  [[nodiscard]] virtual const Node* skipped_view() const { return nullptr; }
  /// Sends the gradient through `skipped_view` from now on.
  virtual void stop_skipping() {}

  void check_is_kept() const {
    if (released) {
      fail("backward: the graph at ", name, " was freed by an earlier backward; pass {.retain_graph = true} there");
    }
  }

  /// Says that a hook or `grad` must see the whole gradient of this node's tensor.
  void watch() {
    is_watched = true;
    if (view_region() != nullptr) views_are_watched.store(true, std::memory_order_relaxed);
  }
  /// Sees to it that no watched view is skipped. A pass calls it before it reads `inputs`.
  void pass_through_watched_views() {
    if (!views_are_watched.load(std::memory_order_relaxed)) return;
    const Node* view = skipped_view();
    while (view != nullptr && !view->is_watched) view = view->skipped_view();
    if (view != nullptr) stop_skipping();
  }

  [[nodiscard]] bool is_leaf() const { return order == leaf_order; }

  const char* name;
  Shape shape;
  std::vector<std::shared_ptr<Node>> inputs;
  /// Later nodes run first, which frees activations early. Leaves run as soon as their gradient is whole.
  std::uint64_t order;
  bool released = false;
  bool is_watched = false;
  /// `nn::checkpoint` has inputs that the graph does not show, so `grad` cannot leave out its node or its leaves.
  bool always_runs = false;
  SecondOrder second_order = SecondOrder::by_rule;
  std::atomic<Listing> listing{Listing::unchecked};
  /// The node of `Padded::values()` over this one, which all calls share.
  std::weak_ptr<Node> masked_values;
  std::shared_ptr<GradientHooks> hooks;

  TENSORLAB_SHARED static std::uint64_t next_order() {
    static std::atomic<std::uint64_t> counter{0};
    return counter.fetch_add(1, std::memory_order_relaxed);
  }

  /// Deletes without recursion, which a long chain of nodes would overflow the stack with.
  TENSORLAB_SHARED static void destroy(Node* node) {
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
  TENSORLAB_SHARED static inline std::atomic<bool> views_are_watched{false};

  Node* next_to_destroy_ = nullptr;
};

/// Whether `nn::checkpoint` is running a forward pass for the second time, which must leave no trace in a model.
TENSORLAB_SHARED inline thread_local bool is_recomputing = false;

}  // namespace detail
}  // namespace tensorlab
