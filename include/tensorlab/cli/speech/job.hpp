// The program as several processes, one for each device.
#pragma once

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tensorlab/cli/speech/command.hpp"
#include "tensorlab/distributed/rendezvous.hpp"
#include "tensorlab/train/signals.hpp"

namespace tensorlab::detail::cli {

inline constexpr const char* started_mark = "TENSORLAB_SPEECH_STARTED_JOB";

inline std::atomic<pid_t> launcher{0};
inline std::atomic<int> first_signal{0};

/// After Ctrl-C, SIGTERM or SIGHUP, mpirun would give its ranks a second. SIGUSR1 lets them save.
inline void pass_on(int signal) {
  int none = 0;
  const bool is_first = first_signal.compare_exchange_strong(none, signal);
  if (launcher > 0 && (is_first || signal == SIGINT)) ::kill(launcher, is_first ? SIGUSR1 : SIGTERM);
}

/// mpirun passes on no SIGPIPE, so that travels as SIGUSR2, and each rank turns it back.
inline void pass_on_closed_pipe(int /*signal*/) { ::kill(launcher, SIGUSR2); }
inline void raise_closed_pipe(int /*signal*/) { (void)std::raise(SIGPIPE); }

/// mpirun ends its job if it cannot write, so it writes to a pipe that this process always reads.
class Relay {
 public:
  explicit Relay(int target) : target_(target) {
    if (::pipe2(ends_.data(), O_CLOEXEC) != 0) fail("cannot start mpirun: ", std::strerror(errno));
  }

  void connect_child() const { ::dup2(ends_[1], target_); }
  [[nodiscard]] pollfd connect_parent() const {
    ::close(ends_[1]);
    return {ends_[0], POLLIN, 0};
  }

  /// False at the end.
  bool copy_some() {
    std::array<char, 4096> bytes{};
    const ssize_t count = ::read(ends_[0], bytes.data(), bytes.size());
    for (ssize_t done = 0; done < count && !has_failed_;) {
      pollfd writable{target_, POLLOUT, 0};
      ::poll(&writable, 1, -1);
      const ssize_t put = ::write(target_, bytes.data() + done, count - done);
      has_failed_ = put < 0 && errno != EINTR && errno != EAGAIN;
      if (put > 0) done += put;
    }
    return count > 0;
  }

  [[nodiscard]] bool has_failed() const { return has_failed_; }

 private:
  int target_;
  std::array<int, 2> ends_{};
  bool has_failed_ = false;
};

inline void copy_to_the_end(std::array<Relay, 2>& relays) {
  std::array sources{relays[0].connect_parent(), relays[1].connect_parent()};
  while (sources[0].fd >= 0 || sources[1].fd >= 0) {
    if (::poll(sources.data(), sources.size(), -1) < 0) continue;
    for (std::size_t i = 0; i < relays.size(); ++i) {
      if (sources[i].revents != 0 && !relays[i].copy_some()) ::close(std::exchange(sources[i].fd, -1));
    }
  }
}

[[noreturn]] inline void become_mpirun(const char* name, const std::vector<const char*>& arguments,
                                       const std::array<Relay, 2>& relays) {
  for (const Relay& relay : relays) relay.connect_child();
  // In a group of its own, it does not get the terminal's Ctrl-C, and may not read from there.
  ::setpgid(0, 0);
  ::dup2(::open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  ::unsetenv("TENSORLAB_ALONE");
  // Open MPI otherwise refuses more ranks than cores, and root, who is the only user in most containers.
  for (const char* variable : {started_mark, "OMPI_MCA_rmaps_base_oversubscribe", "OMPI_ALLOW_RUN_AS_ROOT",
                               "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"}) {
    ::setenv(variable, "1", 0);
  }
  ::setenv("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe", 0);
  ::execvp(arguments[0], const_cast<char* const*>(arguments.data()));
  std::fprintf(stderr, "%s: --devices needs mpirun (Debian's openmpi-bin): %s\n", name, std::strerror(errno));
  ::_exit(EXIT_FAILURE);
}

inline void add_job_flags(CLI::App& command, std::optional<int>& devices) {
  command.option_defaults()->group("Several devices");
  command
      .add_option("--devices", devices,
                  "Start this many processes through mpirun, one for each GPU. --batch applies to each process.")
      ->check(CLI::Range(1, 1024));
}

/// Whether `--devices` asks for more processes than have been started.
inline bool needs_job(std::optional<int> devices) {
  const int started = job_place().size;
  if (devices.value_or(started) == started) return false;
  if (started > 1 || std::getenv(started_mark) != nullptr)
    fail("--devices is ", *devices, ", but the launcher started ", started, "; leave it out there");
  if (connect_ranks == nullptr)
    throw Error(
        "--devices needs MPI, which this was built without; install libopenmpi-dev and build again with "
        "tensorlab::mpi");
  return true;
}

/// Runs the same command line under mpirun, and returns its exit status.
inline int run_job(const Program& program, int devices) {
  // Open MPI's shared memory is in files of 4 MiB. Without them it fails at length, or hangs.
  if (rlimit limit{}; ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < rlim_t{5} << 20)
    throw Error("--devices needs a file size limit (ulimit -f) of at least 5 MiB, for MPI's shared memory");
  const std::string count = std::to_string(devices), file = std::filesystem::read_symlink("/proc/self/exe");
  std::vector<const char*> arguments{"mpirun", "-n", count.c_str(), "--bind-to", "none", file.c_str()};
  arguments.insert(arguments.end(), program.argv + 1, program.argv + program.argc);
  arguments.push_back(nullptr);

  std::array relays{Relay(STDOUT_FILENO), Relay(STDERR_FILENO)};
  const pid_t child = ::fork();
  if (child < 0) fail("cannot start mpirun: ", std::strerror(errno));
  if (child == 0) become_mpirun(program.name.c_str(), arguments, relays);
  launcher = child;
  SignalHandlers handlers;
  for (const int signal : {SIGINT, SIGTERM, SIGUSR1}) handlers.set(signal, pass_on);
  for (const int signal : {SIGHUP, SIGXCPU}) handlers.offer(signal, pass_on);
  handlers.offer(SIGPIPE, pass_on_closed_pipe);
  copy_to_the_end(relays);
  int status = 0;
  while (::waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  const int code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  if (code == 0 && relays[0].has_failed()) throw Error("cannot write to the standard output");
  return code == 128 + SIGUSR1 && first_signal != 0 ? 128 + first_signal : code;
}

/// Connects this process with the others, if there are any, and takes its share of the cores.
inline void join_job() {
  if (std::getenv(started_mark) != nullptr) (void)std::signal(SIGUSR2, raise_closed_pipe);
  rendezvous("the start");
}

}  // namespace tensorlab::detail::cli
