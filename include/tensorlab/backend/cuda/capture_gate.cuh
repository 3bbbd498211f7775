// Keeps waits for a whole GPU apart from graph captures, which such a wait invalidates on every thread.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <utility>
#include <vector>

#include "tensorlab/base/error.hpp"
#include "tensorlab/base/prebuilt.hpp"

namespace tensorlab::detail::gpu {

/// Every cudaDeviceSynchronize runs through this. A capture cannot begin meanwhile, so the work must not begin one.
class CaptureGate {
 public:
  TENSORLAB_SHARED static CaptureGate& instance();

  /// This thread may capture until `leave`.
  void enter();

  void leave();

  /// Runs `work` now, or else when the last capture ends. It does not wait, since a capture may wait for this thread.
  void run_or_defer(std::function<void()> work);

  /// Waits for the captures of other threads, and runs `work`. It gives up if this thread captures, or if one lasts.
  bool wait_and_run(const std::function<void()>& work);

 private:
  TENSORLAB_SHARED static int& own_captures() {
    static thread_local int count = 0;
    return count;
  }

  std::mutex mutex_;
  std::condition_variable has_none_;
  int captures_ = 0;
  std::vector<std::function<void()>> deferred_;
};

#if !defined(TENSORLAB_PREBUILT_CUDA)
TENSORLAB_COMPILED CaptureGate& CaptureGate::instance() {
  static auto* const gate = new CaptureGate;
  return *gate;
}

TENSORLAB_COMPILED void CaptureGate::enter() {
  const std::scoped_lock lock(mutex_);
  ++captures_;
  ++own_captures();
}

TENSORLAB_COMPILED void CaptureGate::leave() {
  std::vector<std::function<void()>> due;  // what they hold is destroyed outside the lock
  const std::scoped_lock lock(mutex_);
  --own_captures();
  if (--captures_ > 0) return;
  due.swap(deferred_);
  for (const auto& work : due) {
    try {
      work();
    } catch (const DeviceError&) {
      // This runs in a destructor. A broken GPU fails the next checked call too.
    }
  }
  has_none_.notify_all();
}

TENSORLAB_COMPILED void CaptureGate::run_or_defer(std::function<void()> work) {
  const std::scoped_lock lock(mutex_);
  if (captures_ == 0) return work();
  deferred_.push_back(std::move(work));
}

TENSORLAB_COMPILED bool CaptureGate::wait_and_run(const std::function<void()>& work) {
  constexpr std::chrono::seconds patience{30};
  std::unique_lock lock(mutex_);
  if (own_captures() > 0 || !has_none_.wait_for(lock, patience, [this] { return captures_ == 0; })) return false;
  work();
  return true;
}
#endif

}  // namespace tensorlab::detail::gpu
