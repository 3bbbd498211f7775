// From samples to the spectra of their frames.
#pragma once

#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "tensorlab/ops/elementwise.hpp"
#include "tensorlab/ops/stft/forward.hpp"
#include "tensorlab/speech/feature_options.hpp"
#include "tensorlab/speech/frontend/functors.hpp"

namespace tensorlab::detail {

/// With the scale of the samples in it. Kaldi's lies at the start of n_fft samples, so it is filled up with zeros.
template <class Device>
Tensor<float, Device> feature_window(const speech::FeatureOptions& options) {
  using enum speech::WindowKind;
  const bool is_kaldi = options.kind == speech::FeatureKind::kaldi;
  const bool is_asrt = options.kind == speech::FeatureKind::spectrogram;
  const speech::WindowKind kind = options.window.value_or(is_kaldi ? povey : is_asrt ? hamming : hann);
  const std::int64_t length = options.win_length;
  std::vector<float> taps =
      (kind == hamming ? hamming_window(length, false) : hann_window(length, kind == hann)).to_vector();
  for (float& tap : taps) {
    if (kind == povey) tap = std::pow(tap, 0.85F);
    if (is_kaldi || is_asrt) tap *= static_cast<float>(options.sample_scale);
  }
  if (is_kaldi) taps.resize(options.n_fft);
  return tensor<float, Device>(taps);
}

/// The first sample stays as it is.
template <class Device>
Padded<float, Device> preemphasized(const Padded<float, Device>& samples, double factor) {
  if (factor == 0 || samples.size(1) < 2) return samples;
  const auto previous = zeros<float, Device>(samples.shape());
  previous.slice(1, 1).copy_(values_of(samples).slice(1, 0, -1));
  return samples - previous * factor;
}

/// `options.output_frames` of each row.
template <class Device>
Lengths<Device> frame_counts(const Padded<float, Device>& samples, const speech::FeatureOptions& options) {
  return mapped_lengths(lengths_of(samples), Window{options.first_frame_samples(), options.hop_length});
}

template <class Device>
Padded<float, Device> kaldi_spectra(const Padded<float, Device>& samples, const Tensor<float, Device>& window,
                                    const speech::FeatureOptions& options, float power) {
  if (needs_gradient(samples)) fail("Features: it has no gradient, but the samples need one; detach() them");
  const std::int64_t batch = samples.size(0), frames = options.output_frames(samples.size(1)), size = options.n_fft;
  const auto signal = packed(values_of(samples));
  const auto lengths = lengths_of(samples), counts = frame_counts(samples, options);
  const auto joined = allocate<float, Device>({batch, frames * size});
  launch<KaldiFrame, float, Device>(
      batch * frames, KaldiFrame{.out = joined.data(),
                                 .samples = signal.data(),
                                 .signal = {.batch = batch, .time = samples.size(1), .lengths = lengths.data()},
                                 .frames = {.batch = batch, .time = frames, .lengths = counts.data()},
                                 .size = size,
                                 .taps = options.win_length,
                                 .hop = options.hop_length,
                                 .first = options.snip_edges ? 0 : options.hop_length / 2 - options.win_length / 2,
                                 .preemphasis = static_cast<float>(options.preemphasis)});
  // A frame of padding is all zeros, and so is its spectrum.
  const auto spectra = fixed_spectrogram("Features", Padded(joined), window, {size, size, false}, power);
  return {AlreadyMasked{}, values_of(spectra), counts};
}

/// [batch, samples] -> [batch, frames, n_fft / 2 + 1]: the magnitudes to that power. `window` is `feature_window`'s.
template <class Device>
Padded<float, Device> frame_spectra(const Padded<float, Device>& samples, const Tensor<float, Device>& window,
                                    const speech::FeatureOptions& options, float power) {
  if (options.kind == speech::FeatureKind::kaldi) return kaldi_spectra(samples, window, options, power);
  const speech::FramePadding padding = options.chosen_padding();
  const StftOptions framing{.n_fft = options.n_fft,
                            .hop_length = options.hop_length,
                            .center = padding != speech::FramePadding::none,
                            .pad_mode = padding == speech::FramePadding::zeros ? PadMode::constant : PadMode::reflect};
  auto spectra = fixed_spectrogram("Features", preemphasized(samples, options.preemphasis), window, framing, power);
  if (!options.drop_last_frame) return spectra;
  return {values_of(spectra).slice(1, 0, options.output_frames(samples.size(1))), frame_counts(samples, options)};
}

}  // namespace tensorlab::detail
