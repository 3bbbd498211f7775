// The transducer (Graves, 2012) as an objective, trained together with CTC.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tensorlab/base/range_check.hpp"
#include "tensorlab/nn/conv.hpp"
#include "tensorlab/nn/dropout.hpp"
#include "tensorlab/nn/embedding.hpp"
#include "tensorlab/nn/linear.hpp"
#include "tensorlab/nn/recurrent.hpp"
#include "tensorlab/ops/elementwise.hpp"
#include "tensorlab/ops/reduce.hpp"
#include "tensorlab/ops/rnnt_loss.hpp"
#include "tensorlab/speech/decoding/transducer/device_greedy.hpp"
#include "tensorlab/speech/objectives/ctc.hpp"
#include "tensorlab/speech/objectives/host_weights.hpp"

namespace tensorlab::speech {

/// The defaults suit a small corpus, whose texts a larger predictor learns by heart.
struct TransducerOptions {
  std::int64_t joint_size = 128;          ///< The features that the joint network takes from each frame.
  std::string joint_activation = "tanh";  ///< Or "relu".
  std::string predictor = "stateless";    ///< Or "lstm".
  std::int64_t predictor_size = 64;
  std::int64_t predictor_context = 2;  ///< The tokens that a stateless predictor sees.
  std::int64_t predictor_layers = 1;   ///< Of an LSTM predictor.
  double ctc_weight = 0.5;             ///< CTC's share of the loss, above 0 and below 1.
  std::int64_t max_symbols = 10;       ///< The most tokens that a search takes from one frame.
};

}  // namespace tensorlab::speech

namespace tensorlab::detail {

inline const speech::TransducerOptions& checked_options(const speech::TransducerOptions& options) {
  constexpr RangeCheck check_range{"transducer"};
  const auto check_choice = [](const char* name, const std::string& value, const char* one, const char* other) {
    if (value != one && value != other)
      fail("transducer: ", name, " must be ", one, " or ", other, ", not ", in_quotes(value));
  };
  check_range("joint_size", options.joint_size, 1, 8192);
  check_choice("joint_activation", options.joint_activation, "tanh", "relu");
  check_choice("predictor", options.predictor, "stateless", "lstm");
  check_range("predictor_size", options.predictor_size, 1, 4096);
  check_range("predictor_context", options.predictor_context, 1, 64);
  check_range("predictor_layers", options.predictor_layers, 1, 8);
  check_range("max_symbols", options.max_symbols, 1, 100);
  if (!(options.ctc_weight > 0 && options.ctc_weight < 1)) {
    fail("transducer: ctc_weight is ", options.ctc_weight,
         ", but must be above 0 and below 1, since alignment and long recordings need the CTC logits");
  }
  return options;
}

}  // namespace tensorlab::detail

namespace tensorlab::speech {

/// A transducer's predictor and joint network. The model's own last layer is the joint network's projection of a frame.
template <class T = float, class Device = Cpu>
struct TransducerHead {
  TransducerOptions options;
  std::int64_t blank;
  nn::Embedding<T, Device> embedding;  ///< The blank's row starts each text.
  nn::Dropout dropout;
  std::optional<nn::Conv1d<T, Device>> convolution;  ///< Of a stateless predictor (Ghodsi et al., 2020).
  std::optional<nn::Lstm<T, Device>> lstm;
  nn::Linear<T, Device> projection;  ///< From the predictor to the joint network.
  nn::Linear<T, Device> output;      ///< From the joint network to the classes.
  TENSORLAB_MEMBERS(embedding, dropout, convolution, lstm, projection, output)

  explicit TransducerHead(const HeadOptions& sizes, const TransducerOptions& given = {})
      : options(detail::checked_options(given)),
        blank(sizes.blank),
        embedding(sizes.classes, options.predictor_size),
        dropout{.p = sizes.dropout},
        projection(options.predictor_size, options.joint_size),
        output(options.joint_size, sizes.classes) {
    const std::int64_t size = options.predictor_size;
    if (options.predictor == "lstm") {
      lstm.emplace(size, size, nn::LstmOptions{.num_layers = options.predictor_layers, .dropout = sizes.dropout});
    } else {
      convolution.emplace(size, size,
                          nn::Conv1dOptions{.kernel = options.predictor_context,
                                            .groups = size,
                                            .causal = true,
                                            .bias = false,
                                            .activation = Activation::relu});
    }
  }

  /// Labels [batch, labels] -> [batch, labels + 1, joint_size], whose row u has seen the first u labels.
  [[nodiscard]] Tensor<T, Device> predict(const Padded<std::int64_t, Device>& labels) const {
    const auto start = full<std::int64_t, Device>({labels.size(0), 1}, blank);
    const Tensor<T, Device> x = dropout(embedding(cat(std::vector{start, labels.values()}, 1)));
    return projection(dropout(lstm ? (*lstm)(x) : (*convolution)(x)));
  }

  /// For `outputs` [batch, time, classes + joint_size]. Both losses are for one label, and averaged over the batch. A
  /// row that has too few frames for CTC gets only the transducer's.
  [[nodiscard]] Tensor<Precise<T>, Device> loss(const Padded<T, Device>& outputs,
                                                const Padded<std::int64_t, Device>& labels) const {
    const std::int64_t classes = output.weight.size(0);
    const auto losses =
        rnnt_joint_loss(outputs.slice(2, classes), predict(labels), detail::in_dtype<T>(output.effective_weight()),
                        detail::in_dtype<T>(output.bias), labels,
                        {.blank = blank, .reduction = Reduction::none, .activation = activation()});
    const auto transducer = mean(losses / clamp_min(cast<Precise<T>>(labels.lengths()), 1));
    const auto ctc = detail::CtcHead{blank}.loss(outputs.slice(2, 0, classes), labels);
    return transducer * (1 - options.ctc_weight) + ctc * options.ctc_weight;
  }

  /// Greedy unless there are options. It has a copy of the weights as they are now. Beam search runs on the host.
  [[nodiscard]] std::shared_ptr<const Search> search(const Vocabulary& vocabulary,
                                                     const std::optional<BeamSearchOptions>& beam = {}) const {
    const NoGrad no_grad;
    return detail::transducer_search(
        vocabulary,
        {host_predictor(), activation(), detail::host_linear(output), output.weight.size(0), options.max_symbols}, beam,
        detail::greedy_steps_on<Device>());
  }

 private:
  [[nodiscard]] JointActivation activation() const {
    return options.joint_activation == "tanh" ? JointActivation::tanh : JointActivation::relu;
  }

  [[nodiscard]] detail::Predictor host_predictor() const {
    if (lstm) return detail::host_predictor(embedding, *lstm, projection);
    return {.table = detail::host_weight(embedding.weight),
            .taps = detail::host_weight(convolution->effective_weight().select(1, 0).transpose(0, 1)),
            .projection = detail::host_linear(projection)};
  }
};

/// The objective "transducer". Each frame has CTC logits, and then the features for the joint network.
class TransducerObjective : public Objective, public TransducerOptions {
 public:
  TENSORLAB_OPTIONS(joint_size, joint_activation, predictor, predictor_size, predictor_context, predictor_layers,
                    ctc_weight, max_symbols)

  [[nodiscard]] std::string name() const override { return "transducer"; }
  void prepare() override { detail::checked_options(*this); }

  [[nodiscard]] std::int64_t output_width(std::int64_t classes) const override { return classes + joint_size; }
  [[nodiscard]] std::int64_t frames_needed(std::span<const std::string> tokens) const override {
    return detail::ceil_div(std::ssize(tokens), max_symbols);
  }

  template <class T, class Device>
  [[nodiscard]] TransducerHead<T, Device> head(const HeadOptions& sizes) const {
    return TransducerHead<T, Device>(sizes, *this);
  }
};

}  // namespace tensorlab::speech
