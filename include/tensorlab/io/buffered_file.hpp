// A file that is written in small pieces, and appears only when it is whole.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "tensorlab/io/file.hpp"

namespace tensorlab::detail {

class BufferedFile {
 public:
  explicit BufferedFile(const std::filesystem::path& path) : file_(path) {}

  void write_line(std::string_view line) {
    constexpr std::size_t block_bytes = 1 << 20;
    buffer_.append(line) += '\n';
    if (buffer_.size() >= block_bytes) flush();
  }

  void commit() {
    flush();
    file_.commit();
  }

 private:
  void flush() {
    file_.write_at(written_, buffer_.data(), std::ssize(buffer_));
    written_ += std::ssize(buffer_);
    buffer_.clear();
  }

  AtomicFile file_;
  std::string buffer_;
  std::int64_t written_ = 0;
};

}  // namespace tensorlab::detail
