// Profiles the first steps of a run.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "tensorlab/diagnostics/profiler.hpp"
#include "tensorlab/io/file.hpp"

namespace tensorlab::detail {

class StepProfiler {
 public:
  StepProfiler(std::filesystem::path trace, std::function<void(const std::string&)> say)
      : trace_(std::move(trace)), say_(std::move(say)) {
    profiler_.emplace();
  }

  void end_step() {
    constexpr std::int64_t warm_up_steps = 2, profiled_steps = 20;
    if (!profiler_) return;
    if (++steps_ == warm_up_steps && !warm_up_) warm_up_ = profiler_->stop(), profiler_.emplace(), steps_ = 0;
    if (steps_ == profiled_steps) report();
  }

  /// Only the first call does anything. A run that is too short for more gets the profile of its warm-up.
  void report() {
    if (!profiler_) return;
    const bool is_warm = warm_up_ && steps_ > 0;
    const Profile profile = warm_up_ && !is_warm ? *warm_up_ : profiler_->stop();
    profiler_.reset();
    say_(message("profile of ", is_warm ? count_of(steps_, "step") : "the first steps", ':'));
    const std::string table = profile.string() + '\n';
    for (std::size_t begin = 0; begin < table.size(); begin = table.find('\n', begin) + 1)
      say_(table.substr(begin, table.find('\n', begin) - begin));
    try {
      io::write_file(trace_, profile.chrome_trace());
      say_(message("open ", trace_, " in ui.perfetto.dev or chrome://tracing"));
    } catch (const FileError& error) {
      say_(error.what());
    }
  }

 private:
  std::filesystem::path trace_;
  std::function<void(const std::string&)> say_;
  std::optional<Profiler> profiler_;
  std::optional<Profile> warm_up_;
  std::int64_t steps_ = 0;
};

}  // namespace tensorlab::detail
