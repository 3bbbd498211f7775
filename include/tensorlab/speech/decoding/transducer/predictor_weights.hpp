// The stateless predictor and the LSTM predictor, one label at a time, in float on any device.
#pragma once

#include <cstdint>
#include <vector>

#include "tensorlab/ops/cat.hpp"
#include "tensorlab/ops/elementwise.hpp"
#include "tensorlab/ops/gather.hpp"
#include "tensorlab/ops/linear.hpp"
#include "tensorlab/ops/recurrent_cell.hpp"
#include "tensorlab/ops/reduce.hpp"

namespace tensorlab::detail {

/// The weight [outputs, inputs] and the bias of a linear layer.
template <class Device>
struct LinearWeights {
  Tensor<float, Device> weight, bias;

  Tensor<float, Device> operator()(const Tensor<float, Device>& x) const { return linear(x, weight, bias); }

  template <class Target>
  [[nodiscard]] LinearWeights<Target> on() const {
    return {to<Target>(weight), to<Target>(bias)};
  }
};

/// A state is a row of numbers that starts with the predictor's output. The stateless one then has the embeddings of
/// the last labels but one, and the LSTM has the hidden state and the cell of each layer. A text starts with a blank
/// after zeros.
template <class Device>
struct PredictorWeights {
  using Value = Tensor<float, Device>;

  struct LstmLayer {
    LinearWeights<Device> from_input, from_hidden;
  };

  Value table;  ///< [classes, size]
  Value taps;   ///< [context, size] of a depthwise convolution with a ReLU. It is undefined for an LSTM.
  std::vector<LstmLayer> layers;
  LinearWeights<Device> projection;

  /// How many of the last labels a state depends on, or 0 for all.
  [[nodiscard]] std::int64_t context() const { return taps.defined() ? taps.size(0) : 0; }

  [[nodiscard]] std::int64_t state_size() const {
    return projection.weight.size(0) +
           (taps.defined() ? context() - 1 : 2 * std::ssize(layers)) * projection.weight.size(1);
  }

  /// The states after `labels` [rows], from those before [rows, state_size].
  [[nodiscard]] Value next(const Tensor<std::int64_t, Device>& labels, const Value& states) const {
    const std::int64_t size = projection.weight.size(1);
    std::int64_t at = projection.weight.size(0);
    Value x = embedding(labels, table);
    std::vector<Value> parts(1);
    if (taps.defined()) {
      const Value window = cat(std::vector{states.slice(1, at), x}, 1);
      x = relu(sum(window.reshape({labels.numel(), context(), -1}) * taps, 1));
      parts.push_back(window.slice(1, size));
    }
    for (const auto& [from_input, from_hidden] : layers) {
      const Value both =
          cell_step<cell::Lstm>("LstmPredictor", from_input(x), from_hidden(states.slice(1, at, at + size)),
                                states.slice(1, at + size, at + 2 * size));
      x = both.select(0, 0);
      parts.insert(parts.end(), {x, both.select(0, 1)});
      at += 2 * size;
    }
    parts[0] = projection(x);
    return cat(parts, 1);
  }

  template <class Target>
  [[nodiscard]] PredictorWeights<Target> on() const {
    PredictorWeights<Target> moved{to<Target>(table), {}, {}, projection.template on<Target>()};
    if (taps.defined()) moved.taps = to<Target>(taps);
    for (const auto& [from_input, from_hidden] : layers)
      moved.layers.push_back({from_input.template on<Target>(), from_hidden.template on<Target>()});
    return moved;
  }
};

}  // namespace tensorlab::detail
