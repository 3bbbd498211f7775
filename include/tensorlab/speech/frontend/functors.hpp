// The elementwise functions of features and augmentation. Each is its own op, so that its kernel can be prebuilt.
#pragma once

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
struct KernelCalls<DrawnAmplitude, float> : Calls<MapCall<DrawnAmplitude, float, float>> {};
template <>
struct KernelCalls<NoiseScale, float> : Calls<MapCall<NoiseScale, float, float, float, float, float>> {};

}  // namespace tensorlab::detail
