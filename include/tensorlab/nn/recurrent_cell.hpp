// Single steps of recurrent layers, for loops that compute a step's input from the step before, as a decoder does. Each
// takes an input [batch, inputs] with a state [batch, hidden], or both without the batch axis.
#pragma once

#include <utility>

#include "tensorlab/nn/recurrent.hpp"
#include "tensorlab/ops/recurrent_cell.hpp"

namespace tensorlab {
namespace detail {

/// The weights and the products that all three cells share.
template <class T, class Device>
class CellWeights {
 public:
  nn::Parameter<Precise<T>, Device> weight_ih;  ///< [gates * hidden, inputs]
  nn::Parameter<Precise<T>, Device> weight_hh;  ///< [gates * hidden, hidden]
  nn::Parameter<Precise<T>, Device> bias_ih;    ///< [gates * hidden], or undefined
  nn::Parameter<Precise<T>, Device> bias_hh;    ///< [gates * hidden], or undefined
  TENSORLAB_MEMBERS(weight_ih, weight_hh, bias_ih, bias_hh)

  /// For `pack_weights` and `quantize`.
  template <class F>
  void for_each_matrix(const F& f) const {
    f(weight_ih), f(weight_hh);
  }

 protected:
  using Value = Tensor<T, Device>;

  CellWeights(const char* name, std::int64_t inputs, std::int64_t hidden, std::int64_t gates, bool bias)
      : name_(name), gates_(gates) {
    if (hidden < 1) fail(name, ": hidden must be at least 1, not ", hidden);
    auto fresh = recurrent_weights<Precise<T>, Device>(name, inputs, hidden, gates, {.bias = bias}, true);
    weight_ih = std::move(fresh[0].weight_ih);
    weight_hh = std::move(fresh[0].weight_hh);
    bias_ih = std::move(fresh[0].bias_ih);
    bias_hh = std::move(fresh[0].bias_hh);
  }

  /// `state`, which must fit the input, or zeros if it is undefined.
  [[nodiscard]] Value state_for(const Shape& input, const Value& state) const {
    const std::int64_t hidden = weight_hh.size(-1);
    if (weight_hh.shape() != Shape{gates_ * hidden, hidden} || weight_ih.size(0) != gates_ * hidden) {
      fail<ShapeError>(name_, ": weight_ih ", weight_ih.shape(), " and weight_hh ", weight_hh.shape(), " do not fit ",
                       hidden, " hidden units");
    }
    if (input.empty() || input.rank() > 2 || input.back() != weight_ih.size(-1)) {
      fail<ShapeError>(name_, ": input ", input, " is not [batch, ", weight_ih.size(-1), "]");
    }
    Shape shape = input;
    shape.back() = hidden;
    if (!state.defined()) return zeros<T, Device>(shape);
    if (state.shape() != shape)
      fail<ShapeError>(name_, ": input ", input, " needs a state ", shape, ", not ", state.shape());
    return state;
  }

  [[nodiscard]] Value from_input(const Value& x) const {
    return tensorlab::linear(x, in_dtype<T>(weight_ih), in_dtype<T>(bias_ih));
  }
  [[nodiscard]] Value from_hidden(const Value& hidden) const {
    return tensorlab::linear(hidden, in_dtype<T>(weight_hh), in_dtype<T>(bias_hh));
  }

  template <class X>
  static constexpr bool takes() {
    constexpr bool is_tensor = !PaddedOperand<X>;
    static_assert(is_tensor, "tensorlab: a cell takes one frame, not a Padded; pass values().select(1, t)");
    if constexpr (is_tensor) return gate<op::RecurrentCell, T, Device, X>();
    return false;
  }

 private:
  const char* name_;
  std::int64_t gates_;
};

}  // namespace detail

namespace nn {

struct CellOptions {
  bool bias = true;
};

struct RnnCellOptions {
  bool bias = true;
  Nonlinearity nonlinearity = Nonlinearity::tanh;
};

/// One step of an Rnn. It has the parameters `weight_ih`, `weight_hh`, `bias_ih` and `bias_hh`.
template <class T = float, class Device = Cpu>
struct RnnCell : detail::CellWeights<T, Device> {
  Nonlinearity nonlinearity;

  RnnCell(Integer inputs, Integer hidden, const RnnCellOptions& options = {})
      : RnnCell::CellWeights("RnnCell", inputs, hidden, 1, options.bias), nonlinearity(options.nonlinearity) {}

  /// The next hidden state. An undefined one stands for zeros.
  template <Operand X>
  Tensor<T, Device> operator()(const X& x, const Tensor<T, Device>& hidden = {}) const {
    if constexpr (RnnCell::template takes<X>()) {
      const auto before = this->state_for(x.shape(), hidden);
      const auto total = this->from_input(x) + this->from_hidden(before);
      return nonlinearity == Nonlinearity::relu ? relu(total) : tanh(total);
    }
    return {};
  }
};

/// One step of a Gru. It has the parameters `weight_ih`, `weight_hh`, `bias_ih` and `bias_hh`.
template <class T = float, class Device = Cpu>
struct GruCell : detail::CellWeights<T, Device> {
  GruCell(Integer inputs, Integer hidden, const CellOptions& options = {})
      : GruCell::CellWeights("GruCell", inputs, hidden, detail::cell::Gru::gates, options.bias) {}

  /// The next hidden state. An undefined one stands for zeros.
  template <Operand X>
  Tensor<T, Device> operator()(const X& x, const Tensor<T, Device>& hidden = {}) const {
    if constexpr (GruCell::template takes<X>()) {
      const auto before = this->state_for(x.shape(), hidden);
      return detail::cell_step<detail::cell::Gru>("GruCell", this->from_input(x), this->from_hidden(before), before);
    }
    return {};
  }
};

/// One step of an Lstm. It has the parameters `weight_ih`, `weight_hh`, `bias_ih` and `bias_hh`.
template <class T = float, class Device = Cpu>
struct LstmCell : detail::CellWeights<T, Device> {
  using State = RecurrentState<T, Device>;

  LstmCell(Integer inputs, Integer hidden, const CellOptions& options = {})
      : LstmCell::CellWeights("LstmCell", inputs, hidden, detail::cell::Lstm::gates, options.bias) {}

  /// The next state, whose `hidden` is the output. An undefined part stands for zeros.
  template <Operand X>
  [[nodiscard]] State operator()(const X& x, const State& state = {}) const {
    if constexpr (LstmCell::template takes<X>()) {
      const auto hidden = this->state_for(x.shape(), state.hidden), cell = this->state_for(x.shape(), state.cell);
      const auto both =
          detail::cell_step<detail::cell::Lstm>("LstmCell", this->from_input(x), this->from_hidden(hidden), cell);
      return {both.select(0, 0), both.select(0, 1)};
    }
    return {};
  }
};

}  // namespace nn
}  // namespace tensorlab
