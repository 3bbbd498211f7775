// Decodes a recording piece by piece.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/io/audio/mono.hpp"
#include "tensorlab/io/audio/resampler.hpp"
#include "tensorlab/io/audio/source.hpp"
#if !defined(TENSORLAB_PREBUILT_SPEECH)
#include "tensorlab/io/audio/pipe.hpp"
#include "tensorlab/io/audio/sound_file.hpp"
#ifdef TENSORLAB_WITH_FFMPEG
#include "tensorlab/io/audio/ffmpeg/decoder.hpp"
#endif
#endif

// What differs between the two builds has different symbols, so the linker cannot mix two readers into one.
#ifdef TENSORLAB_WITH_FFMPEG
#define TENSORLAB_AUDIO_BUILD with_ffmpeg
#else
#define TENSORLAB_AUDIO_BUILD without_ffmpeg
#endif

#if !defined(TENSORLAB_PREBUILT_SPEECH)
namespace tensorlab::detail {
inline namespace TENSORLAB_AUDIO_BUILD {

/// FFmpeg takes half as long again for FLAC, of which most corpora consist. It cannot read big-endian WAV, nor the AIFF
/// and Wave64 that it writes to a pipe.
inline bool is_for_libsndfile(const AudioSource& source) {
  const std::string head = source.peek(skip_tags(source, 0), 24);
  return head.starts_with("fLaC") || head.starts_with("RIFX") ||
         (head.starts_with("FORM") && little_endian(head, 4, 4) == 0) ||
         (head.starts_with("riff") && little_endian(head, 16, 8) == UINT64_MAX);
}

inline std::unique_ptr<AudioDecoder> open_audio_decoder(const AudioSource& source) {
  if (source.size() == 0) source.refuse("is empty");
#ifdef TENSORLAB_WITH_FFMPEG
  if (is_for_libsndfile(source)) return std::make_unique<SoundFileDecoder>(source, "");
  return std::make_unique<ffmpeg::Decoder>(source);
#else
  return std::make_unique<SoundFileDecoder>(
      source, "; this program was built without FFmpeg, and reads only complete uncompressed and FLAC files");
#endif
}

inline void check_audio_start(const AudioSource& source) {
#ifdef TENSORLAB_WITH_FFMPEG
  (void)ffmpeg::first_part(source);
#else
  (void)open_audio_decoder(source);
#endif
}

}  // namespace TENSORLAB_AUDIO_BUILD
}  // namespace tensorlab::detail
#endif

namespace tensorlab::io {

/// A recording's own format and length.
struct AudioInfo {
  int sample_rate = 0;
  int channels = 0;
  std::int64_t frames = 0;  ///< By the headers. From `AudioReader::info`, it is 0 if they do not say.
};

struct ReadAudioOptions {
  std::optional<int> sample_rate;  ///< Resample to this. By default the file's own.
  std::optional<int> channel;      ///< Take this one. By default the mean of all, with any inverted channel put right.
  double begin = 0;                ///< In seconds.
  std::optional<double> end;       ///< It may lie up to half a second past the recording's, as in Kaldi.
  bool may_end_sooner = false;     ///< `end` is only a limit, and may lie anywhere past the recording's.
};

inline namespace TENSORLAB_AUDIO_BUILD {

/// Gives one channel of a recording of any length, in bounded memory. It knows the format by the content, and throws a
/// FileError if the audio is damaged or holds NaN or infinity. With TENSORLAB_WITH_FFMPEG it decodes WAV, FLAC, MP3,
/// Ogg, M4A, WebM, the audio of videos and more; without, uncompressed audio and FLAC.
class AudioReader {
 public:
  /// `path` is a file or a pipe. A pipe is read to its end here, into a temporary file if it is long.
  explicit AudioReader(const std::filesystem::path& path, const ReadAudioOptions& options = {});

  /// `bytes` are those of a whole file, and must outlive the reader.
  static AudioReader from_bytes(std::string_view bytes, const ReadAudioOptions& options = {});

  /// Reads the file or the pipe that is the program's standard input.
  static AudioReader from_standard_input(const ReadAudioOptions& options = {});

  /// A new reader of the same recording, such as for another channel. A pipe can be read again only in this way.
  [[nodiscard]] AudioReader reopen(const ReadAudioOptions& options) const { return {source_, options}; }

  [[nodiscard]] const std::filesystem::path& name() const { return source_->name(); }
  [[nodiscard]] AudioInfo info() const {
    return {stream_.sample_rate(), stream_.channels(), stream_.length().value_or(0)};
  }
  /// Of the samples that `read` gives.
  [[nodiscard]] int sample_rate() const { return options_.sample_rate.value_or(stream_.sample_rate()); }
  /// What there is to read by the headers and the options, or 0 if they do not say.
  [[nodiscard]] double expected_seconds() const {
    const std::int64_t last =
        std::min(stream_.length().value_or(options_.end && !options_.may_end_sooner ? stop_ : 0), stop_);
    return seconds(std::max<std::int64_t>(0, last - position_));
  }
  /// Once all is read: whether the file was cut short.
  [[nodiscard]] bool truncated() const { return truncated_; }

  /// Appends some more samples, and says whether there may be others after them.
  bool read(std::vector<float>& samples);

  /// Internal.
  AudioReader(std::shared_ptr<const detail::AudioSource> source, const ReadAudioOptions& options);
  /// Internal.
  [[nodiscard]] const std::shared_ptr<const detail::AudioSource>& source() const { return source_; }

 private:
  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    source_->refuse(parts...);
  }

  [[nodiscard]] double seconds(std::int64_t count) const { return static_cast<double>(count) / stream_.sample_rate(); }

  detail::MonoStream open();

  void check_finite() const {
    int bad_count = 0;
    for (const float sample : block_) bad_count += std::isfinite(sample) ? 0 : 1;
    if (bad_count == 0) return;
    const auto bad = std::ranges::find_if(block_, [](float sample) { return !std::isfinite(sample); });
    refuse("sample ", position_ + (bad - block_.begin()), " is ", std::isnan(*bad) ? "NaN" : "infinite");
  }

  void check_end() {
    const std::int64_t length = stream_.decoded_length();
    truncated_ = length < stop_ && stream_.truncated();
    const char* const ends = truncated_ ? "is cut short, and ends at " : "ends at ";
    if (position_ > length) refuse(ends, seconds(length), " s, before ", options_.begin, " s");
    if (options_.end && !options_.may_end_sooner && *options_.end > seconds(length) + 0.5) {
      refuse(ends, seconds(length), " s, before ", *options_.end, " s");
    }
  }

  ReadAudioOptions options_;
  std::shared_ptr<const detail::AudioSource> source_;
  std::int64_t position_ = 0;
  std::int64_t stop_ = INT64_MAX;
  detail::MonoStream stream_;
  std::optional<detail::Resampler> resampler_;
  std::vector<float> block_;
  bool finished_ = false;
  bool truncated_ = false;
};

#if !defined(TENSORLAB_PREBUILT_SPEECH)
TENSORLAB_COMPILED AudioReader::AudioReader(const std::filesystem::path& path, const ReadAudioOptions& options)
    : AudioReader(detail::audio_source(path, detail::check_audio_start), options) {}

TENSORLAB_COMPILED AudioReader AudioReader::from_bytes(std::string_view bytes, const ReadAudioOptions& options) {
  return {std::make_shared<detail::AudioSource>("the bytes given", bytes), options};
}

TENSORLAB_COMPILED AudioReader AudioReader::from_standard_input(const ReadAudioOptions& options) {
  return {detail::audio_source("standard input", detail::duplicate_standard_input(), detail::check_audio_start),
          options};
}

TENSORLAB_COMPILED bool AudioReader::read(std::vector<float>& samples) {
  if (finished_) return false;
  bool has_more = stream_.read(block_);
  while (has_more && block_.empty()) has_more = stream_.read(block_);
  block_.resize(std::min(std::ssize(block_), stop_ - position_));
  check_finite();
  position_ += std::ssize(block_);
  finished_ = !has_more || position_ == stop_;
  if (!has_more) check_end();
  if (resampler_) {
    resampler_->push(block_, finished_, samples);
  } else {
    samples.insert(samples.end(), block_.begin(), block_.end());
  }
  return !finished_ || !block_.empty();
}

TENSORLAB_COMPILED AudioReader::AudioReader(std::shared_ptr<const detail::AudioSource> source,
                                            const ReadAudioOptions& options)
    : options_(options), source_(std::move(source)), stream_(open()) {
  if (!options_.sample_rate) return;
  detail::check_sample_rate<FileError>(name(), stream_.sample_rate());
  resampler_.emplace(stream_.sample_rate(), *options_.sample_rate);
}

inline detail::MonoStream AudioReader::open() {
  std::unique_ptr<detail::AudioDecoder> decoder = detail::open_audio_decoder(*source_);
  const int channels = decoder->format().channels;
  if (const int channel = options_.channel.value_or(0); channel < 0 || channel >= channels) {
    refuse("has ", detail::count_of(channels, "channel"), ", so no channel ", channel);
  }
  constexpr double latest = 1e9;
  const double begin = options_.begin, end = options_.end.value_or(latest);
  if (!(begin >= 0 && begin <= end && end <= latest)) refuse("there is no part from ", begin, " s to ", end, " s");
  if (options_.end) stop_ = std::llround(end * decoder->recorded_rate());
  position_ = std::llround(begin * decoder->recorded_rate());
  return {std::move(decoder), options_.channel, position_};
}
#endif

}  // namespace TENSORLAB_AUDIO_BUILD
}  // namespace tensorlab::io
