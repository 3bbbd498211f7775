// Finds long digital silence. Models normalise over their whole input, so it would change the words around it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <span>
#include <vector>

namespace tensorlab::detail {

/// A part of a recording without long silence.
struct SoundSegment {
  std::int64_t start = 0;  ///< Of `samples`, in the recording.
  std::vector<float> samples;
};

/// Takes a recording piece by piece, and leaves out each stretch of over a second that is constant, or is only the
/// steady noise of dither or of an idle telephone codec.
class SilenceSplitter {
 public:
  /// Never empty. Only the last one still grows, and it has no samples during a silence.
  std::deque<SoundSegment> segments{1};

  explicit SilenceSplitter(int sample_rate = blocks) : block_(std::max(sample_rate / blocks, 1)) {}

  /// So many samples at the end of the last segment may still turn out to be silence.
  [[nodiscard]] std::int64_t lookahead() const { return (blocks + 2) * block_; }

  void push(std::span<const float> piece) {
    while (!piece.empty()) {
      SoundSegment& last = segments.back();
      if (is_in_silence_) {
        const auto silent = std::ranges::find_if(piece, [this](float x) { return !band_.holds(x); }) - piece.begin();
        last.start += silent;
        piece = piece.subspan(silent);
        is_in_silence_ = piece.empty();
        continue;
      }
      const std::int64_t taken = std::min(block_ - filled_, std::ssize(piece));
      last.samples.insert(last.samples.end(), piece.begin(), piece.begin() + taken);
      piece = piece.subspan(taken);
      filled_ = (filled_ + taken) % block_;
      if (filled_ == 0) end_block(last);
    }
  }

 private:
  static constexpr int blocks = 20;                  // in a second
  static constexpr float dither = 48.0F / 32768;     // of A-law, from peak to peak, once it is resampled
  static constexpr float rounding = 1.0F / 8388608;  // what decoders and resamplers leave of a constant

  struct Range {
    float low = 0, high = 0;
    [[nodiscard]] float width() const { return high - low; }
    [[nodiscard]] bool holds(float x) const { return x >= low && x <= high; }
  };

  void end_block(SoundSegment& last) {
    Range range{last.samples.back(), last.samples.back()};
    for (auto x = last.samples.end() - block_; x != last.samples.end() && range.width() <= dither; ++x) {
      range = {std::min(range.low, *x), std::max(range.high, *x)};
    }
    if (range.width() > dither) return quiet_.clear();
    quiet_.push_back(range);
    if (quiet_.size() > blocks) quiet_.pop_front();
    if (quiet_.size() < blocks) return;

    // Speech that was recorded very softly is as quiet as dither, but not as steady.
    float narrowest = dither;
    for (const Range& other : quiet_) {
      range = {std::min(range.low, other.low), std::max(range.high, other.high)};
      narrowest = std::min(narrowest, other.width());
    }
    if (range.width() > 2 * narrowest + rounding) return;

    const float slack = range.width() / 2 + rounding;
    band_ = {range.low - slack, range.high + slack};
    const std::int64_t size = std::ssize(last.samples),
                       earliest = std::max<std::int64_t>(size - (blocks + 1) * block_, 0);
    std::int64_t end = size - blocks * block_;
    while (end > earliest && band_.holds(last.samples[end - 1])) --end;
    last.samples.resize(end);
    const std::int64_t next = last.start + size;
    if (end == 0) segments.pop_back();
    segments.push_back({next, {}});
    quiet_.clear();
    is_in_silence_ = true;
  }

  std::int64_t block_;
  std::int64_t filled_ = 0;  // samples in the block that is not complete
  std::deque<Range> quiet_;  // of the latest blocks, if all of them are quiet
  Range band_;               // a sample outside it ends the silence
  bool is_in_silence_ = false;
};

/// A whole clip as training takes it, so that a model learns from what it will be given to recognise.
inline std::vector<float> without_long_silence(std::span<const float> samples, int sample_rate) {
  SilenceSplitter splitter(sample_rate);
  splitter.segments[0].samples.reserve(samples.size());
  splitter.push(samples);
  std::vector<float> sound = std::move(splitter.segments[0].samples);
  splitter.segments.pop_front();
  for (const SoundSegment& next : splitter.segments)
    sound.insert(sound.end(), next.samples.begin(), next.samples.end());
  return sound;
}

}  // namespace tensorlab::detail
