// The engine that runs the gradient graph backward. It knows no dtype and no device.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "tensorlab/base/attributes.hpp"
#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/core/graph.hpp"

namespace tensorlab::detail {

struct LossScale;

/// Makes a pass compute only some gradients, for `grad`. autograd/query.hpp has the implementation.
class PassQuery {
 public:
  PassQuery(const PassQuery&) = delete;
  PassQuery& operator=(const PassQuery&) = delete;

  /// Whether a wanted gradient depends on that of `node`.
  virtual bool needs(const std::shared_ptr<Node>& node) = 0;
  /// Whether a needed node has to pass its gradient on.
  virtual bool runs(Node& node) = 0;
  /// Sees the whole gradient of each needed node. It may be null.
  virtual void see(Node& node, const Handle& gradient) = 0;
  /// With `records`, these two stand in for those of Node.
  virtual void apply(Node& node, const Handle& gradient, std::span<Handle> results) = 0;
  virtual Handle add(Node& node, Handle a, Handle b) = 0;

  const bool records;  ///< Whether the pass builds a graph of its own work.

 protected:
  explicit PassQuery(bool records_graph) : records(records_graph) {}
  ~PassQuery() = default;
};

/// All state is in the pass, so a node may itself run another.
class BackwardPass {
 public:
  /// The pass that this thread is in.
  TENSORLAB_SHARED static inline thread_local BackwardPass* current = nullptr;

  /// The pass of a recomputation gives `first_own`, the order of its first node. Older nodes belong to the pass around
  /// it, which takes over their gradients.
  explicit BackwardPass(std::shared_ptr<Node> first, std::uint64_t first_own = 0);
  BackwardPass(const BackwardPass&) = delete;
  BackwardPass& operator=(const BackwardPass&) = delete;
  ~BackwardPass();

  TENSORLAB_ON_DEMAND
  [[gnu::noinline]] void run(Handle seed, bool retain_graph);

  /// For the node that is running: the memory in which its input keeps its gradient, or null. See `gradient_memory`.
  Handle borrow_gradient(std::size_t input, const Shape& strides);

  std::shared_ptr<Node> root;              ///< Held, since a hook may drop the output.
  std::shared_ptr<const LossScale> scale;  ///< Null unless the gradients are scaled.
  int scaled_terms = 0;                    ///< The results of `scale_loss` that the pass has yet to reach.
  /// A user's gradient function runs this pass, and hands what its leaves collect back to a scaled one.
  bool returns_gradients = false;
  PassQuery* query = nullptr;  ///< Null unless `grad` runs this pass, or the one around a recomputation.

 private:
  struct Pending {
    int senders = 0;
    bool is_known = false;  ///< Whether the senders behind it were counted.
    bool is_queued = false;
    Handle sum;
  };

  static bool earlier(const Node* a, const Node* b) { return a->order < b->order; }

  TENSORLAB_ON_DEMAND
  [[gnu::noinline]] Pending& pending_of(Node* node);

  [[nodiscard]] bool is_own(const Node& node) const { return node.order >= first_own_; }

  [[nodiscard]] bool follows(const std::shared_ptr<Node>& input) const {
    return input && (query == nullptr || query->needs(input));
  }
  [[nodiscard]] bool runs(Node& node) const { return query == nullptr || query->runs(node); }
  [[nodiscard]] bool records() const { return query != nullptr && query->records; }

  /// Takes on a gradient for `node`, and whatever lies behind it and is not waiting in this pass already.
  TENSORLAB_ON_DEMAND
  void adopt(const std::shared_ptr<Node>& node, Handle gradient);

  TENSORLAB_ON_DEMAND
  void count_senders(Node& first);

  TENSORLAB_ON_DEMAND
  void send(const Node& from, const std::shared_ptr<Node>& to, Handle gradient);

  /// A queued node may still gain senders by `adopt`. They are newer than it is, and so run before it.
  TENSORLAB_ON_DEMAND
  void collect(Node& node, Handle gradient);

  std::uint64_t first_own_;
  BackwardPass* outer_;
  Node* running_ = nullptr;
  std::unordered_map<Node*, Pending> pending_;
  std::vector<Node*> ready_;
  std::vector<std::shared_ptr<Node>> adopted_;
};

#if !defined(TENSORLAB_PREBUILT)
[[gnu::noinline]] TENSORLAB_COMPILED BackwardPass::BackwardPass(std::shared_ptr<Node> first, std::uint64_t first_own)
    : root(std::move(first)), first_own_(first_own), outer_(std::exchange(current, this)) {
  if (outer_ == nullptr) return;
  if (first_own != 0) query = outer_->query;
  scale = outer_->scale;
  returns_gradients = scale && (first_own == 0 || outer_->returns_gradients);
}

[[gnu::noinline]] TENSORLAB_COMPILED BackwardPass::~BackwardPass() { current = outer_; }

template <class>
void BackwardPass::run(Handle seed, bool retain_graph) {
  const GradMode mode(records());
  const Setting in_backward(watch_state.in_backward, true);
  adopt(root, std::move(seed));
  while (!ready_.empty()) {
    std::pop_heap(ready_.begin(), ready_.end(), earlier);
    Node* node = ready_.back();
    ready_.pop_back();

    std::vector<Handle> results(node->inputs.size());
    Handle gradient = std::move(pending_of(node).sum);
    pending_.erase(node);
    if (gradient && node->hooks) gradient = node->hooks->run(std::move(gradient));
    if (query != nullptr) query->see(*node, gradient);
    if (!runs(*node)) continue;
    if (gradient && records()) {
      query->apply(*node, gradient, results);
    } else if (gradient) {
      const bool added = results.size() == 1 && node->inputs[0] && is_own(*node->inputs[0]) &&
                         node->add_to_input(gradient, pending_of(node->inputs[0].get()).sum);
      const Setting running(running_, node);
      if (!added) node->apply(std::move(gradient), results);
    }
    if (!retain_graph) node->release();
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (follows(node->inputs[i])) send(*node, node->inputs[i], std::move(results[i]));
    }
  }
}

[[gnu::noinline]] TENSORLAB_COMPILED Handle BackwardPass::borrow_gradient(std::size_t input, const Shape& strides) {
  Node* const leaf = running_ != nullptr && query == nullptr ? running_->inputs[input].get() : nullptr;
  if (leaf == nullptr || !leaf->is_leaf() || leaf->hooks) return nullptr;
  const Pending& pending = pending_of(leaf);
  return pending.senders == 1 && !pending.sum ? leaf->lend_gradient(strides) : nullptr;
}

template <class>
BackwardPass::Pending& BackwardPass::pending_of(Node* node) {
  return pending_[node];
}

template <class>
void BackwardPass::adopt(const std::shared_ptr<Node>& node, Handle gradient) {
  if (!follows(node)) return;
  if (!is_own(*node)) return outer_->adopt(node, std::move(gradient));
  if (!std::exchange(pending_of(node.get()).is_known, true)) count_senders(*adopted_.emplace_back(node));
  collect(*node, std::move(gradient));
}

template <class>
void BackwardPass::count_senders(Node& first) {
  const Node* never_listed = nullptr;
  bool has_unknown_members = false;
  for (std::vector<Node*> stack{&first}; !stack.empty();) {
    Node* node = stack.back();
    stack.pop_back();
    node->pass_through_watched_views();
    if (!runs(*node)) continue;
    node->check_is_kept();
    const Listing listing = node->listing.load(std::memory_order_relaxed);
    if (listing == Listing::never_listed) never_listed = node;
    has_unknown_members = has_unknown_members || listing == Listing::listed_beside_others;
    for (const auto& input : node->inputs) {
      if (!follows(input) || !is_own(*input)) continue;
      Pending& pending = pending_of(input.get());
      ++pending.senders;
      if (!std::exchange(pending.is_known, true)) stack.push_back(input.get());
    }
  }
  if (never_listed != nullptr && has_unknown_members) {
    fail("backward: a parameter ", never_listed->shape,
         " gets a gradient, but no module lists it, so it would never be trained or saved; add the member that holds "
         "it to TENSORLAB_MEMBERS or TENSORLAB_EXCLUDED, or call nn::zero_grad on its own module first");
  }
}

template <class>
void BackwardPass::send(const Node& from, const std::shared_ptr<Node>& to, Handle gradient) {
  if (gradient && gradient->shape != to->shape) {
    fail<ShapeError>(from.name, ": backward gave a gradient ", gradient->shape, " for an input ", to->shape);
  }
  if (is_own(*to)) {
    --pending_of(to.get()).senders;
    collect(*to, std::move(gradient));
  } else if (gradient) {
    outer_->adopt(to, std::move(gradient));
  }
}

template <class>
void BackwardPass::collect(Node& node, Handle gradient) {
  Pending& target = pending_of(&node);
  if (gradient && target.sum) {
    gradient = records() ? query->add(node, std::move(target.sum), std::move(gradient))
                         : node.add(std::move(target.sum), std::move(gradient));
  }
  if (gradient) target.sum = std::move(gradient);
  if (target.senders > 0 || std::exchange(target.is_queued, true)) return;
  ready_.push_back(&node);
  std::push_heap(ready_.begin(), ready_.end(), earlier);
}
#endif

}  // namespace tensorlab::detail
