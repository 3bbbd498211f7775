// TFRecord files: sequences of byte strings with checksums. Link with -lz.
#pragma once

#include <bit>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/io/tfrecord/bytes.hpp"
#include "tensorlab/io/tfrecord/shards.hpp"

namespace tensorlab {
namespace io {

static_assert(std::endian::native == std::endian::little);

/// The most that protobuf, and so TensorFlow, can parse.
inline constexpr std::int64_t max_record_bytes = INT32_MAX;

/// One payload of a TFRecord file, and where it came from.
struct Record {
  std::string bytes;
  std::shared_ptr<const std::filesystem::path> file;  ///< Null unless it was read from one.
  std::int64_t index = 0;                             ///< In that file, from 0.

  /// "train.tfrecord: record 12", for messages.
  [[nodiscard]] std::string place() const { return file ? detail::message(*file, ": record ", index) : "a record"; }
};

}  // namespace io

namespace detail::tfrecord {

/// A record whose payload has not been checked yet, and perhaps not read. Any thread may finish it.
struct Pending {
  io::Record record;  ///< Its bytes end in their checksum.
                      /// Weak, since a shuffle buffer may hold records of more files than a process may have open.
  std::weak_ptr<const InputFile> file;
  bool is_read = true;
  std::int64_t offset = 0;  ///< Of the payload.
  std::int64_t size = 0;

  io::Record finish() && {
    std::string& bytes = record.bytes;
    if (!is_read) {
      bytes.resize(size + footer_bytes);
      const auto open = file.lock();
      (open ? open : std::make_shared<const InputFile>(*record.file))->read_at(offset, bytes.data(), std::ssize(bytes));
    }
    const auto stored = little_endian<std::uint32_t>(bytes.data() + size);
    bytes.resize(size);
    if (stored == checksum(bytes)) return std::move(record);
    fail<FileError>(record.place(), ", at byte ", offset - header_bytes, ", fails its checksum: the file is damaged");
  }
};

class Scanner {
 public:
  explicit Scanner(const std::filesystem::path& path)
      : bytes_(path), path_(std::make_shared<const std::filesystem::path>(path)) {}

  [[nodiscard]] io::Compression compression() const { return bytes_.compression(); }
  [[nodiscard]] std::int64_t offset() const { return bytes_.offset(); }
  [[nodiscard]] std::int64_t file_size() const { return bytes_.file()->size(); }
  [[nodiscard]] std::int64_t index() const { return index_; }

  /// To a place that an earlier Scanner of this file had. False if the file is shorter.
  bool seek(std::int64_t to_offset, std::int64_t to_index) {
    index_ = to_index;
    return bytes_.skip(to_offset - offset());
  }

  /// In a plain file, a payload of over `largest_read` bytes is left for later.
  std::optional<Pending> next(std::int64_t largest_read = io::max_record_bytes) {
    const std::int64_t start = offset();
    Pending pending{{{}, path_, index_}, bytes_.file(), true, start + header_bytes, 0};
    const auto refuse = [&](const auto&... parts) {
      fail<FileError>(pending.record.place(), ", at byte ", start, ", ", parts...);
    };
    std::string header;
    const bool has_header = bytes_.read(header_bytes, header);
    if (header.empty()) return std::nullopt;
    if (!is_header(header) && start == 0)
      fail<FileError>(*path_, ": is not a TFRecord file, or its first bytes are damaged");
    if (!has_header) refuse("is cut short in its header");
    if (!is_header(header)) refuse("has a length that fails its checksum: the file is damaged");
    const auto size = little_endian<std::uint64_t>(header.data());
    if (size > io::max_record_bytes) refuse("has ", size, " bytes, which is above the limit of 2 GiB");

    pending.size = static_cast<std::int64_t>(size);
    // A record is held whole, so a small file must not unpack to a huge one.
    if (compression() != io::Compression::none && pending.size > (std::int64_t{64} << 20) + 100 * file_size()) {
      refuse("has ", size, " bytes, which is above the limit of 64 MiB and 100 times the size of the compressed ",
             "file; if that is right, unpack the file first");
    }
    const std::int64_t rest = pending.size + footer_bytes;
    pending.is_read = pending.size <= largest_read || compression() != io::Compression::none;
    if (pending.is_read) pending.record.bytes.reserve(std::min<std::size_t>(rest, block_bytes));
    if (!(pending.is_read ? bytes_.read(rest, pending.record.bytes) : bytes_.skip(rest))) {
      refuse("is cut short: it needs ", rest, " bytes, but the file has ", offset() - pending.offset, " more");
    }
    ++index_;
    return pending;
  }

 private:
  ByteReader bytes_;
  std::shared_ptr<const std::filesystem::path> path_;
  std::int64_t index_ = 0;
};

}  // namespace detail::tfrecord

namespace io {

/// Reads one file in order, and checks every checksum. Compression is told by the file's content.
class RecordReader {
 public:
  explicit RecordReader(const std::filesystem::path& path) : scanner_(path) {}

  [[nodiscard]] Compression compression() const { return scanner_.compression(); }

  /// Nothing at the end. Damage throws a FileError that names the record and its byte.
  std::optional<Record> next() {
    auto pending = scanner_.next();
    return pending ? std::optional(std::move(*pending).finish()) : std::nullopt;
  }

 private:
  detail::tfrecord::Scanner scanner_;
};

struct RecordWriterOptions {
  Compression compression = Compression::none;
  int shards = 0;  ///< If above 0, records go in turn to so many files, which `shard_path` names.
};

/// No file appears or is replaced until `close`, so a run that fails leaves no partial ones. The destructor closes it
/// too, unless an exception is under way, but can only print a failure.
class RecordWriter {
 public:
  explicit RecordWriter(const std::filesystem::path& path, const RecordWriterOptions& options = {}) {
    if (options.shards < 0 || options.shards > 99'999)
      detail::fail("RecordWriter: there cannot be ", options.shards, " shards");
    for (int i = 0; i < std::max(options.shards, 1); ++i) {
      paths_.push_back(options.shards > 0 ? shard_path(path, i, options.shards) : path);
      files_.push_back(std::make_unique<detail::tfrecord::ByteWriter>(paths_.back(), options.compression));
    }
  }
  RecordWriter(RecordWriter&&) = default;
  RecordWriter& operator=(RecordWriter&&) = delete;
  ~RecordWriter() {
    if (files_.empty() || std::uncaught_exceptions() > exceptions_) return;
    try {
      close();
    } catch (const std::exception& error) {
      std::fprintf(stderr, "tensorlab: %s\n", error.what());
    }
  }

  [[nodiscard]] const std::vector<std::filesystem::path>& paths() const { return paths_; }

  void write(std::string_view payload) {
    if (files_.empty()) detail::fail("RecordWriter: it is closed, or an earlier write failed");
    if (std::ssize(payload) > max_record_bytes) detail::fail("RecordWriter: a record has more than 2 GiB");
    const std::uint64_t size = payload.size();
    // After a failure, the files must not be completed around half a record.
    auto files = std::move(files_);
    detail::tfrecord::ByteWriter& file = *files[written_++ % files.size()];
    for (const std::string_view part :
         {std::string_view(reinterpret_cast<const char*>(&size), sizeof(size)), payload}) {
      const std::uint32_t checksum = detail::tfrecord::checksum(part);
      file.write(part);
      file.write({reinterpret_cast<const char*>(&checksum), sizeof(checksum)});
    }
    files_ = std::move(files);
  }

  void close() {
    if (files_.empty()) detail::fail("RecordWriter: it is closed, or an earlier write failed");
    const auto files = std::exchange(files_, {});
    for (const auto& file : files) file->finish();
    for (const auto& file : files) file->commit();
  }

 private:
  std::vector<std::filesystem::path> paths_;
  std::vector<std::unique_ptr<detail::tfrecord::ByteWriter>> files_;
  std::size_t written_ = 0;
  int exceptions_ = std::uncaught_exceptions();
};

}  // namespace io
}  // namespace tensorlab
