// The threads that help one calling thread with its parallel loops.
//
// OpenMP's own threads spin for milliseconds after each loop, and a loop waits for every one of them. On a core that
// another program wants too, each small op then costs a whole time slice. These offer the core to others while they
// wait, soon sleep, and are not waited for unless they have begun a share.
#pragma once

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <strings.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <ctime>

#include "tensorlab/base/function_ref.hpp"

namespace tensorlab::detail::cpu {

/// Lets one thread wait for a condition that another makes true.
class Waiter {
 public:
  Waiter() { sem_init(&semaphore_, 0, 0); }
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;
  ~Waiter() { sem_destroy(&semaphore_); }

  template <class Condition>
  void wait_until(const Condition& holds) {
    for (const std::int64_t start = now(); now() - start < patience_; sched_yield()) {
      for (int i = 0; i < 64; ++i, relax()) {
        if (holds()) return;
      }
    }
    while (!holds()) {
      is_asleep_ = true;
      if (holds() && is_asleep_.exchange(false)) return;
      while (sem_wait(&semaphore_) != 0) {
      }
    }
  }

  /// Call it after making the condition true.
  void wake() {
    if (is_asleep_ && is_asleep_.exchange(false)) sem_post(&semaphore_);
  }

 private:
  /// By default that bridges the serial code between two ops.
  static std::int64_t spin_nanoseconds() {
    const char* const policy = std::getenv("OMP_WAIT_POLICY");
    if (policy == nullptr) return 500'000;
    return strcasecmp(policy, "active") == 0 ? INT64_MAX : 0;
  }

  static std::int64_t now() {
    timespec time{};
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * std::int64_t{1'000'000'000} + time.tv_nsec;
  }

  static void relax() {
#if defined(__x86_64__)
    asm volatile("pause");
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }

  std::int64_t patience_ = spin_nanoseconds();
  std::atomic<bool> is_asleep_{false};
  sem_t semaphore_{};
};

class ThreadPool {
 public:
  /// Each new thread first calls `prepare`.
  explicit ThreadPool(void (*prepare)()) : prepare_(prepare) {}
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool() {
    while (first_ != nullptr) {
      Worker* const worker = first_;
      first_ = worker->next;
      worker->must_stop = true;
      worker->waiter.wake();
      if (worker->process == getpid()) pthread_join(worker->thread, nullptr);
      delete worker;
    }
  }

  /// Calls `f(share)` for each share below `shares`. It must not throw. A share goes to the same thread each time,
  /// unless that one is late, or could not be started, or was left behind by a fork.
  void run(int shares, FunctionRef<void(int)> f) {
    job_ = &f;
    unfinished_ = shares - 1;
    Worker** next = &first_;
    for (int share = 1; share < shares; ++share, next = &(*next)->next) {
      if (*next == nullptr) *next = start(share);
      (*next)->has_offer = true;
      (*next)->waiter.wake();
    }
    f(0);
    for (Worker* worker = first_; worker != nullptr && worker->share < shares; worker = worker->next)
      take_offer(*worker);
    done_.wait_until([this] { return unfinished_ == 0; });
  }

 private:
  struct alignas(64) Worker {
    ThreadPool& pool;
    int share;
    Worker* next = nullptr;
    std::atomic<bool> has_offer{false}, must_stop{false};
    Waiter waiter{};
    pthread_t thread{};
    pid_t process = 0;  ///< That its thread runs in.
  };

  [[gnu::cold]] Worker* start(int share) {
    auto* const worker = new Worker{*this, share};
    const auto work = [](void* argument) -> void* {
      Worker& self = *static_cast<Worker*>(argument);
      self.pool.prepare_();
      while (!self.must_stop) {
        self.waiter.wait_until([&] { return self.has_offer || self.must_stop; });
        self.pool.take_offer(self);
      }
      return nullptr;
    };
    if (pthread_create(&worker->thread, nullptr, work, worker) == 0) worker->process = getpid();
    return worker;
  }

  void take_offer(Worker& worker) {
    if (!worker.has_offer || !worker.has_offer.exchange(false)) return;
    (*job_)(worker.share);
    if (--unfinished_ == 0) done_.wake();
  }

  void (*prepare_)();
  Worker* first_ = nullptr;
  const FunctionRef<void(int)>* job_ = nullptr;
  alignas(64) std::atomic<int> unfinished_{0};
  Waiter done_;
};

}  // namespace tensorlab::detail::cpu
