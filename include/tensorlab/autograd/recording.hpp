// Records a backward pass as a graph of its own, so that its gradients can be differentiated again.
//
// An op's first gradient comes from fused kernels, outside the graph. Ops that are linear need no more than that and
// its transpose (see SecondOrder). Each other op has a rule in rules/, which computes the same gradient with
// differentiable ops. Rules are found by the type of the node, so only programs that ask for them compile them.
#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <string_view>
#include <typeinfo>
#include <unordered_map>
#include <utility>

#include "tensorlab/core/autograd.hpp"

namespace tensorlab::detail {

/// One node's part of a recorded pass.
struct BackwardStep {
  const std::shared_ptr<Node>& node;
  const Handle& gradient;
  std::span<Handle> results;
  PassQuery& query;

  [[nodiscard]] bool wants(std::size_t input) const { return node->inputs[input] && query.needs(node->inputs[input]); }
};

TENSORLAB_ON_DEMAND
class SecondOrderRules {
 public:
  using Rule = void (*)(const BackwardStep&);

  TENSORLAB_SHARED static SecondOrderRules& all() {
    static SecondOrderRules rules;
    return rules;
  }

  void add(const std::type_info& node, Rule rule) {
    const std::scoped_lock lock(mutex_);
    rules_.emplace(node.name(), rule);
  }

  /// Null if there is none.
  Rule find(const Node& node) {
    const std::scoped_lock lock(mutex_);
    const auto found = rules_.find(typeid(node).name());
    return found == rules_.end() ? nullptr : found->second;
  }

 private:
  std::mutex mutex_;
  std::unordered_map<std::string_view, Rule> rules_;
};

/// The same elements, outside the graph. No kernel overwrites them while `x` is held.
inline Handle detached(const Handle& x) { return x.alias(x->shape, x->strides, 0); }

/// A node whose tensor has the dtype, device and shape of another's.
class NodeLike : public Node {
 public:
  Handle add(Handle a, Handle b) override { return like_->add(std::move(a), std::move(b)); }
  [[nodiscard]] bool is_half() const override { return like_->is_half(); }

 protected:
  NodeLike(const char* op, std::shared_ptr<Node> like, SecondOrder kind)
      : Node(op, like->shape, false), like_(std::move(like)) {
    second_order = kind;
  }

 private:
  std::shared_ptr<Node> like_;
};

/// Hands its gradient to its first `count` inputs, and zeros to the others.
class PassingNode final : public NodeLike {
 public:
  PassingNode(std::shared_ptr<Node> like, std::size_t count)
      : NodeLike("grad", std::move(like), SecondOrder::composed), count_(count) {}

  void apply(Handle gradient, std::span<Handle> results) override {
    for (Handle& result : results.first(count_)) result = gradient;
  }

 private:
  std::size_t count_;
};

/// The backward step of a linear node, as an op. Its own backward step is the transpose.
class TransposedNode final : public NodeLike {
 public:
  TransposedNode(std::shared_ptr<Node> original, bool is_symmetric)
      : NodeLike(original->name, original->inputs[0], is_symmetric ? SecondOrder::symmetric : SecondOrder::linear),
        original_(std::move(original)) {}

  void apply(Handle gradient, std::span<Handle> results) override {
    results[0] = second_order == SecondOrder::symmetric ? apply_transposed(std::move(gradient))
                                                        : original().apply_transposed(std::move(gradient));
  }

  Handle apply_transposed(Handle values) override {
    Handle result;
    original().apply(std::move(values), {&result, 1});
    return result;
  }

 private:
  [[nodiscard]] Node& original() const {
    original_->check_is_kept();
    return *original_;
  }

  std::shared_ptr<Node> original_;
};

/// For a node with one input, whose backward step is a fixed linear map.
inline void record_linear_step(const BackwardStep& step, bool is_symmetric) {
  {
    const NoGrad no_grad;
    step.node->apply(detached(step.gradient), step.results);
  }
  if (!step.gradient->node) return;
  Handle& result = step.results[0];
  result = detached(result);
  link_node(new TransposedNode(step.node, is_symmetric), *result, {step.gradient.get()});
}

/// The sum of two gradients of the tensor of `node`, inside the graph.
inline Handle recorded_sum(const std::shared_ptr<Node>& node, const Handle& a, const Handle& b) {
  Handle sum = node->add(detached(a), detached(b));
  if (a->node || b->node) link_node(new PassingNode(node, 2), *sum, {a.get(), b.get()});
  return sum;
}

template <class Rules = SecondOrderRules<>>
void record_step(const BackwardStep& step) {
  Node& node = *step.node;
  if (node.second_order == SecondOrder::composed) return node.apply(step.gradient, step.results);
  if (node.second_order != SecondOrder::by_rule) {
    return record_linear_step(step, node.second_order == SecondOrder::symmetric);
  }
  const auto rule = Rules::all().find(node);
  if (rule == nullptr) {
    fail("grad: ", node.name,
         " has no second derivative, so create_graph cannot pass through it; write that step with simpler ops. If its "
         "dtype or device is not that of grad's inputs, call enable_second_derivatives<T, Device>() first");
  }
  rule(step);
}

}  // namespace tensorlab::detail
