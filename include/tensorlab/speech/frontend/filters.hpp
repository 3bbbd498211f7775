// The matrices that turn a spectrum into mel features and MFCCs.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "tensorlab/core/tensor.hpp"
#include "tensorlab/speech/feature_options.hpp"

namespace tensorlab::detail {

// Slaney's mels are linear up to the knee, and then grow by 27 for each factor of 6.4.
inline constexpr double slaney_knee_hertz = 1000, slaney_knee_mels = 15;

/// But for a constant factor, which moves no filter.
inline double hertz_to_mels(double hertz, speech::MelScale scale) {
  if (scale != speech::MelScale::slaney) return std::log1p(hertz / 700);
  const double ratio = hertz / slaney_knee_hertz;
  return ratio < 1 ? ratio * slaney_knee_mels : slaney_knee_mels + 27 * std::log(ratio) / std::log(6.4);
}

inline double mels_to_hertz(double mels, speech::MelScale scale) {
  if (scale != speech::MelScale::slaney) return 700 * std::expm1(mels);
  return slaney_knee_hertz *
         (mels < slaney_knee_mels ? mels / slaney_knee_mels : std::pow(6.4, (mels - slaney_knee_mels) / 27));
}

}  // namespace tensorlab::detail

namespace tensorlab::speech {

/// Each field means what it does in `FeatureOptions`.
struct MelOptions {
  MelScale mel_scale = MelScale::htk;
  bool mel_norm = false;
  double f_min = 0;
  double f_max = 0;
};

/// [bins, frequencies]: triangles, as torchaudio's melscale_fbanks. By default they lie on HTK's mel scale from 0 Hz to
/// half the rate.
template <class Device = Cpu>
Tensor<float, Device> mel_filters(int bins, int n_fft, int sample_rate, const MelOptions& options = {}) {
  detail::check_mel_range("mel_filters", options.f_min, options.f_max, sample_rate);
  const MelScale scale = options.mel_scale;
  const double bottom = detail::hertz_to_mels(options.f_min, scale);
  const double top = detail::hertz_to_mels(detail::highest_frequency(options.f_max, sample_rate), scale);
  const auto edge = [&](int index) {
    return detail::mels_to_hertz(bottom + (top - bottom) * index / (bins + 1), scale);
  };
  // On this axis the sides are straight.
  const auto place = [&](double hertz) {
    return scale == MelScale::kaldi ? detail::hertz_to_mels(hertz, scale) : hertz;
  };
  std::vector<float> heights;
  for (int bin = 0; bin < bins; ++bin) {
    const double low = place(edge(bin)), centre = place(edge(bin + 1)), high = place(edge(bin + 2));
    const double peak = options.mel_norm ? 2 / (edge(bin + 2) - edge(bin)) : 1;
    for (int k = 0; k <= n_fft / 2; ++k) {
      const double at = place(static_cast<double>(k) * sample_rate / n_fft);
      const double height = std::min((at - low) / (centre - low), (high - at) / (high - centre));
      heights.push_back(static_cast<float>(peak * std::max(height, 0.0)));
    }
  }
  return tensor<float, Device>(heights).reshape({bins, n_fft / 2 + 1});
}

/// [outputs, inputs]: the first rows of the orthonormal DCT-II.
template <class Device = Cpu>
Tensor<float, Device> dct_matrix(int outputs, int inputs) {
  std::vector<float> weights;
  for (int k = 0; k < outputs; ++k) {
    const double scale = std::sqrt((k == 0 ? 1.0 : 2.0) / inputs);
    for (int n = 0; n < inputs; ++n) {
      weights.push_back(static_cast<float>(scale * std::cos(std::numbers::pi * (n + 0.5) * k / inputs)));
    }
  }
  return tensor<float, Device>(weights).reshape({outputs, inputs});
}

}  // namespace tensorlab::speech
