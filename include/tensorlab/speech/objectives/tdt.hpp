// The token-and-duration transducer (Xu et al., 2023) as an objective.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tensorlab/base/range_check.hpp"
#include "tensorlab/nn/dropout.hpp"
#include "tensorlab/ops/elementwise.hpp"
#include "tensorlab/ops/reduce.hpp"
#include "tensorlab/ops/rnnt_loss.hpp"
#include "tensorlab/ops/tdt_loss.hpp"
#include "tensorlab/speech/decoding/transducer/device_greedy.hpp"
#include "tensorlab/speech/objective.hpp"
#include "tensorlab/speech/objectives/host_weights.hpp"

namespace tensorlab::speech {

/// The names and the defaults are those of transformers' ParakeetTDTConfig.
struct TdtOptions {
  std::int64_t decoder_hidden_size = 640;  ///< The width of the predictor and of the joint network.
  std::int64_t num_decoder_layers = 2;
  std::string hidden_act = "relu";  ///< Of the joint network. Or "tanh".
  /// The frames by which a step may advance, in rising order and with 1 among them. With none, it is a plain
  /// transducer.
  std::vector<std::int64_t> durations{0, 1, 2, 3, 4};
  std::int64_t max_symbols_per_step = 10;  ///< The most tokens that a search takes from one frame.
  double sigma = 0;  ///< What the loss charges for each step, which favours long durations. The paper has 0.05.
};

}  // namespace tensorlab::speech

namespace tensorlab::detail {

const speech::TdtOptions& checked_options(const speech::TdtOptions& options);

#if !defined(TENSORLAB_PREBUILT_SPEECH)
TENSORLAB_COMPILED const speech::TdtOptions& checked_options(const speech::TdtOptions& options) {
  constexpr RangeCheck check_range{"tdt"};
  check_range("decoder_hidden_size", options.decoder_hidden_size, 1, 4096);
  check_range("num_decoder_layers", options.num_decoder_layers, 1, 8);
  check_range("max_symbols_per_step", options.max_symbols_per_step, 1, 100);
  check_range("sigma", options.sigma, 0, 1);
  if (options.hidden_act != "relu" && options.hidden_act != "tanh")
    fail("tdt: hidden_act must be relu or tanh, not ", in_quotes(printable(options.hidden_act)));
  const std::vector<std::int64_t>& durations = options.durations;
  for (const std::int64_t duration : durations) check_range("a duration", duration, 0, 15);
  // Without 1, some lengths would have no path.
  if (std::ranges::adjacent_find(durations, std::greater_equal()) != durations.end() ||
      (!durations.empty() && std::ranges::count(durations, 1) == 0)) {
    fail("tdt: durations must rise, and 1 must be among them");
  }
  if (durations.empty() && options.sigma != 0) fail("tdt: sigma is ", options.sigma, ", but there are no durations");
  return options;
}
#endif

}  // namespace tensorlab::detail

namespace tensorlab::speech {

/// An LSTM predictor, and a joint network that gives the logits of the classes and then those of the durations. The
/// model's own last layer is the joint network's projection of a frame. The keys are those of transformers.
template <class T = float, class Device = Cpu>
struct TdtHead {
  TdtOptions options;
  std::int64_t blank;
  nn::Embedding<T, Device> embedding;  ///< The blank's row starts each text.
  nn::Dropout dropout;
  nn::Lstm<T, Device> lstm;
  nn::Linear<T, Device> projection;  ///< From the predictor to the joint network.
  nn::Linear<T, Device> output;

  template <class F>
  void for_each_member(F&& f) {
    f("decoder.embedding", embedding);
    f("decoder.dropout", dropout);
    f("decoder.lstm", lstm);
    f("decoder.decoder_projector", projection);
    f("joint.head", output);
  }
  TENSORLAB_MEMBER_TYPES(embedding, dropout, lstm, projection, output)

  explicit TdtHead(const HeadOptions& sizes, const TdtOptions& given = {})
      : options(detail::checked_options(given)),
        blank(sizes.blank),
        embedding(sizes.classes, given.decoder_hidden_size),
        dropout{.p = sizes.dropout},
        lstm(given.decoder_hidden_size, given.decoder_hidden_size,
             {.num_layers = given.num_decoder_layers, .dropout = sizes.dropout}),
        projection(given.decoder_hidden_size, given.decoder_hidden_size),
        output(given.decoder_hidden_size, sizes.classes + std::ssize(given.durations)) {}

  /// Labels [batch, labels] -> [batch, labels + 1, decoder_hidden_size], whose row u has seen the first u labels.
  [[nodiscard]] Tensor<T, Device> predict(const Padded<std::int64_t, Device>& labels) const {
    const auto start = full<std::int64_t, Device>({labels.size(0), 1}, blank);
    return projection(dropout(lstm(embedding(cat(std::vector{start, labels.values()}, 1)))));
  }

  /// For `outputs` [batch, time, decoder_hidden_size]: the mean over the batch of each row's loss for one label.
  [[nodiscard]] Tensor<Precise<T>, Device> loss(const Padded<T, Device>& outputs,
                                                const Padded<std::int64_t, Device>& labels) const {
    const Tensor<T, Device> predictions = predict(labels), weight = detail::in_dtype<T>(output.effective_weight());
    const Tensor<T, Device> bias = detail::in_dtype<T>(output.bias);
    const auto losses =
        options.durations.empty()
            ? rnnt_joint_loss(outputs, predictions, weight, bias, labels,
                              {.blank = blank, .reduction = Reduction::none, .activation = activation()})
            : tdt_joint_loss(outputs, predictions, weight, bias, labels,
                             {.blank = blank,
                              .durations = options.durations,
                              .sigma = options.sigma,
                              .reduction = Reduction::none,
                              .activation = activation()});
    return mean(losses / clamp_min(cast<Precise<T>>(labels.lengths()), 1));
  }

  /// Greedy unless there are options. It has a copy of the weights as they are now. Beam search runs on the host.
  [[nodiscard]] std::shared_ptr<const Search> search(const Vocabulary& vocabulary,
                                                     const std::optional<BeamSearchOptions>& beam = {}) const {
    const NoGrad no_grad;
    // Pretrained models write <unk> for characters that they lack, and their predictor goes on from there.
    return detail::transducer_search(vocabulary,
                                     {.predictor = detail::host_predictor(embedding, lstm, projection),
                                      .activation = activation(),
                                      .output = detail::host_linear(output),
                                      .max_symbols = options.max_symbols_per_step,
                                      .durations = options.durations,
                                      .merges_classes = false},
                                     beam, detail::greedy_steps_on<Device>());
  }

 private:
  [[nodiscard]] JointActivation activation() const {
    return options.hidden_act == "tanh" ? JointActivation::tanh : JointActivation::relu;
  }
};

/// The objective "tdt". A frame has only the features for the joint network, and no CTC logits.
class TdtObjective : public Objective, public TdtOptions {
 public:
  TENSORLAB_OPTIONS(decoder_hidden_size, num_decoder_layers, hidden_act, durations, max_symbols_per_step, sigma)

  [[nodiscard]] std::string name() const override { return "tdt"; }
  void prepare() override { detail::checked_options(*this); }

  [[nodiscard]] bool suits_any_family() const override { return false; }
  [[nodiscard]] bool has_ctc_logits() const override { return false; }
  [[nodiscard]] std::int64_t output_width(std::int64_t /*classes*/) const override { return decoder_hidden_size; }
  /// Without the duration 0, each token and the last blank take a frame.
  [[nodiscard]] std::int64_t frames_needed(std::span<const std::string> tokens) const override {
    if (!durations.empty() && durations[0] > 0) return std::ssize(tokens) + 1;
    return detail::ceil_div(std::ssize(tokens), max_symbols_per_step);
  }

  template <class T, class Device>
  [[nodiscard]] TdtHead<T, Device> head(const HeadOptions& sizes) const {
    return TdtHead<T, Device>(sizes, *this);
  }
};

}  // namespace tensorlab::speech
