// The matrices that turn a spectrum into mel features and MFCCs.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "tensorlab/core/tensor.hpp"

namespace tensorlab::speech {

/// [bins, frequencies]: triangles on HTK's mel scale from 0 Hz to half the rate, as torchaudio's melscale_fbanks.
template <class Device = Cpu>
Tensor<float, Device> mel_filters(int bins, int n_fft, int sample_rate) {
  const double top = std::log1p(sample_rate / 2.0 / 700);
  const auto edge = [&](int index) { return 700 * std::expm1(top * index / (bins + 1)); };
  std::vector<float> heights;
  for (int bin = 0; bin < bins; ++bin) {
    const double low = edge(bin), centre = edge(bin + 1), high = edge(bin + 2);
    for (int k = 0; k <= n_fft / 2; ++k) {
      const double hertz = static_cast<double>(k) * sample_rate / n_fft;
      const double height = std::min((hertz - low) / (centre - low), (high - hertz) / (high - centre));
      heights.push_back(static_cast<float>(std::max(height, 0.0)));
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
