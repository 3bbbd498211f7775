// The gradients of softmax and of the norms, written with differentiable ops.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "tensorlab/autograd/rules/step.hpp"
#include "tensorlab/ops/batch_norm.hpp"
#include "tensorlab/ops/compare.hpp"
#include "tensorlab/ops/group_norm.hpp"
#include "tensorlab/ops/softmax.hpp"

namespace tensorlab::detail {

template <class Op, class T, class Device>
void record(const SoftmaxBackward<Op, T, Device>& op, const BackwardStep& step) {
  const BroadcastStep<T, Device> at(step, op.lengths);
  const auto y = at.result(op.result);
  at.give(0, [&] {
    if constexpr (std::is_same_v<Op, op::Softmax>) {
      return y * (at.grad - sum(at.grad * y, op.axis, {.keepdim = true}));
    } else {
      return at.grad - real_frames(exp(y), op.lengths) * sum(at.grad, op.axis, {.keepdim = true});
    }
  });
}

/// Any norm, as (x - mean) * inverse deviation * weight + bias over a tensor of `shape`.
template <class P, class Device>
struct NormLayout {
  using Values = Tensor<P, Device>;
  Shape shape;
  Shape statistics;  ///< With size 1 on the axes that they are taken over.
  Shape parameters;
  Lengths<Device> lengths;
  Values count;  ///< Of the real elements behind each statistic.
  double eps;
  bool centred = true;
  Values fixed_mean{};  ///< These two stand in for the batch's own statistics, if they are defined.
  Values fixed_inverse{};

  [[nodiscard]] Values real(const Values& x) const { return real_frames(x, lengths); }
  /// The padding of x must be zero.
  [[nodiscard]] Values average(const Values& x) const { return summed_to(x, statistics) / count; }

  /// The node's inputs are x, the weight and the bias. `weight` is undefined if the norm has none.
  template <class T>
  void record(const BackwardStep& step, const Tensor<T, Device>& given, const Tensor<T, Device>& input,
              const Values& weight) const {
    const auto& inputs = step.node->inputs;
    const Values grad = real(cast<P>(given).reshape(shape));
    if (step.wants(2)) step.results[2] = summed_to(grad, parameters).reshape(inputs[2]->shape).handle();

    const bool is_fixed = fixed_mean.defined();
    Values x = real(cast<P>(in_graph(input.reshape(given.shape()), inputs[0])).reshape(shape));
    if (centred) x = real(x - (is_fixed ? fixed_mean : average(x)));
    const Values inverse = is_fixed ? fixed_inverse : rsqrt(average(square(x)) + eps);
    const Values normalised = real(x * inverse);
    if (step.wants(1)) step.results[1] = summed_to(grad * normalised, parameters).reshape(inputs[1]->shape).handle();
    if (!step.wants(0)) return;

    const Values scaled = weight.defined() ? grad * in_graph(weight, inputs[1]).reshape(parameters) : grad;
    Values passed = scaled;
    if (!is_fixed) passed = passed - normalised * average(scaled * normalised);
    if (!is_fixed && centred) passed = passed - average(scaled);
    step.results[0] = cast<T>(real(passed * inverse).reshape(given.shape())).handle();
  }
};

/// `frames` * `each` as a count, which is at least 1 so that empty utterances give no NaN.
template <class P, class Device>
Tensor<P, Device> count_of_elements(const Tensor<P, Device>& frames, std::int64_t each) {
  return clamp_min(frames * each, 1);
}

template <class T, class Device, class P = Precise<T>>
void record(const LayerNormGradients<T, Device>& op, const BackwardStep& step) {
  const Shape& shape = step.node->shape;
  Shape statistics = shape;
  for (int axis = shape.rank() - op.row.rank(); axis < shape.rank(); ++axis) statistics[axis] = 1;
  const NormLayout<P, Device> norm{
      shape,  statistics, op.row, op.lengths, count_of_elements(ones<P, Device>({}), op.row.numel()),
      op.eps, op.centred};
  norm.record(step, Tensor<T, Device>(step.gradient), *op.input, *op.scale);
}

template <class T, class Device, class P = Precise<T>>
void record(const GroupNormGradients<T, Device>& op, const BackwardStep& step) {
  const auto& [whole, groups, lengths] = op.plan;
  const std::int64_t size = whole[3] / groups;
  const auto frames = lengths.defined() ? cast<P>(lengths).reshape({whole[0], 1, 1, 1, 1})
                                        : full<P, Device>({}, static_cast<P>(whole[1]));
  const NormLayout<P, Device> norm{{whole[0], whole[1], whole[2], groups, size},
                                   {whole[0], 1, 1, groups, 1},
                                   {groups, size},
                                   lengths,
                                   count_of_elements(frames, whole[2] * size),
                                   op.eps};
  norm.record(step, Tensor<T, Device>(step.gradient), *op.input, op.gain->dim() > 0 ? *op.gain : Tensor<P, Device>());
}

template <class T, class Device, class P = Precise<T>>
void record(const BatchNormGradients<T, Device>& op, const BackwardStep& step) {
  if (op.options.training && op.options.sum_over_ranks != nullptr) {
    fail("grad: batch_norm has no second derivative while its statistics are shared among ranks");
  }
  const Shape channels{op.frames.channels};
  const auto frames =
      op.lengths.defined() ? sum(cast<P>(op.lengths)) : full<P, Device>({}, static_cast<P>(op.frames.time));
  NormLayout<P, Device> norm{
      step.node->shape, channels, channels, op.lengths, count_of_elements(frames, op.frames.width), op.options.eps};
  // The rows of NormTable.
  const auto scale = op.table.select(0, 1);
  const auto inverse = op.table.select(0, 3);
  if (!op.options.training) {
    norm.fixed_mean = op.table.select(0, 0);
    norm.fixed_inverse = inverse;
  }
  Tensor<T, Device> grad(step.gradient);
  if (op.options.activation == Activation::relu) {
    grad = where(batch_norm_result(*op.input, op.lengths, op.table, Activation::relu) <= 0, 0, grad);
  }
  norm.record(step, grad, *op.input, scale / inverse);
}

template <class T, class Device, class P = Precise<T>>
void add_normalisation_rules() {
  using Values = Tensor<T, Device>;
  using Row = Tensor<P, Device>;
  add_rule<T, Device, SoftmaxBackward<op::Softmax, T, Device>, Values>();
  add_rule<T, Device, SoftmaxBackward<op::LogSoftmax, T, Device>, Values>();
  add_rule<T, Device, LayerNormGradients<T, Device>, Values, Row, Row>();
  add_rule<T, Device, GroupNormGradients<T, Device>, Values, Row, Row>();
  add_rule<T, Device, BatchNormGradients<T, Device>, Values, Row, Row>();
}

}  // namespace tensorlab::detail
