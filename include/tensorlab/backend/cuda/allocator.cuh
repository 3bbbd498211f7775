// The stream-ordered caching allocator, for a card's memory and for pinned host memory.
#pragma once

#include <algorithm>
#include <cstdint>
#include <list>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

#include "tensorlab/backend/block_cache.hpp"
#include "tensorlab/backend/cuda/capture_gate.cuh"
#include "tensorlab/backend/cuda/status.cuh"
#include "tensorlab/base/ledger.hpp"
#include "tensorlab/base/prebuilt.hpp"

namespace tensorlab::detail::gpu {

/// Shared while a GraphRecorder launches a graph, whose pool must not be revoked then. It is taken before the
/// CaptureGate, and that before an allocator's own mutex.
TENSORLAB_SHARED inline std::shared_mutex replay_gate;

/// A freed block is reused at once, but only by its own stream, whose order makes that safe. One that other streams
/// used waits for them. Blocks of a private pool (pool > 0) are never handed outside it, as a captured graph needs.
class Allocator {
 public:
  enum class Kind : std::uint8_t { device, pinned };

  Allocator(int card, Kind kind);

  Memory allocate(std::size_t bytes, cudaStream_t stream, std::uint64_t pool);

  /// Keeps the block from reuse until the work that `stream` holds when the block is freed has run.
  void record_use(void* data, cudaStream_t stream);

  void open_pool(std::uint64_t pool);

  /// The pool is closed when memory would otherwise run out.
  void make_revocable(std::uint64_t pool);

  bool is_open(std::uint64_t pool);

  /// From now on `empty_cache` may release the pool's memory.
  void close_pool(std::uint64_t pool);

  /// During a capture, it takes effect when that ends.
  void empty_cache();

  /// Returns `make()`, which takes memory from the driver. If it fails, it is tried again with the cache released.
  /// Any error counts, since NVIDIA's libraries often report a lack of memory as "not initialized" or "internal error".
  template <class Make>
  auto with_room(const Make& make) {
    try {
      return make();
    } catch (const Error&) {
      if (!wait_and_release_unused()) throw;
    }
    return make();
  }

  MemoryStats stats();

  void reset_peak() { counter_.reset_peak(); }

  /// On what is taken from the driver, the cache included.
  void set_limit(std::int64_t bytes);

  std::int64_t capacity();

 private:
  static constexpr std::size_t alignment = 512;
  static constexpr std::size_t small_limit = std::size_t{1} << 20;
  static constexpr std::size_t page = std::size_t{2} << 20;

  struct Live {
    BlockCache* cache;  // null with caching off
    std::vector<cudaStream_t> users;
  };
  struct Waiting {
    void* data;
    BlockCache* cache;
    std::vector<cudaEvent_t> events;
  };

  static std::size_t rounded(std::size_t bytes, std::size_t unit) { return (bytes + unit - 1) / unit * unit; }

  void* try_allocate(BlockCache* cache, std::size_t bytes);

  [[nodiscard]] std::int64_t unlocked_capacity() const;

  void* allocate_from_driver(std::size_t bytes);

  void free_to_driver(void* data);

  void reuse(void* data, BlockCache* cache);

  void free_uncached();

  void reclaim_finished();

  bool revoke_pools();

  void lock_and_release_unused();

  bool wait_and_release_unused();

  /// Only inside the CaptureGate.
  void release_unused();

  cudaEvent_t record_event(cudaStream_t stream);

  void take_back(void* data, std::size_t bytes);

  static void release(void* owner, void* data, std::size_t bytes);

  int card_;
  Kind kind_;
  std::mutex mutex_;
  std::map<std::tuple<std::uint64_t, cudaStream_t, bool>, BlockCache> caches_;
  std::unordered_map<void*, Live> live_;
  std::unordered_map<void*, std::int64_t> from_driver_;
  std::int64_t driver_bytes_ = 0;
  std::list<Waiting> waiting_;
  std::vector<void*> uncached_;  // freed with caching off, but not yet given to the driver
  std::vector<cudaEvent_t> spare_events_;
  std::map<std::uint64_t, bool> open_pools_;  // and whether each is revocable
  MemoryCounter counter_;
};

#if !defined(TENSORLAB_PREBUILT_CUDA)
TENSORLAB_COMPILED Allocator::Allocator(int card, Kind kind) : card_(card), kind_(kind) {}

TENSORLAB_COMPILED Memory Allocator::allocate(std::size_t bytes, cudaStream_t stream, std::uint64_t pool) {
  if (bytes == 0) return {};
  std::unique_lock lock(mutex_);
  // Small and large blocks are kept apart, so that a long-lived scalar cannot split a large segment.
  BlockCache* cache = caching_enabled() || pool != 0 ? &caches_[{pool, stream, bytes < small_limit}] : nullptr;
  reclaim_finished();
  void* data = try_allocate(cache, bytes);
  if (data == nullptr && pool == 0) {
    lock.unlock();
    const std::scoped_lock gate(replay_gate);
    CaptureGate::instance().wait_and_run([&, this] {
      const std::scoped_lock relock(mutex_);
      release_unused();
      data = try_allocate(cache, bytes);
      if (data == nullptr && revoke_pools()) {
        release_unused();
        data = try_allocate(cache, bytes);
      }
    });
    lock.lock();
  }
  if (data == nullptr) {
    fail_out_of_memory(message("cuda:", card_, kind_ == Kind::pinned ? ", pinned host memory" : ""), this,
                       static_cast<std::int64_t>(bytes), counter_.stats(0), unlocked_capacity());
  }
  live_[data] = {cache, {}};
  counter_.add(bytes);
  return Memory(data, {&release, this, bytes});
}

TENSORLAB_COMPILED void Allocator::record_use(void* data, cudaStream_t stream) {
  const std::scoped_lock lock(mutex_);
  const auto block = live_.find(data);
  if (block != live_.end() && std::ranges::count(block->second.users, stream) == 0) {
    block->second.users.push_back(stream);
  }
}

TENSORLAB_COMPILED void Allocator::open_pool(std::uint64_t pool) {
  const std::scoped_lock lock(mutex_);
  open_pools_[pool] = false;
}

TENSORLAB_COMPILED void Allocator::make_revocable(std::uint64_t pool) {
  const std::scoped_lock lock(mutex_);
  open_pools_.at(pool) = true;
}

TENSORLAB_COMPILED bool Allocator::is_open(std::uint64_t pool) {
  const std::scoped_lock lock(mutex_);
  return open_pools_.contains(pool);
}

TENSORLAB_COMPILED void Allocator::close_pool(std::uint64_t pool) {
  const std::scoped_lock lock(mutex_);
  open_pools_.erase(pool);
}

TENSORLAB_COMPILED void Allocator::empty_cache() {
  CaptureGate::instance().run_or_defer([this] { lock_and_release_unused(); });
}

TENSORLAB_COMPILED MemoryStats Allocator::stats() {
  const std::scoped_lock lock(mutex_);
  std::size_t cached = 0;
  for (const auto& [key, cache] : caches_) cached += cache.free_bytes();
  return counter_.stats(cached);
}

TENSORLAB_COMPILED void Allocator::set_limit(std::int64_t bytes) {
  std::unique_lock lock(mutex_);
  counter_.set_limit(bytes);
  if (driver_bytes_ <= bytes) return;
  lock.unlock();
  empty_cache();
}

TENSORLAB_COMPILED std::int64_t Allocator::capacity() {
  const std::scoped_lock lock(mutex_);
  return unlocked_capacity();
}

TENSORLAB_COMPILED void* Allocator::try_allocate(BlockCache* cache, std::size_t bytes) {
  if (cache == nullptr) return allocate_from_driver(bytes);
  const std::size_t size = rounded(bytes, alignment);
  if (void* data = cache->take(size)) return data;
  // Growing by a share of what is held lets a repeated step settle although its blocks fall differently.
  const std::size_t roomy = std::max({size, std::min(cache->segment_bytes() / 2, 512 * page), 4 * page});
  for (const std::size_t wanted : {rounded(roomy, page), rounded(size, page)}) {
    if (void* segment = allocate_from_driver(wanted)) {
      cache->add_segment(segment, wanted);
      return cache->take(size);
    }
  }
  return nullptr;
}

TENSORLAB_COMPILED std::int64_t Allocator::unlocked_capacity() const {
  const OnCard on_card(card_);
  const OutsideCapture outside;
  std::size_t free = 0, total = 0;
  if (kind_ == Kind::device) ignore(cudaMemGetInfo(&free, &total));
  return std::min(counter_.limit(), driver_bytes_ + static_cast<std::int64_t>(free));
}

TENSORLAB_COMPILED void* Allocator::allocate_from_driver(std::size_t bytes) {
  if (static_cast<std::int64_t>(bytes) > counter_.limit() - driver_bytes_) return nullptr;
  const OutsideCapture outside;
  void* data = nullptr;
  const cudaError_t status = kind_ == Kind::device ? cudaMalloc(&data, bytes) : cudaMallocHost(&data, bytes);
  if (status == cudaErrorMemoryAllocation) {
    ignore(status);
    return nullptr;
  }
  check(status, kind_ == Kind::device ? "cudaMalloc" : "cudaMallocHost");
  driver_bytes_ += from_driver_[data] = static_cast<std::int64_t>(bytes);
  return data;
}

TENSORLAB_COMPILED void Allocator::free_to_driver(void* data) {
  driver_bytes_ -= from_driver_.extract(data).mapped();
  ignore(kind_ == Kind::device ? cudaFree(data) : cudaFreeHost(data));
}

TENSORLAB_COMPILED void Allocator::reuse(void* data, BlockCache* cache) {
  if (cache != nullptr) return cache->give_back(data);
  uncached_.push_back(data);
}

TENSORLAB_COMPILED void Allocator::free_uncached() {
  const std::scoped_lock lock(mutex_);
  if (uncached_.empty()) return;
  const OnCard on_card(card_);
  ignore(cudaDeviceSynchronize());
  for (void* block : std::exchange(uncached_, {})) free_to_driver(block);
}

TENSORLAB_COMPILED void Allocator::reclaim_finished() {
  if (waiting_.empty()) return;
  const OutsideCapture outside;
  for (; !waiting_.empty(); waiting_.pop_front()) {
    Waiting& oldest = waiting_.front();
    for (; !oldest.events.empty(); oldest.events.pop_back()) {
      const cudaError_t status = cudaEventQuery(oldest.events.back());
      if (status == cudaErrorNotReady) return ignore(status);
      check(status, "cudaEventQuery");
      spare_events_.push_back(oldest.events.back());
    }
    reuse(oldest.data, oldest.cache);
  }
}

TENSORLAB_COMPILED bool Allocator::revoke_pools() {
  return std::erase_if(open_pools_, [](const auto& pool) { return pool.second; }) > 0;
}

TENSORLAB_COMPILED void Allocator::lock_and_release_unused() {
  const std::scoped_lock lock(mutex_);
  release_unused();
}

TENSORLAB_COMPILED bool Allocator::wait_and_release_unused() {
  return CaptureGate::instance().wait_and_run([this] { lock_and_release_unused(); });
}

TENSORLAB_COMPILED void Allocator::release_unused() {
  const OnCard on_card(card_);
  check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
  reclaim_finished();
  for (void* block : std::exchange(uncached_, {})) free_to_driver(block);
  for (auto& [key, cache] : caches_) {
    if (open_pools_.contains(std::get<0>(key))) continue;
    cache.release_unused([this](void* data, std::size_t /*bytes*/) { free_to_driver(data); });
  }
}

TENSORLAB_COMPILED cudaEvent_t Allocator::record_event(cudaStream_t stream) {
  const OnCard on_card(card_);
  cudaEvent_t event = nullptr;
  if (spare_events_.empty()) {
    ignore(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  } else {
    event = spare_events_.back();
    spare_events_.pop_back();
  }
  ignore(cudaEventRecord(event, stream));
  return event;
}

TENSORLAB_COMPILED void Allocator::take_back(void* data, std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  counter_.remove(bytes);
  const Live block = std::move(live_.extract(data).mapped());
  if (block.users.empty()) return reuse(data, block.cache);
  Waiting& waiting = waiting_.emplace_back(Waiting{data, block.cache, {}});
  for (cudaStream_t stream : block.users) waiting.events.push_back(record_event(stream));
}

TENSORLAB_COMPILED void Allocator::release(void* owner, void* data, std::size_t bytes) {
  auto* const self = static_cast<Allocator*>(owner);
  self->take_back(data, bytes);
  if (!caching_enabled()) CaptureGate::instance().run_or_defer([self] { self->free_uncached(); });
}
#endif

}  // namespace tensorlab::detail::gpu
