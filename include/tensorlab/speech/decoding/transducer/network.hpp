// A transducer's predictor and joint network as its searches see them: on the host, in float, for many rows at once.
#pragma once

#include <cstdint>
#include <vector>

#include "tensorlab/ops/rnnt_loss/joint_op.hpp"
#include "tensorlab/speech/decoding/transducer/predictor_weights.hpp"

namespace tensorlab::detail {

using Predictor = PredictorWeights<Cpu>;

struct TransducerNetwork {
  Predictor predictor;
  JointActivation activation = JointActivation::tanh;
  LinearWeights<Cpu> output;       ///< [classes + durations, features]
  std::int64_t first_feature = 0;  ///< Where the joint network's part of a frame starts.
  std::int64_t max_symbols = 1;    ///< The most labels for one frame.
  /// The frames by which a step may advance, each with a logit after those of the classes. Without any, the blank
  /// advances by one frame and a label by none.
  std::vector<std::int64_t> durations;
  /// Whether control tokens count as the blank. If not, they write nothing, but the predictor reads them.
  bool merges_classes = true;
};

/// The logits [rows, classes + durations] for the frames' `features` and the predictor's `states`, which broadcast.
template <class Device>
Tensor<float, Device> joint_logits(const Tensor<float, Device>& features, const Tensor<float, Device>& states,
                                   const LinearWeights<Device>& output, JointActivation activation) {
  const Tensor<float, Device> both = states.slice(1, 0, output.weight.size(1)) + features;
  return output(activation == JointActivation::tanh ? tanh(both) : relu(both));
}

}  // namespace tensorlab::detail
