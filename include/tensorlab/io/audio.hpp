// Reads, writes and resamples audio. Compile with -DTENSORLAB_WITH_FFMPEG, and link with -lavformat -lavcodec -lavutil
// -lsndfile -lsoxr. Without the macro it needs only the last two, and reads only uncompressed audio and FLAC.
#pragma once

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <span>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/io/audio/reader.hpp"
#include "tensorlab/io/audio/sound_file.hpp"

namespace tensorlab::io {

/// One channel. Integer samples are scaled to [-1, 1), and floating ones are not clipped.
struct Audio {
  std::vector<float> samples;
  int sample_rate = 0;
  bool truncated = false;  ///< The file was cut short; `samples` has what was there.

  [[nodiscard]] double seconds() const { return static_cast<double>(samples.size()) / sample_rate; }
};

inline namespace TENSORLAB_AUDIO_BUILD {

/// Reads only the headers, unless they do not give the length.
AudioInfo audio_info(const std::filesystem::path& path);

/// All that `reader` has left. A recording of over `max_seconds` is refused, by its header where that tells.
Audio read_audio(AudioReader reader, double max_seconds = 6 * 3600);

Audio read_audio(const std::filesystem::path& path, const ReadAudioOptions& options = {});

#if !defined(TENSORLAB_PREBUILT_SPEECH)
TENSORLAB_COMPILED AudioInfo audio_info(const std::filesystem::path& path) {
  AudioReader reader(path, {.sample_rate = {}, .channel = 0, .begin = 0, .end = {}});
  AudioInfo info = reader.info();
  if (info.frames > 0) return info;
  for (std::vector<float> piece; reader.read(piece); piece.clear()) info.frames += std::ssize(piece);
  return info;
}

TENSORLAB_COMPILED Audio read_audio(AudioReader reader, double max_seconds) {
  Audio audio{.samples = {}, .sample_rate = reader.sample_rate()};
  const double expected = reader.expected_seconds();
  // Headers may lie about the length, so little is allocated from them.
  audio.samples.reserve(static_cast<std::size_t>(std::min(expected * audio.sample_rate + 2, 1e6)));
  bool fits = expected <= max_seconds;
  while (fits && reader.read(audio.samples)) fits = audio.seconds() <= max_seconds;
  if (!fits) detail::fail<FileError>(reader.name(), ": is longer than the limit of ", max_seconds, " s");
  audio.truncated = reader.truncated();
  return audio;
}

TENSORLAB_COMPILED Audio read_audio(const std::filesystem::path& path, const ReadAudioOptions& options) {
  return read_audio(AudioReader(path, options));
}
#endif

}  // namespace TENSORLAB_AUDIO_BUILD

/// Writes one channel of 16-bit samples, clipped to [-1, 1).
void write_wav(const std::filesystem::path& path, std::span<const float> samples, int sample_rate);

#if !defined(TENSORLAB_PREBUILT_SPEECH)
TENSORLAB_COMPILED void write_wav(const std::filesystem::path& path, std::span<const float> samples, int sample_rate) {
  detail::check_sample_rate(path, sample_rate);
  std::vector<short> integers;
  integers.reserve(samples.size());
  for (const float sample : samples) {
    if (!std::isfinite(sample)) detail::fail(path, ": sample ", integers.size(), " to write is not finite");
    integers.push_back(static_cast<short>(std::lrint(std::clamp(sample * 32768, -32768.0F, 32767.0F))));
  }
  detail::AtomicFile target(path);
  SF_INFO info{};
  info.samplerate = sample_rate;
  info.channels = 1;
  info.format = SF_FORMAT_WAV | SF_FORMAT_PCM_16;
  detail::SoundFile file = detail::open_to_write(path, target.descriptor(), info);
  if (sf_writef_short(file.get(), integers.data(), std::ssize(integers)) != std::ssize(integers)) {
    detail::fail<FileError>(path, ": cannot write audio: ", detail::sound_error(file.get()));
  }
  file.reset();  // completes the header
  target.commit();
}
#endif

}  // namespace tensorlab::io
