// Keeps two runs from writing to one folder.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <utility>
#include <vector>

#include "tensorlab/io/file.hpp"

namespace tensorlab::detail {

/// Creates the folder if need be, and holds it while it lives. NFS passes on only the locks of files that are open for
/// writing, so it locks one in the folder. It then takes that away again, with the folders that it made for nothing.
class FolderLock {
 public:
  explicit FolderLock(const std::filesystem::path& folder) : path_(folder / ".tensorlab-lock") {
    while (!try_to_lock(folder)) {
    }
  }
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock() {
    ::unlink(path_.c_str());
    file_ = Descriptor();
    for (const std::filesystem::path& folder : created_) ::rmdir(folder.c_str());
  }

 private:
  /// False if the last holder removed the file meanwhile.
  bool try_to_lock(const std::filesystem::path& folder) {
    std::error_code error;
    for (auto above = folder; above.has_relative_path() && !exists(above, error); above = above.parent_path())
      created_.push_back(above);
    if (create_directories(folder, error); error) fail_with_errno(folder, "create", error.value());
    if (is_symlink(path_, error)) remove(path_, error);
    const int number = ::open(path_.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (number < 0) fail_with_errno(folder, "write");
    file_ = Descriptor(number);

    struct flock whole{};
    whole.l_type = F_WRLCK;
    if (::fcntl(number, F_OFD_SETLK, &whole) != 0) {
      if (errno == EAGAIN || errno == EACCES) fail<FileError>(folder, ": another run is using it");
      return true;  // some network file systems have no locks, which is no reason to refuse them
    }
    struct stat held{}, named{};
    if (::fstat(number, &held) != 0) return errno != ESTALE;
    return ::lstat(path_.c_str(), &named) == 0 ? named.st_ino == held.st_ino : errno != ENOENT;
  }

  std::filesystem::path path_;
  std::vector<std::filesystem::path> created_;  // the innermost first
  Descriptor file_;
};

}  // namespace tensorlab::detail
