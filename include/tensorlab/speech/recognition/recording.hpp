// Audio on its way to a model: what has been decoded, and the means to get more.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tensorlab/io/audio.hpp"
#include "tensorlab/speech/frontend/silence.hpp"
#include "tensorlab/speech/utterance.hpp"

namespace tensorlab::detail {

inline io::AudioReader open_utterance(const speech::Utterance& utterance, std::optional<int> sample_rate) {
  const io::ReadAudioOptions options{sample_rate, utterance.channel, utterance.begin, utterance.end,
                                     utterance.may_end_sooner};
  return utterance.piped ? io::AudioReader(utterance.piped, options) : io::AudioReader(utterance.audio, options);
}

/// Beyond this, the squares in a spectrum would overflow.
inline void check_amplitude(std::span<const float> samples, const std::string& name) {
  constexpr float loudest = 1e12F;
  int outside = 0;
  for (const float sample : samples) outside |= std::abs(sample) <= loudest ? 0 : 1;
  if (outside != 0) fail<FileError>(name, ": the samples are not finite, or far outside [-1, 1]");
}

/// It is read as the segments between long digital silences.
class Recording {
 public:
  std::string name;
  double expected_seconds = 0;

  Recording() = default;

  explicit Recording(io::AudioReader given)
      : name(given.name()),
        expected_seconds(given.expected_seconds()),
        sample_rate_(given.sample_rate()),
        splitter_(sample_rate_),
        reader_(std::make_shared<io::AudioReader>(std::move(given))),
        read_([reader = reader_](std::vector<float>& out) { return reader->read(out); }) {}

  /// `all` must outlive this.
  Recording(std::span<const float> all, int from_rate, int to_rate)
      : name("the samples given"), sample_rate_(to_rate), splitter_(to_rate) {
    read_ = [rest = all, resampler = std::make_shared<Resampler>(from_rate, to_rate)](std::vector<float>& out) mutable {
      const auto piece = rest.first(std::min<std::size_t>(rest.size(), 1 << 14));
      rest = rest.subspan(piece.size());
      resampler->push(piece, rest.empty(), out);
      return !rest.empty();
    };
    expected_seconds = static_cast<double>(all.size()) / from_rate;
  }

  /// Refuses a longer recording: at once if its header tells, and otherwise when so much has been read.
  void limit_to(double seconds) {
    most_seconds_ = seconds;
    check_length(expected_seconds);
  }

  /// Those that have been read and not dropped.
  [[nodiscard]] const std::deque<SoundSegment>& segments() const { return splitter_.segments; }

  /// Reads all of a recording of at most `count` samples, and says whether it is one.
  bool read_whole(std::int64_t count) {
    while (read_ && length_ <= count) read_piece();
    return length_ <= count;
  }

  /// Reads until the first segment has ended or has more than `count` samples, and says whether it has that many.
  bool fill_past(std::int64_t count) {
    const auto size = [this] { return std::ssize(segments().front().samples); };
    while (read_ && segments().size() == 1 && size() <= count + splitter_.lookahead()) read_piece();
    return size() > count;
  }

  /// From the start of the first segment.
  void drop(std::int64_t count) {
    SoundSegment& first = splitter_.segments.front();
    first.samples.erase(first.samples.begin(), first.samples.begin() + count);
    first.start += count;
  }

  /// Drops the first segment, which has ended, unless it is the last.
  bool next_segment() {
    if (segments().size() == 1) return false;
    splitter_.segments.pop_front();
    return true;
  }

  /// The samples that have been read so far, silence included.
  [[nodiscard]] std::int64_t length() const { return length_; }
  [[nodiscard]] bool truncated() const { return truncated_; }

 private:
  void read_piece() {
    piece_.clear();
    if (!read_(piece_)) {
      truncated_ = reader_ && reader_->truncated();
      read_ = nullptr;
      reader_ = nullptr;
    }
    check_amplitude(piece_, name);
    splitter_.push(piece_);
    length_ += std::ssize(piece_);
    check_length(static_cast<double>(length_) / sample_rate_);
  }

  void check_length(double seconds) const {
    if (seconds <= most_seconds_) return;
    fail<FileError>(name, ": is longer than the limit of ", most_seconds_, " s; cut it into parts");
  }

  int sample_rate_ = 0;
  double most_seconds_ = HUGE_VAL;
  SilenceSplitter splitter_;
  std::shared_ptr<io::AudioReader> reader_;
  std::function<bool(std::vector<float>&)> read_;
  std::vector<float> piece_;
  std::int64_t length_ = 0;
  bool truncated_ = false;
};

}  // namespace tensorlab::detail
