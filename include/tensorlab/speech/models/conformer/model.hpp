// The Conformer (Gulati et al., 2020).
#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "tensorlab/speech/models/common.hpp"
#include "tensorlab/speech/models/conformer/layers.hpp"
#include "tensorlab/speech/models/conformer/options.hpp"

namespace tensorlab::speech {

/// Features [batch, frames, bins] -> logits [batch, output_frames(frames), classes]. Strided convolutions are followed
/// by blocks of self-attention and a depthwise convolution between two feed-forward modules.
///
/// In a causal model, the first n * chunk outputs depend only on the first n * chunk * subsampling input frames.
template <class T = float, class Device = Cpu>
struct Conformer {
  ConformerOptions options;
  detail::conformer::Subsampling<T, Device> subsampling;
  nn::Dropout dropout;
  std::vector<detail::conformer::Block<T, Device>> layers;
  nn::Linear<T, Device> output;
  TENSORLAB_MEMBERS(subsampling, dropout, layers, output)

  explicit Conformer(const ConformerOptions& given = {})
      : options(detail::checked(given)),
        subsampling(given),
        dropout{given.dropout},
        output(given.hidden, given.classes) {
    for (std::int64_t i = 0; i < given.layers; ++i) layers.emplace_back(given);
  }

  [[nodiscard]] std::int64_t output_frames(std::int64_t frames) const { return options.output_frames(frames); }

  Padded<T, Device> operator()(const Padded<T, Device>& features) const {
    return output(through(layers, embed(features)));
  }

  /// The logits, and those that `output` gives halfway up the blocks. A loss on the latter is intermediate CTC (Lee and
  /// Watanabe, 2021).
  [[nodiscard]] std::pair<Padded<T, Device>, Padded<T, Device>> with_intermediate(
      const Padded<T, Device>& features) const {
    const std::size_t lower = (layers.size() + 1) / 2;
    const Padded<T, Device> middle = through(std::span(layers).first(lower), embed(features));
    return {output(through(std::span(layers).subspan(lower), middle)), output(middle)};
  }

 private:
  [[nodiscard]] Padded<T, Device> embed(const Padded<T, Device>& features) const {
    detail::check_features("Conformer", features.shape(), options.bins);
    return dropout(subsampling(features));
  }

  static Padded<T, Device> through(std::span<const detail::conformer::Block<T, Device>> blocks, Padded<T, Device> x) {
    for (const auto& block : blocks) x = block(x);
    return x;
  }
};

}  // namespace tensorlab::speech
