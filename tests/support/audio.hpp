// What the tests of audio files share.
#pragma once

#include <cmath>
#include <numbers>
#include <random>
#include <tensorlab/io/audio.hpp>
#include <vector>

#include "support/files.hpp"

namespace test {

#ifdef TENSORLAB_WITH_FFMPEG
inline constexpr bool has_ffmpeg = true;
#else
inline constexpr bool has_ffmpeg = false;
#endif

inline std::vector<float> audio_tone(double hertz, int rate, int count) {
  std::vector<float> samples(count);
  for (int i = 0; i < count; ++i) samples[i] = 0.5 * std::sin(2 * std::numbers::pi * hertz * i / rate);
  return samples;
}

inline void write_sound(const std::filesystem::path& path, const std::vector<float>& samples, int format,
                        int channels = 1, int rate = 8000) {
  SF_INFO info{.frames = 0, .samplerate = rate, .channels = channels, .format = format, .sections = 0, .seekable = 0};
  SNDFILE* file = sf_open(path.c_str(), SFM_WRITE, &info);
  REQUIRE(file != nullptr);
  sf_write_float(file, samples.data(), std::ssize(samples));
  sf_close(file);
}

inline constexpr int float_wav = SF_FORMAT_WAV | SF_FORMAT_FLOAT;

/// Noise under a rising tone, so that no stretch is like another.
inline std::vector<float> audio_signal(int count, unsigned seed) {
  std::minstd_rand random(seed);
  std::vector<float> samples(count);
  for (int i = 0; i < count; ++i) {
    const double noise = static_cast<double>(random() % 2001) / 1000 - 1;
    samples[i] = 0.2 * std::sin((0.1 * seed + 2e-7 * i) * i) + 0.05 * noise;
  }
  return samples;
}

inline std::vector<float> interleave(const std::vector<std::vector<float>>& channels) {
  std::vector<float> samples;
  for (std::size_t i = 0; i < channels[0].size(); ++i) {
    for (const std::vector<float>& channel : channels) samples.push_back(channel[i]);
  }
  return samples;
}

inline std::vector<float> scaled(std::vector<float> samples, float gain) {
  for (float& sample : samples) sample *= gain;
  return samples;
}

/// The size of the difference, relative to that of `expected`. `actual` may be longer.
inline double relative_error(const std::vector<float>& actual, const std::vector<float>& expected) {
  REQUIRE(actual.size() >= expected.size());
  double error = 0, power = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    error += std::pow(actual[i] - expected[i], 2);
    power += std::pow(expected[i], 2);
  }
  return std::sqrt(error / power);
}

/// Segments at the start, in the middle and at the end, out of order, are bitwise equal to the whole.
inline void check_segments(const std::filesystem::path& path) {
  const tensorlab::io::Audio whole = tensorlab::io::read_audio(path);
  const std::int64_t length = std::ssize(whole.samples), rate = whole.sample_rate;
  for (const std::int64_t first : {length / 2 + 1, length - 7, std::int64_t{1}, length * 7 / 8, length * 2 / 5}) {
    const std::int64_t last = std::min(length, first + 2 * rate);
    const double begin = static_cast<double>(first) / rate, end = static_cast<double>(last) / rate;
    INFO("from sample ", first);
    const tensorlab::io::Audio part = tensorlab::io::read_audio(path, {.begin = begin, .end = end});
    CHECK(part.samples == std::vector(whole.samples.begin() + first, whole.samples.begin() + last));
    CHECK(!part.truncated);
  }
}

}  // namespace test
