// Parakeet's encoder, the Fast Conformer (Rekesh et al., 2023), with the keys of transformers.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "tensorlab/ops/compare.hpp"
#include "tensorlab/speech/models/common.hpp"
#include "tensorlab/speech/models/parakeet/layers.hpp"

namespace tensorlab::speech {

/// Features [batch, frames, num_mel_bins] -> [batch, output_frames(frames), outputs]. The outputs are CTC logits, or
/// what a `TdtHead` takes.
template <class T = float, class Device = Cpu>
struct Parakeet {
  ParakeetOptions options;
  detail::parakeet::Subsampling<T, Device> subsampling;
  std::vector<detail::parakeet::Block<T, Device>> layers;
  std::optional<nn::Conv1d<T, Device>> ctc_head;
  std::optional<nn::Linear<T, Device>> encoder_projector;
  bool training = true;
  detail::GraphWatch graph_watch{};  ///< Internal.

  template <class F>
  void for_each_member(F&& f) {
    f("encoder.subsampling", subsampling);
    f("encoder.layers", layers);
    f("ctc_head", ctc_head);
    f("encoder_projector", encoder_projector);
  }
  TENSORLAB_MEMBER_TYPES(subsampling, layers, ctc_head, encoder_projector)

  explicit Parakeet(const ParakeetOptions& given = {}) : options(detail::checked(given)), subsampling(given) {
    const double scale = given.scale_input ? std::sqrt(static_cast<double>(given.hidden_size)) : 1;
    for (std::int64_t i = 0; i < given.num_hidden_layers; ++i) layers.emplace_back(given, i == 0 ? scale : 1);
    if (given.has_ctc_head) {
      ctc_head.emplace(given.hidden_size, given.outputs, nn::Conv1dOptions{.kernel = 1});
    } else {
      encoder_projector.emplace(given.hidden_size, given.outputs);
    }
  }

  [[nodiscard]] std::int64_t output_frames(std::int64_t frames) const {
    return detail::ceil_div(frames, options.subsampling_factor);
  }

  Padded<T, Device> operator()(const Padded<T, Device>& features) const {
    detail::check_features("Parakeet", features.shape(), options.num_mel_bins);
    graph_watch.read(*this);
    Padded<T, Device> x = dropout(subsampling(features), options.dropout, training);
    const Tensor<T, Device> distances = dropout(distances_within(x.size(1)), options.dropout_positions, training);
    for (const auto& layer : layers) {
      const Padded<T, Device> next = layer(x, distances);
      // LayerDrop is drawn on the device, so that the host need not wait for it. A dropped layer is still computed.
      // One that scales its input is never dropped, since that input would not fit in half.
      const bool may_drop = training && options.layerdrop > 0 && layer.input_scale == 1;
      x = may_drop ? where(rand<float, Device>({}) < options.layerdrop, x, next) : next;
    }
    return ctc_head ? detail::Pointwise<T, Device>{*ctc_head}(x) : (*encoder_projector)(x);
  }

 private:
  /// Their projection has no bias, so attention's scale can be applied here, once for all layers.
  [[nodiscard]] Tensor<T, Device> distances_within(std::int64_t time) const {
    const double depth = static_cast<double>(options.hidden_size) / static_cast<double>(options.num_attention_heads);
    return sinusoidal_positions<T, Device>(std::max<std::int64_t>(2 * time - 1, 0), options.hidden_size,
                                           {.offset = time - 1, .step = -1}) /
           std::sqrt(depth);
  }
};

}  // namespace tensorlab::speech
