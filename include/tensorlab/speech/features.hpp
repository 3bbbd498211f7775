// From batches of samples to batches of features, on any device. No gradient passes through them.
#pragma once

#include <cstdint>
#include <numbers>
#include <span>

#include "tensorlab/ops/group_norm.hpp"
#include "tensorlab/ops/linear.hpp"
#include "tensorlab/ops/map.hpp"
#include "tensorlab/ops/stft/forward.hpp"
#include "tensorlab/speech/feature_options.hpp"
#include "tensorlab/speech/frontend/filters.hpp"
#include "tensorlab/speech/frontend/functors.hpp"

namespace tensorlab::speech {

/// (x - mean) / sqrt(variance + 1e-7) for features [batch, frames, bins]. What is constant, as silence, becomes zeros.
template <class Device>
Padded<float, Device> normalize(const Padded<float, Device>& x, Normalization kind) {
  if (x.dim() != 3) detail::fail<ShapeError>("normalize: features must be [batch, frames, bins], not ", x.shape());
  if (kind == Normalization::none || x.shape().numel() == 0) return x;
  const std::int64_t groups = kind == Normalization::per_bin ? x.size(2) : 1;
  // The mean of a constant is off by a rounding, which the division would blow up. Its first value is not.
  return group_norm(x - x.detach().values().slice(1, 0, 1).slice(2, 0, groups), groups, {}, {}, 1e-7);
}

/// Turns samples into features. Many threads may share one.
template <class Device = Cpu>
class Features {
 public:
  explicit Features(const FeatureOptions& options = {}) : options_(options) {
    detail::check_options(options);
    if (options.kind == FeatureKind::spectrogram) {
      constexpr float sixteen_bits = 32768;
      window_ = hamming_window<float, Device>(options.win_length, false) * sixteen_bits;
    } else if (options.kind != FeatureKind::waveform) {
      const bool is_mfcc = options.kind == FeatureKind::mfcc;
      window_ = hann_window<float, Device>(options.win_length);
      filters_ = mel_filters<Device>(is_mfcc ? options.n_mels : options.bins, options.n_fft, options.sample_rate);
      if (is_mfcc) dct_ = dct_matrix<Device>(options.bins, options.n_mels);
    }
  }

  [[nodiscard]] const FeatureOptions& options() const { return options_; }

  /// [batch, samples] at `options().sample_rate` -> [batch, frames, bins]
  Padded<float, Device> operator()(const Padded<float, Device>& samples) const {
    if (samples.dim() != 2) detail::fail<ShapeError>("Features: samples must be [batch, time], not ", samples.shape());
    return normalize(compute(samples), options_.normalization);
  }

  /// One recording -> [frames, bins]
  Tensor<float, Device> operator()(std::span<const float> samples) const {
    return (*this)(Padded(tensor<float, Device>(samples).unsqueeze(0))).values().select(0, 0);
  }

 private:
  [[nodiscard]] Padded<float, Device> magnitudes_of(const Padded<float, Device>& samples, bool center,
                                                    float power) const {
    return detail::fixed_spectrogram("Features", samples, window_, {options_.n_fft, options_.hop_length, center},
                                     power);
  }

  [[nodiscard]] Padded<float, Device> compute(const Padded<float, Device>& samples) const {
    if (options_.kind == FeatureKind::waveform) return samples.unsqueeze(2);
    if (options_.kind == FeatureKind::spectrogram) {
      const auto magnitudes = magnitudes_of(samples, false, 1);
      return map(detail::ScaledLog{1, 1, 1}, magnitudes.slice(2, 0, options_.bins));
    }
    constexpr auto to_decibels = static_cast<float>(10 / std::numbers::ln10);
    auto x = linear(magnitudes_of(samples, true, 2), filters_);
    x = map(options_.decibels ? detail::ScaledLog{0, 1e-10F, to_decibels} : detail::ScaledLog{1e-6F, 0, 1}, x);
    if (options_.decibels && x.size(1) > 0) {
      x = map(detail::WithinRangeOfPeak{80}, x, amax(amax(x, over_time), 1).reshape({x.size(0), 1, 1}));
    }
    return dct_.defined() ? linear(x, dct_) : x;
  }

  FeatureOptions options_;
  Tensor<float, Device> window_;
  Tensor<float, Device> filters_;
  Tensor<float, Device> dct_;
};

}  // namespace tensorlab::speech
