// Gradients as the result of a function, and higher derivatives.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <type_traits>
#include <vector>

#include "tensorlab/autograd/query.hpp"
#include "tensorlab/autograd/second_derivatives.hpp"

namespace tensorlab {
namespace detail {

/// A bool that brings in the rules for second derivatives, so that a call which leaves it out does not compile them.
template <class T, class Device>
struct CreateGraph {
  CreateGraph() = default;
  CreateGraph(bool wanted) : is_wanted(wanted) {
    if constexpr (supports<op::Matmul, T, Device>) enable_second_derivatives<T, Device>();
    if constexpr (supports<op::Matmul, Precise<T>, Device>) enable_second_derivatives<Precise<T>, Device>();
  }

  bool is_wanted = false;
};

}  // namespace detail

/// Write it in braces, as in `grad(y, x, {.create_graph = true})`.
template <class T = float, class Device = Cpu>
struct GradOptions {
  bool retain_graph = false;  ///< Keep the graph for another pass. `create_graph` always does.
  /// A bool: record how the gradients are computed, so that they can be differentiated in turn.
  detail::CreateGraph<T, Device> create_graph{};
  bool allow_unused = false;  ///< Give an undefined gradient for an input that no output depends on.
};

namespace detail {

template <class X>
struct OperandList {};
template <Operand X>
struct OperandList<X> {
  using Each = X;
  using Gradients = Like<X>;
  static std::span<const X> of(const X& x) { return {&x, 1}; }
};
template <Operand X>
struct OperandList<std::vector<X>> {
  using Each = X;
  using Gradients = std::vector<Like<X>>;
  static std::span<const X> of(const std::vector<X>& list) { return list; }
};

/// A Tensor, a Padded, or a std::vector of either.
template <class X>
concept OneOrMany = requires { typename OperandList<X>::Each; };

template <class X>
using GradientsOf = typename OperandList<X>::Gradients;
template <class X, class Each = typename OperandList<X>::Each>
using GradOptionsFor = GradOptions<DtypeOf<Each>, DeviceOf<Each>>;

struct GradOutputs {
  std::vector<Handle> values;
  std::vector<Handle> seeds;
};

/// `seeds` is null if none were given.
template <class Y, class Seeds = Y>
GradOutputs seeded_outputs(const Y& outputs, const Seeds* seeds = nullptr) {
  const auto list = OperandList<Y>::of(outputs);
  using Values = TensorOf<typename OperandList<Y>::Each>;
  if (list.empty()) fail("grad: there are no outputs");
  if (seeds != nullptr && OperandList<Seeds>::of(*seeds).size() != list.size()) {
    fail("grad: ", count_of(std::ssize(list), "output"), " need as many grad_outputs, not ",
         OperandList<Seeds>::of(*seeds).size());
  }
  GradOutputs result;
  for (std::size_t i = 0; i < list.size(); ++i) {
    const Values output = as_tensor(list[i]);
    if (!output.requires_grad()) {
      fail("grad: the output ", output.shape(),
           " depends on nothing that needs a gradient; if it is itself a gradient, ",
           "compute it with {.create_graph = true}");
    }
    if (seeds == nullptr && output.numel() != 1) {
      fail<ShapeError>("grad: the output ", output.shape(), " is not one element; sum it, or pass grad_outputs");
    }
    const Values seed = seeds != nullptr ? as_tensor(OperandList<Seeds>::of(*seeds)[i]) : ones_like(output);
    if (seed.shape() != output.shape()) {
      fail<ShapeError>("grad: grad_outputs is ", seed.shape(), ", but the output is ", output.shape());
    }
    result.values.push_back(output.handle());
    result.seeds.push_back(seed.handle());
  }
  return result;
}

/// A recorded gradient that depends on all that the outputs do, if only with a derivative of zero. The second
/// derivative of a ReLU network is then 0, and no error.
template <class T, class Device>
Tensor<T, Device> tied_to_outputs(const Tensor<T, Device>& gradient, const Handle& input, const GradOutputs& outputs) {
  Tensor<T, Device> result = gradient.detach();
  link_node(new PassingNode(input->node, 1), *result.handle(), {gradient.handle().get()});
  for (const Handle& output : outputs.values) result.handle()->node->inputs.push_back(output->node);
  return result;
}

template <class X>
GradientsOf<X> gradients_of(GradOutputs outputs, const X& inputs, const GradOptionsFor<X>& options) {
  using Each = typename OperandList<X>::Each;
  using Values = TensorOf<Each>;
  const bool records = options.create_graph.is_wanted;
  const auto list = OperandList<X>::of(inputs);
  std::vector<Handle> wanted;
  for (const Each& input : list) {
    if (!input.requires_grad()) {
      fail("grad: the input ", input.shape(), " needs no gradient; call requires_grad_() on it before it is used");
    }
    wanted.push_back(values_of(input).handle());
  }
  if (!records) {
    for (Handle& seed : outputs.seeds) seed = detached(seed);
  }
  GradientQuery<> query(wanted, records);
  const auto scale = query.run(outputs.values, outputs.seeds, options.retain_graph || records);

  std::vector<Like<Each>> gradients(list.size());
  for (std::size_t i = 0; i < list.size(); ++i) {
    const auto& found = query.found(wanted[i]);
    if (!found.is_reached && options.allow_unused) continue;
    if (!found.is_reached) {
      fail("grad: no output depends on input ", i, ", which is ", list[i].shape(),
           "; pass {.allow_unused = true} if that is intended");
    }
    Values gradient = found.gradient ? Values(found.gradient) : zeros<DtypeOf<Each>, DeviceOf<Each>>(list[i].shape());
    if (scale) {
      const Values scaled = std::exchange(gradient, allocate<DtypeOf<Each>, DeviceOf<Each>>(gradient.shape()));
      scale->unscale(gradient, scaled, false);
    }
    if (records) gradient = tied_to_outputs(real_frames(gradient, lengths_of(list[i])), wanted[i], outputs);
    gradients[i] =
        rewrap<Each>(records ? gradient : with_padding(gradient.detach(), lengths_of(list[i])), lengths_of(list[i]));
  }
  if constexpr (Operand<X>) {
    return gradients.front();
  } else {
    return gradients;
  }
}

}  // namespace detail

/// The gradient of `outputs` for `inputs`. Each is a Tensor, a Padded or a std::vector of them, and the result has the
/// form of `inputs`. An output must have one element. No leaf's `grad()` changes, and only what leads to the inputs is
/// visited: `grad(sum(x * x), x)` is 2 * x.
template <detail::OneOrMany Y, detail::OneOrMany X>
[[nodiscard]] detail::GradientsOf<X> grad(const Y& outputs, const X& inputs,
                                          const detail::GradOptionsFor<X>& options = {}) {
  return detail::gradients_of(detail::seeded_outputs(outputs), inputs, options);
}

/// The same for the sum of `grad_outputs` * `outputs`, which may then have any shape.
template <detail::OneOrMany Y, detail::OneOrMany X, detail::OneOrMany Seeds>
[[nodiscard]] detail::GradientsOf<X> grad(const Y& outputs, const X& inputs, const Seeds& grad_outputs,
                                          const detail::GradOptionsFor<X>& options = {}) {
  return detail::gradients_of(detail::seeded_outputs(outputs, &grad_outputs), inputs, options);
}

/// The same two for inputs in braces, which may mix tensors and parameters: `grad(loss, {weight, bias})`.
template <detail::OneOrMany Y, class T, class Device>
[[nodiscard]] std::vector<Tensor<T, Device>> grad(const Y& outputs, std::initializer_list<Tensor<T, Device>> inputs,
                                                  const std::type_identity_t<GradOptions<T, Device>>& options = {}) {
  return grad(outputs, std::vector(inputs), options);
}

template <detail::OneOrMany Y, class T, class Device, detail::OneOrMany Seeds>
[[nodiscard]] std::vector<Tensor<T, Device>> grad(const Y& outputs, std::initializer_list<Tensor<T, Device>> inputs,
                                                  const Seeds& grad_outputs,
                                                  const std::type_identity_t<GradOptions<T, Device>>& options = {}) {
  return grad(outputs, std::vector(inputs), grad_outputs, options);
}

}  // namespace tensorlab
