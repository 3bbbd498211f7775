// How ops and layers say what a step reads and changes on the host. base/host_state.hpp keeps that for CUDA graphs.
#pragma once

#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "tensorlab/base/prebuilt.hpp"

namespace tensorlab::detail {

class HostObserver {
 public:
  /// That of the step which `train::graphed` is running on this thread, if any.
  TENSORLAB_SHARED static inline thread_local HostObserver* noted = nullptr;

  /// For a module of any type that goes from training to evaluation, or back. Two such changes cancel out.
  static void note_mode_change(const void* module) {
    const std::uint64_t bits = reinterpret_cast<std::uintptr_t>(module) * std::uint64_t{0x9E3779B97F4A7C15};
    all_modes ^= (bits ^ (bits >> 29)) * 0xBF58476D1CE4E5B9;
  }

  /// Makes `train::graphed` capture each step again, since a layer now computes something else.
  TENSORLAB_SHARED static void note_layer_change() {
    static std::atomic<std::uintptr_t> changes{0};
    // Each change counts as a module of its own, so that no two cancel out.
    note_mode_change(std::bit_cast<const void*>(++changes));
  }

  /// Whether the program has captured a graph by hand, whose replays nobody observes.
  TENSORLAB_SHARED static inline std::atomic<bool> has_unseen_graphs{false};

  /// The step depends on these bytes, which are there as long as `owner`.
  virtual void read(const std::shared_ptr<const void>& owner, const void* place, std::size_t size) = 0;
  /// The step is about to set `flag`, and with `reads_first` it depends on the old value.
  virtual void write(const std::shared_ptr<const void>& owner, bool& flag, bool reads_first) = 0;
  /// Each replay must call `change(object)`.
  virtual void on_replay(const std::shared_ptr<const void>& object, void (*change)(const void*)) = 0;
  /// `prepare(object)` must be called before each replay.
  virtual void before_replay(const std::shared_ptr<const void>& object, void (*prepare)(const void*)) = 0;

 protected:
  HostObserver() = default;
  HostObserver(const HostObserver&) = default;
  HostObserver& operator=(const HostObserver&) = default;
  ~HostObserver() = default;

  TENSORLAB_SHARED static inline std::atomic<std::uint64_t> all_modes{0};
};

/// A member of an object whose settings a graph would hold fixed. It tells graphs how long that object is there.
class GraphWatch {
 public:
  GraphWatch();
  // NOLINTNEXTLINE(bugprone-exception-escape): it allocates one byte, and moving a layer should not throw
  GraphWatch(const GraphWatch& /*other*/) noexcept : GraphWatch() {}
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): the object stays where it is
  GraphWatch& operator=(const GraphWatch& /*other*/) noexcept { return *this; }
  ~GraphWatch();

  /// For the object that this is a member of, or for a part of it.
  template <class Settings>
  void read(const Settings& settings) const {
    if (HostObserver::noted != nullptr) HostObserver::noted->read(lifetime_, &settings, sizeof(Settings));
  }

  void write(bool& flag, bool reads_first) const {
    if (HostObserver::noted != nullptr) HostObserver::noted->write(lifetime_, flag, reads_first);
  }

 private:
  std::shared_ptr<const void> lifetime_ = std::make_shared<char>();
};

#if !defined(TENSORLAB_PREBUILT)
[[gnu::noinline]] TENSORLAB_COMPILED GraphWatch::GraphWatch() {}

[[gnu::noinline]] TENSORLAB_COMPILED GraphWatch::~GraphWatch() {}
#endif

}  // namespace tensorlab::detail
