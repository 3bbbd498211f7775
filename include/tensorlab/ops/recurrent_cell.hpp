// The gates of one step of a recurrent cell, fused. nn/recurrent_cell.hpp has its public forms.
#pragma once

#include <tuple>

#include "tensorlab/core/tensor.hpp"
#include "tensorlab/ops/recurrent_cell/op.hpp"
#if defined(TENSORLAB_COMPILES_CPU_KERNELS)
#include "tensorlab/ops/recurrent_cell/cpu.hpp"
#endif
#if defined(TENSORLAB_COMPILES_CUDA_KERNELS)
#include "tensorlab/ops/recurrent_cell/cuda.cuh"
#endif

namespace tensorlab::detail {

/// The next hidden state [..., hidden], or for two states [2, ..., hidden], from the two contiguous products
/// [..., gates * hidden] and the state that is `carried` past them. The caller has checked the shapes.
template <class Cell, class T, class Device>
Tensor<T, Device> cell_step(const char* op, const Tensor<T, Device>& from_input, const Tensor<T, Device>& from_hidden,
                            const Tensor<T, Device>& carried) {
  using Value = Tensor<T, Device>;
  const std::int64_t hidden = carried.size(-1), batch = carried.numel() / hidden;
  const auto working_memory = [=] { return allocate<Precise<T>, Device>({batch, hidden}); };
  Shape shape = carried.shape();
  if (Cell::states == 2) shape.insert(0, 2);
  Value state = allocate<T, Device>(shape);
  const bool is_recorded = needs_gradient(from_input, from_hidden, carried);
  const Value kept = is_recorded ? allocate<T, Device>({batch, Cell::kept * hidden}) : Value();
  launch<op::RecurrentCell, T, Device>(CellForward<Cell, T>{{batch, hidden, working_memory().data()},
                                                            from_input.data(),
                                                            from_hidden.data(),
                                                            packed(carried).data(),
                                                            kept.data(),
                                                            state.data()});
  const auto backward = [=, gates = from_input.shape(), one_state = carried.shape()](const Value& grad) {
    const Value grad_from_input = allocate<T, Device>(gates);
    const Value grad_from_hidden = Cell::has_own_recurrent_gradient ? allocate<T, Device>(gates) : grad_from_input;
    const Value grad_carried = allocate<T, Device>(one_state);
    launch<op::RecurrentCell, T, Device>(CellBackward<Cell, T>{{batch, hidden, working_memory().data()},
                                                               kept.data(),
                                                               packed(grad).data(),
                                                               grad_from_input.data(),
                                                               grad_from_hidden.data(),
                                                               grad_carried.data()});
    return std::tuple(grad_from_input, grad_from_hidden, grad_carried);
  };
  attach_gradient(op, state, backward, from_input, from_hidden, carried);
  return state;
}

}  // namespace tensorlab::detail
