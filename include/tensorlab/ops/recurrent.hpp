// The loop over time of one recurrent layer, fused. nn/recurrent.hpp has its public forms.
#pragma once

#include <array>
#include <tuple>

#include "tensorlab/ops/matmul.hpp"
#include "tensorlab/ops/packed_weight/rows.hpp"
#include "tensorlab/ops/recurrent/op.hpp"
#include "tensorlab/ops/reduce.hpp"
#if defined(TENSORLAB_COMPILES_CPU_KERNELS)
#include "tensorlab/ops/recurrent/cpu.hpp"
#endif
#if defined(TENSORLAB_COMPILES_CUDA_KERNELS)
#include "tensorlab/ops/recurrent/cuda.cuh"
#endif

namespace tensorlab::detail {

/// One direction's operands; all undefined for a direction that is absent.
template <class T, class Device>
struct RecurrentOperands {
  Tensor<T, Device> gates;   ///< [batch, time, gates * hidden]: the input's share, bias included
  Tensor<T, Device> weight;  ///< [gates * hidden, hidden]
  Tensor<T, Device> bias;    ///< [gates * hidden], or undefined
};

template <class T, class Device>
struct RecurrentOutputs {
  Tensor<T, Device> output;  ///< [batch, time, directions * hidden]
  Tensor<T, Device> state;   ///< [Cell::states, directions, batch, hidden], if it was asked for
};

template <class T, class Device>
void zero_padding(T* data, Frames frames, std::int64_t slots) {
  frames.width = slots;
  if (frames.lengths != nullptr && data != nullptr) launch<op::Mask, T, Device>(data, frames, T(0));
}

/// A cell as values, so that a layer that chooses between two at run time compiles the rest of this file once. The
/// passes that it takes name no cell yet.
template <class T>
struct CellKernels {
  std::int64_t gates, kept, states;
  int phases;
  std::array<std::int64_t, 2> first_gate, gates_of;  ///< Of each phase.
  bool has_own_recurrent_gradient;
  void (*forward)(const RecurrentForward<void, T>& pass);
  void (*backward)(const RecurrentBackward<void, T>& pass);
};

template <class Cell, class T, class Device>
void launch_forward(const RecurrentForward<void, T>& pass) {
  launch<op::Recurrent, T, Device>(RecurrentForward<Cell, T>{{pass.frames, pass.directions, pass.weight, pass.packed},
                                                             pass.gates,
                                                             pass.bias,
                                                             pass.kept,
                                                             pass.output,
                                                             pass.first_state,
                                                             pass.last_state});
}

template <class Cell, class T, class Device>
void launch_backward(const RecurrentBackward<void, T>& pass) {
  launch<op::Recurrent, T, Device>(RecurrentBackward<Cell, T>{{pass.frames, pass.directions, pass.weight},
                                                              pass.kept,
                                                              pass.grad_gates,
                                                              pass.grad_recurrent,
                                                              pass.grad_output,
                                                              pass.grad_last_state,
                                                              pass.grad_first_state});
}

template <class Cell, class T, class Device>
CellKernels<T> kernels_of() {
  return {.gates = Cell::gates,
          .kept = Cell::kept,
          .states = Cell::states,
          .phases = Cell::phases,
          .first_gate = {Cell::first_gate(0), Cell::first_gate(1)},
          .gates_of = {Cell::gates_of(0), Cell::gates_of(1)},
          .has_own_recurrent_gradient = Cell::has_own_recurrent_gradient,
          .forward = &launch_forward<Cell, T, Device>,
          .backward = &launch_backward<Cell, T, Device>};
}

/// Sums over all frames at once, each phase's gate gradients times that phase's operand.
template <class T, class Device>
Tensor<T, Device> recurrent_weight_gradient(const CellKernels<T>& kind, const Tensor<T, Device>& grad,
                                            const Tensor<T, Device>& kept) {
  const std::int64_t hidden = kept.size(2) / kind.kept;
  const std::int64_t rows = kept.size(0) * kept.size(1);
  const Matrices<T> gates{grad.data(), 1, kind.gates * hidden};
  const Matrices<T> operands{kept.data(), kind.kept * hidden, 1};
  if (rows == 0) return filled<T, Device>({kind.gates * hidden, hidden}, T(0));
  auto result = allocate<T, Device>({kind.gates * hidden, hidden});
  for (int phase = 0; phase < kind.phases && !is_meta<Device>; ++phase) {
    const std::int64_t first = kind.first_gate[phase] * hidden;
    launch<op::Matmul, T, Device>(Product<T>{result.data() + first * hidden, gates.from(first, 0),
                                             operands.from(0, phase * hidden), kind.gates_of[phase] * hidden, hidden,
                                             rows});
  }
  return result;
}

/// The caller has checked the shapes. `first_state` may be undefined.
template <class T, class Device>
RecurrentOutputs<T, Device> recurrent(const char* op, const CellKernels<T>& kind,
                                      const std::array<RecurrentOperands<T, Device>, 2>& given,
                                      const Lengths<Device>& lengths, const Tensor<T, Device>& first_state,
                                      bool returns_state) {
  using Value = Tensor<T, Device>;
  using Pair = std::array<Value, 2>;
  const auto pointers = [](const Pair& x) { return EachDirection<T>{x[0].data(), x[1].data()}; };
  const auto inputs = [](const Pair& x) { return EachDirection<const T>{data_to_read(x[0]), data_to_read(x[1])}; };
  const auto& [ahead, behind] = given;
  const std::int64_t directions = behind.gates.defined() ? 2 : 1;
  const Frames frames{ahead.gates.size(0), ahead.gates.size(1), 1, ahead.weight.size(1), lengths.data()};
  const auto allocate_each = [=](bool wanted, std::int64_t slots) {
    Pair arrays;
    for (std::int64_t i = 0; wanted && i < directions; ++i) {
      arrays[i] = allocate<T, Device>({frames.batch, frames.time, slots * frames.channels});
      zero_padding<T, Device>(arrays[i].data(), frames, slots);
    }
    return arrays;
  };

  // A node of the graph has one result, so the output and the final state are two views of one tensor.
  const Shape output_shape{frames.batch, frames.time, directions * frames.channels};
  const Shape state_shape{kind.states, directions, frames.batch, frames.channels};
  const std::int64_t split = output_shape.numel();
  const auto state_in = [=](const Value& whole) {
    return returns_state ? whole.slice(0, split, whole.numel()).reshape(state_shape) : Value();
  };
  const std::int64_t state_size = kind.states * directions * frames.batch * frames.channels;
  const Value whole = allocate<T, Device>(returns_state ? Shape{split + state_size} : output_shape);
  const Pair weights{packed(ahead.weight), packed(behind.weight)};
  const Pair kept = allocate_each(
      needs_gradient(ahead.gates, ahead.weight, ahead.bias, behind.gates, behind.weight, behind.bias, first_state),
      kind.kept);
  std::array<PackedRows, 2> rows;
  Pair plain{weights[0], weights[1]};
  if constexpr (may_be_packed<T, Device>) {
    for (std::int64_t i = 0; i < directions; ++i) {
      if (PackedRows found = find_packed_matrix(weights[i].handle()); found && found.first == 0) {
        rows[i] = std::move(found);
        plain[i] = {};
      }
    }
  }
  kind.forward({{frames, directions, inputs(plain), {rows[0].weight.get(), rows[1].weight.get()}},
                inputs({packed(ahead.gates), packed(behind.gates)}),
                inputs({packed(ahead.bias), packed(behind.bias)}),
                pointers(kept),
                whole.data(),
                packed(first_state).data(),
                state_in(whole).data()});
  zero_padding<T, Device>(whole.data(), frames, directions);

  // `frames` points into the lengths, so they are kept.
  const auto backward = [=, held = lengths, saved = std::array{Saved(op, weights[0]), Saved(op, weights[1])},
                         weight_wanted = std::array{ahead.weight.requires_grad(), behind.weight.requires_grad()},
                         bias_wanted = std::array{ahead.bias.requires_grad(), behind.bias.requires_grad()},
                         state_wanted = first_state.requires_grad()](Value grad) {
    grad = packed(grad);
    const Pair grad_gates = allocate_each(true, kind.gates);
    const Pair grad_recurrent = kind.has_own_recurrent_gradient ? allocate_each(true, kind.gates) : grad_gates;
    const Value grad_state = state_wanted ? allocate<T, Device>(state_shape) : Value();
    kind.backward({{frames, directions, inputs({*saved[0], *saved[1]})},
                   inputs(kept),
                   pointers(grad_gates),
                   pointers(grad_recurrent),
                   grad.data(),
                   state_in(grad).data(),
                   grad_state.data()});
    Pair grad_weight;
    Pair grad_bias;
    for (std::int64_t i = 0; i < directions; ++i) {
      if (weight_wanted[i]) grad_weight[i] = recurrent_weight_gradient(kind, grad_recurrent[i], kept[i]);
      if (bias_wanted[i]) grad_bias[i] = run_reduction<op::Sum>(grad_recurrent[i], ReducePlan<Device>{0b11});
    }
    return std::tuple(grad_gates[0], grad_weight[0], grad_bias[0], grad_gates[1], grad_weight[1], grad_bias[1],
                      grad_state);
  };
  attach_gradient(op, whole, backward, ahead.gates, ahead.weight, ahead.bias, behind.gates, behind.weight, behind.bias,
                  first_state);
  return {returns_state ? whole.slice(0, 0, split).reshape(output_shape) : whole, state_in(whole)};
}

}  // namespace tensorlab::detail
