// Unpacks gzip and zlib files, for the readers of text and of records. Link with -lz.
#pragma once

#if !__has_include(<zlib.h>)
#error "tensorlab needs zlib: apt install zlib1g-dev, or conda install zlib"
#endif

#include <zlib.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "tensorlab/io/file.hpp"

namespace tensorlab::detail {

inline constexpr std::string_view gzip_signature = "\x1F\x8B";

/// Reads streams that were joined as one. Unlike gzread, it does not drop other bytes after them unnoticed.
class Inflater {
 public:
  explicit Inflater(std::shared_ptr<const InputFile> file) : file_(std::move(file)), stream_(new z_stream{}) {
    constexpr int either_wrapper = MAX_WBITS + 32;
    if (inflateInit2(stream_.get(), either_wrapper) != Z_OK) fail<OutOfMemory>(file_->path(), ": zlib cannot start");
  }

  /// Fills `to` as far as it can, and returns the number of bytes. 0 means the end, or a `fault`.
  std::size_t read(std::span<char> to) {
    z_stream& stream = *stream_;
    stream.next_out = reinterpret_cast<Bytef*>(to.data());
    stream.avail_out = static_cast<uInt>(to.size());
    while (stream.avail_out > 0 && fault_ == nullptr && (!is_between_streams_ || start_next_stream())) {
      fetch();
      const int status = inflate(&stream, Z_NO_FLUSH);
      if (status == Z_MEM_ERROR) fail<OutOfMemory>(file_->path(), ": zlib has no memory");
      is_between_streams_ = status == Z_STREAM_END;
      if (status == Z_OK || status == Z_STREAM_END) continue;
      constexpr uLong signature_bytes = 2;
      const bool is_no_stream = has_restarted_ && stream.total_in <= signature_bytes;
      fault_ = is_no_stream            ? "followed by bytes that are not compressed"
               : status == Z_BUF_ERROR ? "cut short"
                                       : "damaged";
    }
    return to.size() - stream.avail_out;
  }

  /// Null, or what completes "the data is".
  [[nodiscard]] const char* fault() const { return fault_; }
  /// The bytes of the file that have been unpacked.
  [[nodiscard]] std::int64_t consumed() const { return offset_ - stream_->avail_in; }

 private:
  struct EndInflate {
    void operator()(z_stream* stream) const {
      inflateEnd(stream);
      delete stream;
    }
  };

  /// False if the file has no more bytes.
  bool fetch() {
    if (stream_->avail_in > 0) return true;
    constexpr std::int64_t block = std::int64_t{1} << 18;
    packed_.resize(std::min(block, file_->size() - offset_));
    file_->read_at(offset_, packed_.data(), std::ssize(packed_));
    offset_ += std::ssize(packed_);
    stream_->next_in = reinterpret_cast<Bytef*>(packed_.data());
    stream_->avail_in = static_cast<uInt>(packed_.size());
    return !packed_.empty();
  }

  /// Archivers pad a file with zeros, and editors end it with a line break.
  bool start_next_stream() {
    for (; fetch(); ++stream_->next_in, --stream_->avail_in) {
      if (const Bytef byte = *stream_->next_in; byte == 0 || byte == '\n' || byte == '\r') continue;
      inflateReset(stream_.get());
      has_restarted_ = true;
      return true;
    }
    return false;
  }

  std::shared_ptr<const InputFile> file_;
  std::unique_ptr<z_stream, EndInflate> stream_;
  std::vector<char> packed_;
  std::int64_t offset_ = 0;
  const char* fault_ = nullptr;
  bool is_between_streams_ = false;
  bool has_restarted_ = false;
};

}  // namespace tensorlab::detail
