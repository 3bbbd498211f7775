// Parallel loops on OpenMP. Without -fopenmp they run on the calling thread.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <exception>

#include "tensorlab/backend/cpu/control_groups.hpp"
#include "tensorlab/base/error.hpp"
#include "tensorlab/base/prebuilt.hpp"

#if defined(_OPENMP)
#include <omp.h>
#endif

namespace tensorlab {
namespace detail::cpu {

/// Whether this thread has called `set_num_threads`.
TENSORLAB_SHARED inline thread_local bool has_chosen_threads = false;

/// OpenMP counts all of the machine's cores, even in a container that may use only a few.
[[gnu::noinline]] inline int most_default_threads() {
  static const int most = std::getenv("OMP_NUM_THREADS") != nullptr ? INT_MAX : cpu_quota();
  return most;
}

}  // namespace detail::cpu

/// The threads that a Cpu op called from this thread may use. The default is OMP_NUM_THREADS, or else one for each core
/// within the container's CPU quota.
inline int get_num_threads() {
#if defined(_OPENMP)
  if (omp_in_parallel() != 0) return 1;
  return std::min(omp_get_max_threads(),
                  detail::cpu::has_chosen_threads ? INT_MAX : detail::cpu::most_default_threads());
#else
  return 1;
#endif
}

/// How many threads the calling thread's ops on Cpu use from now on.
inline void set_num_threads(int threads) {
  if (threads < 1) detail::fail("set_num_threads: ", threads, " is not a number of threads");
#if defined(_OPENMP)
  omp_set_num_threads(threads);
#endif
  detail::cpu::has_chosen_threads = true;
}

namespace detail::cpu {

/// Simple operations that one thread does in about the time that waking the others takes.
inline constexpr std::int64_t work_per_thread = 1 << 15;

/// How many threads `count` items deserve, if each costs about `cost` simple operations.
[[gnu::noinline]] inline int parts_for(std::int64_t count, std::int64_t cost) {
  const std::int64_t items_per_thread = std::max<std::int64_t>(1, work_per_thread / std::max<std::int64_t>(cost, 1));
  if (count < 2 * items_per_thread) return 1;
  return static_cast<int>(std::min<std::int64_t>(get_num_threads(), count / items_per_thread));
}

using PartFunction = void (*)(const void* f, int part, std::int64_t begin, std::int64_t end);

// Not a template, so that the parallel region is compiled once.
[[gnu::noinline]] inline void run_parts(int parts, std::int64_t count, const void* f, PartFunction call) {
  if (parts == 1) return call(f, 0, 0, count);
  std::exception_ptr failure;
#if defined(_OPENMP)
#pragma omp parallel for schedule(static, 1) num_threads(get_num_threads())
#endif
  for (int part = 0; part < parts; ++part) {
    try {
      call(f, part, count * part / parts, count * (part + 1) / parts);
    } catch (...) {
#if defined(_OPENMP)
#pragma omp critical(tensorlab_failure)
#endif
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

/// Calls `f(part, begin, end)` for `parts` even shares of [0, count), in parallel. The shares depend on nothing else,
/// so sums of per-part results are reproducible.
template <class F>
void parallel_parts(int parts, std::int64_t count, const F& f) {
  run_parts(parts, count, &f, [](const void* erased, int part, std::int64_t begin, std::int64_t end) {
    (*static_cast<const F*>(erased))(part, begin, end);
  });
}

/// Calls `f(begin, end)` on shares of [0, count). `cost` is about the number of simple operations for one item.
template <class F>
void parallel_for(std::int64_t count, std::int64_t cost, const F& f) {
  if (count <= 0) return;
  run_parts(parts_for(count, cost), count, &f,
            [](const void* erased, int /*part*/, std::int64_t begin, std::int64_t end) {
              (*static_cast<const F*>(erased))(begin, end);
            });
}

/// Hands out the numbers below a count, each to whichever thread asks first.
class TaskQueue {
 public:
  explicit TaskQueue(std::int64_t count) : count_(count) {}

  bool take(std::int64_t& task) { return (task = next_.fetch_add(1, std::memory_order_relaxed)) < count_; }

 private:
  std::atomic<std::int64_t> next_{0};
  std::int64_t count_;
};

/// Calls `f(queue)` on up to `parts` threads. A thread that another process holds up then takes fewer tasks, so a
/// task's result must not depend on its thread.
template <class F>
void share_tasks(int parts, std::int64_t count, const F& f) {
  if (count <= 0) return;
  TaskQueue queue(count);
  parts = static_cast<int>(std::min<std::int64_t>(parts, count));
  parallel_parts(parts, parts, [&](int /*part*/, std::int64_t /*begin*/, std::int64_t /*end*/) { f(queue); });
}

}  // namespace detail::cpu
}  // namespace tensorlab
