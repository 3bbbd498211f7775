// What profilers and summaries get to see: kernels, transfers and named ranges. Unwatched, each costs one test.
#pragma once

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <typeinfo>

#include "tensorlab/base/prebuilt.hpp"
#if !defined(TENSORLAB_PREBUILT)
#include <cxxabi.h>
#endif

namespace tensorlab::detail {

std::string demangled(const std::type_info& type);

/// "Conv2d" for tensorlab::nn::Conv2d<float, tensorlab::Cpu>.
std::string short_name(const std::type_info& type);

/// Times work on a device that runs behind the host.
struct DeviceClock {
  /// A point in this thread's stream; null while that is being captured.
  std::shared_ptr<void> (*mark)(int slot);
  /// It waits for both.
  double (*seconds_between)(void* first, void* second);
};

struct Activity {
  enum class Kind : std::uint8_t { kernel, transfer, range };

  Kind kind;
  std::string name;
  std::string device;  ///< Whose time it takes.
  std::string_view dtype;
  const DeviceClock* clock = nullptr;  ///< Null for work that the host does itself.
  int slot = 0;
  double flops = 0;
  std::int64_t bytes = 0;  ///< That a transfer moves.
};

class Recorder {
 public:
  Recorder() = default;
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  virtual ~Recorder() = default;

  /// On any thread. The activity ends when the result is dropped.
  virtual std::shared_ptr<void> begin(Activity activity) = 0;
};

/// How many profilers, summaries and checks are on.
TENSORLAB_SHARED inline std::atomic<int> watchers{0};
inline bool is_watched() { return watchers.load(std::memory_order_relaxed) != 0; }

/// Sums that whoever watches this thread takes and resets.
struct WatchState {
  std::int64_t allocated_bytes = 0;
  double flops = 0;
  bool in_backward = false;
};
TENSORLAB_SHARED inline thread_local WatchState watch_state;

/// NVTX's functions, in a program that has CUDA code.
struct RangeMarkers {
  int (*push)(const char* name) = nullptr;
  int (*pop)() = nullptr;
};
TENSORLAB_SHARED inline RangeMarkers range_markers;

class RecorderSlot {
 public:
  static std::shared_ptr<Recorder> get();
  static void set(std::shared_ptr<Recorder> next);

 private:
  TENSORLAB_SHARED static inline std::mutex mutex;
  TENSORLAB_SHARED static inline std::shared_ptr<Recorder> recorder;
};

/// An activity lasts while this lives.
using ActivityScope = std::shared_ptr<void>;

ActivityScope begin_activity(Activity activity);

#if !defined(TENSORLAB_PREBUILT)
[[gnu::cold]] TENSORLAB_COMPILED std::string demangled(const std::type_info& type) {
  const std::unique_ptr<char, void (*)(void*)> name(abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr),
                                                    std::free);
  return name ? name.get() : type.name();
}

[[gnu::cold]] TENSORLAB_COMPILED std::string short_name(const std::type_info& type) {
  std::string name = demangled(type);
  name = name.substr(0, name.find('<'));
  return name.substr(name.rfind(':') + 1);
}

TENSORLAB_COMPILED std::shared_ptr<Recorder> RecorderSlot::get() {
  const std::scoped_lock lock(mutex);
  return recorder;
}

TENSORLAB_COMPILED void RecorderSlot::set(std::shared_ptr<Recorder> next) {
  const std::scoped_lock lock(mutex);
  watchers += (next ? 1 : 0) - (recorder ? 1 : 0);
  recorder = std::move(next);
}

[[gnu::cold, gnu::noinline]] TENSORLAB_COMPILED ActivityScope begin_activity(Activity activity) {
  const std::shared_ptr<Recorder> recorder = RecorderSlot::get();
  return recorder ? recorder->begin(std::move(activity)) : nullptr;
}
#endif

}  // namespace tensorlab::detail
