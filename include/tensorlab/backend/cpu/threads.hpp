// Parallel loops, on as many threads as OpenMP's settings allow. Without -fopenmp they run on the calling thread.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <memory>

#include "tensorlab/backend/cpu/control_groups.hpp"
#include "tensorlab/base/error.hpp"
#include "tensorlab/base/prebuilt.hpp"

#if defined(_OPENMP)
#include <omp.h>

#include "tensorlab/backend/cpu/thread_pool.hpp"
#endif

namespace tensorlab {
namespace detail::cpu {

/// Whether this thread has called `set_num_threads`.
TENSORLAB_SHARED inline thread_local bool has_chosen_threads = false;
/// Whether this thread is running a share of a parallel loop.
TENSORLAB_SHARED inline thread_local bool is_in_parallel_loop = false;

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
  if (omp_in_parallel() != 0 || detail::cpu::is_in_parallel_loop) return 1;
  return std::min({omp_get_max_threads(), omp_get_thread_limit(),
                   detail::cpu::has_chosen_threads ? INT_MAX : detail::cpu::most_default_threads()});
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

#if defined(_OPENMP)
/// Calls `f(share)` for each share below `shares`, in parallel. Within it, `get_num_threads` is 1.
TENSORLAB_SHARED [[gnu::noinline]] inline void run_on_threads(int shares, FunctionRef<void(int)> f) {
  // Threads that OMP_PROC_BIND pins must be OpenMP's own. Ours would all inherit the caller's one core.
  static const bool is_pinned = omp_get_proc_bind() != omp_proc_bind_false;
  if (is_pinned) {
#pragma omp parallel for schedule(static, 1) num_threads(get_num_threads())
    for (int share = 0; share < shares; ++share) f(share);
    return;
  }
  // A static object's destructor may run ops after those of the thread's own objects have run.
  static thread_local bool has_ended = false;
  static constexpr auto enter = [] {
    is_in_parallel_loop = true;
    omp_set_num_threads(1);  // for the OpenMP loops of other libraries
  };
  struct Owner {
    ThreadPool pool{enter};
    ~Owner() { has_ended = true; }
  };
  const int before = omp_get_max_threads();
  enter();
  if (has_ended) {
    for (int share = 0; share < shares; ++share) f(share);
  } else {
    static thread_local Owner owner;
    owner.pool.run(shares, f);
  }
  is_in_parallel_loop = false;
  omp_set_num_threads(before);
}
#endif

// Not a template, so that it is compiled once.
[[gnu::noinline]] inline void run_parts(int parts, std::int64_t count, const void* f, PartFunction call) {
  const auto run = [&](int part) { call(f, part, count * part / parts, count * (part + 1) / parts); };
#if defined(_OPENMP)
  if (const int shares = parts > 1 ? std::min(parts, get_num_threads()) : 1; shares > 1) {
    std::exception_ptr failure;
    std::atomic<bool> has_failed{false};
    run_on_threads(shares, [&](int share) {
      try {
        for (int part = share; part < parts; part += shares) run(part);
      } catch (...) {
        if (!has_failed.exchange(true)) failure = std::current_exception();
      }
    });
    if (failure) std::rethrow_exception(failure);
    return;
  }
#endif
  for (int part = 0; part < parts; ++part) run(part);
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

/// One thread's way through some tasks. It takes those of its own even share in order, and then what others have left.
class TaskQueue {
 public:
  struct alignas(64) Share {
    std::atomic<std::int64_t> taken{0};
  };

  TaskQueue(Share* shares, int parts, int part, std::int64_t count)
      : shares_(shares), parts_(parts), part_(part), count_(count) {}

  bool take(std::int64_t& task) {
    for (; emptied_ < parts_; ++emptied_) {
      const int part = (part_ + emptied_) % parts_;
      task = count_ * part / parts_ + shares_[part].taken.fetch_add(1, std::memory_order_relaxed);
      if (task < count_ * (part + 1) / parts_) return true;
    }
    return false;
  }

 private:
  Share* shares_;
  int parts_, part_, emptied_ = 0;
  std::int64_t count_;
};

/// Calls `f(queue)` on up to `parts` threads. A thread that another process holds up then takes fewer tasks, so a
/// task's result must not depend on its thread.
template <class F>
void share_tasks(int parts, std::int64_t count, const F& f) {
  if (count <= 0) return;
  parts = static_cast<int>(std::min<std::int64_t>(parts, count));
  const auto shares = std::make_unique<TaskQueue::Share[]>(parts);  // NOLINT(modernize-avoid-c-arrays)
  parallel_parts(parts, parts, [&](int part, std::int64_t /*begin*/, std::int64_t /*end*/) {
    TaskQueue queue(shares.get(), parts, part, count);
    f(queue);
  });
}

}  // namespace detail::cpu
}  // namespace tensorlab
