// Data that is written once and then read, in a temporary file without a name.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "tensorlab/base/option_name.hpp"
#include "tensorlab/io/file.hpp"

namespace tensorlab::detail::kneser_ney {

class TemporaryFile {
 public:
  explicit TemporaryFile(std::filesystem::path folder) : folder_(std::move(folder)) {
    std::string path = folder_ / ".tensorlab-XXXXXX";
    file_ = Descriptor(::mkostemp(path.data(), O_CLOEXEC));
    if (file_.get() < 0) refuse();
    ::unlink(path.c_str());
  }

  void append(const void* from, std::int64_t bytes) {
    for (std::int64_t done = 0; done < bytes;) {
      const std::int64_t put = ::write(file_.get(), static_cast<const char*>(from) + done, bytes - done);
      if (put < 0 && errno != EINTR) refuse();
      if (put > 0) done += put;
    }
    size_ += bytes;
  }

  void read_at(std::int64_t offset, void* to, std::int64_t bytes) const {
    for (std::int64_t done = 0; done < bytes;) {
      const std::int64_t got = ::pread(file_.get(), static_cast<char*>(to) + done, bytes - done, offset + done);
      if (got == 0 || (got < 0 && errno != EINTR)) refuse(got == 0 ? EIO : errno);
      if (got > 0) done += got;
    }
  }

  [[nodiscard]] std::int64_t size() const { return size_; }
  /// For readers that open a file by its name.
  [[nodiscard]] std::string path() const { return message("/proc/self/fd/", file_.get()); }

 private:
  [[noreturn]] void refuse(int code = errno) const {
    const std::string advice = option_name("KneserNeyOptions::temporary_folder") + " names another folder";
    fail_with_errno(folder_, message("keep temporary data here (", advice, ')').c_str(), code);
  }

  std::filesystem::path folder_;
  Descriptor file_;
  std::int64_t size_ = 0;
};

/// Whole numbers at 7 bits a byte. Most counts and the ids of frequent words are small, so they take one byte.
class Spool {
 public:
  static constexpr std::int64_t buffer_bytes = 1 << 16;

  explicit Spool(const std::filesystem::path& folder) : file_(folder), buffer_(buffer_bytes) {}

  void put(std::uint64_t number) {
    if (at_ > buffer_bytes - longest) flush();
    std::uint8_t* to = buffer_.data() + at_;
    for (; number >= 0x80; number >>= 7) *to++ = static_cast<std::uint8_t>(number | 0x80);
    *to++ = static_cast<std::uint8_t>(number);
    at_ = to - buffer_.data();
  }

  /// At a fixed width, to be read from `file()` at any place.
  void put_fixed(std::uint32_t number) {
    if (at_ > buffer_bytes - longest) flush();
    std::memcpy(buffer_.data() + at_, &number, sizeof(number));
    at_ += sizeof(number);
  }

  /// Call it after the last `put`, and before reading.
  void flush() { file_.append(buffer_.data(), std::exchange(at_, 0)); }

  [[nodiscard]] bool has_more() const { return at_ < filled_ || fetched_ < file_.size(); }

  std::uint64_t get() {
    if (at_ + longest > filled_ && fetched_ < file_.size()) refill();
    std::uint64_t number = 0;
    for (int shift = 0;; shift += 7) {
      const std::uint8_t byte = buffer_[at_++];
      number |= std::uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return number;
    }
  }

  [[nodiscard]] const TemporaryFile& file() const { return file_; }

 private:
  static constexpr std::int64_t longest = 10;

  void refill() {
    fetched_ -= filled_ - std::exchange(at_, 0);
    filled_ = std::min(buffer_bytes, file_.size() - fetched_);
    file_.read_at(fetched_, buffer_.data(), filled_);
    fetched_ += filled_;
  }

  TemporaryFile file_;
  std::vector<std::uint8_t> buffer_;
  std::int64_t at_ = 0;
  std::int64_t filled_ = 0;
  std::int64_t fetched_ = 0;
};

/// One for each order.
inline std::vector<Spool> make_spools(int count, const std::filesystem::path& folder) {
  std::vector<Spool> spools;
  spools.reserve(count);
  for (int i = 0; i < count; ++i) spools.emplace_back(folder);
  return spools;
}

}  // namespace tensorlab::detail::kneser_ney
