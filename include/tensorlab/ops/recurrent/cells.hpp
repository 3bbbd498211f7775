// The arithmetic of each recurrent cell, for one unit or one vector of units of one frame.
//
// A step has one or two phases. Forward, a phase multiplies `narrow` [hidden] by its gates' weights into its `wide`
// [gates of the phase * hidden], and then calls the cell, which leaves the next operand in `narrow`. Backward, the cell
// writes the gates' gradient to `wide`, and the product brings the operand's gradient to `narrow`.
// `at.get(pointer, slot)` and `at.set(pointer, slot, value)` address the current units in a row of slots [hidden].
#pragma once

#include <array>

#include "tensorlab/base/convert.hpp"
#include "tensorlab/base/math.hpp"

namespace tensorlab::detail::cell {

template <class T>
struct Buffers {
  T* narrow;
  std::array<T*, 2> wide;
  Precise<T>* carry;  ///< The state that bypasses the product, or its gradient.
};

template <class T>
struct ForwardRow : Buffers<T> {
  const T* gates;  ///< The input's share of each gate.
  const T* bias;   ///< The recurrent bias, or null.
  T* kept;         ///< What backward needs, or null. Slot p is the operand of phase p.
  T* output;

  TENSORLAB_ALSO_SIMD
  template <class At>
  TENSORLAB_HOST_DEVICE TENSORLAB_INLINE auto recurrent(const At& at, int gate, int phase = 0, int slot = -1) const {
    const auto product = at.get(this->wide[phase], slot < 0 ? gate : slot);
    return bias != nullptr ? product + at.get(bias, gate) : product;
  }
  TENSORLAB_ALSO_SIMD
  template <class At>
  TENSORLAB_HOST_DEVICE TENSORLAB_INLINE auto gate(const At& at, int index) const {
    return at.get(gates, index) + recurrent(at, index);
  }
  TENSORLAB_ALSO_SIMD
  template <class At, class... V>
  TENSORLAB_HOST_DEVICE TENSORLAB_INLINE void keep(const At& at, int slot, V... values) const {
    if (kept != nullptr) (at.set(kept, slot++, values), ...);
  }
  TENSORLAB_ALSO_SIMD
  template <class At, class V>
  TENSORLAB_HOST_DEVICE TENSORLAB_INLINE void emit(const At& at, V hidden) const {
    at.set(this->narrow, 0, hidden);
    at.set(output, 0, hidden);
  }
};

template <class T>
struct BackwardRow : Buffers<T> {
  const T* kept;
  const T* grad_output;
  const T* from_later;  ///< The gradient from the next step's product or from the final state; may be null.
  T* grad_gates;
  T* grad_recurrent;  ///< Only for cells where it differs from `grad_gates`.

  TENSORLAB_ALSO_SIMD
  template <class At>
  TENSORLAB_HOST_DEVICE TENSORLAB_INLINE auto arriving(const At& at) const {
    return from_later != nullptr ? at.get(grad_output, 0) + at.get(from_later, 0) : at.get(grad_output, 0);
  }
  /// For a gate of the first phase.
  TENSORLAB_ALSO_SIMD
  template <class At, class V>
  TENSORLAB_HOST_DEVICE TENSORLAB_INLINE void send(const At& at, int gate, V grad) const {
    at.set(grad_gates, gate, grad);
    at.set(this->wide[0], gate, grad);
  }
};

TENSORLAB_ALSO_SIMD
template <class V>
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE V sigmoid_slope(V result) {
  return result - result * result;
}
TENSORLAB_ALSO_SIMD
template <class V>
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE V tanh_slope(V result) {
  return V(1) - result * result;
}

template <int Gates, int Kept, int States = 1, int FirstPhaseGates = Gates>
struct Layout {
  static constexpr int gates = Gates;
  static constexpr int kept = Kept;
  /// With two, `carry` is the second; with one, it is the hidden state in full precision.
  static constexpr int states = States;
  static constexpr int phases = FirstPhaseGates < Gates ? 2 : 1;
  static constexpr bool has_own_recurrent_gradient = false;

  static constexpr int first_gate(int phase) { return phase == 0 ? 0 : FirstPhaseGates; }
  static constexpr int gates_of(int phase) { return phase == 0 ? FirstPhaseGates : Gates - FirstPhaseGates; }
};

template <bool Relu>
struct Elman : Layout<1, 2> {
  TENSORLAB_ALSO_SIMD
  template <int Phase, class T, class At>
  TENSORLAB_HOST_DEVICE TENSORLAB_INLINE static void step(const ForwardRow<T>& row, const At& at) {
    const auto hidden = Relu ? math::relu(row.gate(at, 0)) : math::tanh(row.gate(at, 0));
    row.keep(at, 0, at.get(row.narrow, 0), hidden);
    row.emit(at, hidden);
  }

  TENSORLAB_ALSO_SIMD
  template <int Phase, class T, class At>
  TENSORLAB_HOST_DEVICE TENSORLAB_INLINE static void step(const BackwardRow<T>& row, const At& at) {
    const auto hidden = at.get(row.kept, 1);
    const auto grad = row.arriving(at);
    row.send(at, 0, Relu ? math::relu_gradient(grad, hidden) : grad * tanh_slope(hidden));
  }
};

/// Gates: input, forget, cell, output.
struct Lstm : Layout<4, 6, 2> {
  TENSORLAB_ALSO_SIMD
  template <int Phase, class T, class At>
  TENSORLAB_HOST_DEVICE TENSORLAB_INLINE static void step(const ForwardRow<T>& row, const At& at) {
    const auto input = math::sigmoid(row.gate(at, 0));
    const auto forget = math::sigmoid(row.gate(at, 1));
    const auto candidate = math::tanh(row.gate(at, 2));
    const auto output = math::sigmoid(row.gate(at, 3));
    const auto before = at.get(row.carry, 0);
    const auto memory = forget * before + input * candidate;
    row.keep(at, 0, at.get(row.narrow, 0), input, forget, candidate, output, before);
    at.set(row.carry, 0, memory);
    row.emit(at, output * math::tanh(memory));
  }

  TENSORLAB_ALSO_SIMD
  template <int Phase, class T, class At>
  TENSORLAB_HOST_DEVICE TENSORLAB_INLINE static void step(const BackwardRow<T>& row, const At& at) {
    const auto input = at.get(row.kept, 1);
    const auto forget = at.get(row.kept, 2);
    const auto candidate = at.get(row.kept, 3);
    const auto output = at.get(row.kept, 4);
    const auto before = at.get(row.kept, 5);
    const auto squashed = math::tanh(forget * before + input * candidate);
    const auto grad = row.arriving(at);
    const auto grad_memory = at.get(row.carry, 0) + grad * output * tanh_slope(squashed);
    row.send(at, 0, grad_memory * candidate * sigmoid_slope(input));
    row.send(at, 1, grad_memory * before * sigmoid_slope(forget));
    row.send(at, 2, grad_memory * input * tanh_slope(candidate));
    row.send(at, 3, grad * squashed * sigmoid_slope(output));
    at.set(row.carry, 0, grad_memory * forget);
  }
};

/// Gates: reset, update, new. The reset gate multiplies the recurrent product and its bias, as in PyTorch and cuDNN.
struct Gru : Layout<3, 5> {
  static constexpr bool has_own_recurrent_gradient = true;

  TENSORLAB_ALSO_SIMD
  template <int Phase, class T, class At>
  TENSORLAB_HOST_DEVICE TENSORLAB_INLINE static void step(const ForwardRow<T>& row, const At& at) {
    const auto reset = math::sigmoid(row.gate(at, 0));
    const auto update = math::sigmoid(row.gate(at, 1));
    const auto recalled = row.recurrent(at, 2);
    const auto candidate = math::tanh(at.get(row.gates, 2) + reset * recalled);
    const auto before = at.get(row.carry, 0);
    const auto hidden = candidate + update * (before - candidate);
    row.keep(at, 0, before, reset, update, candidate, recalled);
    at.set(row.carry, 0, hidden);
    row.emit(at, hidden);
  }

  TENSORLAB_ALSO_SIMD
  template <int Phase, class T, class At>
  TENSORLAB_HOST_DEVICE TENSORLAB_INLINE static void step(const BackwardRow<T>& row, const At& at) {
    const auto reset = at.get(row.kept, 1);
    const auto update = at.get(row.kept, 2);
    const auto candidate = at.get(row.kept, 3);
    const auto grad = row.arriving(at) + at.get(row.carry, 0);
    const auto grad_new = (grad - grad * update) * tanh_slope(candidate);
    const auto grad_reset = grad_new * at.get(row.kept, 4) * sigmoid_slope(reset);
    const auto grad_update = grad * (at.get(row.kept, 0) - candidate) * sigmoid_slope(update);
    row.send(at, 0, grad_reset);
    row.send(at, 1, grad_update);
    at.set(row.grad_gates, 2, grad_new);
    at.set(row.wide[0], 2, grad_new * reset);
    at.set(row.grad_recurrent, 0, grad_reset);
    at.set(row.grad_recurrent, 1, grad_update);
    at.set(row.grad_recurrent, 2, grad_new * reset);
    at.set(row.carry, 0, grad * update);
  }
};

/// The GRU of Cho et al. and of Keras 2.2: the reset gate multiplies the state, so the new gate needs a second product.
struct ResetBeforeGru : Layout<3, 5, 1, 2> {
  TENSORLAB_ALSO_SIMD
  template <int Phase, class T, class At>
  TENSORLAB_HOST_DEVICE TENSORLAB_INLINE static void step(const ForwardRow<T>& row, const At& at) {
    const auto before = at.get(row.carry, 0);
    if constexpr (Phase == 0) {
      const auto reset = math::sigmoid(row.gate(at, 0));
      row.keep(at, 0, before, reset * before, reset);
      at.set(row.narrow, 0, reset * before);
    } else {
      const auto update = math::sigmoid(row.gate(at, 1));
      const auto candidate = math::tanh(at.get(row.gates, 2) + row.recurrent(at, 2, 1, 0));
      const auto hidden = candidate + update * (before - candidate);
      row.keep(at, 3, update, candidate);
      at.set(row.carry, 0, hidden);
      row.emit(at, hidden);
    }
  }

  TENSORLAB_ALSO_SIMD
  template <int Phase, class T, class At>
  TENSORLAB_HOST_DEVICE TENSORLAB_INLINE static void step(const BackwardRow<T>& row, const At& at) {
    const auto before = at.get(row.kept, 0);
    if constexpr (Phase == 1) {
      const auto update = at.get(row.kept, 3);
      const auto candidate = at.get(row.kept, 4);
      const auto grad = row.arriving(at) + at.get(row.carry, 0);
      const auto grad_new = (grad - grad * update) * tanh_slope(candidate);
      row.send(at, 1, grad * (before - candidate) * sigmoid_slope(update));
      at.set(row.grad_gates, 2, grad_new);
      at.set(row.wide[1], 0, grad_new);
      at.set(row.carry, 0, grad * update);
    } else {
      const auto reset = at.get(row.kept, 2);
      const auto grad = at.get(row.narrow, 0);
      row.send(at, 0, grad * before * sigmoid_slope(reset));
      at.set(row.carry, 0, at.get(row.carry, 0) + grad * reset);
    }
  }
};

}  // namespace tensorlab::detail::cell
