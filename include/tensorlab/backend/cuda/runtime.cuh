// The Cuda back end's per-slot state, transfers and kernel context.
#pragma once

#include <array>
#include <atomic>
#include <cstring>
#include <exception>
#include <limits>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "tensorlab/backend/cuda/allocator.cuh"
#include "tensorlab/backend/cuda/probe.cuh"
#include "tensorlab/backend/cuda/timing.cuh"
#include "tensorlab/base/fault.hpp"
#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/base/shape.hpp"

namespace tensorlab {
namespace detail::gpu {

/// What all threads share for one slot. It is made on first use and never destroyed, since the CUDA runtime may be
/// gone by the time static destructors run.
struct Slot {
  int card;
  cudaDeviceProp properties;
  Allocator memory;
  Allocator pinned;
  cudaStream_t default_stream = nullptr;
  Fault* fault = nullptr;
  /// Set for good once queued work was aborted, which leaves its results undefined.
  std::atomic<const std::exception_ptr*> aborted{nullptr};

  /// Whether the kernels that run on this GPU were compiled for sm_80 or later, and so have mma.sync and cp.async.
  bool has_mma = false;
  std::mutex peers_mutex;
  std::set<int> known_peers;

  explicit Slot(int card_index);

  /// Lets copies between the two GPUs go directly, not through the host, where the hardware can.
  void enable_access_to(int other_card);

  void throw_if_aborted() const {
    if (const std::exception_ptr* cause = aborted.load()) std::rethrow_exception(*cause);
  }

  TENSORLAB_SHARED static Slot& at(int index);
};

struct PrivatePool {
  std::uint64_t id;
  std::vector<Memory> uploads;                      // a graph reads these again at each replay
  std::vector<std::shared_ptr<const void>> owners;  // of imported memory, likewise
};

/// Drops the owner of imported memory once all streams of the card are done with it.
void release_when_idle(int card, std::shared_ptr<const void> owner);

/// The most that cuBLAS takes as a size or a stride, and cuDNN as a tensor's elements. Tests lower it.
TENSORLAB_SHARED inline std::int64_t largest_library_size = std::numeric_limits<int>::max();

inline bool has_tf32(const cudaDeviceProp& card) { return card.major >= 8; }

/// This thread's choices for one slot.
struct Current {
  cudaStream_t stream = nullptr;
  PrivatePool* pool = nullptr;
};
TENSORLAB_SHARED inline thread_local std::array<Current, max_cuda_slots> current;
/// The slot whose ops a GraphRecorder is capturing on this thread, or -1.
TENSORLAB_SHARED inline thread_local int recorded_slot = -1;

inline void refuse_if_recorded() {
  if (recorded_slot >= 0) fail<DeviceError>("an op waits");
}

inline std::shared_ptr<void> mark_stream(int slot) {
  const Slot& shared = Slot::at(slot);
  return timed_event(shared.card, current[slot].stream != nullptr ? current[slot].stream : shared.default_stream);
}
inline constexpr DeviceClock stream_clock{mark_stream, seconds_between};

/// A slot of -1 is the host.
ActivityScope begin_transfer(int from_slot, int to_slot, std::size_t bytes);

class Context {
 public:
  /// Makes the slot's card current, and leaves it so.
  explicit Context(int index) : index_(index), slot_(&Slot::at(index)), current_(current[index]) {
    if (recorded_slot >= 0 && recorded_slot != index) fail<DeviceError>("an op runs on Cuda<", index, ">");
    TENSORLAB_CUDA_CALL(cudaSetDevice, slot_->card);
    if (current_.stream == nullptr) current_.stream = slot_->default_stream;
  }

  [[nodiscard]] cudaStream_t stream() const { return current_.stream; }
  [[nodiscard]] int slot() const { return index_; }
  [[nodiscard]] int card() const { return slot_->card; }
  [[nodiscard]] const cudaDeviceProp& properties() const { return slot_->properties; }
  [[nodiscard]] bool has_mma() const { return slot_->has_mma; }
  /// In device memory.
  [[nodiscard]] Fault* fault() const { return slot_->fault; }

  [[nodiscard]] Memory allocate(std::size_t bytes) const { return slot_->memory.allocate(bytes, stream(), pool()); }

  template <class T>
  [[nodiscard]] Scratch<T> scratch(std::int64_t count) const {
    return Scratch<T>(allocate(count * sizeof(T)));
  }

  /// See `Allocator::with_room`.
  template <class Make>
  auto with_room(const Make& make) const {
    return slot_->memory.with_room(make);
  }

  void finish() const { check(cudaGetLastError(), "kernel launch"); }

  /// `host` may change at once. Only an upload of more than `largest_pinned` bytes waits for the stream.
  void upload(void* to, const void* host, std::size_t bytes) const;

  /// Waits for the stream, and throws the fault that a kernel reported, if any.
  void wait() const;

  /// Work queued here from now on runs after what `other` holds now.
  void run_after(cudaStream_t other, int other_card) const;

  /// An event after what the stream holds now, for other streams to `run_after`.
  [[nodiscard]] std::shared_ptr<void> mark() const { return mark(stream(), card()); }
  void run_after(const std::shared_ptr<void>& event) const {
    TENSORLAB_CUDA_CALL(cudaStreamWaitEvent, stream(), static_cast<cudaEvent_t>(event.get()), 0);
  }

 private:
  static std::shared_ptr<void> mark(cudaStream_t marked, int its_card);

  static constexpr std::size_t largest_pinned = std::size_t{64} << 20;

  [[nodiscard]] std::uint64_t pool() const { return current_.pool != nullptr ? current_.pool->id : 0; }

  int index_;
  Slot* slot_;
  Current current_;
};

/// Whether launches are being recorded into a graph rather than run.
inline bool stream_is_capturing(const Context& context) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  TENSORLAB_CUDA_CALL(cudaStreamIsCapturing, context.stream(), &status);
  return status != cudaStreamCaptureStatusNone;
}

#if !defined(TENSORLAB_PREBUILT_CUDA)
TENSORLAB_COMPILED Slot::Slot(int card_index)
    : card(card_index),
      properties(open_card(card)),
      memory(card, Allocator::Kind::device),
      pinned(card, Allocator::Kind::pinned),
      has_mma(architecture_of_kernels() >= 80) {
  TENSORLAB_CUDA_CALL(cudaStreamCreateWithFlags, &default_stream, cudaStreamNonBlocking);
  TENSORLAB_CUDA_CALL(cudaMalloc, &fault, sizeof(Fault));
  TENSORLAB_CUDA_CALL(cudaMemsetAsync, fault, 0, sizeof(Fault), default_stream);
  TENSORLAB_CUDA_CALL(cudaStreamSynchronize, default_stream);
}

TENSORLAB_COMPILED Slot& Slot::at(int index) {
  static std::array<std::atomic<Slot*>, max_cuda_slots> slots{};
  static std::mutex mutex;
  if (Slot* slot = slots[index].load(std::memory_order_acquire)) return *slot;
  const std::scoped_lock lock(mutex);
  if (slots[index] == nullptr) {
    const std::optional<int> bound = bound_card(index);
    const int card = bound ? *bound : usual_card(index);
    slots[index] = new Slot(card);
    mark_slot_in_use(index, card);
  }
  return *slots[index];
}

TENSORLAB_COMPILED void release_when_idle(int card, std::shared_ptr<const void> owner) {
  CaptureGate::instance().run_or_defer([card, held = std::move(owner)] {
    const OnCard on_card(card);
    ignore(cudaDeviceSynchronize());
  });
}

TENSORLAB_COMPILED ActivityScope begin_transfer(int from_slot, int to_slot, std::size_t bytes) {
  if (!is_watched()) return nullptr;
  const auto name = [](int slot) { return slot < 0 ? Cpu::name() : message("Cuda<", slot, '>'); };
  const int slot = to_slot < 0 ? from_slot : to_slot;
  return begin_activity({Activity::Kind::transfer,
                         message(name(from_slot), " to ", name(to_slot)),
                         name(slot),
                         {},
                         &stream_clock,
                         slot,
                         0,
                         static_cast<std::int64_t>(bytes)});
}

TENSORLAB_COMPILED void Context::upload(void* to, const void* host, std::size_t bytes) const {
  if (bytes == 0) return;
  const ActivityScope activity = begin_transfer(-1, index_, bytes);
  // Whole weight matrices are not worth staging. If the caller has pinned them, the copy reads them later.
  if (bytes > largest_pinned && current_.pool == nullptr) {
    TENSORLAB_CUDA_CALL(cudaMemcpyAsync, to, host, bytes, cudaMemcpyHostToDevice, stream());
    return TENSORLAB_CUDA_CALL(cudaStreamSynchronize, stream());
  }
  Memory staged = slot_->pinned.allocate(bytes, nullptr, pool());
  std::memcpy(staged.get(), host, bytes);
  TENSORLAB_CUDA_CALL(cudaMemcpyAsync, to, staged.get(), bytes, cudaMemcpyHostToDevice, stream());
  if (current_.pool != nullptr) {
    current_.pool->uploads.push_back(std::move(staged));
  } else {
    slot_->pinned.record_use(staged.get(), stream());
  }
}

TENSORLAB_COMPILED void Context::wait() const {
  refuse_if_recorded();
  Fault seen;
  TENSORLAB_CUDA_CALL(cudaMemcpyAsync, &seen, fault(), sizeof(Fault), cudaMemcpyDeviceToHost, stream());
  TENSORLAB_CUDA_CALL(cudaStreamSynchronize, stream());
  slot_->throw_if_aborted();
  if (seen.raised != 0) TENSORLAB_CUDA_CALL(cudaMemsetAsync, fault(), 0, sizeof(Fault), stream());
  seen.throw_if_raised();
}

TENSORLAB_COMPILED void Context::run_after(cudaStream_t other, int other_card) const {
  const std::shared_ptr<void> event = mark(other, other_card);
  const OnCard on_card(card());
  run_after(event);
}

TENSORLAB_COMPILED std::shared_ptr<void> Context::mark(cudaStream_t marked, int its_card) {
  const OnCard on_card(its_card);
  cudaEvent_t event = nullptr;
  TENSORLAB_CUDA_CALL(cudaEventCreateWithFlags, &event, cudaEventDisableTiming);
  std::shared_ptr<void> owner(event, [](cudaEvent_t done) { ignore(cudaEventDestroy(done)); });
  TENSORLAB_CUDA_CALL(cudaEventRecord, event, marked);
  return owner;
}

TENSORLAB_COMPILED void Slot::enable_access_to(int other_card) {
  const std::scoped_lock lock(peers_mutex);
  if (other_card == card || !known_peers.insert(other_card).second) return;
  const OnCard on_card(card);
  int is_possible = 0;
  TENSORLAB_CUDA_CALL(cudaDeviceCanAccessPeer, &is_possible, card, other_card);
  // It may be on already, or the GPU may have all the peers that it can. Copies work either way.
  if (is_possible != 0) ignore(cudaDeviceEnablePeerAccess(other_card, 0));
}
#endif

}  // namespace detail::gpu

/// The first argument of every Cuda kernel. Launch on its `stream()`.
using CudaContext = detail::gpu::Context;

template <>
struct Runtime<backend::Cuda> {
  static constexpr detail::DeviceClock clock = detail::gpu::stream_clock;

  static CudaContext context(int slot) { return CudaContext(slot); }
  static detail::gpu::Allocator& allocator(int slot) { return detail::gpu::Slot::at(slot).memory; }
  static Memory allocate(int slot, std::size_t bytes) { return context(slot).allocate(bytes); }
  static void upload(int slot, void* to, const void* host, std::size_t bytes) { context(slot).upload(to, host, bytes); }

  static void download(int slot, void* host, const void* from, std::size_t bytes);

  /// Between two slots. Each stream waits for the other, and the host for neither.
  static void transfer(int to_slot, void* to, int from_slot, const void* from, std::size_t bytes);

  static void synchronize(int slot) { context(slot).wait(); }

  /// Drops the owner of imported memory once no kernel can use it. It is for destructors, and throws nothing.
  static void release_imported(int slot, std::shared_ptr<const void> owner);

  static std::string describe(int slot);
};

#if !defined(TENSORLAB_PREBUILT_CUDA)
TENSORLAB_COMPILED void Runtime<backend::Cuda>::download(int slot, void* host, const void* from, std::size_t bytes) {
  const CudaContext source(slot);
  detail::gpu::refuse_if_recorded();
  if (bytes > 0) {
    const detail::ActivityScope activity = detail::gpu::begin_transfer(slot, -1, bytes);
    TENSORLAB_CUDA_CALL(cudaMemcpyAsync, host, from, bytes, cudaMemcpyDeviceToHost, source.stream());
  }
  source.wait();
}

TENSORLAB_COMPILED void Runtime<backend::Cuda>::transfer(int to_slot, void* to, int from_slot, const void* from,
                                                         std::size_t bytes) {
  if (bytes == 0) return;
  const CudaContext source(from_slot);
  const CudaContext target(to_slot);
  detail::gpu::Slot::at(from_slot).enable_access_to(target.card());
  detail::gpu::Slot::at(to_slot).enable_access_to(source.card());
  target.run_after(source.stream(), source.card());
  const detail::ActivityScope activity = detail::gpu::begin_transfer(from_slot, to_slot, bytes);
  TENSORLAB_CUDA_CALL(cudaMemcpyPeerAsync, to, target.card(), from, source.card(), bytes, target.stream());
  source.run_after(target.stream(), target.card());
}

TENSORLAB_COMPILED void Runtime<backend::Cuda>::release_imported(int slot, std::shared_ptr<const void> owner) {
  if (detail::gpu::PrivatePool* pool = detail::gpu::current[slot].pool) return pool->owners.push_back(std::move(owner));
  detail::gpu::release_when_idle(detail::card_of_slot(slot), std::move(owner));
}

TENSORLAB_COMPILED std::string Runtime<backend::Cuda>::describe(int slot) {
  const CudaContext opened(slot);
  const cudaDeviceProp& card = opened.properties();
  return detail::message("cuda:", opened.card(), " (", card.name, ", sm_", card.major, card.minor, ", ",
                         detail::bytes_text(static_cast<std::int64_t>(card.totalGlobalMem)), ')');
}
#endif

}  // namespace tensorlab
