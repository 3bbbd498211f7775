// The backward pass of `grad`: which nodes it needs, and where it collects their gradients. It knows no dtype.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "tensorlab/autograd/recording.hpp"

namespace tensorlab::detail {

/// Sends each output its seed, so that several outputs make one pass.
class SeedNode final : public Node {
 public:
  SeedNode() : Node("grad", {}, false) { second_order = SecondOrder::composed; }

  void apply(Handle /*gradient*/, std::span<Handle> results) override {
    std::copy(seeds.begin(), seeds.end(), results.begin());
  }
  Handle add(Handle a, Handle /*b*/) override { return a; }

  std::span<const Handle> seeds;
};

TENSORLAB_ON_DEMAND
class GradientQuery final : public PassQuery {
 public:
  struct Found {
    bool is_reached = false;
    Handle gradient;  ///< Null for zeros.
  };

  GradientQuery(std::span<const Handle> inputs, bool records_graph) : PassQuery(records_graph) {
    for (const Handle& input : inputs) {
      input->node->watch();
      found_.try_emplace(input->node.get());
      oldest_ = std::min(oldest_, input->node->is_leaf() ? 0 : input->node->order);
    }
  }

  /// Returns the loss scale that the gradients carry, or null.
  std::shared_ptr<const LossScale> run(std::span<const Handle> outputs, std::span<const Handle> seeds,
                                       bool retain_graph) {
    auto* const first = new SeedNode;
    const std::shared_ptr<Node> root = own_node(first);
    first->seeds = seeds;
    for (const Handle& output : outputs) root->inputs.push_back(output->node);
    if (!needs(root)) return nullptr;
    BackwardPass pass(root);
    // Inside a user's gradient function, the scale is that of the pass around it, which divides it out itself.
    pass.scale = nullptr;
    pass.query = this;
    pass.run(seeds.front(), retain_graph);
    return pass.scale;
  }

  [[nodiscard]] const Found& found(const Handle& input) const { return found_.at(input->node.get()); }

  bool needs(const std::shared_ptr<Node>& node) override { return entry_of(node).runs || found_.contains(node.get()); }

  bool runs(Node& node) override {
    const auto entry = entries_.find(&node);
    return entry != entries_.end() && entry->second.runs;
  }

  void see(Node& node, const Handle& gradient) override {
    const auto wanted = found_.find(&node);
    if (wanted == found_.end()) return;
    Found& found = wanted->second;
    found.is_reached = true;
    // A parameter that several checkpoints share gets its gradient in parts.
    if (gradient) found.gradient = found.gradient ? node.add(std::move(found.gradient), gradient) : gradient;
  }

  void apply(Node& node, const Handle& gradient, std::span<Handle> results) override {
    record_step({entries_.at(&node).node, gradient, results, *this});
  }

  Handle add(Node& node, Handle a, Handle b) override { return recorded_sum(entries_.at(&node).node, a, b); }

 private:
  struct Entry {
    std::shared_ptr<Node> node;  ///< Held, so that no other node takes its address.
    bool runs = false;
  };

  /// Looks at all that lies behind `first` once, without recursion.
  const Entry& entry_of(const std::shared_ptr<Node>& first) {
    std::vector<std::pair<Entry*, std::size_t>> path;
    const auto enter = [this, &path](const std::shared_ptr<Node>& node) {
      const auto [place, is_new] = entries_.try_emplace(node.get(), Entry{node});
      // Inputs are older than their results, so nothing wanted lies behind an older node.
      if (is_new && node->order >= oldest_) {
        // A recorded step holds on to its view's place, which therefore must not change later.
        records ? node->stop_skipping() : node->pass_through_watched_views();
        place->second.runs = node->always_runs;
        path.emplace_back(&place->second, 0);
      }
      return &place->second;
    };
    const Entry* const result = enter(first);
    while (!path.empty()) {
      const auto [entry, next] = path.back();
      const auto& inputs = entry->node->inputs;
      if (next < inputs.size()) {
        ++path.back().second;
        if (inputs[next]) enter(inputs[next]);
        continue;
      }
      for (const auto& input : inputs) {
        if (input && (runs(*input) || found_.contains(input.get()))) entry->runs = true;
      }
      path.pop_back();
    }
    return *result;
  }

  std::unordered_map<const Node*, Found> found_;
  std::unordered_map<const Node*, Entry> entries_;
  std::uint64_t oldest_ = std::numeric_limits<std::uint64_t>::max();
};

}  // namespace tensorlab::detail
