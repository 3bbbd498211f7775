// A progress bar for a training loop.
#pragma once

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "tensorlab/base/error.hpp"
#include "tensorlab/base/numbers.hpp"
#include "tensorlab/base/prebuilt.hpp"

namespace tensorlab {
namespace detail {

/// "0:07", "12:30", "1:02:03".
inline std::string clock_time(double seconds) {
  const long long whole = std::llround(seconds);
  const auto two_digits = [](long long value) { return message(value < 10 ? ":0" : ":", value); };
  return (whole < 3600 ? message(whole / 60) : message(whole / 3600, two_digits(whole / 60 % 60))) +
         two_digits(whole % 60);
}

/// With escapes in place of control characters. Unlike `printable`, it needs no Unicode library.
inline std::string without_controls(std::string_view text) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string result;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool is_c1 = text[i] == '\xC2' && i + 1 < text.size() && (text[i + 1] & 0xE0) == 0x80;
    const unsigned char byte = text[is_c1 ? ++i : i];
    const bool is_control = is_c1 || byte < 0x20 || byte == 0x7F;
    is_control ? result += {'\\', 'x', digits[byte / 16], digits[byte % 16]} : result += static_cast<char>(byte);
  }
  return result;
}

}  // namespace detail

namespace train {

struct ProgressOptions {
  // As a std::string, it makes g++ 12 warn falsely wherever TrainerOptions are given in braces.
  const char* unit = "steps";  ///< A literal for what `advance` counts; the bar shows so many a second.
  /// The time between updates. By default 0.5 on a terminal, and 30 elsewhere, where each is a line of its own.
  std::optional<double> every_seconds;
  std::FILE* stream = stderr;  ///< Null for no output.
};

/// Reading a loss makes the host wait for a GPU, so the loop asks `due` before it reads one for `show`.
class Progress {
 public:
  /// `total_steps` is 0 if it is not known. A run that goes on names the steps that it has done.
  explicit Progress(std::int64_t total_steps, ProgressOptions options = {}, std::int64_t steps_done = 0)
      : total_steps_(total_steps),
        first_step_(steps_done),
        steps_(steps_done),
        options_(options),
        on_terminal_(options_.stream != nullptr && ::isatty(::fileno(options_.stream)) != 0) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { clear(); }

  /// Counts one step, which did `amount` of the unit.
  void advance(double amount) {
    ++steps_;
    amount_ += amount;
  }

  [[nodiscard]] double elapsed_seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

  [[nodiscard]] bool due() const {
    return options_.stream != nullptr &&
           elapsed_seconds() - shown_at_ >= options_.every_seconds.value_or(on_terminal_ ? 0.5 : 30);
  }

  void show(std::string_view label, double loss);

  /// Takes the bar off the terminal, so that a line can be printed.
  void clear() {
    if (std::exchange(drawn_, false)) std::fprintf(options_.stream, "\r%s", erase_rest);
    if (options_.stream != nullptr) std::fflush(options_.stream);
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr const char* erase_rest = "\033[K";

  [[nodiscard]] std::int64_t share_of(std::int64_t whole) const {
    return total_steps_ > 0 ? whole * std::min(steps_, total_steps_) / total_steps_ : 0;
  }

  void write(const std::string& text) const {
    std::fputs(text.c_str(), options_.stream);
    std::fflush(options_.stream);
  }

  /// A line that wrapped could not be drawn over, so it is fitted to the terminal.
  [[nodiscard]] std::string with_bar(std::string_view label, const std::string& figures) const {
    winsize window{};
    const bool known = ::ioctl(::fileno(options_.stream), TIOCGWINSZ, &window) == 0 && window.ws_col > 0;
    const std::int64_t columns = (known ? window.ws_col : 80) - 1;
    const std::int64_t width = std::clamp<std::int64_t>(columns - std::ssize(label) - std::ssize(figures) - 4, 0, 20);
    std::string bar(share_of(width), '#');
    bar.resize(width, '.');
    return detail::message(label, " [", bar, "] ", figures).substr(0, columns);
  }

  std::int64_t total_steps_, first_step_, steps_;
  ProgressOptions options_;
  bool on_terminal_;
  bool drawn_ = false;

  double amount_ = 0;
  Clock::time_point start_ = Clock::now();
  double shown_at_ = 0;
};

#if !defined(TENSORLAB_PREBUILT)
TENSORLAB_COMPILED void Progress::show(std::string_view label, double loss) {
  if (options_.stream == nullptr) return;
  shown_at_ = elapsed_seconds();
  const std::int64_t rest = std::max<std::int64_t>(total_steps_ - steps_, 0);
  const double left = shown_at_ * rest / std::max<std::int64_t>(steps_ - first_step_, 1);
  std::string figures = detail::message("  loss ", detail::fixed(loss, 4), "  ", detail::fixed(amount_ / shown_at_, 1),
                                        ' ', options_.unit, "/s");
  figures = total_steps_ > 0 ? detail::message(share_of(100), '%', figures, "  ", detail::clock_time(left), " left")
                             : detail::message("step ", steps_, figures);
  const std::string name = detail::without_controls(label);
  write(on_terminal_ ? detail::message('\r', with_bar(name, figures), erase_rest)
                     : detail::message(name, "  ", figures, '\n'));
  drawn_ = on_terminal_;
}
#endif

}  // namespace train
}  // namespace tensorlab
