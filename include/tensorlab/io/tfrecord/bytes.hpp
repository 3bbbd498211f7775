// The bytes of a record file, through zlib where it is compressed.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/io/crc32c.hpp"
#include "tensorlab/io/file.hpp"
#include "tensorlab/io/inflater.hpp"

namespace tensorlab {
namespace io {

/// Of a whole TFRecord file.
enum class Compression : std::uint8_t { none, gzip, zlib };

}  // namespace io

namespace detail::tfrecord {

inline constexpr std::size_t block_bytes = std::size_t{1} << 18;
/// A record is its length in 8 bytes, their checksum in 4, its payload, and the payload's checksum in 4.
inline constexpr std::int64_t header_bytes = 12, footer_bytes = 4;

inline std::uint32_t checksum(std::string_view bytes) {
  const std::uint32_t crc = crc32c(bytes);
  return ((crc >> 15) | (crc << 17)) + 0xA282EAD8U;
}

template <class Number>
Number little_endian(const char* bytes) {
  Number value{};
  std::memcpy(&value, bytes, sizeof(value));
  return value;
}

inline bool is_header(std::string_view bytes) {
  return std::ssize(bytes) >= header_bytes &&
         checksum(bytes.substr(0, 8)) == little_endian<std::uint32_t>(bytes.data() + 8);
}

/// A first record's length can look like the mark of either compression, so its checksum is asked first.
inline io::Compression compression_of(const InputFile& file) {
  std::string start(std::min(file.size(), header_bytes), '\0');
  file.read_at(0, start.data(), std::ssize(start));
  if (start.size() < 2 || is_header(start)) return io::Compression::none;
  if (start.starts_with(gzip_signature)) return io::Compression::gzip;
  const bool is_zlib = (start[0] & 0x8F) == Z_DEFLATED && ((start[0] & 0xFF) << 8 | (start[1] & 0xFF)) % 31 == 0;
  return is_zlib ? io::Compression::zlib : io::Compression::none;
}

/// Offsets count the bytes as they are unpacked.
class ByteReader {
 public:
  explicit ByteReader(const std::filesystem::path& path)
      : file_(std::make_shared<const InputFile>(path)), compression_(compression_of(*file_)) {
    if (compression_ != io::Compression::none) inflater_.emplace(file_);
  }

  [[nodiscard]] const std::shared_ptr<const InputFile>& file() const { return file_; }
  [[nodiscard]] io::Compression compression() const { return compression_; }
  [[nodiscard]] std::int64_t offset() const { return offset_; }

  /// Appends `count` bytes, or as many as there are, and says whether that was all. `to` grows only with what comes.
  bool read(std::int64_t count, std::string& to) { return consume(count, &to); }

  /// In a plain file this reads nothing.
  bool skip(std::int64_t count) {
    if (inflater_ || count <= std::ssize(rest_)) return consume(count, nullptr);
    rest_ = {};
    block_size_ = 1 << 12;  // the next record is probably as large, and only its header is wanted
    const std::int64_t room = file_->size() - offset_;
    file_offset_ = offset_ += std::min(count, room);
    return count <= room;
  }

 private:
  bool consume(std::int64_t count, std::string* to) {
    while (count > 0 && (!rest_.empty() || refill())) {
      const std::string_view piece = rest_.substr(0, count);
      if (to != nullptr) to->append(piece);
      rest_.remove_prefix(piece.size());
      offset_ += std::ssize(piece);
      count -= std::ssize(piece);
    }
    return count == 0;
  }

  bool refill() {
    std::size_t size = block_bytes;
    if (!inflater_) size = std::min<std::size_t>(std::exchange(block_size_, block_bytes), file_->size() - file_offset_);
    if (unpacked_.size() < size) unpacked_.resize(size);
    if (inflater_) {
      size = inflater_->read(unpacked_);
      // What was unpacked before a fault has been handed on by now.
      if (size == 0 && inflater_->fault() != nullptr) {
        fail<FileError>(file_->path(), ": the compressed data is ", inflater_->fault(), " after ", offset_,
                        " bytes of records");
      }
    } else {
      file_->read_at(std::exchange(file_offset_, file_offset_ + size), unpacked_.data(),
                     static_cast<std::int64_t>(size));
    }
    rest_ = {unpacked_.data(), size};
    return size > 0;
  }

  std::shared_ptr<const InputFile> file_;
  io::Compression compression_;
  std::optional<Inflater> inflater_;
  std::vector<char> unpacked_;  // not a string, whose bytes may move with it
  std::string_view rest_;       // of unpacked_
  std::size_t block_size_ = block_bytes;
  std::int64_t file_offset_ = 0;
  std::int64_t offset_ = 0;
};

class ByteWriter {
 public:
  ByteWriter(const std::filesystem::path& path, io::Compression compression) : file_(path) {
    file_.set_aside();
    if (compression == io::Compression::none) return;
    constexpr int usual_memory_level = 8, gzip_wrapper = 16;
    stream_.reset(new z_stream{});
    if (deflateInit2(stream_.get(), Z_DEFAULT_COMPRESSION, Z_DEFLATED,
                     MAX_WBITS + (compression == io::Compression::gzip ? gzip_wrapper : 0), usual_memory_level,
                     Z_DEFAULT_STRATEGY) != Z_OK) {
      fail<OutOfMemory>(path, ": zlib cannot start");
    }
  }

  void write(std::string_view bytes) {
    for (; !bytes.empty(); bytes.remove_prefix(std::min(bytes.size(), block_bytes))) {
      if (waiting_.append(bytes.substr(0, block_bytes)).size() >= block_bytes) flush(Z_NO_FLUSH);
    }
  }

  void finish() {
    flush(Z_FINISH);
    file_.flush();
    file_.set_aside();
  }

  void commit() {
    file_.commit();
    file_.set_aside();
  }

 private:
  struct EndDeflate {
    void operator()(z_stream* stream) const {
      deflateEnd(stream);
      delete stream;
    }
  };

  void put(std::string_view bytes) {
    file_.write_at(size_, bytes.data(), std::ssize(bytes));
    size_ += std::ssize(bytes);
  }

  void flush(int mode) {
    if (stream_) {
      std::string packed(block_bytes, '\0');
      stream_->next_in = reinterpret_cast<Bytef*>(waiting_.data());
      stream_->avail_in = static_cast<uInt>(waiting_.size());
      do {
        stream_->next_out = reinterpret_cast<Bytef*>(packed.data());
        stream_->avail_out = block_bytes;
        if (deflate(stream_.get(), mode) == Z_STREAM_ERROR) fail("RecordWriter: zlib failed");
        put({packed.data(), block_bytes - stream_->avail_out});
      } while (stream_->avail_out == 0);
    } else {
      put(waiting_);
    }
    waiting_.clear();
    file_.set_aside();
  }

  AtomicFile file_;
  std::unique_ptr<z_stream, EndDeflate> stream_;
  std::string waiting_;
  std::int64_t size_ = 0;
};

}  // namespace detail::tfrecord
}  // namespace tensorlab
