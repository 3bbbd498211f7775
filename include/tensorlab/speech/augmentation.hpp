// Random changes to batches of samples and features, on any device. They draw from that device's generator.
#pragma once

#include <cstdint>

#include "tensorlab/nn/module.hpp"
#include "tensorlab/ops/compare.hpp"
#include "tensorlab/ops/map.hpp"
#include "tensorlab/ops/random_spans.hpp"
#include "tensorlab/speech/frontend/functors.hpp"

namespace tensorlab::speech {

/// Makes each row of [batch, samples] louder or softer by up to `max_db`. Nothing is clipped.
template <class Device>
Padded<float, Device> random_gain(const Padded<float, Device>& samples, float max_db) {
  return samples * map(detail::DrawnAmplitude{-max_db, max_db}, rand<float, Device>({samples.size(0), 1}));
}

struct NoiseOptions {
  float min_snr_db = 5;
  float max_snr_db = 20;
  float share = 1;  ///< Of the rows that get noise.
};

/// Adds `noise`, which has the lengths of `samples` [batch, samples], at a signal-to-noise ratio drawn for each row.
/// For white noise, pass `randn_like(samples)`.
template <class Device>
Padded<float, Device> add_noise(const Padded<float, Device>& samples, const Padded<float, Device>& noise,
                                const NoiseOptions& options = {}) {
  const auto energy = [](const Padded<float, Device>& x) { return sum(x * x, over_time); };
  const auto draws = rand<float, Device>({2, samples.size(0)});
  const auto scale = map(detail::NoiseScale{{options.min_snr_db, options.max_snr_db}, options.share}, energy(samples),
                         energy(noise), draws.select(0, 0), draws.select(0, 1));
  return samples + noise * scale.unsqueeze(1);
}

/// The masks of SpecAugment (Park et al., 2019): in training mode, zeros in random bands and times of features
/// [batch, frames, bins]. By default two bands of up to 15% of the bins, and two times of up to 5% of the frames.
struct SpecAugment {
  RandomSpansOptions bands{.count = 2, .max_width = 27, .max_share = 0.15};
  RandomSpansOptions times{.count = 2, .rate = 0.005, .max_width = 40, .max_share = 0.05};
  bool training = true;
  detail::ModeMarker mode_marker{};  ///< Internal.
  detail::GraphWatch graph_watch{};  ///< Internal.
  TENSORLAB_MEMBERS()

  template <Operand X>
  Like<X> operator()(const X& features) const {
    graph_watch.read(*this);
    if (!training) return features;
    const auto in_bands = random_spans(features, 2, bands);
    const auto in_times = random_spans(features, 1, times);
    return masked_fill(masked_fill(features, in_bands, 0), in_times, 0);
  }
};

}  // namespace tensorlab::speech
