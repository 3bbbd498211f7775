// The tag and the two passes of what follows the products in one step of a recurrent cell.
#pragma once

#include <cstdint>

#include "tensorlab/base/built_in_ops.hpp"
#include "tensorlab/ops/recurrent/cells.hpp"

namespace tensorlab {
namespace op {

/// run(CellForward<Cell, T>) and run(CellBackward<Cell, T>): call the pass for each row and its units
struct RecurrentCell {
  static constexpr auto numbers = detail::Numbers::floating;
};

}  // namespace op

namespace detail {

/// States are [Cell::states, batch, hidden], and all else is [batch, slots * hidden]. The state that is carried past
/// the product is the last one: an LSTM's cell, or a GRU's hidden state.
template <class T>
struct CellPass {
  std::int64_t batch, hidden;
  Precise<T>* carry;  ///< Working memory of one slot.

  template <class U>
  [[nodiscard]] TENSORLAB_HOST_DEVICE U* row_of(U* data, std::int64_t b, int slots = 1) const {
    return data != nullptr ? data + b * slots * hidden : nullptr;
  }
};

template <class Cell, class T>
struct CellForward : CellPass<T> {
  const T* from_input;  ///< Each gate's share of the input, bias included.
  T* from_hidden;       ///< The same of the hidden state. It is only read.
  const T* carried;
  T* kept;  ///< May be null.
  T* state;

  TENSORLAB_ALSO_SIMD
  template <class At>
  TENSORLAB_HOST_DEVICE void operator()(std::int64_t b, const At& at) const {
    T* const output = this->row_of(state, b);
    const cell::ForwardRow<T> row{
        {output, {this->row_of(from_hidden, b, Cell::gates), nullptr}, this->row_of(this->carry, b)},
        this->row_of(from_input, b, Cell::gates),
        nullptr,
        this->row_of(kept, b, Cell::kept),
        output};
    at.set(row.carry, 0, at.get(this->row_of(carried, b), 0));
    at.set(row.narrow, 0, at.get(row.carry, 0));  // which the cell keeps, though nothing here needs it
    Cell::template step<0>(row, at);
    if constexpr (Cell::states == 2) at.set(this->row_of(state, this->batch + b), 0, at.get(row.carry, 0));
  }
};

template <class Cell, class T>
struct CellBackward : CellPass<T> {
  const T* kept;
  const T* grad_state;
  T* grad_from_input;
  T* grad_from_hidden;  ///< The same as `grad_from_input`, unless the cell has its own recurrent gradient.
  T* grad_carried;

  TENSORLAB_ALSO_SIMD
  template <class At>
  TENSORLAB_HOST_DEVICE void operator()(std::int64_t b, const At& at) const {
    T* const recurrent = this->row_of(grad_from_hidden, b, Cell::gates);
    const cell::BackwardRow<T> row{{nullptr, {recurrent, nullptr}, this->row_of(this->carry, b)},
                                   this->row_of(kept, b, Cell::kept),
                                   this->row_of(grad_state, b),
                                   nullptr,
                                   this->row_of(grad_from_input, b, Cell::gates),
                                   recurrent};
    at.set(row.carry, 0, at.get_or_zero(Cell::states == 2 ? this->row_of(grad_state, this->batch + b) : nullptr));
    Cell::template step<0>(row, at);
    at.set(this->row_of(grad_carried, b), 0, at.get(row.carry, 0));
  }
};

template <class T>
struct KernelCalls<op::RecurrentCell, T> : Calls<void(CellForward<cell::Lstm, T>), void(CellBackward<cell::Lstm, T>),
                                                 void(CellForward<cell::Gru, T>), void(CellBackward<cell::Gru, T>)> {};

}  // namespace detail
}  // namespace tensorlab
