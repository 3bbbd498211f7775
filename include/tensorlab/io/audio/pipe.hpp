// Opens a recording that may be a pipe. Decoders go back and forth in their input (an M4A has its index at the end), so
// a pipe is read to its end first: into memory if it is short, and otherwise into a temporary file without a name.
#pragma once

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>

#include "tensorlab/io/audio/source.hpp"

namespace tensorlab::detail {

/// Throws unless the source, which has only the first bytes of a stream, may be the start of a recording.
using CheckAudioStart = void (*)(const AudioSource&);

inline constexpr std::size_t pipe_bytes_in_memory = std::size_t{8} << 20;
inline constexpr int seconds_to_wait_for_writer = 3;

inline void wait_for_input(int descriptor, int milliseconds) {
  pollfd wanted{.fd = descriptor, .events = POLLIN, .revents = 0};
  while (::poll(&wanted, 1, milliseconds) < 0 && errno == EINTR) {
  }
}

/// Replaces `bytes` with up to `most` bytes. There are fewer only at the end of the stream.
inline void read_pipe(const std::filesystem::path& name, int descriptor, std::size_t most, std::string& bytes) {
  bytes.clear();
  std::string piece(std::size_t{1} << 16, '\0');
  while (bytes.size() < most) {
    const std::int64_t got = ::read(descriptor, piece.data(), std::min(piece.size(), most - bytes.size()));
    if (got == 0) return;
    if (got > 0) {
      bytes.append(piece, 0, got);
    } else if (errno == EAGAIN) {
      wait_for_input(descriptor, -1);
    } else if (errno != EINTR) {
      fail_with_errno(name, "read");
    }
  }
}

inline std::shared_ptr<const AudioSource> drain_pipe(const std::filesystem::path& name, int descriptor,
                                                     CheckAudioStart check_start) {
  std::string bytes;
  read_pipe(name, descriptor, pipe_bytes_in_memory, bytes);
  if (bytes.empty()) {
    // A named pipe also reads as empty until its writer has opened it. If the writer has gone, this returns at once.
    wait_for_input(descriptor, 1000 * seconds_to_wait_for_writer);
    read_pipe(name, descriptor, pipe_bytes_in_memory, bytes);
  }
  if (bytes.empty()) fail<FileError>(name, ": is empty: no program wrote to it");
  if (bytes.size() < pipe_bytes_in_memory) return std::make_shared<AudioSource>(name, std::move(bytes));
  // An endless stream of something else must not fill the disk.
  check_start(AudioSource(name, std::string_view(bytes)));

  const char* const chosen = std::getenv("TMPDIR");
  const std::string folder = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  const std::string action = "keep the stream in " + folder + " (TMPDIR names another folder)";
  std::string path = folder + "/tensorlab-audio-XXXXXX";
  Descriptor file(::mkostemp(path.data(), O_CLOEXEC));
  if (file.get() < 0) fail_with_errno(name, action.c_str());
  ::unlink(path.c_str());
  for (; !bytes.empty(); read_pipe(name, descriptor, std::size_t{1} << 20, bytes)) {
    for (std::size_t done = 0; done < bytes.size();) {
      const std::int64_t put = ::write(file.get(), bytes.data() + done, bytes.size() - done);
      if (put < 0 && errno != EINTR) fail_with_errno(name, action.c_str());
      if (put > 0) done += put;
    }
  }
  return std::make_shared<AudioSource>(name, std::move(file));
}

/// `descriptor` is what opening `name` has just returned.
inline std::shared_ptr<const AudioSource> audio_source(const std::filesystem::path& name, int descriptor,
                                                       CheckAudioStart check_start) {
  Descriptor file(descriptor);
  struct stat status{};
  if (descriptor < 0 || ::fstat(descriptor, &status) != 0) fail_with_errno(name, "open");
  if (S_ISREG(status.st_mode)) return std::make_shared<AudioSource>(name, std::move(file));
  if (S_ISDIR(status.st_mode)) fail<FileError>(name, ": is a folder, not a file");
  if (!S_ISFIFO(status.st_mode) && !S_ISSOCK(status.st_mode)) {
    fail<FileError>(name, ": is ", ::isatty(descriptor) != 0 ? "a terminal" : "a device", ", not a file or a pipe");
  }
  return drain_pipe(name, descriptor, check_start);
}

inline int duplicate_standard_input() { return ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0); }

inline std::shared_ptr<const AudioSource> audio_source(const std::filesystem::path& path, CheckAudioStart check_start) {
  // Standard input cannot be opened by name if it is a socket, as under Node.js. O_NONBLOCK keeps a named pipe without
  // a writer from hanging the open.
  const int descriptor = path == "/dev/stdin" ? duplicate_standard_input()
                                              : ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  return audio_source(path, descriptor, check_start);
}

}  // namespace tensorlab::detail
