// Shows each kernel that runs to profilers, and to TENSORLAB_TRACE=FILE, which lists it once as "op dtype device".
#pragma once

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <typeinfo>

#include "tensorlab/base/activity.hpp"
#include "tensorlab/base/error.hpp"
#include "tensorlab/base/prebuilt.hpp"

namespace tensorlab::detail {

struct KernelLabel {
  const std::type_info* op;
  std::string_view dtype;
  std::string (*device)();
  const DeviceClock* clock;
  int slot;
  std::atomic<bool> is_traced{false};
};

TENSORLAB_SHARED void trace(KernelLabel& kernel);

/// Lives while a kernel runs. It is no template, which keeps it out of every op's code.
class RunningKernel {
 public:
  [[gnu::noinline]] RunningKernel(KernelLabel& kernel, double flops) {
    if (!kernel.is_traced.load(std::memory_order_relaxed)) trace(kernel);
    if (is_watched()) begin(kernel, flops);
  }
  RunningKernel(const RunningKernel&) = delete;
  RunningKernel& operator=(const RunningKernel&) = delete;
  [[gnu::noinline]] ~RunningKernel() = default;

 private:
  void begin(const KernelLabel& kernel, double flops);

  ActivityScope activity_;
};

#if !defined(TENSORLAB_PREBUILT)
/// Null if no trace is wanted.
[[gnu::cold]] inline std::FILE* open_trace() {
  const char* path = std::getenv("TENSORLAB_TRACE");
  if (path == nullptr || *path == '\0') return nullptr;
  std::FILE* file = std::fopen(path, "we");
  if (file == nullptr) fail<FileError>(path, ": cannot write the trace that TENSORLAB_TRACE asks for");
  return file;
}

[[gnu::cold, gnu::noinline]] TENSORLAB_COMPILED void trace(KernelLabel& kernel) {
  static std::FILE* const file = open_trace();
  if (kernel.is_traced.exchange(true) || file == nullptr) return;
  std::fputs(message(demangled(*kernel.op), ' ', kernel.dtype, ' ', kernel.device(), '\n').c_str(), file);
  (void)std::fflush(file);
}

[[gnu::cold, gnu::noinline]] TENSORLAB_COMPILED void RunningKernel::begin(const KernelLabel& kernel, double flops) {
  watch_state.flops += flops;
  activity_ = begin_activity({Activity::Kind::kernel,
                              message(short_name(*kernel.op), watch_state.in_backward ? " backward" : ""),
                              kernel.device(), kernel.dtype, kernel.clock, kernel.slot, flops});
}
#endif

}  // namespace tensorlab::detail
