// Times every kernel and every transfer between devices.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/diagnostics/profile.hpp"

namespace tensorlab {
namespace detail {

class EventRecorder final : public Recorder, public std::enable_shared_from_this<EventRecorder> {
 public:
  explicit EventRecorder(std::int64_t max_events) : max_events_(max_events) {}

  std::shared_ptr<void> begin(Activity activity) override {
    return std::make_shared<Running>(shared_from_this(), std::move(activity));
  }

  /// It waits for the cards.
  Profile finish() {
    const std::scoped_lock lock(mutex_);
    Profile profile{.seconds = now(), .dropped_events = dropped_};
    // A card's clock is set by its first event, which it is taken to have run at once.
    std::map<std::pair<const DeviceClock*, int>, const Ended*> firsts;
    for (const Ended& ended : ended_) {
      const Activity& activity = ended.activity;
      Profile::Event event{activity.kind, activity.name, activity.device,         std::string(activity.dtype),
                           ended.thread,  ended.start,   ended.end - ended.start, activity.bytes,
                           activity.flops};
      if (ended.start_mark && ended.end_mark) {
        const Ended& first = *firsts.try_emplace({activity.clock, activity.slot}, &ended).first->second;
        event.thread = -1;
        event.start = first.start + activity.clock->seconds_between(first.start_mark.get(), ended.start_mark.get());
        event.seconds = activity.clock->seconds_between(ended.start_mark.get(), ended.end_mark.get());
      }
      profile.seconds = std::max(profile.seconds, event.start + event.seconds);
      profile.events.push_back(std::move(event));
    }
    return profile;
  }

 private:
  struct Ended {
    Activity activity;
    double start = 0, end = 0;
    std::shared_ptr<void> start_mark, end_mark;
    int thread = 0;
  };

  class Running {
   public:
    Running(std::shared_ptr<EventRecorder> recorder, Activity activity)
        : recorder_(std::move(recorder)), ended_{std::move(activity)} {
      if (range_markers.push != nullptr) range_markers.push(ended_.activity.name.c_str());
      ended_.start_mark = mark();
      ended_.start = recorder_->now();
    }
    Running(const Running&) = delete;
    Running& operator=(const Running&) = delete;
    ~Running() {
      ended_.end = recorder_->now();
      ended_.end_mark = mark();
      if (range_markers.pop != nullptr) range_markers.pop();
      if (ended_.activity.kind == Activity::Kind::kernel)
        ended_.activity.bytes = std::exchange(watch_state.allocated_bytes, 0);
      recorder_->add(std::move(ended_));
    }

   private:
    [[nodiscard]] std::shared_ptr<void> mark() const {
      return ended_.activity.clock != nullptr ? ended_.activity.clock->mark(ended_.activity.slot) : nullptr;
    }

    std::shared_ptr<EventRecorder> recorder_;
    Ended ended_;
  };

  [[nodiscard]] double now() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

  void add(Ended ended) {
    const std::scoped_lock lock(mutex_);
    ended.thread = threads_.try_emplace(std::this_thread::get_id(), static_cast<int>(threads_.size())).first->second;
    std::ssize(ended_) < max_events_ ? ended_.push_back(std::move(ended)) : void(++dropped_);
  }

  std::int64_t max_events_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::mutex mutex_;
  std::vector<Ended> ended_;
  std::map<std::thread::id, int> threads_{{std::this_thread::get_id(), 0}};
  std::int64_t dropped_ = 0;
};

}  // namespace detail

struct ProfilerOptions {
  std::int64_t max_events = 1'000'000;  ///< Each takes some 300 bytes. Later ones are only counted.
};

/// Records the work of all threads until `stop`, and makes each event an NVTX range. Work on Cuda is timed by events in
/// its stream, so nothing waits before the end. A process has one profiler at a time.
class Profiler {
 public:
  explicit Profiler(const ProfilerOptions& options = {});
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;
  ~Profiler() {
    if (recorder_) detail::RecorderSlot::set(nullptr);
  }

  Profile stop();

 private:
  std::shared_ptr<detail::EventRecorder> recorder_;
};

/// Names the host's time while it lives, in a profile and for NVTX. Without a profiler it does nothing.
class ProfileRange {
 public:
  [[nodiscard]] explicit ProfileRange(std::string_view name) {
    if (detail::is_watched())
      scope_ = detail::begin_activity({detail::Activity::Kind::range, std::string(name), "Cpu"});
  }

 private:
  detail::ActivityScope scope_;
};

#if !defined(TENSORLAB_PREBUILT)
TENSORLAB_COMPILED Profiler::Profiler(const ProfilerOptions& options)
    : recorder_(std::make_shared<detail::EventRecorder>(options.max_events)) {
  if (detail::RecorderSlot::get()) detail::fail("Profiler: another one is running");
  detail::watch_state.allocated_bytes = 0;
  detail::RecorderSlot::set(recorder_);
}

TENSORLAB_COMPILED Profile Profiler::stop() {
  if (!recorder_) detail::fail("Profiler: it was stopped before");
  detail::RecorderSlot::set(nullptr);
  return std::exchange(recorder_, nullptr)->finish();
}
#endif

}  // namespace tensorlab
