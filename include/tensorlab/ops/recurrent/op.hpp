// The tag and the two passes of a recurrent layer's loop over time.
#pragma once

#include <array>
#include <cstdint>
#include <type_traits>

#include "tensorlab/backend/product.hpp"
#include "tensorlab/base/built_in_ops.hpp"
#include "tensorlab/base/memory.hpp"
#include "tensorlab/base/view.hpp"
#include "tensorlab/ops/recurrent/cells.hpp"

namespace tensorlab {
namespace op {
/// run(RecurrentForward<Cell, T>) and run(RecurrentBackward<Cell, T>). They leave the padding unwritten.
struct Recurrent {
  static constexpr auto numbers = detail::Numbers::floating;
};
}  // namespace op

namespace detail {

class PackedWeight;

/// One utterance in one direction, and its row in the working buffers.
struct Strand {
  std::int64_t direction;
  std::int64_t b;
  std::int64_t slot;
};

template <class T>
using EachDirection = std::array<T*, 2>;

/// States are [Cell::states, directions, batch, hidden], and the output is [batch, time, directions * hidden].
/// All else has one array [batch, time, slots * hidden] for each direction.
template <class CellType, class T>
struct RecurrentPass {
  using Cell = CellType;

  Frames frames;  ///< With the hidden units as its channels.
  std::int64_t directions;
  EachDirection<const T> weight;  ///< [gates * hidden, hidden]
  /// Forward on Cpu, each may take the place of that direction's `weight`, which is then null.
  EachDirection<const PackedWeight> packed{};

  [[nodiscard]] double flops() const { return 2.0 * directions * frames.numel() * Cell::gates * frames.channels; }

  [[nodiscard]] TENSORLAB_HOST_DEVICE cell::Buffers<T> buffers_of(const cell::Buffers<T>& all, Strand strand) const {
    const std::int64_t at = strand.slot * frames.channels;
    return {
        all.narrow + at, {all.wide[0] + at * Cell::gates_of(0), all.wide[1] + at * Cell::gates_of(1)}, all.carry + at};
  }

  /// The reverse direction starts at an utterance's last real frame, so every strand is busy from step 0.
  template <class U>
  [[nodiscard]] TENSORLAB_HOST_DEVICE U* at_step(U* data, std::int64_t slots, Strand strand, std::int64_t step) const {
    const std::int64_t frame = strand.direction == 0 ? step : frames.length(strand.b) - 1 - step;
    return data != nullptr ? data + (strand.b * frames.time + frame) * slots * frames.channels : nullptr;
  }

  template <class U>
  [[nodiscard]] TENSORLAB_HOST_DEVICE U* state_of(U* data, int state, Strand strand) const {
    const std::int64_t row = (state * directions + strand.direction) * frames.batch + strand.b;
    return data != nullptr ? data + row * frames.channels : nullptr;
  }
};

template <class Cell, class T>
struct RecurrentForward : RecurrentPass<Cell, T> {
  static constexpr bool is_forward = true;

  EachDirection<const T> gates;
  EachDirection<const T> bias;
  EachDirection<T> kept;
  T* output;
  const T* first_state;  ///< Null for zeros.
  T* last_state;         ///< May be null.

  [[nodiscard]] TENSORLAB_HOST_DEVICE cell::ForwardRow<T> row(const cell::Buffers<T>& all, Strand strand,
                                                              std::int64_t step) const {
    return {this->buffers_of(all, strand), this->at_step(gates[strand.direction], Cell::gates, strand, step),
            bias[strand.direction], this->at_step(kept[strand.direction], Cell::kept, strand, step),
            this->at_step(output, this->directions, strand, step) + strand.direction * this->frames.channels};
  }

  TENSORLAB_ALSO_SIMD
  template <class At>
  TENSORLAB_HOST_DEVICE void begin(const cell::Buffers<T>& own, Strand strand, const At& at) const {
    at.set(own.narrow, 0, at.get_or_zero(this->state_of(first_state, 0, strand)));
    at.set(own.carry, 0, at.get_or_zero(this->state_of(first_state, Cell::states - 1, strand)));
  }

  TENSORLAB_ALSO_SIMD
  template <class At>
  TENSORLAB_HOST_DEVICE void end(const cell::Buffers<T>& own, Strand strand, const At& at) const {
    if (last_state == nullptr) return;
    at.set(this->state_of(last_state, 0, strand), 0, at.get(own.narrow, 0));
    if constexpr (Cell::states == 2) at.set(this->state_of(last_state, 1, strand), 0, at.get(own.carry, 0));
  }
};

template <class Cell, class T>
struct RecurrentBackward : RecurrentPass<Cell, T> {
  static constexpr bool is_forward = false;

  EachDirection<const T> kept;
  EachDirection<T> grad_gates;
  EachDirection<T> grad_recurrent;
  const T* grad_output;
  const T* grad_last_state;  ///< Null for zeros.
  T* grad_first_state;       ///< May be null.

  [[nodiscard]] TENSORLAB_HOST_DEVICE cell::BackwardRow<T> row(const cell::Buffers<T>& all, Strand strand,
                                                               std::int64_t step) const {
    const cell::Buffers<T> own = this->buffers_of(all, strand);
    return {own,
            this->at_step(kept[strand.direction], Cell::kept, strand, step),
            this->at_step(grad_output, this->directions, strand, step) + strand.direction * this->frames.channels,
            from_after(own, strand, step),
            this->at_step(grad_gates[strand.direction], Cell::gates, strand, step),
            this->at_step(grad_recurrent[strand.direction], Cell::gates, strand, step)};
  }

  TENSORLAB_ALSO_SIMD
  template <class At>
  TENSORLAB_HOST_DEVICE void begin(const cell::Buffers<T>& own, Strand strand, const At& at) const {
    at.set(own.carry, 0, at.get_or_zero(Cell::states == 2 ? this->state_of(grad_last_state, 1, strand) : nullptr));
  }

  TENSORLAB_ALSO_SIMD
  template <class At>
  TENSORLAB_HOST_DEVICE void end(const cell::Buffers<T>& own, Strand strand, const At& at) const {
    if (grad_first_state == nullptr) return;
    const auto hidden = at.get_or_zero(from_after(own, strand, -1));
    const auto carried = at.get(own.carry, 0);
    at.set(this->state_of(grad_first_state, 0, strand), 0, Cell::states == 2 ? hidden : hidden + carried);
    if constexpr (Cell::states == 2) at.set(this->state_of(grad_first_state, 1, strand), 0, carried);
  }

 private:
  [[nodiscard]] TENSORLAB_HOST_DEVICE const T* from_after(const cell::Buffers<T>& own, Strand strand,
                                                          std::int64_t step) const {
    return step + 1 == this->frames.length(strand.b) ? this->state_of(grad_last_state, 0, strand) : own.narrow;
  }
};

/// The working buffers of `slots` strands.
template <class Cell, class T>
class RecurrentScratch {
 public:
  template <class Context>
  RecurrentScratch(Context& context, std::int64_t slots, std::int64_t hidden)
      : size_(slots * hidden),
        values_(context.template scratch<T>((1 + Cell::gates) * size_)),
        carry_(context.template scratch<Precise<T>>(size_)) {}

  [[nodiscard]] cell::Buffers<T> buffers() const {
    T* const wide = values_.data() + size_;
    return {values_.data(), {wide, wide + Cell::gates_of(0) * size_}, carry_.data()};
  }

 private:
  std::int64_t size_;
  Scratch<T> values_;
  Scratch<Precise<T>> carry_;
};

/// The product of one phase, over `rows` strands of each of `batch` directions whose weights are adjacent.
template <class Pass, class T>
Product<T> phase_product(const cell::Buffers<T>& buffers, int phase, const T* weight, std::int64_t hidden,
                         std::int64_t rows, std::int64_t batch) {
  using Cell = typename Pass::Cell;
  const std::int64_t width = Cell::gates_of(phase) * hidden;
  const Matrices<T> gates{weight != nullptr ? weight + Cell::first_gate(phase) * hidden * hidden : nullptr, hidden, 1,
                          Cell::gates * hidden * hidden};
  if (Pass::is_forward) {
    return {buffers.wide[phase],
            {buffers.narrow, hidden, 1, rows * hidden},
            gates.transposed(),
            rows,
            width,
            hidden,
            batch};
  }
  return {buffers.narrow, {buffers.wide[phase], width, 1, rows * width}, gates, rows, hidden, width, batch};
}

/// Calls `multiply(phase, step)` and `update(constant phase, step)` in the order of the pass.
template <class Pass, class Multiply, class Update>
void for_each_phase(std::int64_t steps, const Multiply& multiply, const Update& update) {
  constexpr std::integral_constant<int, 0> first;
  constexpr std::integral_constant<int, Pass::Cell::phases - 1> last;
  const auto run = [&](auto phase, std::int64_t step) {
    if (Pass::is_forward) multiply(phase, step);
    update(phase, step);
    if (!Pass::is_forward) multiply(phase, step);
  };
  for (std::int64_t i = 0; i < steps; ++i) {
    const std::int64_t step = Pass::is_forward ? i : steps - 1 - i;
    if (first != last && !Pass::is_forward) run(last, step);
    run(first, step);
    if (first != last && Pass::is_forward) run(last, step);
  }
}

template <class T, class... Cells>
using RecurrentCalls = Calls<void(RecurrentForward<Cells, T>)..., void(RecurrentBackward<Cells, T>)...>;

template <class T>
struct KernelCalls<op::Recurrent, T>
    : Calls<RecurrentCalls<T, cell::Elman<false>, cell::Elman<true>, cell::Lstm, cell::Gru, cell::ResetBeforeGru>> {};

}  // namespace detail
}  // namespace tensorlab
