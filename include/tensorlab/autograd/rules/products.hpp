// The gradients of matrix multiplication, linear layers and convolutions, written with differentiable ops.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <tuple>

#include "tensorlab/autograd/rules/step.hpp"
#include "tensorlab/ops/compare.hpp"
#include "tensorlab/ops/conv_transpose.hpp"
#include "tensorlab/ops/linear.hpp"
#include "tensorlab/ops/matmul.hpp"

namespace tensorlab::detail {

template <class T, class Device>
void record(const ProductGradients<T, Device>& op, const BackwardStep& step) {
  const Tensor<T, Device> grad(step.gradient);
  const auto& inputs = step.node->inputs;
  if (step.wants(0)) step.results[0] = batched_product(grad, in_graph(*op.b, inputs[1]).transpose(1, 2)).handle();
  if (step.wants(1)) step.results[1] = batched_product(in_graph(*op.a, inputs[0]).transpose(1, 2), grad).handle();
}

/// Gives the bias, which is the third input, its gradient. Returns the gradient before the activation.
template <class Bias, class T, class Device>
Tensor<T, Device> record_ending(const SavedActivation<T, Device>& ending, const BackwardStep& step) {
  auto grad = real_frames(Tensor<T, Device>(step.gradient), ending.lengths());
  if (ending.output().defined()) grad = where(ending.output() <= 0, 0, grad);
  if (step.wants(2)) step.results[2] = summed_to(cast<Bias>(grad), {grad.size(-1)}).handle();
  return grad;
}

template <class T, class Device, class W>
void record(const LinearGradients<T, Device, W>& op, const BackwardStep& step) {
  const auto& inputs = step.node->inputs;
  const auto rows = [](const Tensor<T, Device>& x) {
    return x.reshape({x.shape().product(0, x.dim() - 1), x.size(-1)});
  };
  const auto grad = record_ending<W>(op.ending, step);
  const Lengths<Device>& lengths = op.ending.lengths();
  if (step.wants(0))
    step.results[0] = real_frames(matmul(grad, cast<T>(in_graph(*op.weight, inputs[1]))), lengths).handle();
  if (step.wants(1)) {
    const auto x = real_frames(in_graph(*op.input, inputs[0]), lengths);
    step.results[1] = cast<W>(matmul(rows(grad).transpose(0, 1), rows(x))).handle();
  }
}

/// sum(conv(input, weight) * output) is linear in each of its three operands. Its derivatives are the convolution and
/// that op's two gradients, so the derivatives of any of those three are again among them.
template <class T, class Device>
struct ConvForm {
  using Values = Tensor<T, Device>;
  enum Operand : std::uint8_t { input, weight, output };
  using Operands = std::array<Values, 3>;

  const char* op;
  ConvGeometry geometry;
  Lengths<Device> input_lengths;
  Lengths<Device> output_lengths;

  /// The derivative for operand `k`, inside the graph. That operand is not read.
  [[nodiscard]] Values derivative(std::size_t k, Operands operands) const;

  /// The same outside the graph.
  [[nodiscard]] Values compute(std::size_t k, const Operands& operands) const {
    const Values x = packed(operands[input]);
    const Values y = packed(operands[output]);
    const Values filters = k == weight ? Values() : packed(operands[weight].detach().permute({0, 2, 3, 1}));
    const Shape shape =
        k == weight ? geometry.stored_weight() : shape_of(k == input ? geometry.input : geometry.output);
    const bool is_empty = geometry.output.numel() == 0;
    const Values result = is_empty ? filled<T, Device>(shape, T(0)) : allocate<T, Device>(shape);
    if (!is_empty && k == output) {
      launch<op::Conv, T, Device>(
          ConvForward<T>{geometry, result.data(), x.data(), filters.data(), nullptr, Activation::none});
    } else if (!is_empty) {
      launch<op::Conv, T, Device>(ConvBackward<T>{geometry, k == input ? result.data() : nullptr,
                                                  k == weight ? result.data() : nullptr, y.data(), x.data(),
                                                  filters.data()});
    }
    return k == weight ? result.permute({0, 3, 1, 2}) : result;
  }
};

/// The gradients of a derivative of ConvForm, whose inputs are the form's three operands.
template <class T, class Device>
struct ConvFormGradients {
  using Values = Tensor<T, Device>;
  ConvForm<T, Device> form;
  std::size_t own;  ///< The operand that it is the derivative for.
  std::array<Saved<T, Device>, 3> saved;
  std::array<bool, 3> wanted;

  auto operator()(const Values& grad) const {
    std::array<Values, 3> operands{*saved[0], *saved[1], *saved[2]};
    operands[own] = grad;
    const auto of = [this, &operands](std::size_t k) { return wanted[k] ? form.derivative(k, operands) : Values(); };
    return std::tuple(of(0), of(1), of(2));
  }
};

template <class T, class Device>
Tensor<T, Device> ConvForm<T, Device>::derivative(std::size_t k, Operands operands) const {
  operands[k] = {};
  if (k != input) operands[input] = real_frames(operands[input], input_lengths);
  if (k != output) operands[output] = real_frames(operands[output], output_lengths);
  const auto& [x, filters, y] = operands;
  const Values result = compute(k, operands);
  const ConvFormGradients<T, Device> backward{*this,
                                              k,
                                              {Saved(op, x), Saved(op, filters), Saved(op, y)},
                                              {x.requires_grad(), filters.requires_grad(), y.requires_grad()}};
  attach_gradient(op, result, backward, x, filters, y);
  return result;
}

template <class T, class Device>
void record(const ConvFormGradients<T, Device>& op, const BackwardStep& step) {
  std::array<Tensor<T, Device>, 3> operands;
  for (std::size_t k = 0; k < 3; ++k) {
    operands[k] = k == op.own ? Tensor<T, Device>(step.gradient) : in_graph(*op.saved[k], step.node->inputs[k]);
  }
  for (std::size_t k = 0; k < 3; ++k) {
    if (step.wants(k)) step.results[k] = op.form.derivative(k, operands).handle();
  }
}

/// For a convolution or its transpose, whose own input is the form's operand `side`, and whose result is the opposite.
template <class T, class Device>
void record_convolution(const ConvForm<T, Device>& form, std::size_t side, const BackwardStep& step,
                        const Tensor<T, Device>& grad, const Saved<T, Device>& input, const Saved<T, Device>& filters) {
  std::array<Tensor<T, Device>, 3> operands;
  operands[2 - side] = grad;
  if (input->defined()) operands[side] = in_graph(*input, step.node->inputs[0]);
  if (filters->defined()) operands[1] = in_graph(filters->permute({0, 3, 1, 2}), step.node->inputs[1]);
  if (step.wants(0)) step.results[0] = form.derivative(side, operands).handle();
  if (step.wants(1)) step.results[1] = form.derivative(1, operands).handle();
}

template <class T, class Device, int Dimensions>
void record(const ConvGradients<T, Device, Dimensions>& op, const BackwardStep& step) {
  const ConvForm<T, Device> form{step.node->name, op.geometry, op.lengths, op.ending.lengths()};
  record_convolution(form, form.input, step, record_ending<T>(op.ending, step), op.input, op.filters);
}

template <class T, class Device>
void record(const TransposedConvGradients<T, Device>& op, const BackwardStep& step) {
  const ConvForm<T, Device> form{step.node->name, op.geometry, op.result_lengths, op.lengths};
  record_convolution(form, form.output, step, Tensor<T, Device>(step.gradient), op.input, op.filters);
}

template <class T, class Device>
void add_product_rules() {
  using Values = Tensor<T, Device>;
  add_rule<T, Device, ProductGradients<T, Device>, Values, Values>();
  add_rule<T, Device, LinearGradients<T, Device>, Values, Values, Values>();
  if constexpr (!std::is_same_v<T, Precise<T>>) {
    using Parameter = Tensor<Precise<T>, Device>;
    add_rule<T, Device, LinearGradients<T, Device, Precise<T>>, Values, Parameter, Parameter>();
  }
  add_rule<T, Device, ConvGradients<T, Device, 1>, Values, Values, Values>();
  add_rule<T, Device, ConvGradients<T, Device, 2>, Values, Values, Values>();
  add_rule<T, Device, TransposedConvGradients<T, Device>, Values, Values>();
  add_rule<T, Device, ConvFormGradients<T, Device>, Values, Values, Values>();
}

}  // namespace tensorlab::detail
