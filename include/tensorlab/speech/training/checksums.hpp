// What tells a run that its audio has changed.
#pragma once

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "tensorlab/io/crc32c.hpp"
#include "tensorlab/io/file.hpp"

namespace tensorlab::detail {

inline std::uint32_t samples_checksum(std::span<const float> samples) {
  return crc32c({reinterpret_cast<const char*>(samples.data()), samples.size_bytes()});
}

/// A file's contents at one time.
class FileVersion {
 public:
  FileVersion() = default;

  explicit FileVersion(const std::filesystem::path& path) {
    const InputFile file(path);
    stamp_ = stamp_of(file);
    std::string block(std::min<std::int64_t>(file.size(), 1 << 16), '\0');
    for (std::int64_t at = 0; at < file.size(); at += std::ssize(block)) {
      block.resize(std::min(file.size() - at, std::int64_t{std::ssize(block)}));
      file.read_at(at, block.data(), std::ssize(block));
      checksum_ = crc32c(block, checksum_);
    }
  }

  [[nodiscard]] std::uint32_t checksum() const { return checksum_; }

  /// It reads the file only if something has touched that, and throws if it cannot.
  [[nodiscard]] bool is_current(const std::filesystem::path& path) {
    if (stamp_of(InputFile(path)) == stamp_) return true;
    const FileVersion now(path);
    if (now.checksum_ == checksum_) stamp_ = now.stamp_;
    return now.checksum_ == checksum_;
  }

 private:
  using Stamp = std::array<std::int64_t, 4>;

  /// Programs can set a file's modification time back, but not the time of its last change of status.
  static Stamp stamp_of(const InputFile& file) {
    struct stat status{};
    if (::fstat(file.descriptor(), &status) != 0) fail_with_errno(file.path(), "read");
    return {static_cast<std::int64_t>(status.st_ino), status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
  }

  Stamp stamp_{};
  std::uint32_t checksum_ = 0;
};

/// Of a corpus, or of the noise. Audio is the same if either checksum is: another build may decode or resample the same
/// files to other bits, and other files, such as FLAC for WAV, may hold the same samples.
struct AudioChecksums {
  std::string name;
  std::uint32_t files = 0, samples = 0;

  /// `part` says which part of the file was taken.
  void add(const FileVersion& file, std::string_view part, std::uint32_t of_samples) {
    files = crc32c(message(file.checksum(), ' ', part, '\n'), files);
    samples = crc32c(message(of_samples, '\n'), samples);
  }
};

}  // namespace tensorlab::detail
