// The stateless predictor and the LSTM predictor, one label at a time.
#pragma once

#include <memory>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/speech/decoding/transducer/network.hpp"
#if !defined(TENSORLAB_PREBUILT_SPEECH)
#include "tensorlab/ops/cat.hpp"
#include "tensorlab/ops/elementwise.hpp"
#include "tensorlab/ops/gather.hpp"
#include "tensorlab/ops/linear.hpp"
#include "tensorlab/ops/recurrent_cell.hpp"
#include "tensorlab/ops/reduce.hpp"
#endif

namespace tensorlab::detail {

struct HostLstmLayer {
  HostLinear from_input, from_hidden;
};

/// `embedding` is [classes, size], and `taps` [size, 1, context] is the weight of a depthwise convolution with a ReLU.
std::shared_ptr<const Predictor> stateless_predictor(Tensor<float> embedding, const Tensor<float>& taps,
                                                     HostLinear projection);
std::shared_ptr<const Predictor> lstm_predictor(Tensor<float> embedding, std::vector<HostLstmLayer> layers,
                                                HostLinear projection);

#if !defined(TENSORLAB_PREBUILT_SPEECH)
/// After the output, its state has the embeddings of the last labels but one.
class StatelessPredictor final : public Predictor {
 public:
  StatelessPredictor(Tensor<float> table, const Tensor<float>& taps, HostLinear projection)
      : table_(std::move(table)),
        taps_(taps.select(1, 0).transpose(0, 1).contiguous()),
        projection_(std::move(projection)) {}

  [[nodiscard]] std::int64_t state_size() const override {
    return projection_.weight.size(0) + (context() - 1) * table_.size(1);
  }
  [[nodiscard]] std::int64_t context() const override { return taps_.size(0); }

  [[nodiscard]] Tensor<float> next(const Tensor<std::int64_t>& labels, const Tensor<float>& states) const override {
    const Tensor<float> window =
        cat(std::vector{states.slice(1, projection_.weight.size(0)), embedding(labels, table_)}, 1);
    const Tensor<float> hidden = relu(sum(window.reshape({labels.numel(), context(), -1}) * taps_, 1));
    return cat(std::vector{linear(hidden, projection_.weight, projection_.bias), window.slice(1, table_.size(1))}, 1);
  }

 private:
  Tensor<float> table_;
  Tensor<float> taps_;  // [context, size]
  HostLinear projection_;
};

/// After the output, its state has the hidden state and the cell of each layer.
class LstmPredictor final : public Predictor {
 public:
  LstmPredictor(Tensor<float> table, std::vector<HostLstmLayer> layers, HostLinear projection)
      : table_(std::move(table)), layers_(std::move(layers)), projection_(std::move(projection)) {}

  [[nodiscard]] std::int64_t state_size() const override {
    return projection_.weight.size(0) + 2 * std::ssize(layers_) * projection_.weight.size(1);
  }
  [[nodiscard]] std::int64_t context() const override { return 0; }

  [[nodiscard]] Tensor<float> next(const Tensor<std::int64_t>& labels, const Tensor<float>& states) const override {
    const std::int64_t size = projection_.weight.size(1);
    std::vector<Tensor<float>> parts(1);
    Tensor<float> x = embedding(labels, table_);
    for (std::int64_t at = projection_.weight.size(0); const auto& [from_input, from_hidden] : layers_) {
      const Tensor<float> both =
          cell_step<cell::Lstm>("LstmPredictor", linear(x, from_input.weight, from_input.bias),
                                linear(states.slice(1, at, at + size), from_hidden.weight, from_hidden.bias),
                                states.slice(1, at + size, at + 2 * size));
      x = both.select(0, 0);
      parts.insert(parts.end(), {x, both.select(0, 1)});
      at += 2 * size;
    }
    parts[0] = linear(x, projection_.weight, projection_.bias);
    return cat(parts, 1);
  }

 private:
  Tensor<float> table_;
  std::vector<HostLstmLayer> layers_;
  HostLinear projection_;
};

TENSORLAB_COMPILED std::shared_ptr<const Predictor> stateless_predictor(Tensor<float> embedding,
                                                                        const Tensor<float>& taps,
                                                                        HostLinear projection) {
  return std::make_shared<const StatelessPredictor>(std::move(embedding), taps, std::move(projection));
}

TENSORLAB_COMPILED std::shared_ptr<const Predictor> lstm_predictor(Tensor<float> embedding,
                                                                   std::vector<HostLstmLayer> layers,
                                                                   HostLinear projection) {
  return std::make_shared<const LstmPredictor>(std::move(embedding), std::move(layers), std::move(projection));
}
#endif

}  // namespace tensorlab::detail
