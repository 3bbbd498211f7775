// The host's caching allocator. It keeps large blocks mapped, so that a warm training step has no page faults.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <mutex>

#include "tensorlab/backend/block_cache.hpp"
#include "tensorlab/backend/cpu/host_memory.hpp"
#include "tensorlab/base/job.hpp"
#include "tensorlab/base/ledger.hpp"
#include "tensorlab/base/prebuilt.hpp"
#if !defined(TENSORLAB_PREBUILT)
#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#endif

namespace tensorlab::detail::cpu {

/// Blocks in few large mappings. Pages that were never touched cost nothing, and blocks merge only within a mapping.
class Arena {
 public:
  /// Null if the system refuses.
  void* take(std::size_t bytes, std::size_t smallest_segment);

  void give_back(void* data) { cache_.give_back(data); }
  [[nodiscard]] bool holds(void* data) const { return cache_.holds(data); }
  [[nodiscard]] std::size_t cached_bytes() const { return cache_.free_bytes() - (end_ - untouched_); }

  /// Returns the pages of all free blocks to the system.
  void trim();

 private:
  static constexpr std::uintptr_t huge_page = std::uintptr_t{2} << 20;

  bool grow(std::size_t bytes);

  BlockCache cache_;
  std::uintptr_t untouched_ = 0, end_ = 0;  // the tail of the newest mapping
};

class Allocator {
 public:
  /// Never destroyed, so that tensors in static storage can outlive everything else.
  TENSORLAB_SHARED static Allocator& instance();

  Memory allocate(std::size_t bytes);

  void empty_cache();

  MemoryStats stats();

  void reset_peak() { counter_.reset_peak(); }
  void set_limit(std::int64_t bytes) { counter_.set_limit(bytes); }

  /// Call `empty_cache` first, since pages in the cache count as taken.
  std::int64_t capacity();

 private:
  static constexpr std::size_t cache_line = 64;
  static constexpr std::size_t smallest_cached = std::size_t{32} << 10;  // malloc is quicker below this
  static constexpr std::size_t smallest_segment = std::size_t{256} << 20;

  static bool is_cached(std::size_t bytes) { return bytes >= smallest_cached && caching_enabled(); }

  void* try_allocate(std::size_t bytes);

  /// Enough for a whole step, unless a limit on the address space makes untouched pages count.
  static std::size_t roomy_segment();

  static void release(void* owner, void* data, std::size_t bytes);

  std::mutex mutex_;
  /// For activations, and for what outlives a step. Among activations, that would keep their blocks from merging.
  std::array<Arena, 2> arenas_;
  std::size_t activations_segment_ = roomy_segment();
  MemoryCounter counter_;
};

#if !defined(TENSORLAB_PREBUILT)
TENSORLAB_COMPILED void* Arena::take(std::size_t bytes, std::size_t smallest_segment) {
  void* data = cache_.take(bytes);
  if (data == nullptr && (grow(std::max({bytes, smallest_segment, 2 * cache_.segment_bytes()})) || grow(bytes)))
    data = cache_.take(bytes);
  const auto end = reinterpret_cast<std::uintptr_t>(data) + bytes;
  if (data != nullptr && end > untouched_ && end <= end_)
    untouched_ = std::min(end_, (end + huge_page - 1) / huge_page * huge_page);
  return data;
}

[[gnu::cold]] TENSORLAB_COMPILED void Arena::trim() {
  cache_.release_unused([this](void* data, std::size_t bytes) {
    munmap(data, bytes);
    if (reinterpret_cast<std::uintptr_t>(data) + bytes == end_) untouched_ = end_ = 0;
  });
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  for (const auto& [bytes, data] : cache_.holes()) {
    const auto start = reinterpret_cast<std::uintptr_t>(data);
    const std::size_t skip = (page - start % page) % page;
    if (bytes >= skip + page) madvise(data + skip, (bytes - skip) / page * page, MADV_DONTNEED);
    if (start + bytes == end_) untouched_ = start;
  }
}

[[gnu::cold]] TENSORLAB_COMPILED bool Arena::grow(std::size_t bytes) {
  void* segment = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (segment == MAP_FAILED) return false;
  madvise(segment, bytes, MADV_HUGEPAGE);
  cache_.add_segment(segment, bytes);
  untouched_ = reinterpret_cast<std::uintptr_t>(segment);
  end_ = untouched_ + bytes;
  return true;
}

[[gnu::noinline]] TENSORLAB_COMPILED Allocator& Allocator::instance() {
  static auto* const allocator = new Allocator;
  return *allocator;
}

[[gnu::noinline]] TENSORLAB_COMPILED Memory Allocator::allocate(std::size_t bytes) {
  if (bytes == 0) return {};
  void* data = counter_.has_room(bytes) ? try_allocate(bytes) : nullptr;
  if (data == nullptr) {
    empty_cache();
    if (counter_.has_room(bytes)) data = try_allocate(bytes);
  }
  if (data == nullptr) fail_out_of_memory("Cpu", this, static_cast<std::int64_t>(bytes), stats(), capacity());
  counter_.add(bytes);
  return Memory(data, {&release, this, bytes});
}

[[gnu::noinline]] TENSORLAB_COMPILED void Allocator::empty_cache() {
  const std::scoped_lock lock(mutex_);
  for (Arena& arena : arenas_) arena.trim();
#if defined(__GLIBC__)
  malloc_trim(0);  // small tensors come from malloc
#endif
}

TENSORLAB_COMPILED MemoryStats Allocator::stats() {
  const std::scoped_lock lock(mutex_);
  return counter_.stats(arenas_[0].cached_bytes() + arenas_[1].cached_bytes());
}

[[gnu::noinline]] TENSORLAB_COMPILED std::int64_t Allocator::capacity() {
  return std::min(counter_.limit(), stats().allocated_bytes + available_host_bytes() / job_place().local_size);
}

TENSORLAB_COMPILED void* Allocator::try_allocate(std::size_t bytes) {
  if (!is_cached(bytes)) {
    void* data = nullptr;
    return posix_memalign(&data, cache_line, bytes) == 0 ? data : nullptr;
  }
  const std::size_t size = (bytes + cache_line - 1) / cache_line * cache_line;
  const std::scoped_lock lock(mutex_);
  if (current_request.use == MemoryUse::activations) return arenas_[0].take(size, activations_segment_);
  return arenas_[1].take(size, smallest_segment);
}

[[gnu::noinline]] TENSORLAB_COMPILED std::size_t Allocator::roomy_segment() {
  rlimit space{};
  if (getrlimit(RLIMIT_AS, &space) != 0 || space.rlim_cur != RLIM_INFINITY) return smallest_segment;
  const auto installed = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return std::clamp(installed / 8, smallest_segment, 16 * smallest_segment);
}

TENSORLAB_COMPILED void Allocator::release(void* owner, void* data, std::size_t bytes) {
  auto& self = *static_cast<Allocator*>(owner);
  self.counter_.remove(bytes);
  if (is_cached(bytes)) {
    const std::scoped_lock lock(self.mutex_);
    self.arenas_[self.arenas_[0].holds(data) ? 0 : 1].give_back(data);
  } else {
    std::free(data);
  }
}
#endif

}  // namespace tensorlab::detail::cpu
