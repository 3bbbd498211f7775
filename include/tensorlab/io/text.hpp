// Text files, plain or gzipped, in any encoding that iconv knows. Link with -lutf8proc -lz.
#pragma once

#include <iconv.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "tensorlab/base/option_name.hpp"
#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/io/file.hpp"
#include "tensorlab/io/inflater.hpp"
#include "tensorlab/io/unicode.hpp"

namespace tensorlab {
namespace io {

struct TextOptions {
  /// iconv's name, such as "gbk" or "cp1252", in place of UTF-8. A byte-order mark names the file's own.
  std::string encoding;
};

}  // namespace io

namespace detail {

/// Gives a file's lines as valid UTF-8, and holds only one of them at a time.
class LineReader {
 public:
  static constexpr std::size_t max_line_bytes = std::size_t{4} << 20;

  explicit LineReader(const std::filesystem::path& path, const io::TextOptions& options = {})
      : file_(std::make_shared<const InputFile>(path)) {
    read_block();
    if (raw_.starts_with(gzip_signature)) {
      inflater_.emplace(file_);
      raw_.clear();
      bytes_read_ = 0;
      read_block();
    }
    using std::string_view_literals::operator""sv;
    if (raw_.starts_with("\xFF\xFE\0\0"sv) || raw_.starts_with("\0\0\xFE\xFF"sv)) {
      convert_from("UTF-32");
    } else if (raw_.starts_with("\xFF\xFE") || raw_.starts_with("\xFE\xFF")) {
      convert_from("UTF-16");
    } else if (!options.encoding.empty() && !raw_.starts_with(byte_order_mark)) {
      convert_from(options.encoding);
    }
  }

  /// The next line without its LF, CRLF or CR. It is valid until the next call.
  std::optional<std::string_view> next() {
    std::size_t length = 0;
    for (bool more = true;; more = refill()) {
      const std::string_view rest = std::string_view(text_).substr(start_);
      while (length < rest.size() && rest[length] != '\n' && rest[length] != '\r') ++length;
      if (length > max_line_bytes) refuse_at(number_ + 1, "the line is longer than ", max_line_bytes >> 20, " MiB");
      const bool has_lookahead = length + 1 < rest.size();  // a CR may be the first half of a CRLF
      if (more && !has_lookahead) continue;
      if (is_damaged_ && length == rest.size()) {
        refuse_at(number_ + 1, "damaged ", encoding_, " text, or text in another encoding");
      }
      if (rest.empty()) return std::nullopt;
      start_ += std::min(rest.size(), length + (rest.substr(length).starts_with("\r\n") ? 2 : 1));
      ++number_;
      if (inflater_ && number_ > gzip_lines(inflater_->consumed())) {
        refuse_gzip("a million lines and one for each compressed byte");
      }
      return checked(rest.substr(0, length));
    }
  }

  [[nodiscard]] const std::filesystem::path& path() const { return file_->path(); }
  /// Of the line that was given last, from 1.
  [[nodiscard]] std::int64_t number() const { return number_; }
  /// No more lines of at least `shortest` bytes can be read from the file.
  [[nodiscard]] std::int64_t most_lines(std::int64_t shortest) const {
    return inflater_ ? gzip_lines(file_->size()) : file_->size() / shortest;
  }

  template <class... Parts>
  [[noreturn]] void refuse_at(std::int64_t line, const Parts&... parts) const {
    fail<FileError>(path(), ':', std::max<std::int64_t>(line, 1), ": ", parts...);
  }
  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    refuse_at(number_, parts...);
  }

 private:
  static constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

  // What so many bytes of gzip may unpack to. Real lists and language models shrink to between a third and a
  // thirtieth, and each of their lines differs from the others, which costs at least two bytes.
  static std::int64_t gzip_bytes(std::int64_t packed) { return (std::int64_t{32} << 20) + 100 * packed; }
  static std::int64_t gzip_lines(std::int64_t packed) { return 1'000'000 + packed; }

  [[noreturn]] void refuse_gzip(const char* limit) const {
    refuse("the gzip data unpacks to more than the limit of ", limit, "; if that is right, unpack the file first");
  }

  void convert_from(const std::string& encoding) {
    iconv_t converter = ::iconv_open("UTF-8", encoding.c_str());
    if (reinterpret_cast<std::intptr_t>(converter) == -1) {
      fail<FileError>(path(), ": there is no encoding ", in_quotes(encoding), "; 'iconv -l' lists them");
    }
    converter_.reset(converter);
    encoding_ = encoding;
  }

  bool read_block() {
    constexpr std::int64_t block = std::int64_t{1} << 16;
    const std::size_t kept = raw_.size();
    std::int64_t got = inflater_ ? block : std::min(block, file_->size() - bytes_read_);
    raw_.resize(kept + got);
    if (inflater_) {
      got = static_cast<std::int64_t>(inflater_->read(std::span(raw_).subspan(kept)));
      if (got == 0 && inflater_->fault() != nullptr) refuse_at(number_ + 1, "the gzip data is ", inflater_->fault());
      if (bytes_read_ + got > gzip_bytes(inflater_->consumed())) refuse_gzip("32 MiB and 100 times its own size");
    } else {
      file_->read_at(bytes_read_, raw_.data() + kept, got);
    }
    bytes_read_ += got;
    raw_.resize(kept + got);
    return got > 0;
  }

  /// False once there is no more text to be had.
  bool refill() {
    if (is_damaged_) return false;
    text_.erase(0, std::exchange(start_, 0));
    const bool got_more = read_block();
    if (!converter_) {
      text_ += raw_;
      const bool added = !raw_.empty();
      raw_.clear();
      return added;
    }
    const std::size_t before = text_.size();
    std::size_t unread = raw_.size(), room = 4 * unread + 16;
    text_.resize(before + room);
    char* from = raw_.data();
    char* to = text_.data() + before;
    const bool failed = ::iconv(converter_.get(), &from, &unread, &to, &room) == static_cast<std::size_t>(-1);
    is_damaged_ = failed && (errno == EILSEQ || (errno == EINVAL && !got_more));
    if (!got_more && !failed) ::iconv(converter_.get(), nullptr, nullptr, &to, &room);
    text_.resize(text_.size() - room);
    raw_.erase(0, raw_.size() - unread);
    return got_more || text_.size() > before;
  }

  [[nodiscard]] std::string_view checked(std::string_view line) const {
    // Files that were joined keep their marks.
    while (line.starts_with(byte_order_mark)) line.remove_prefix(byte_order_mark.size());
    if (is_text(line)) return line;
    const bool has_zero = line.find('\0') != std::string_view::npos;
    refuse(has_zero ? "this has a zero byte" : "this is not UTF-8 text",
           "; save the file as UTF-8, or name its encoding, as in ",
           has_zero ? option_name("encoding", "utf-16le")
                    : option_name("encoding", "gbk") + " or " + option_name("encoding", "cp1252"));
  }

  std::shared_ptr<const InputFile> file_;
  std::optional<Inflater> inflater_;
  std::unique_ptr<void, int (*)(iconv_t)> converter_{nullptr, ::iconv_close};
  std::string encoding_;
  std::string raw_;   // read, but not yet converted
  std::string text_;  // converted; what lies before start_ was given out
  std::size_t start_ = 0;
  std::int64_t number_ = 0;
  std::int64_t bytes_read_ = 0;  // after unpacking
  bool is_damaged_ = false;
};

}  // namespace detail

namespace io {

/// A text file as valid UTF-8 without a byte-order mark, with LF after each line. Bytes that are not text are refused
/// with their line, as is a line of over 4 MiB, a file of over 256 MiB, or gzip that unpacks to over 32 MiB
/// and 100 times its size.
std::string read_text(const std::filesystem::path& path, const TextOptions& options = {});

#if !defined(TENSORLAB_PREBUILT_SPEECH)
TENSORLAB_COMPILED std::string read_text(const std::filesystem::path& path, const TextOptions& options) {
  constexpr std::size_t most = std::size_t{256} << 20;
  detail::LineReader lines(path, options);
  std::string text;
  while (const auto line = lines.next()) {
    if (text.append(*line).append(1, '\n').size() > most) lines.refuse("the file is longer than ", most >> 20, " MiB");
  }
  return text;
}
#endif

}  // namespace io
}  // namespace tensorlab
