// The bytes of a recording, in a file or in memory.
#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "tensorlab/io/file.hpp"

namespace tensorlab::detail {

/// It never changes, so any number of decoders and threads may share it.
class AudioSource {
 public:
  /// The device, inode, size and times of a file. It differs once the file is rewritten.
  using Identity = std::array<std::int64_t, 7>;

  /// `file` is a regular file.
  AudioSource(std::filesystem::path name, Descriptor file) : name_(std::move(name)), file_(std::move(file)) {
    struct stat status{};
    if (::fstat(file_.get(), &status) != 0) fail_with_errno(name_, "open");
    size_ = status.st_size;
    identity_ = {static_cast<std::int64_t>(status.st_dev),
                 static_cast<std::int64_t>(status.st_ino),
                 size_,
                 status.st_mtim.tv_sec,
                 status.st_mtim.tv_nsec,
                 status.st_ctim.tv_sec,
                 status.st_ctim.tv_nsec};
  }
  /// `bytes` must outlive this.
  AudioSource(std::filesystem::path name, std::string_view bytes)
      : name_(std::move(name)), bytes_(bytes), size_(std::ssize(bytes)) {}
  AudioSource(std::filesystem::path name, std::string&& bytes)
      : name_(std::move(name)), owned_(std::move(bytes)), bytes_(owned_), size_(std::ssize(owned_)) {}
  AudioSource(const AudioSource&) = delete;
  AudioSource& operator=(const AudioSource&) = delete;

  [[nodiscard]] const std::filesystem::path& name() const { return name_; }
  [[nodiscard]] std::int64_t size() const { return size_; }
  [[nodiscard]] const std::optional<Identity>& identity() const { return identity_; }

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    fail<FileError>(name_, ": ", parts...);
  }

  /// The number of bytes read, or minus the error number.
  std::int64_t read_at(std::int64_t offset, char* to, std::int64_t count) const noexcept {
    if (offset < 0 || offset >= size_ || count <= 0) return 0;
    count = std::min(count, size_ - offset);
    if (file_.get() < 0) return std::copy_n(bytes_.data() + offset, count, to) - to;
    std::int64_t done = 0;
    while (done < count) {
      const std::int64_t got = ::pread(file_.get(), to + done, count - done, offset + done);
      if (got == 0) break;
      if (got < 0 && errno != EINTR) return -errno;
      if (got > 0) done += got;
    }
    return done;
  }

  /// Up to `count` bytes.
  [[nodiscard]] std::string peek(std::int64_t offset, std::int64_t count) const {
    std::string bytes(std::clamp<std::int64_t>(count, 0, size_), '\0');
    const std::int64_t got = read_at(offset, bytes.data(), std::ssize(bytes));
    if (got < 0) fail_with_errno(name_, "read", static_cast<int>(-got));
    bytes.resize(got);
    return bytes;
  }

 private:
  std::filesystem::path name_;
  Descriptor file_;
  std::string owned_;
  std::string_view bytes_;
  std::int64_t size_ = 0;
  std::optional<Identity> identity_;
};

/// Bytes `begin` to `end` of a source, as a decoding library reads a file. The libraries are C, so `read` and `seek` do
/// not throw; `check` tells afterwards whether a read failed.
struct AudioCursor {
  const AudioSource* source;
  std::int64_t begin;
  std::int64_t end;
  std::int64_t position = 0;  ///< From `begin`.
  int error = 0;

  [[nodiscard]] std::int64_t size() const { return end - begin; }

  std::int64_t seek(std::int64_t offset, int whence) noexcept {
    const std::int64_t origin = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? position : size();
    if (offset < -origin || offset > INT64_MAX - begin - origin) return -1;
    return position = origin + offset;
  }

  std::int64_t read(void* to, std::int64_t count) noexcept {
    const std::int64_t got =
        source->read_at(begin + position, static_cast<char*>(to), std::min(count, size() - position));
    if (got < 0) error = static_cast<int>(-got);
    if (got <= 0) return 0;
    position += got;
    return got;
  }

  void check() const {
    if (error != 0) fail_with_errno(source->name(), "read", error);
  }
};

}  // namespace tensorlab::detail
