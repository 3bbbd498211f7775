// Turns what a decoder gives into one channel of the part that was asked for.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "tensorlab/io/audio/decoder.hpp"
#include "tensorlab/io/audio/downmix.hpp"
#include "tensorlab/io/audio/resampler.hpp"

namespace tensorlab::detail {

/// Counts samples at the recording's rate. They are the same whichever sample it starts from.
class MonoStream {
 public:
  /// Without a channel, all are mixed.
  MonoStream(std::unique_ptr<AudioDecoder> decoder, std::optional<int> channel, std::int64_t first_sample)
      : decoder_(std::move(decoder)),
        format_(decoder_->format()),
        factor_(format_.sample_rate / decoder_->recorded_rate()),
        channel_(channel.value_or(0)),
        first_sample_(first_sample) {
    if (factor_ > 1) decimator_.emplace(format_.sample_rate, sample_rate());
    if (!channel && format_.channels > 1) mixer_.emplace(format_);
    first_mixed_ = decimator_ ? decimator_->start_for(first_sample * factor_) : first_sample;
    first_decoded_ = mixer_ ? mixer_->start_for(first_mixed_) : first_mixed_;
  }

  [[nodiscard]] int sample_rate() const { return format_.sample_rate / factor_; }
  [[nodiscard]] int channels() const { return format_.channels; }
  [[nodiscard]] bool truncated() const { return decoder_->truncated(); }

  /// Of the whole recording, if that can be had without decoding.
  [[nodiscard]] std::optional<std::int64_t> length() const {
    const std::optional<std::int64_t> frames = decoder_->frames();
    return frames ? std::optional(to_samples(*frames)) : std::nullopt;
  }

  /// Once all is read, the true length of the whole recording.
  [[nodiscard]] std::int64_t decoded_length() const { return to_samples(decoded_); }

  /// Replaces `samples` with the next ones, which may be none, and says whether there may be others after them.
  bool read(std::vector<float>& samples) {
    if (!std::exchange(has_started_, true)) {
      decoded_ = first_decoded_ > 0 ? decoder_->seek(first_decoded_) : 0;
      mixed_ = first_decoded_;
      given_ = first_mixed_ / factor_;
    }
    samples.clear();
    const bool is_last = !decoder_->read(samples);
    drop_before(first_decoded_, decoded_, format_.channels, samples);
    if (mixer_) {
      pass_through(*mixer_, is_last, samples);
    } else if (format_.channels > 1) {
      const std::size_t frames = samples.size() / format_.channels;
      for (std::size_t i = 0; i < frames; ++i) samples[i] = samples[i * format_.channels + channel_];
      samples.resize(frames);
    }
    drop_before(first_mixed_, mixed_, 1, samples);
    if (decimator_) pass_through(*decimator_, is_last, samples);
    drop_before(first_sample_, given_, 1, samples);
    return !is_last;
  }

 private:
  [[nodiscard]] std::int64_t to_samples(std::int64_t frames) const { return (frames + factor_ / 2) / factor_; }

  /// `samples` start at the frame `position`, which moves past them.
  static void drop_before(std::int64_t first, std::int64_t& position, int channels, std::vector<float>& samples) {
    const std::int64_t frames = std::ssize(samples) / channels;
    samples.erase(samples.begin(), samples.begin() + std::clamp<std::int64_t>(first - position, 0, frames) * channels);
    position += frames;
  }

  template <class Stage>
  void pass_through(Stage& stage, bool is_last, std::vector<float>& samples) {
    spare_.clear();
    stage.push(samples, is_last, spare_);
    samples.swap(spare_);
  }

  std::unique_ptr<AudioDecoder> decoder_;
  AudioFormat format_;
  int factor_;
  int channel_;
  std::optional<Downmixer> mixer_;
  std::optional<Decimator> decimator_;
  std::vector<float> spare_;
  // Each stage starts as early as the next one needs, and these are how far each has come.
  std::int64_t first_sample_, first_mixed_ = 0, first_decoded_ = 0;
  std::int64_t given_ = 0, mixed_ = 0, decoded_ = 0;
  bool has_started_ = false;
};

}  // namespace tensorlab::detail
