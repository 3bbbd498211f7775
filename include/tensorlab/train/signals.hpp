// Keeps signals from ending a run before it is saved.
#pragma once

#include <atomic>
#include <csignal>
#include <ctime>
#include <initializer_list>
#include <utility>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"

namespace tensorlab::detail {

/// Handlers that hold while it lives.
class SignalHandlers {
 public:
  SignalHandlers() = default;
  SignalHandlers(const SignalHandlers&) = delete;
  SignalHandlers& operator=(const SignalHandlers&) = delete;
  ~SignalHandlers() {
    for (const auto& [signal, action] : previous_) ::sigaction(signal, &action, nullptr);
  }

  void set(int signal, void (*handler)(int)) {
    struct sigaction action{};
    action.sa_handler = handler;
    action.sa_flags = SA_RESTART;
    ::sigaction(signal, &action, &previous_.emplace_back(signal, action).second);
  }

  /// Leaves alone a signal that the program handles or ignores, as SIGHUP is under nohup.
  void offer(int signal, void (*handler)(int)) {
    struct sigaction current{};
    ::sigaction(signal, nullptr, &current);
    if (current.sa_handler == SIG_DFL || current.sa_handler == survive) set(signal, handler);
  }

  /// With it, a write to a closed pipe or past a file size limit only fails. Unlike SIG_IGN, no child inherits it.
  /// It is a variable, since each shared library has a copy of an inline function at an address of its own.
  TENSORLAB_SHARED static inline void (*survive)(int) = [](int /*signal*/) {};

 private:
  std::vector<std::pair<int, struct sigaction>> previous_;
};

/// While it lives, a failed write is an error and does not end the process.
class SurviveFailedWrites {
 public:
  SurviveFailedWrites() {
    for (const int signal : {SIGPIPE, SIGXFSZ}) handlers_.offer(signal, SignalHandlers::survive);
  }

 private:
  SignalHandlers handlers_;
};

/// While it lives, the signals that would end the process become a request that a training loop sees between steps.
class StopSignals {
 public:
  StopSignals() {
    received_signal = 0;
    // mpirun kills its ranks soon after the first two, but passes SIGUSR1 on and waits.
    for (const int signal : {SIGINT, SIGTERM, SIGUSR1}) handlers_.set(signal, note);
    for (const int signal : {SIGHUP, SIGPIPE, SIGXCPU}) handlers_.offer(signal, note);
    handlers_.offer(SIGXFSZ, SignalHandlers::survive);
  }

  /// The first one, or 0.
  [[nodiscard]] int received() const { return received_signal; }

  static const char* name_of(int signal) {
    switch (signal) {
      case SIGINT:
        return "Ctrl-C";
      case SIGTERM:
        return "SIGTERM";
      case SIGHUP:
        return "SIGHUP";
      case SIGPIPE:
        return "a closed pipe";
      case SIGXCPU:
        return "the CPU time limit";
      default:
        return "SIGUSR1";
    }
  }

 private:
  /// Launchers often pass a signal on as well, so only a Ctrl-C that comes a second later means "now".
  static void note(int number) {
    timespec now{};
    ::clock_gettime(CLOCK_MONOTONIC, &now);
    const long long milliseconds = now.tv_sec * 1000LL + now.tv_nsec / 1'000'000;
    if (received_signal == 0) {
      received_at = milliseconds;
      received_signal = number;
    } else if (number == SIGINT && milliseconds - received_at >= 1000) {
      (void)std::signal(SIGINT, SIG_DFL);
      (void)std::raise(SIGINT);
    }
  }

  TENSORLAB_SHARED static inline std::atomic<int> received_signal{0};
  TENSORLAB_SHARED static inline std::atomic<long long> received_at{0};
  SignalHandlers handlers_;
};

}  // namespace tensorlab::detail
