// Recorded noise for augmentation.
#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "tensorlab/io/folder.hpp"
#include "tensorlab/speech/manifest/fields.hpp"
#include "tensorlab/speech/recognition/recording.hpp"
#include "tensorlab/speech/training/checksums.hpp"

namespace tensorlab::detail {

/// The recordings of a file or a tree, joined in memory. Of over two hours, it takes the start of each.
class NoiseBank {
 public:
  NoiseBank(const std::filesystem::path& path, int sample_rate) : checksums_{path} {
    constexpr std::int64_t most_seconds = 2 * 3600;
    std::vector<std::string> files{path};
    if (std::error_code ignored; is_directory(path, ignored)) {
      files = io::files_below(path);
      std::erase_if(files, [](const std::string& file) { return !manifest::has_audio_extension(file); });
    }
    for (const std::string& file : files) {
      Recording recording(io::AudioReader(file, {.sample_rate = sample_rate}));
      recording.read_whole(most_seconds * sample_rate / std::ssize(files));
      const std::size_t start = samples_.size();
      for (const SoundSegment& segment : recording.segments())
        samples_.insert(samples_.end(), segment.samples.begin(), segment.samples.end());
      checksums_.add(FileVersion(file), "", samples_checksum(std::span(samples_).subspan(start)));
    }
    if (std::ranges::count(samples_, 0.0F) == std::ssize(samples_)) fail<FileError>(path, ": holds no noise");
  }

  [[nodiscard]] const AudioChecksums& checksums() const { return checksums_; }
  [[nodiscard]] std::int64_t bytes() const { return std::ssize(samples_) * std::int64_t{sizeof(float)}; }

  /// So many samples from a place that `bits` picks.
  [[nodiscard]] std::vector<float> excerpt(std::uint64_t bits, std::size_t length) const {
    std::vector<float> noise(length);
    for (std::size_t at = bits % samples_.size(); float& sample : noise) {
      sample = samples_[at];
      at = at + 1 < samples_.size() ? at + 1 : 0;
    }
    return noise;
  }

 private:
  std::vector<float> samples_;
  AudioChecksums checksums_;
};

}  // namespace tensorlab::detail
