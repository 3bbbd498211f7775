// Recurrent layers: Rnn, Gru and Lstm. Each maps [batch, time, inputs] to [batch, time, directions * hidden]. With a
// Padded input, an utterance ends at its own last frame, and the reverse direction starts there.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/nn/affine.hpp"
#include "tensorlab/ops/cat.hpp"
#include "tensorlab/ops/dropout.hpp"
#include "tensorlab/ops/linear.hpp"
#include "tensorlab/ops/recurrent.hpp"

namespace tensorlab {
namespace nn {

/// Of an Rnn's cell.
enum class Nonlinearity : std::uint8_t { tanh, relu };

struct LstmOptions {
  std::int64_t num_layers = 1;
  bool bias = true;
  double dropout = 0;  ///< Between layers, in training.
  bool bidirectional = false;
};

struct GruOptions {
  std::int64_t num_layers = 1;
  bool bias = true;
  double dropout = 0;
  bool bidirectional = false;
  /// The cell of Keras with reset_after=False: the reset gate comes before the recurrent product, and there is no
  /// bias_hh. The gates keep PyTorch's order.
  bool reset_before = false;
};

struct RnnOptions {
  std::int64_t num_layers = 1;
  Nonlinearity nonlinearity = Nonlinearity::tanh;
  bool bias = true;
  double dropout = 0;
  bool bidirectional = false;
};

/// Each is [layers * directions, batch, hidden], or undefined for zeros. Only an Lstm has `cell`.
template <class T = float, class Device = Cpu>
struct RecurrentState {
  Tensor<T, Device> hidden;
  Tensor<T, Device> cell;

  /// For backpropagation that stops between pieces of a long sequence.
  [[nodiscard]] RecurrentState detach() const {
    return {hidden.defined() ? hidden.detach() : hidden, cell.defined() ? cell.detach() : cell};
  }
};

/// What a recurrent layer gives if it is passed a state.
template <class Output>
struct [[nodiscard]] RecurrentResult {
  Output output;
  RecurrentState<DtypeOf<Output>, DeviceOf<Output>> state;  ///< After each utterance's last step.
};

}  // namespace nn

namespace detail {

/// PyTorch's name for member `k` of the weights at `index`, such as "bias_ih_l0_reverse".
std::string recurrent_key(std::size_t k, std::int64_t index, std::int64_t directions);

template <class P, class Device>
struct RecurrentWeights {
  nn::Parameter<P, Device> weight_ih;  ///< [gates * hidden, inputs of the layer]
  nn::Parameter<P, Device> weight_hh;  ///< [gates * hidden, hidden]
  nn::Parameter<P, Device> bias_ih;
  nn::Parameter<P, Device> bias_hh;
};

/// For each layer, of each direction. LstmOptions has the options that all three layers share.
template <class P, class Device>
[[gnu::noinline]] std::vector<RecurrentWeights<P, Device>> recurrent_weights(const char* name, std::int64_t inputs,
                                                                             std::int64_t hidden, std::int64_t gates,
                                                                             const nn::LstmOptions& options,
                                                                             bool may_have_bias_hh) {
  if (hidden < 1 || options.num_layers < 1 || !(options.dropout >= 0 && options.dropout <= 1)) {
    fail(name, ": hidden and num_layers must be at least 1 and dropout from 0 to 1, not ", hidden, ", ",
         options.num_layers, " and ", options.dropout);
  }
  const auto fresh = [&](const Shape& shape) { return default_initialised(empty<P, Device>(shape), hidden); };
  const std::int64_t rows = gates * hidden, directions = options.bidirectional ? 2 : 1;
  std::vector<RecurrentWeights<P, Device>> weights(options.num_layers * directions);
  for (std::int64_t i = 0; i < std::ssize(weights); ++i) {
    RecurrentWeights<P, Device>& next = weights[i];
    next.weight_ih = fresh({rows, i < directions ? inputs : directions * hidden});
    next.weight_hh = fresh({rows, hidden});
    if (options.bias) next.bias_ih = fresh({rows});
    if (options.bias && may_have_bias_hh) next.bias_hh = fresh({rows});
  }
  return weights;
}

template <class P, class Device>
void check_recurrent(const char* name, const std::vector<RecurrentWeights<P, Device>>& weights, std::int64_t gates,
                     const Shape& input) {
  for (const RecurrentWeights<P, Device>& each : weights) {
    const std::int64_t hidden = weights[0].weight_hh.size(-1);
    const Shape rows{gates * hidden};
    if (each.weight_hh.shape() != Shape{rows[0], hidden} || each.weight_ih.size(0) != rows[0] ||
        (each.bias_hh.defined() && each.bias_hh.shape() != rows)) {
      fail<ShapeError>(name, ": weight_ih ", each.weight_ih.shape(), ", weight_hh ", each.weight_hh.shape(),
                       " and their biases do not fit ", hidden, " hidden units");
    }
  }
  if (input.rank() != 3 || input[2] != weights[0].weight_ih.size(1)) {
    fail<ShapeError>(name, ": input ", input, " is not [batch, time, ", weights[0].weight_ih.size(1), "]");
  }
}

/// Runs the layers in turn, from the states `first`. Unless `last` is null, it takes the final state of each layer.
template <class X>
X run_layers(const char* name, const CellKernels<DtypeOf<X>>& kind,
             const std::vector<RecurrentWeights<Precise<DtypeOf<X>>, DeviceOf<X>>>& weights, std::int64_t directions,
             double dropout_p, X x, const TensorOf<X>& first, TensorOf<X>* last) {
  using T = DtypeOf<X>;
  using Device = DeviceOf<X>;
  const Lengths<Device> lengths = lengths_of(x);
  for (std::int64_t i = 0; i < std::ssize(weights); i += directions) {
    if (i > 0) x = dropout(x, dropout_p, true);
    std::array<RecurrentOperands<T, Device>, 2> operands;
    for (std::int64_t direction = 0; direction < directions; ++direction) {
      const auto& each = weights[i + direction];
      operands[direction] = {values_of(apply_linear(x, each.weight_ih, each.bias_ih)), in_dtype<T>(each.weight_hh),
                             in_dtype<T>(each.bias_hh)};
    }
    auto outputs = recurrent(name, kind, operands, lengths, first.defined() ? first.slice(1, i, i + directions) : first,
                             last != nullptr);
    x = rewrap<X>(std::move(outputs.output), lengths);
    if (last != nullptr) last[i / directions] = std::move(outputs.state);
  }
  return x;
}

/// The weights and the stacking that all three layers share. `Other` is the cell that an option may choose instead.
template <class T, class Device, class Cell, class Other = Cell>
class RecurrentLayers {
 public:
  using State = nn::RecurrentState<T, Device>;

  /// Has the parameters `weight_ih` [gates * hidden, inputs of the layer], `weight_hh` [gates * hidden, hidden],
  /// `bias_ih` and `bias_hh`.
  using Weights = RecurrentWeights<Precise<T>, Device>;

  std::vector<Weights> weights;  ///< For each layer, of each direction.
  bool training = true;
  HookSlot hooks;  ///< Internal.

  template <class F>
  void for_each_member(F&& f) {
    for (std::int64_t i = 0; i < std::ssize(weights); ++i) {
      Weights& each = weights[i];
      const std::array members{&each.weight_ih, &each.weight_hh, &each.bias_ih, &each.bias_hh};
      for (std::size_t k = 0; k < members.size(); ++k) f(recurrent_key(k, i, directions_), *members[k]);
    }
  }

  /// From a state of zeros.
  template <Operand X>
  auto operator()(const X& x) const {
    const LayerCall call(hooks, x);
    return call.finish(run<false>(call.input(), {}).output);
  }

  /// From `state`, which may be `{}`; it also gives the final state.
  template <Operand X>
  auto operator()(const X& x, const State& state) const {
    const LayerCall call(hooks, x);
    auto result = run<true>(call.input(), state);
    result.output = call.finish(std::move(result.output));
    return result;
  }

  /// For `pack_weights` and `quantize`.
  template <class F>
  void for_each_matrix(const F& f) const {
    for (const Weights& each : weights) f(each.weight_ih), f(each.weight_hh);
  }

 protected:
  template <class Options>
  RecurrentLayers(const char* name, std::int64_t inputs, std::int64_t hidden, const Options& options, bool uses_other)
      : weights(recurrent_weights<Precise<T>, Device>(
            name, inputs, hidden, Cell::gates,
            {options.num_layers, options.bias, options.dropout, options.bidirectional},
            !(uses_other && std::is_same_v<Other, cell::ResetBeforeGru>))),
        name_(name),
        directions_(options.bidirectional ? 2 : 1),
        dropout_(options.dropout),
        uses_other_(uses_other) {}

 private:
  using Value = Tensor<T, Device>;

  /// [Cell::states, layers * directions, batch, hidden], or undefined.
  [[nodiscard]] Value joined(const State& state, const Shape& input) const {
    if (state.cell.defined() && Cell::states == 1) fail(name_, ": only the state of an Lstm has a cell");
    if (!state.hidden.defined() && !state.cell.defined()) return {};
    const Shape shape{std::ssize(weights), input[0], weights[0].weight_hh.size(1)};
    std::vector<Value> parts{state.hidden, state.cell};
    parts.resize(Cell::states);
    for (Value& part : parts) {
      if (!part.defined()) part = zeros<T, Device>(shape);
      if (part.shape() != shape)
        fail<ShapeError>(name_, ": input ", input, " needs a state ", shape, ", not ", part.shape());
    }
    return stack(parts);
  }

  /// Most calls have no state, and then do not compile the code that joins and splits one.
  template <bool HasState, Operand X>
  auto run(const X& input, [[maybe_unused]] const State& state) const {
    using Result = nn::RecurrentResult<Like<X>>;
    if constexpr (gate<op::Recurrent, T, Device, X>()) {
      check_recurrent(name_, weights, Cell::gates, input.shape());
      graph_watch_.read(training);
      Value first;
      if constexpr (HasState) first = joined(state, input.shape());
      const CellKernels<T> kind = uses_other_ ? kernels_of<Other, T, Device>() : kernels_of<Cell, T, Device>();
      const double p = training ? dropout_ : 0;
      if constexpr (HasState) {
        std::vector<Value> last(weights.size() / directions_);
        auto x = run_layers<Like<X>>(name_, kind, weights, directions_, p, input, first, last.data());
        const Value all = cat(last, 1);
        return Result{std::move(x), {all.select(0, 0), Cell::states == 2 ? all.select(0, 1) : Value()}};
      } else {
        return Result{run_layers<Like<X>>(name_, kind, weights, directions_, p, input, first, nullptr), {}};
      }
    } else {
      return Result{};
    }
  }

  const char* name_;
  std::int64_t directions_;
  double dropout_;
  bool uses_other_;
  GraphWatch graph_watch_;
};

#if !defined(TENSORLAB_PREBUILT)
[[gnu::noinline]] TENSORLAB_COMPILED std::string recurrent_key(std::size_t k, std::int64_t index,
                                                               std::int64_t directions) {
  constexpr std::array names{"weight_ih_l", "weight_hh_l", "bias_ih_l", "bias_hh_l"};
  return message(names[k], index / directions, index % directions == 1 ? "_reverse" : "");
}
#endif

}  // namespace detail

namespace nn {

/// Elman's network: [batch, time, inputs] -> [batch, time, directions * hidden]
template <class T = float, class Device = Cpu>
struct Rnn : detail::RecurrentLayers<T, Device, detail::cell::Elman<false>, detail::cell::Elman<true>> {
  Rnn(Integer inputs, Integer hidden, const RnnOptions& options = {})
      : Rnn::RecurrentLayers("Rnn", inputs, hidden, options, options.nonlinearity == Nonlinearity::relu) {}
  detail::MemberTypes<Rnn*, Parameter<Precise<T>, Device>> tensorlab_member_types();  ///< Internal.
};

/// [batch, time, inputs] -> [batch, time, directions * hidden]. The gates are reset, update and new.
template <class T = float, class Device = Cpu>
struct Gru : detail::RecurrentLayers<T, Device, detail::cell::Gru, detail::cell::ResetBeforeGru> {
  Gru(Integer inputs, Integer hidden, const GruOptions& options = {})
      : Gru::RecurrentLayers("Gru", inputs, hidden, options, options.reset_before) {}
  detail::MemberTypes<Gru*, Parameter<Precise<T>, Device>> tensorlab_member_types();  ///< Internal.
};

/// [batch, time, inputs] -> [batch, time, directions * hidden]. The gates are input, forget, cell and output.
template <class T = float, class Device = Cpu>
struct Lstm : detail::RecurrentLayers<T, Device, detail::cell::Lstm> {
  Lstm(Integer inputs, Integer hidden, const LstmOptions& options = {})
      : Lstm::RecurrentLayers("Lstm", inputs, hidden, options, false) {}
  detail::MemberTypes<Lstm*, Parameter<Precise<T>, Device>> tensorlab_member_types();  ///< Internal.
};

}  // namespace nn
}  // namespace tensorlab
