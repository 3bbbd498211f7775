#include <tensorlab/io/file.hpp>
#include <tensorlab/io/unicode.hpp>

#include "support/files.hpp"

namespace file_test {

namespace fs = std::filesystem;
namespace io = tensorlab::io;
namespace detail = tensorlab::detail;

TEST_CASE("writing to a symbolic link changes the file that it leads to, even one that is not there yet") {
  const test::TemporaryFolder folder;
  const auto target = folder.write("store/old.txt", "old");
  fs::create_symlink("store/old.txt", folder / "first");
  fs::create_symlink(folder / "first", folder / "second");
  io::write_file(folder / "second", "new");
  CHECK(fs::is_symlink(folder / "second"));
  CHECK(io::read_file(target) == "new");

  fs::create_symlink("store/fresh.txt", folder / "dangling");
  io::write_file(folder / "dangling", "fresh");
  CHECK(io::read_file(folder / "store/fresh.txt") == "fresh");

  fs::create_symlink("loop", folder / "loop");
  CHECK_THROWS_SAYING(tensorlab::FileError, io::write_file(folder / "loop", ""), "levels of symbolic links");
}

TEST_CASE("replacing a symbolic link leaves the file that it led to") {
  const test::TemporaryFolder folder;
  const auto blob = folder.write("blobs/0a1b", "shared");
  fs::create_symlink(blob, folder / "config.json");
  detail::replace_file(folder / "config.json", "own");
  CHECK(io::read_file(blob) == "shared");
  CHECK(io::read_file(folder / "config.json") == "own");
}

TEST_CASE("an error of close is reported") {
  const test::TemporaryFolder folder;
  detail::AtomicFile file(folder / "x");
  ::close(file.descriptor());
  CHECK_THROWS_SAYING(detail::SystemFileError, file.set_aside(), "x: cannot write: Bad file descriptor");
}

TEST_CASE("printable text has escapes for control characters and stray bytes, and is otherwise unchanged") {
  CHECK(detail::printable("a\tb\nc\r\x1b[2J\x7f") == R"(a\tb\nc\r\x1b[2J\x7f)");
  CHECK(detail::printable("\xC2\x9B \x9B \xE2\x80\xA8") == R"(\u009b \x9b \u2028)");
  CHECK(detail::printable("你好, Zoë: C:\\a") == "你好, Zoë: C:\\a");
}

}  // namespace file_test
