// What AudioReader asks of a decoding library.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace tensorlab::detail {

struct AudioFormat {
  int sample_rate = 0;
  int channels = 0;

  bool operator==(const AudioFormat&) const = default;
};

/// A frame is one sample of each channel. Frame 0 is the first after the encoder's delay.
class AudioDecoder {
 public:
  AudioDecoder() = default;
  AudioDecoder(const AudioDecoder&) = delete;
  AudioDecoder& operator=(const AudioDecoder&) = delete;
  virtual ~AudioDecoder() = default;

  [[nodiscard]] virtual AudioFormat format() const = 0;
  /// The rate of the recording. It is that of `format`, or divides it if the codec works at a higher one.
  [[nodiscard]] virtual int recorded_rate() const { return format().sample_rate; }
  /// The length, if it can be had without decoding.
  virtual std::optional<std::int64_t> frames() = 0;
  /// Before the first `read`: moves to `frame` or to an earlier one, and returns which.
  virtual std::int64_t seek(std::int64_t frame) = 0;
  /// Appends interleaved frames, or returns false at the end.
  virtual bool read(std::vector<float>& samples) = 0;
  /// At the end: whether the file shows that there should have been more.
  [[nodiscard]] virtual bool truncated() const = 0;
};

}  // namespace tensorlab::detail
