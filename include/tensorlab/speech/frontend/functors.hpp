// The functions of features and augmentation. Each is its own op, so that its kernel can be prebuilt.
#pragma once

#include <cstdint>

#include "tensorlab/backend/portable.hpp"
#include "tensorlab/base/math.hpp"

namespace tensorlab::detail {

struct ScaledLog {
  static constexpr auto numbers = Numbers::precise;
  static constexpr bool scalars_only = true;
  float offset, least, scale;
  TENSORLAB_HOST_DEVICE float operator()(float x) const { return scale * math::log(math::larger(least, x + offset)); }
};

struct WithinRangeOfPeak {
  static constexpr auto numbers = Numbers::precise;
  static constexpr bool scalars_only = true;
  float range;
  TENSORLAB_HOST_DEVICE float operator()(float x, float peak) const { return math::larger(peak - range, x); }
};

/// Cuts one frame out of a batch of samples as Kaldi does, removes its mean, pre-emphasises it, and fills it up to
/// `size` with zeros.
struct KaldiFrame {
  static constexpr auto numbers = Numbers::precise;
  float* out;            ///< [batch, frames.time, size]
  const float* samples;  ///< [batch, signal.time]
  Frames signal, frames;
  std::int64_t size, taps, hop;
  std::int64_t first;  ///< Where frame 0 starts, which may be before the recording.
  float preemphasis;

  TENSORLAB_HOST_DEVICE void operator()(std::int64_t i, Fault& /*fault*/) const {
    const std::int64_t b = i / frames.time, t = i % frames.time;
    const std::int64_t filled = t < frames.length(b) ? taps : 0;
    float* const frame = out + i * size;
    for (std::int64_t n = filled; n < size; ++n) frame[n] = 0;
    if (filled == 0) return;

    const float* const row = samples + b * signal.time;
    const std::int64_t start = first + t * hop, length = signal.length(b);
    // Counted from the first sample, a large offset costs the mean no precision.
    const float origin = row[mirrored(start, length)];
    const auto sample = [=](std::int64_t n) { return row[mirrored(start + n, length)] - origin; };
    float total = 0;
    for (std::int64_t n = 0; n < taps; ++n) total += sample(n);
    const float mean = total / static_cast<float>(taps), factor = preemphasis;
    float previous = -mean;
    for (std::int64_t n = 0; n < taps; ++n) {
      const float centred = sample(n) - mean;
      frame[n] = centred - factor * previous;
      previous = centred;
    }
  }

  /// The ends repeat, unlike in PadMode::reflect: 2 1 0 | 0 1 2 | 2 1 0.
  TENSORLAB_HOST_DEVICE static std::int64_t mirrored(std::int64_t position, std::int64_t length) {
    if (position >= 0 && position < length) return position;
    const std::int64_t phase = (position < 0 ? -1 - position : position) % (2 * length);
    return math::smaller(phase, 2 * length - 1 - phase);
  }
};

/// The amplitude ratio of the decibels that a uniform draw picks.
struct DrawnAmplitude {
  static constexpr auto numbers = Numbers::precise;
  static constexpr bool scalars_only = true;
  float lowest, highest;
  TENSORLAB_HOST_DEVICE float operator()(float draw) const {
    constexpr float nepers_in_decibel = 0.115129255F;
    return math::exp((lowest + draw * (highest - lowest)) * nepers_in_decibel);
  }
};

struct NoiseScale {
  static constexpr auto numbers = Numbers::precise;
  static constexpr bool scalars_only = true;
  DrawnAmplitude ratio;
  float share;
  TENSORLAB_HOST_DEVICE float operator()(float signal, float noise, float for_ratio, float for_share) const {
    return noise > 0 && for_share < share ? math::sqrt(signal / noise) / ratio(for_ratio) : 0;
  }
};

template <>
struct KernelCalls<ScaledLog, float> : Calls<MapCall<ScaledLog, float, float>> {};
template <>
struct KernelCalls<WithinRangeOfPeak, float> : Calls<MapCall<WithinRangeOfPeak, float, float, float>> {};
template <>
struct KernelCalls<KaldiFrame, float> : Calls<IndexCall<KaldiFrame>> {};
template <>
struct KernelCalls<DrawnAmplitude, float> : Calls<MapCall<DrawnAmplitude, float, float>> {};
template <>
struct KernelCalls<NoiseScale, float> : Calls<MapCall<NoiseScale, float, float, float, float, float>> {};

}  // namespace tensorlab::detail
