// The node that puts a loss scale into a backward pass, and the walks over a graph that loss scaling needs.
#pragma once

#include <algorithm>
#include <memory>
#include <string_view>
#include <vector>

#include "tensorlab/base/function_ref.hpp"
#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/ops/elementwise.hpp"

namespace tensorlab::detail {

inline constexpr const char* scale_loss_name = "scale_loss";

/// Calls `visit(node)` for `root` and, where that returns true, for the node's inputs. Only a leaf can come twice.
TENSORLAB_ON_DEMAND
void walk_graph(const Node* root, FunctionRef<bool(const Node&)> visit);

/// Whether any gradient on the way back from `loss` is a half.
template <class T, class Device>
bool passes_through_half(const Tensor<T, Device>& loss) {
  bool found = false;
  walk_graph(loss.handle()->node.get(), [&](const Node& node) { return !(found = found || node.is_half()); });
  return found;
}

/// Leaves divide all that they get by one scale, so every way to them must have applied it once.
TENSORLAB_ON_DEMAND
void enter_scaled_term(const std::shared_ptr<const LossScale>& scale);

template <class T, class Device>
Tensor<T, Device> scaled_loss(const Tensor<T, Device>& loss, const std::shared_ptr<const LossScale>& scale) {
  const Tensor<double, Device> copy = scale->on<Device>();
  const auto factor = copy.defined() ? cast<T>(copy) : filled<T, Device>({}, static_cast<T>(scale->read()));
  const Tensor<T, Device> result = loss.detach() * factor;
  const auto backward = [scale, factor](const Tensor<T, Device>& grad) {
    enter_scaled_term(scale);
    return grad * factor;
  };
  attach_gradient(scale_loss_name, result, backward, loss);
  return result;
}

#if !defined(TENSORLAB_PREBUILT)
template <class>
void walk_graph(const Node* root, FunctionRef<bool(const Node&)> visit) {
  const auto earlier = [](const Node* a, const Node* b) { return a->order < b->order; };
  const Node* last = nullptr;
  for (std::vector<const Node*> heap{root}; !heap.empty();) {
    std::pop_heap(heap.begin(), heap.end(), earlier);
    const Node* node = heap.back();
    heap.pop_back();
    // Inputs are older than their results, so all mentions of a node are in the heap before the first is taken.
    if (node == nullptr || (!node->is_leaf() && std::exchange(last, node) == node) || !visit(*node)) continue;
    for (const auto& input : node->inputs) {
      if (!input) continue;
      heap.push_back(input.get());
      std::push_heap(heap.begin(), heap.end(), earlier);
    }
  }
}

template <class>
void enter_scaled_term(const std::shared_ptr<const LossScale>& scale) {
  BackwardPass& pass = *BackwardPass::current;
  if (!pass.scale) {
    pass.scale = scale;
    walk_graph(pass.root.get(), [&](const Node& node) {
      if (node.is_leaf()) fail("backward: only a part of the loss went through scale_loss; scale the whole sum");
      const bool scales = std::string_view(node.name) == scale_loss_name;
      pass.scaled_terms += scales ? 1 : 0;
      return !scales;
    });
  }
  if (pass.scale->owner != scale->owner) fail("backward: two optimizers have scaled the loss; one is enough for both");
  if (--pass.scaled_terms < 0)
    fail("backward: the loss went through scale_loss twice; train::Trainer scales it itself");
}
#endif

}  // namespace tensorlab::detail
