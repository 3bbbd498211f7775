// Audio files through libsndfile, and resampling through soxr. Link with -lsndfile -lsoxr.
#pragma once

#include <sndfile.h>
#include <soxr.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tensorlab/io/file.hpp"

namespace tensorlab {
namespace detail {

inline constexpr int lowest_sample_rate = 1000;
inline constexpr int highest_sample_rate = 768'000;

constexpr bool is_sample_rate(int rate) { return rate >= lowest_sample_rate && rate <= highest_sample_rate; }

template <class Kind = Error, class Name>
void check_sample_rate(const Name& name, int rate) {
  if (is_sample_rate(rate)) return;
  fail<Kind>(name, ": the sample rate ", rate, " Hz is outside ", lowest_sample_rate, " to ", highest_sample_rate);
}

using SoundFile = std::unique_ptr<SNDFILE, int (*)(SNDFILE*)>;

/// libsndfile's message, without its "Error : " and its full stop.
inline std::string sound_error(SNDFILE* file) {
  std::string_view text = sf_strerror(file);
  if (constexpr std::string_view prefix = "Error : "; text.starts_with(prefix)) text.remove_prefix(prefix.size());
  if (text.ends_with('.')) text.remove_suffix(1);
  return std::string(text);
}

inline SoundFile open_sound(const std::filesystem::path& path, int descriptor, int mode, SF_INFO& info) {
  // libsndfile keeps the cause of a failed open in a global. It gets a descriptor of its own, since some of its
  // releases close it on failure whatever they are told.
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  SoundFile file(sf_open_fd(::fcntl(descriptor, F_DUPFD_CLOEXEC, 0), mode, &info, SF_TRUE), sf_close);
  if (!file) fail<FileError>(path, ": cannot ", mode == SFM_READ ? "read" : "write", " audio: ", sound_error(nullptr));
  return file;
}

inline SoundFile open_sound(const std::filesystem::path& path, SF_INFO& info) {
  const InputFile file(path);
  if (file.size() == 0) fail<FileError>(path, ": is empty");
  return open_sound(path, file.descriptor(), SFM_READ, info);
}

/// The frames that the header promises, where that is exact. For WAV, libsndfile reports only those that are there.
inline std::optional<std::int64_t> promised_frames(SNDFILE* file, const SF_INFO& info) {
  const int container = info.format & SF_FORMAT_TYPEMASK;
  if (container == SF_FORMAT_FLAC && info.frames != SF_COUNT_MAX) return info.frames;
  if (container != SF_FORMAT_WAV && container != SF_FORMAT_WAVEX) return std::nullopt;
  SF_CHUNK_INFO chunk{.id = "data", .id_size = 4, .datalen = 0, .data = nullptr};
  const SF_CHUNK_ITERATOR* data = sf_get_chunk_iterator(file, &chunk);
  if (data == nullptr || sf_get_chunk_size(data, &chunk) != SF_ERR_NO_ERROR) return std::nullopt;
  // Programs that write to a pipe cannot know the size, and put one near 2^31 or 2^32.
  constexpr unsigned placeholder = 0x7FFF0000;
  const std::int64_t bytes_per_second = sf_current_byterate(file);
  const bool is_compressed = bytes_per_second < std::int64_t{info.samplerate} * info.channels;
  if (chunk.datalen >= placeholder || is_compressed) return std::nullopt;
  return std::int64_t{chunk.datalen} * info.samplerate / bytes_per_second;
}

}  // namespace detail

namespace io {

struct AudioInfo {
  int sample_rate = 0;
  int channels = 0;
  std::int64_t frames = 0;  ///< From the header. For MP3 it is an estimate.
};

/// One channel. Integer samples are scaled to [-1, 1), and floating ones are not clipped.
struct Audio {
  std::vector<float> samples;
  int sample_rate = 0;
  bool truncated = false;  ///< The file ended before its header said it would; `samples` has what was there.

  [[nodiscard]] double seconds() const { return static_cast<double>(samples.size()) / sample_rate; }
};

struct ReadAudioOptions {
  std::optional<int> sample_rate;  ///< Resample to this. By default the file's own.
  std::optional<int> channel;      ///< Take this one. By default the mean of all.
};

/// Reads only the header.
inline AudioInfo audio_info(const std::filesystem::path& path) {
  SF_INFO info{};
  detail::open_sound(path, info);
  return {.sample_rate = info.samplerate, .channels = info.channels, .frames = info.frames};
}

/// n samples become n * to_rate / from_rate, rounded.
inline std::vector<float> resample(std::span<const float> samples, int from_rate, int to_rate) {
  detail::check_sample_rate("resample", from_rate);
  detail::check_sample_rate("resample", to_rate);
  if (from_rate == to_rate || samples.empty()) return {samples.begin(), samples.end()};
  std::vector<float> result((samples.size() * to_rate + from_rate / 2) / from_rate);
  if (result.empty()) return result;
  const soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, 0);
  soxr_error_t error = nullptr;
  std::unique_ptr<soxr, void (*)(soxr_t)> resampler(nullptr, soxr_delete);
  {
    // soxr sets up global tables without a lock when a resampler is made.
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    resampler.reset(soxr_create(from_rate, to_rate, 1, &error, nullptr, &quality, nullptr));
  }
  // The complement of the length tells soxr that this is all the input.
  if (error == nullptr) {
    error =
        soxr_process(resampler.get(), samples.data(), ~samples.size(), nullptr, result.data(), result.size(), nullptr);
  }
  if (error != nullptr) detail::fail("resample: ", from_rate, " Hz to ", to_rate, " Hz: ", error);
  return result;
}

/// Decodes WAV, FLAC, Ogg, MP3 and whatever else libsndfile knows, by content. Throws a FileError for a file that is
/// damaged or holds NaN or infinity.
inline Audio read_audio(const std::filesystem::path& path, const ReadAudioOptions& options = {}) {
  SF_INFO info{};
  const detail::SoundFile file = detail::open_sound(path, info);
  const int first = options.channel.value_or(0);
  const int mixed = options.channel ? 1 : info.channels;
  if (first < 0 || first >= info.channels) {
    detail::fail<FileError>(path, ": has ", detail::count_of(info.channels, "channel"), ", so no channel ", first);
  }
  if (options.sample_rate) detail::check_sample_rate<FileError>(path, info.samplerate);

  // Headers may lie about the length, so nothing is allocated from them.
  Audio audio{.samples = {}, .sample_rate = info.samplerate};
  const std::int64_t block_frames = std::max(1, 8192 / info.channels);
  std::vector<float> block(block_frames * info.channels);
  for (std::int64_t frames = 1; frames > 0;) {
    frames = sf_readf_float(file.get(), block.data(), block_frames);
    if (sf_error(file.get()) != SF_ERR_NO_ERROR) {
      detail::fail<FileError>(path, ": damaged audio: ", detail::sound_error(file.get()));
    }
    audio.samples.resize(audio.samples.size() + frames);
    const std::span<float> added = std::span(audio.samples).last(frames);
    for (int channel = first; channel < first + mixed; ++channel) {
      for (std::int64_t i = 0; i < frames; ++i) added[i] += block[i * info.channels + channel] / mixed;
    }
  }
  const auto bad = std::ranges::find_if(audio.samples, [](float sample) { return !std::isfinite(sample); });
  if (bad != audio.samples.end()) {
    detail::fail<FileError>(path, ": sample ", bad - audio.samples.begin(), " is ",
                            std::isnan(*bad) ? "NaN" : "infinite");
  }
  audio.truncated = std::ssize(audio.samples) < detail::promised_frames(file.get(), info).value_or(0);

  if (options.sample_rate && *options.sample_rate != audio.sample_rate) {
    audio.samples = resample(audio.samples, audio.sample_rate, *options.sample_rate);
    audio.sample_rate = *options.sample_rate;
  }
  return audio;
}

/// Writes one channel of 16-bit samples, clipped to [-1, 1).
inline void write_wav(const std::filesystem::path& path, std::span<const float> samples, int sample_rate) {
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
  detail::SoundFile file = detail::open_sound(path, target.descriptor(), SFM_WRITE, info);
  if (sf_writef_short(file.get(), integers.data(), std::ssize(integers)) != std::ssize(integers)) {
    detail::fail<FileError>(path, ": cannot write audio: ", detail::sound_error(file.get()));
  }
  file.reset();  // completes the header
  target.commit();
}

}  // namespace io
}  // namespace tensorlab
