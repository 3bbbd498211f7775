// What the rules for second derivatives share.
#pragma once

#include <cstddef>
#include <memory>
#include <utility>

#include "tensorlab/autograd/recording.hpp"
#include "tensorlab/ops/elementwise.hpp"

namespace tensorlab::detail {

/// A saved tensor back in the graph, as the tensor of `node`. That is null for a constant.
template <class T, class Device>
Tensor<T, Device> in_graph(const Tensor<T, Device>& saved, const std::shared_ptr<Node>& node) {
  Tensor<T, Device> result = saved.detach();
  result.handle()->node = node;
  return result;
}

/// x with zeros in its padding, and in that of its gradient. Formulas may give NaN there, which this keeps from
/// spreading.
template <class T, class Device>
Tensor<T, Device> real_frames(const Tensor<T, Device>& x, const Lengths<Device>& lengths) {
  if (!lengths.defined()) return x;
  const auto drop = [lengths](Tensor<T, Device> values) { return with_padding(std::move(values), lengths); };
  Tensor<T, Device> result = drop(x);
  attach_gradient("mask", result, drop, x);
  set_second_order(result.handle(), SecondOrder::symmetric);
  return result;
}

/// `sum_to` inside the graph.
template <class T, class Device>
Tensor<T, Device> summed_to(const Tensor<T, Device>& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  Tensor<T, Device> result = sum_to(x, shape);
  const auto map = [shape, whole = x.shape()](const Tensor<T, Device>& values, Direction direction) {
    return direction == Direction::forward ? sum_to(values, shape) : expanded("sum", values, whole);
  };
  attach_gradient("sum", result, LinearMap{map}, x);
  return result;
}

/// The step of an op whose operands broadcast to its result, which has these `lengths` or none.
template <class T, class Device>
class BroadcastStep {
 public:
  using Values = Tensor<T, Device>;

  BroadcastStep(const BackwardStep& step, Lengths<Device> lengths)
      : grad(real_frames(Values(step.gradient), lengths)), step_(step), lengths_(std::move(lengths)) {}

  [[nodiscard]] Values input(std::size_t index, const Saved<T, Device>& saved) const {
    const Values x = in_graph(*saved, step_.node->inputs[index]);
    return lengths_.defined() ? real_frames(broadcast_to(x, grad.shape()), lengths_) : x;
  }

  [[nodiscard]] Values result(const Saved<T, Device>& saved) const {
    return real_frames(in_graph(*saved, step_.node), lengths_);
  }

  /// `terms()` has the result's shape. It is only called if the input's gradient is wanted.
  template <class Terms>
  void give(std::size_t index, const Terms& terms) const {
    if (!step_.wants(index)) return;
    step_.results[index] = summed_to(real_frames(terms(), lengths_), step_.node->inputs[index]->shape).handle();
  }

  Values grad;

 private:
  const BackwardStep& step_;
  Lengths<Device> lengths_;
};

/// Finds `record(closure, step)` among the overloads of rules/.
template <class T, class Device, class Closure, class... Inputs>
void record_by_closure(const BackwardStep& step) {
  record(static_cast<const OpNode<T, Device, Closure, Inputs...>&>(*step.node).closure(), step);
}

/// Registers the rule for nodes that `attach_gradient` makes of a Closure, with a result of T and these inputs.
template <class T, class Device, class Closure, class... Inputs>
void add_rule() {
  SecondOrderRules<>::all().add(typeid(OpNode<T, Device, Closure, Inputs...>),
                                &record_by_closure<T, Device, Closure, Inputs...>);
}

}  // namespace tensorlab::detail
