// Reading files, and replacing them so that a crash leaves either the old contents or the new.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "tensorlab/base/error.hpp"
#include "tensorlab/base/prebuilt.hpp"

namespace tensorlab {
namespace detail {

/// A system call failed, which says nothing about the file's contents.
struct SystemFileError : FileError {
  SystemFileError(const std::string& text, int error) : FileError(text), code(error) {}
  int code;  ///< The errno.
};

[[noreturn]] void fail_with_errno(const std::filesystem::path& path, const char* verb, int code = errno);

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }
  [[nodiscard]] int get() const { return number_; }

  /// For a file that was written. NFS and disk quotas may report a failed write only here.
  void close(const std::filesystem::path& path) {
    if (number_ >= 0 && ::close(std::exchange(number_, -1)) != 0 && errno != EINTR) fail_with_errno(path, "write");
  }

 private:
  int number_;
};

/// A regular file. Many threads may read it at once, and it stays the same file if its name is given to another.
class InputFile {
 public:
  // O_NONBLOCK keeps a named pipe without a writer from hanging the open.
  explicit InputFile(std::filesystem::path path);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::int64_t size() const { return size_; }
  [[nodiscard]] int descriptor() const { return descriptor_.get(); }

  void read_at(std::int64_t offset, void* to, std::int64_t bytes) const;

 private:
  std::filesystem::path path_;
  Descriptor descriptor_;
  std::int64_t size_ = 0;
};

/// Renames, and makes that last through a power cut.
void rename_durably(const std::filesystem::path& from, const std::filesystem::path& to);

/// What writing to a symbolic link does.
enum class Link : std::uint8_t {
  follow,   ///< For a path that the user names.
  replace,  ///< For a file in a model folder, whose links may lead into a cache that other models share.
};

/// The file that `path` leads to, which need not exist yet.
std::filesystem::path link_target(std::filesystem::path path);

/// Collects bytes beside `path` and takes its place at `commit`. Without that, it leaves nothing behind.
class AtomicFile {
 public:
  TENSORLAB_SHARED explicit AtomicFile(std::filesystem::path path, Link link = Link::follow);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile() {
    if (!partial_.empty()) ::unlink(partial_.c_str());
  }

  [[nodiscard]] int descriptor() const { return descriptor_.get(); }

  /// Closes it until the next write, for those who fill more files than a process may have open.
  void set_aside() { descriptor_.close(path_); }

  void write_at(std::int64_t offset, const void* from, std::int64_t bytes);

  void flush() {
    take_up();
    if (::fsync(descriptor()) != 0) fail_with_errno(path_, "write");
  }

  void commit();

 private:
  void take_up();

  std::filesystem::path path_;
  std::filesystem::path partial_;
  Descriptor descriptor_;
};

/// Like `io::write_file`, but by default it replaces a symbolic link.
inline void replace_file(const std::filesystem::path& path, std::string_view bytes, Link link = Link::replace) {
  AtomicFile file(path, link);
  file.write_at(0, bytes.data(), std::ssize(bytes));
  file.commit();
}

#if !defined(TENSORLAB_PREBUILT)
[[gnu::cold]] TENSORLAB_COMPILED void fail_with_errno(const std::filesystem::path& path, const char* verb, int code) {
  throw SystemFileError(message(path, ": cannot ", verb, ": ", std::generic_category().message(code)), code);
}

TENSORLAB_COMPILED InputFile::InputFile(std::filesystem::path path)
    : path_(std::move(path)), descriptor_(::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  struct stat status{};
  if (descriptor() < 0 || ::fstat(descriptor(), &status) != 0) fail_with_errno(path_, "open");
  if (S_ISDIR(status.st_mode)) fail<FileError>(path_, ": is a folder, not a file");
  if (!S_ISREG(status.st_mode)) fail<FileError>(path_, ": is a pipe or a device; save its contents to a file first");
  size_ = status.st_size;
}

TENSORLAB_COMPILED void InputFile::read_at(std::int64_t offset, void* to, std::int64_t bytes) const {
  for (std::int64_t done = 0; done < bytes;) {
    const std::int64_t got = ::pread(descriptor(), static_cast<char*>(to) + done, bytes - done, offset + done);
    if (got == 0) fail<FileError>(path_, ": ends after ", offset + done, " bytes, but ", offset + bytes, " are needed");
    if (got < 0 && errno != EINTR) fail_with_errno(path_, "read");
    if (got > 0) done += got;
  }
}

[[gnu::noinline]] TENSORLAB_COMPILED void rename_durably(const std::filesystem::path& from,
                                                         const std::filesystem::path& to) {
  if (std::rename(from.c_str(), to.c_str()) != 0) fail_with_errno(to, "write");
  const std::filesystem::path parent = to.has_parent_path() ? to.parent_path() : ".";
  const Descriptor folder(::open(parent.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder.get() >= 0 && ::fsync(folder.get()) == 0) return;
  // Some file systems cannot flush a folder, and a folder that one may only write to cannot be opened.
  if (errno != EINVAL && errno != ENOTSUP && errno != EACCES) fail_with_errno(to, "flush its folder");
}

[[gnu::cold]] TENSORLAB_COMPILED std::filesystem::path link_target(std::filesystem::path path) {
  // The kernel's verdict comes first: it refuses loops, and strangers' links in folders such as /tmp.
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 && errno != ENOENT) fail_with_errno(path, "write");
  for (std::error_code not_a_link;;) {
    const std::filesystem::path target = read_symlink(path, not_a_link);
    if (not_a_link) return path;
    path = path.parent_path() / target;
  }
}

[[gnu::noinline]] TENSORLAB_COMPILED AtomicFile::AtomicFile(std::filesystem::path path, Link link)
    : path_(std::move(path)) {
  std::error_code ignored;
  const auto status = std::filesystem::status(path_, ignored);
  if (exists(status) && !is_regular_file(status)) fail<FileError>(path_, ": cannot write: it is not a regular file");
  if (link == Link::follow) path_ = link_target(path_);
  static std::atomic<int> serial{0};
  while (descriptor_.get() < 0) {
    partial_ = path_.parent_path() / message(".tensorlab-", ::getpid(), '-', serial++, ".partial");
    descriptor_ = Descriptor(::open(partial_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (descriptor_.get() < 0 && errno != EEXIST) fail_with_errno(path_, "write");
  }
  // No more readable than the file that it replaces, but open to its writer until the end.
  if (exists(status)) permissions(partial_, status.permissions() | std::filesystem::perms::owner_write, ignored);
}

TENSORLAB_COMPILED void AtomicFile::write_at(std::int64_t offset, const void* from, std::int64_t bytes) {
  take_up();
  for (std::int64_t done = 0; done < bytes;) {
    const std::int64_t put = ::pwrite(descriptor(), static_cast<const char*>(from) + done, bytes - done, offset + done);
    if (put < 0 && errno != EINTR) fail_with_errno(path_, "write");
    if (put > 0) done += put;
  }
}

[[gnu::noinline]] TENSORLAB_COMPILED void AtomicFile::commit() {
  flush();
  descriptor_.close(path_);
  std::error_code ignored;
  const auto previous = std::filesystem::status(path_, ignored);
  if (exists(previous)) std::filesystem::permissions(partial_, previous.permissions(), ignored);
  rename_durably(partial_, path_);
  partial_.clear();
}

TENSORLAB_COMPILED void AtomicFile::take_up() {
  if (descriptor() < 0) descriptor_ = Descriptor(::open(partial_.c_str(), O_WRONLY | O_CLOEXEC));
  if (descriptor() < 0) fail_with_errno(path_, "write");
}
#endif

}  // namespace detail

namespace io {

/// All bytes of a file.
inline std::string read_file(const std::filesystem::path& path) {
  const detail::InputFile file(path);
  std::string bytes(file.size(), '\0');
  file.read_at(0, bytes.data(), file.size());
  return bytes;
}

/// Creates or replaces a file, or the file that a symbolic link leads to. If this fails or the process dies, the
/// previous file is whole.
inline void write_file(const std::filesystem::path& path, std::string_view bytes) {
  detail::replace_file(path, bytes, detail::Link::follow);
}

}  // namespace io
}  // namespace tensorlab
