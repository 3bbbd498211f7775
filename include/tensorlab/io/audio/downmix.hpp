// Mixes channels into one, without letting a channel of inverted polarity cancel another.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "tensorlab/io/audio/decoder.hpp"

namespace tensorlab::detail {

/// Gives the mean of the channels, with the sign of those reversed that oppose an earlier one. The signs of each block
/// of half a second follow from that block and its two neighbours alone. So silence and joins mislead nothing, and a
/// part of a recording is mixed like the whole if the mixer starts at `start_for` it.
class Downmixer {
 public:
  explicit Downmixer(AudioFormat format)
      : channels_(format.channels), block_(std::clamp(format.sample_rate / 2, 1, (1 << 21) / format.channels)) {}

  [[nodiscard]] std::int64_t start_for(std::int64_t frame) const {
    return std::max<std::int64_t>(0, frame / block_ - 1) * block_;
  }

  /// Takes interleaved frames, and appends what is ready to `out`. After the last piece, that is all that is left.
  void push(std::span<const float> piece, bool is_last, std::vector<float>& out) {
    for (std::int64_t left = std::ssize(piece) / channels_; left > 0;) {
      next_.samples.resize(block_ * channels_);
      const std::int64_t count = std::min(left, block_ - next_.frames);
      for (int channel = 0; channel < channels_; ++channel) {
        float* const to = next_.samples.data() + channel * block_ + next_.frames;
        for (std::int64_t i = 0; i < count; ++i) to[i] = piece[i * channels_ + channel];
      }
      piece = piece.subspan(count * channels_);
      left -= count;
      next_.frames += count;
      if (next_.frames == block_) advance(out);
    }
    if (!is_last) return;
    advance(out);
    advance(out);
  }

 private:
  /// A channel is compared with this many before it, so that the time is linear in their number.
  static constexpr int reach = 15;

  struct Block {
    std::vector<float> samples;  ///< [channels, block_]
    std::int64_t frames = 0;
    std::vector<double> covariances;  ///< [channels, 1 + reach]: with itself, with the channel before it, and so on.
  };

  static double dot(const float* a, const float* b, std::int64_t count) {
    std::array<double, 8> lanes{};
    std::int64_t i = 0;
    for (; i + 8 <= count; i += 8) {
      for (int lane = 0; lane < 8; ++lane) lanes[lane] += static_cast<double>(a[i + lane]) * b[i + lane];
    }
    for (; i < count; ++i) lanes[0] += static_cast<double>(a[i]) * b[i];
    return std::accumulate(lanes.begin(), lanes.end(), 0.0);
  }

  void measure(Block& block) const {
    block.covariances.assign(channels_ * (1 + reach), 0);
    std::vector<double> sums(channels_);
    for (int channel = 0; channel < channels_ && block.frames > 0; ++channel) {
      const float* const samples = block.samples.data() + channel * block_;
      sums[channel] = std::reduce(samples, samples + block.frames, 0.0);
      for (int back = 0; back <= std::min(channel, reach); ++back) {
        // A little of the power is added, so that what rounding leaves of a constant offset does not count.
        const double product = dot(samples, samples - back * block_, block.frames) * (back == 0 ? 1 + 1e-9 : 1);
        const double offsets = sums[channel] * sums[channel - back] / static_cast<double>(block.frames);
        block.covariances[channel * (1 + reach) + back] = product - offsets;
      }
    }
  }

  [[nodiscard]] double covariance(int channel, int back) const {
    const std::size_t at = channel * (1 + reach) + back;
    return (previous_.empty() ? 0 : previous_[at]) + current_.covariances[at] + next_.covariances[at];
  }

  /// Mixes the current block, now that the next is known.
  void advance(std::vector<float>& out) {
    measure(next_);
    out.resize(out.size() + current_.frames);
    float* const mixed = out.data() + (out.size() - current_.frames);
    std::vector<float> weights(channels_, 1 / static_cast<float>(channels_));
    for (int channel = 0; channel < channels_ && current_.frames > 0; ++channel) {
      // The similarity is 1 for a copy, -1 for an inverted copy, and near 0 for another speaker or a faint echo. At
      // -0.5, the sum of two channels has a third of the power of their difference.
      double strongest = 0.5;
      for (int back = 1; back <= std::min(channel, reach); ++back) {
        const double power = covariance(channel, 0) + covariance(channel - back, 0);
        const double similarity = power > 0 ? 2 * covariance(channel, back) / power : 0;
        if (!(std::abs(similarity) > strongest)) continue;
        strongest = std::abs(similarity);
        weights[channel] = similarity > 0 ? weights[channel - back] : -weights[channel - back];
      }
      const float* const samples = current_.samples.data() + channel * block_;
      const float weight = weights[channel];
      for (std::int64_t i = 0; i < current_.frames; ++i) mixed[i] += weight * samples[i];
    }
    previous_ = current_.covariances;
    std::swap(current_, next_);
    next_.frames = 0;
  }

  int channels_;
  std::int64_t block_;
  std::vector<double> previous_;
  Block current_;
  Block next_;
};

}  // namespace tensorlab::detail
