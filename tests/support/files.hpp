// What tests of files share.
#pragma once

#include <doctest/doctest.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <tensorlab/io/file.hpp>

#include "support/skip.hpp"

namespace test {

/// A new folder that is removed with all it holds.
class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::string name = std::filesystem::temp_directory_path() / "tensorlab-test-XXXXXX";
    REQUIRE(::mkdtemp(name.data()) != nullptr);
    path_ = name;
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }
  [[nodiscard]] std::ptrdiff_t count_files() const {
    return std::distance(std::filesystem::directory_iterator(path_), {});
  }

  /// Makes a file in the folder, and returns its path.
  std::filesystem::path write(const std::filesystem::path& name, std::string_view bytes) const {
    std::filesystem::create_directories((path_ / name).parent_path());
    tensorlab::io::write_file(path_ / name, bytes);
    return path_ / name;
  }

 private:
  std::filesystem::path path_;
};

/// While it lives, a write past `bytes` fails as it would on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    ::getrlimit(RLIMIT_FSIZE, &saved_);
    const rlimit limit{bytes, saved_.rlim_max};
    ::setrlimit(RLIMIT_FSIZE, &limit);
  }
  FileSizeLimit(const FileSizeLimit&) = delete;
  FileSizeLimit& operator=(const FileSizeLimit&) = delete;
  ~FileSizeLimit() {
    ::setrlimit(RLIMIT_FSIZE, &saved_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit saved_{};
};

/// The build copies the files of tests/reference there, so that a test can run on another machine.
inline std::filesystem::path beside_program(const std::string& name) {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path() / name;
}

/// Defined in main.cpp, so that no other file's code depends on where the checkout is, and ccache serves any clone.
const char* shared_data_folder();

/// The folder of files that other projects wrote. They are not in the repository, so it may be absent. A case
/// that reads it goes into the suite "samples", which is a ctest entry of its own and so skips alone.
inline std::optional<std::filesystem::path> format_samples() {
  auto folder = std::filesystem::path(shared_data_folder()) / "formats";
  if (std::filesystem::is_directory(folder)) return folder;
  skip("the folder of sample files (TENSORLAB_SHARED_DATA) is absent");
  return std::nullopt;
}

}  // namespace test

/// `expression` throws a `Kind` whose message contains `part`.
#define CHECK_THROWS_SAYING(Kind, expression, part) \
  CHECK_THROWS_WITH_AS((void)(expression), doctest::Contains(std::string(part).c_str()), Kind)
