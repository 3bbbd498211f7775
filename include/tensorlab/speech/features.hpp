// Log-mel features, computed on the host.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <span>

#include "tensorlab/io/audio.hpp"
#include "tensorlab/ops/matmul.hpp"

namespace tensorlab {
namespace detail {

/// To mean 0 and standard deviation 1. Values that hardly vary, as those of silence, become zeros.
inline void standardize(std::span<float> values) {
  constexpr double least_deviation = 1e-5;
  const auto count = static_cast<double>(values.size());
  double sum = 0;
  for (const float value : values) sum += value;
  const double mean = sum / std::max(count, 1.0);
  double squares = 0;
  for (const float value : values) squares += (value - mean) * (value - mean);
  const double deviation = std::sqrt(squares / std::max(count - 1, 1.0));
  const double scale = deviation < least_deviation ? 0 : 1 / deviation;
  for (float& value : values) value = static_cast<float>((value - mean) * scale);
}

/// The sample at any index, with the signal mirrored at both ends.
inline float reflected(std::span<const float> samples, std::int64_t index) {
  const std::int64_t period = std::max<std::int64_t>(2 * (std::ssize(samples) - 1), 1);
  const std::int64_t phase = std::abs(index) % period;
  return samples[std::min(phase, period - phase)];
}

}  // namespace detail

namespace speech {

/// Lengths count samples.
struct LogMelOptions {
  int sample_rate = 16000;
  int bins = 40;
  int window_length = sample_rate / 40;  ///< 25 ms.
  int hop_length = sample_rate / 100;    ///< 10 ms.
  int fft_size = static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::max(window_length, 1))));

  friend bool operator==(const LogMelOptions&, const LogMelOptions&) = default;
};

}  // namespace speech

namespace detail {

inline void check_options(const speech::LogMelOptions& options) {
  const auto check = [](const char* name, int value, int lowest, int highest) {
    if (value < lowest || value > highest) fail("LogMel: ", name, " is ", value, ", outside ", lowest, " to ", highest);
  };
  check("sample_rate", options.sample_rate, lowest_sample_rate, 192'000);
  check("bins", options.bins, 1, 1024);
  check("fft_size", options.fft_size, 2, 8192);
  check("window_length", options.window_length, 2, options.fft_size);
  check("hop_length", options.hop_length, 1, options.sample_rate);
}

}  // namespace detail

namespace speech {

/// The power of torch.stft (centred, reflected, periodic Hann window) through triangular filters on the HTK mel
/// scale, then log(x + 1e-6), then standardised over the whole utterance. Many threads may share one.
class LogMel {
 public:
  explicit LogMel(const LogMelOptions& options = {}) : options_(options) {
    detail::check_options(options);
    make_bases();
    make_filters();
  }

  [[nodiscard]] const LogMelOptions& options() const { return options_; }

  [[nodiscard]] std::int64_t output_frames(std::int64_t samples) const {
    return samples == 0 ? 0 : 1 + samples / options_.hop_length;
  }

  /// Samples at `options().sample_rate` -> [frames, bins].
  Tensor<float> operator()(std::span<const float> samples) const {
    constexpr std::int64_t block_frames = 192;  // keeps the spectra in cache, and bounded for long recordings
    constexpr float power_floor = 1e-6F;
    const std::int64_t frames = output_frames(std::ssize(samples));
    auto features = empty({frames, options_.bins});
    float* next = features.data();
    for (std::int64_t first = 0; first < frames; first += block_frames) {
      const auto mel = matmul(power(samples, first, std::min(block_frames, frames - first)), filters_);
      for (const float energy : std::span(mel.data(), mel.numel())) {
        if (!std::isfinite(energy)) detail::fail("LogMel: the samples are not finite, or far outside [-1, 1]");
        *next++ = std::log(energy + power_floor);
      }
    }
    detail::standardize({features.data(), next});
    return features;
  }

 private:
  [[nodiscard]] int frequencies() const { return options_.fft_size / 2 + 1; }

  // Samples n and window_length - n have the same weight, so their sum meets only cosines and their difference only
  // sines. That halves the transform. Row i is for n = i + 1, since sample 0 has no weight.
  void make_bases() {
    const int length = options_.window_length;
    cosines_ = empty({length / 2, frequencies()});
    sines_ = empty(cosines_.shape());
    for (int n = 1; n <= length / 2; ++n) {
      const double weight = (0.5 - 0.5 * std::cos(2 * std::numbers::pi * n / length)) * (2 * n == length ? 0.5 : 1);
      for (int k = 0; k < frequencies(); ++k) {
        const double angle = 2 * std::numbers::pi * k * (0.5 * length - n) / options_.fft_size;
        cosines_.data()[(n - 1) * frequencies() + k] = static_cast<float>(weight * std::cos(angle));
        sines_.data()[(n - 1) * frequencies() + k] = static_cast<float>(weight * std::sin(angle));
      }
    }
  }

  void make_filters() {
    const double top = std::log1p(options_.sample_rate / 2.0 / 700);
    const auto edge = [&, this](int index) { return 700 * std::expm1(top * index / (options_.bins + 1)); };
    filters_ = empty({frequencies(), options_.bins});
    for (int bin = 0; bin < options_.bins; ++bin) {
      const double low = edge(bin), centre = edge(bin + 1), high = edge(bin + 2);
      for (int k = 0; k < frequencies(); ++k) {
        const double hertz = static_cast<double>(k) * options_.sample_rate / options_.fft_size;
        const double height = std::min((hertz - low) / (centre - low), (high - hertz) / (high - centre));
        filters_.data()[k * options_.bins + bin] = static_cast<float>(std::max(height, 0.0));
      }
    }
  }

  /// [count, frequencies] for the frames from `first` on.
  [[nodiscard]] Tensor<float> power(std::span<const float> samples, std::int64_t first, std::int64_t count) const {
    const int length = options_.window_length;
    const int pairs = length / 2;
    const int lead = options_.fft_size / 2 - (options_.fft_size - length) / 2;
    const auto sums = empty({count, pairs});
    const auto differences = empty({count, pairs});
    const auto mirrored = detail::cpu::scratch<float>(length);
    for (std::int64_t t = 0; t < count; ++t) {
      const std::int64_t start = (first + t) * options_.hop_length - lead;
      const bool inside = start >= 0 && start + length <= std::ssize(samples);
      for (int n = 0; !inside && n < length; ++n) mirrored.data()[n] = detail::reflected(samples, start + n);
      const float* const frame = inside ? samples.data() + start : mirrored.data();
      float* const sum = sums.data() + t * pairs;
      float* const difference = differences.data() + t * pairs;
      TENSORLAB_SIMD_LOOP
      for (int i = 0; i < pairs; ++i) {
        sum[i] = frame[i + 1] + frame[length - 1 - i];
        difference[i] = frame[i + 1] - frame[length - 1 - i];
      }
    }
    const auto real = matmul(sums, cosines_);
    const auto imaginary = matmul(differences, sines_);
    return real * real + imaginary * imaginary;
  }

  LogMelOptions options_;
  Tensor<float> cosines_;  // [window_length / 2, frequencies], with the window folded in
  Tensor<float> sines_;
  Tensor<float> filters_;  // [frequencies, bins]
};

}  // namespace speech
}  // namespace tensorlab
