#include <memory>
#include <tensorlab/train/progress.hpp>

#include "support/files.hpp"

namespace tl = tensorlab;

namespace {

using Stream = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

void show_a_quarter(std::FILE* stream) {
  REQUIRE(stream != nullptr);
  tl::train::Progress progress(4, {.unit = "audio s", .every_seconds = 0, .stream = stream});
  progress.advance(0);
  CHECK(progress.due());
  progress.show("epoch 1", 1.23456);
}

}  // namespace

TEST_CASE("progress: a file gets plain lines") {
  const test::TemporaryFolder folder;
  show_a_quarter(Stream(std::fopen((folder / "log").c_str(), "w"), std::fclose).get());
  const std::string text = tl::io::read_file(folder / "log");
  CHECK(text.starts_with("epoch 1  25%  loss 1.2346  "));
  CHECK(text.find(" 0.0 audio s/s  ") != std::string::npos);
  CHECK(text.ends_with(" left\n"));
}

TEST_CASE("progress: a terminal gets a bar, which is erased at the end") {
  const tl::detail::Descriptor terminal(::posix_openpt(O_RDWR | O_NOCTTY));
  if (terminal.get() < 0 || ::unlockpt(terminal.get()) != 0) {
    test::skip("this system has no pseudo-terminals");
    return;
  }
  show_a_quarter(Stream(::fdopen(::open(::ptsname(terminal.get()), O_WRONLY | O_NOCTTY), "w"), std::fclose).get());
  std::string text;
  for (char byte = 0; ::read(terminal.get(), &byte, 1) == 1;) text += byte;
  CHECK(text.starts_with("\repoch 1 [#####...............] 25%  loss 1.2346"));
  CHECK(text.ends_with("\r\033[K"));
}

TEST_CASE("progress: it is not due early or without a stream, and times read like a clock") {
  CHECK(!tl::train::Progress(1, {.every_seconds = 1e9}).due());
  CHECK(!tl::train::Progress(1, {.every_seconds = 0, .stream = nullptr}).due());
  CHECK(tl::detail::clock_time(7.4) == "0:07");
  CHECK(tl::detail::clock_time(3723) == "1:02:03");
}
