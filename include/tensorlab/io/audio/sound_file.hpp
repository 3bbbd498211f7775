// Uncompressed audio and FLAC through libsndfile.
#pragma once

#if !__has_include(<sndfile.h>)
#error "tensorlab needs sndfile: apt install libsndfile1-dev, or conda install libsndfile"
#endif

#include <sndfile.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/io/audio/decoder.hpp"
#include "tensorlab/io/audio/tags.hpp"

namespace tensorlab::detail {

using SoundFile = std::unique_ptr<SNDFILE, int (*)(SNDFILE*)>;

/// libsndfile's message, without its "Error : " and its full stop.
inline std::string sound_error(SNDFILE* file) {
  std::string_view text = sf_strerror(file);
  if (constexpr std::string_view prefix = "Error : "; text.starts_with(prefix)) text.remove_prefix(prefix.size());
  if (text.ends_with('.')) text.remove_suffix(1);
  return std::string(text);
}

/// libsndfile keeps the cause of a failed open in a global.
TENSORLAB_SHARED inline std::mutex sound_opening;

inline SoundFile open_to_write(const std::filesystem::path& path, int descriptor, SF_INFO& info) {
  const std::scoped_lock lock(sound_opening);
  // It gets a descriptor of its own, since some of its releases close it on failure whatever they are told.
  SNDFILE* const file = sf_open_fd(::fcntl(descriptor, F_DUPFD_CLOEXEC, 0), SFM_WRITE, &info, SF_TRUE);
  if (file == nullptr) fail<FileError>(path, ": cannot write audio: ", sound_error(nullptr));
  return {file, sf_close};
}

/// Programs that write to a pipe cannot know the size of the audio, and put one near 2^31, 2^32 or 2^63 in the header.
constexpr bool is_placeholder_size(std::int64_t bytes) {
  constexpr std::int64_t near = std::int64_t{1} << 25, half = std::int64_t{1} << 31;
  return bytes < 0 || bytes >= half * half / 4 || (bytes > half - near && bytes < half + near) ||
         (bytes > 2 * half - near && bytes <= 2 * half);
}

class SoundFileDecoder final : public AudioDecoder {
 public:
  /// `source` must outlive this. `advice` ends the message for a file that it cannot read.
  SoundFileDecoder(const AudioSource& source, std::string_view advice)
      : cursor_{&source, std::min(skip_tags(source, 0), source.size()), source.size()}, advice_(advice) {
    if (source.peek(cursor_.begin, 4) == "fLaC") cursor_.end = end_before_tags(source, cursor_.begin);
    open();
    // Of compressed files it often gives only a part, without a word.
    if (!is_uncompressed_or_flac()) source.refuse("cannot read audio: it is compressed", advice_);
    if (header_.frames == 0) refuse_as_empty();
  }

  [[nodiscard]] AudioFormat format() const override { return {header_.samplerate, header_.channels}; }

  std::optional<std::int64_t> frames() override {
    return header_.frames == SF_COUNT_MAX ? std::nullopt : std::optional<std::int64_t>(header_.frames);
  }

  std::int64_t seek(std::int64_t frame) override {
    position_ = std::min<std::int64_t>(frame, header_.frames - 1);
    if (sf_seek(file_.get(), position_, SEEK_SET) >= 0) return position_;
    // The frame is in a part that is missing or damaged, or the search met one. Reading tells which.
    open();
    return position_ = 0;
  }

  bool read(std::vector<float>& samples) override {
    if (is_cut_) return false;
    const std::size_t before = samples.size();
    const std::int64_t wanted =
        std::min<std::int64_t>(std::max(1, 8192 / header_.channels), header_.frames - position_);
    samples.resize(before + wanted * header_.channels);
    const std::int64_t got = sf_readf_float(file_.get(), samples.data() + before, wanted);
    samples.resize(before + got * header_.channels);
    position_ += got;
    cursor_.check();
    if (position_ >= header_.frames) {
      if (got == 0 && is_flac()) refuse_if_joined();
    } else if (sf_error(file_.get()) != SF_ERR_NO_ERROR) {
      is_cut_ = cursor_.position == cursor_.size() && got < wanted;
      if (!is_cut_) cursor_.source->refuse("damaged audio: ", sound_error(file_.get()));
    }
    if (position_ == 0) refuse_as_empty();
    return got > 0;
  }

  [[nodiscard]] bool truncated() const override {
    return is_cut_ || (header_.frames != SF_COUNT_MAX && position_ < header_.frames) || promised_more();
  }

 private:
  static AudioCursor& cursor(void* self) { return *static_cast<AudioCursor*>(self); }

  void open() {
    cursor_.position = 0;
    header_ = {};
    SF_VIRTUAL_IO calls{
        [](void* self) -> sf_count_t { return cursor(self).size(); },
        [](sf_count_t offset, int whence, void* self) -> sf_count_t { return cursor(self).seek(offset, whence); },
        [](void* to, sf_count_t count, void* self) -> sf_count_t { return cursor(self).read(to, count); }, nullptr,
        [](void* self) -> sf_count_t { return cursor(self).position; }};
    const std::scoped_lock lock(sound_opening);
    file_.reset(sf_open_virtual(&calls, SFM_READ, &header_, &cursor_));
    cursor_.check();
    if (!file_) cursor_.source->refuse("cannot read audio: ", sound_error(nullptr), advice_);
  }

  [[noreturn]] void refuse_as_empty() const {
    if (truncated()) cursor_.source->refuse("is cut short, and has no samples");
    cursor_.source->refuse("gives no samples: it has none, or its recorder never wrote the size", advice_);
  }

  [[nodiscard]] bool is_flac() const { return (header_.format & SF_FORMAT_TYPEMASK) == SF_FORMAT_FLAC; }

  /// libFLAC stops after the first, having read a little way into the second.
  void refuse_if_joined() const {
    constexpr std::int64_t read_ahead = 1 << 13;
    const std::int64_t from = cursor_.begin + std::max<std::int64_t>(1, cursor_.position - read_ahead);
    if (cursor_.source->peek(from, 2 * read_ahead).find(std::string_view("fLaC\0\0\0", 7)) == std::string::npos) return;
    cursor_.source->refuse("is several FLAC files that were joined; convert it to one");
  }

  [[nodiscard]] bool is_uncompressed_or_flac() const {
    const int encoding = header_.format & SF_FORMAT_SUBMASK;
    return (encoding >= SF_FORMAT_PCM_S8 && encoding <= SF_FORMAT_DOUBLE) || encoding == SF_FORMAT_ULAW ||
           encoding == SF_FORMAT_ALAW;
  }

  /// libsndfile shortens the length to what the file holds, and tells only its log: "data : 17640 (should be 944)".
  [[nodiscard]] bool promised_more() const {
    if (is_flac()) return false;
    std::string log(std::size_t{1} << 12, '\0');
    log.resize(sf_command(file_.get(), SFC_GET_LOG_INFO, log.data(), static_cast<int>(log.size())));
    const auto number_at = [&](std::size_t at) {
      std::int64_t value = 0;
      std::from_chars(log.data() + std::min(at, log.size()), log.data() + log.size(), value);
      return value;
    };
    for (const std::string_view label : {"\ndata : ", "\n SSND : ", "\nriff : ", "\n  Data Size   : "}) {
      constexpr std::string_view correction = " (should be ";
      const std::size_t line = log.find(label), actual = log.find(correction, line);
      if (actual == std::string::npos || actual > log.find('\n', line + 1)) continue;
      const std::int64_t promised = number_at(line + label.size());
      if (!is_placeholder_size(promised) && promised > number_at(actual + correction.size())) return true;
    }
    constexpr std::string_view rf64 = "\n  Data size : ";
    const std::size_t at = log.find(rf64);
    if (at == std::string::npos) return false;
    const std::int64_t promised = number_at(at + rf64.size());
    const std::int64_t frame_bytes = std::max(1, sf_current_byterate(file_.get()) / header_.samplerate);
    return !is_placeholder_size(promised) && promised / frame_bytes > position_;
  }

  AudioCursor cursor_;
  std::string_view advice_;
  SF_INFO header_{};
  SoundFile file_{nullptr, sf_close};
  std::int64_t position_ = 0;
  bool is_cut_ = false;
};

}  // namespace tensorlab::detail
