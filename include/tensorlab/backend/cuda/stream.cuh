// Streams, and private memory pools for captured graphs.
#pragma once

#include <atomic>
#include <mutex>
#include <utility>
#include <vector>

#include "tensorlab/backend/cuda/runtime.cuh"
#include "tensorlab/base/host_observer.hpp"
#include "tensorlab/base/prebuilt.hpp"

namespace tensorlab {
namespace detail::gpu {
template <class Device>
class GraphRecorder;
}

/// The stream that this thread's ops on `Device` are queued on.
template <class Device>
cudaStream_t current_stream() {
  return CudaContext(Device::slot).stream();
}

/// Work queued on the current stream from now on runs after what `other`, of the same device, holds now.
template <class Device>
void wait_for_stream(cudaStream_t other) {
  const CudaContext context(Device::slot);
  context.run_after(other, context.card());
}

/// A stream of `Device` besides its default one.
template <class Device>
class CudaStream {
 public:
  CudaStream() {
    const CudaContext context(Device::slot);
    if (stream_ != nullptr) return;
    context.with_room([this] { TENSORLAB_CUDA_CALL(cudaStreamCreateWithFlags, &stream_, cudaStreamNonBlocking); });
  }
  // Streams are reused, not destroyed: tensors may outlive this object, and the allocator still refers to it.
  ~CudaStream() {
    const std::scoped_lock lock(spare().mutex);
    spare().streams.push_back(stream_);
  }
  CudaStream(const CudaStream&) = delete;
  CudaStream& operator=(const CudaStream&) = delete;

  [[nodiscard]] cudaStream_t get() const { return stream_; }

 private:
  struct Spare {
    std::mutex mutex;
    std::vector<cudaStream_t> streams;
  };
  TENSORLAB_SHARED static Spare& spare() {
    static auto* const instance = new Spare;
    return *instance;
  }
  static cudaStream_t take_spare() {
    const std::scoped_lock lock(spare().mutex);
    if (spare().streams.empty()) return nullptr;
    const cudaStream_t stream = spare().streams.back();
    spare().streams.pop_back();
    return stream;
  }

  cudaStream_t stream_ = take_spare();
};

/// Memory that only ops under a `CudaScope` with this pool get. Keep it as long as a graph captured there may run.
template <class Device>
class CudaMemoryPool {
 public:
  TENSORLAB_SHARED CudaMemoryPool() : slot_(detail::gpu::Slot::at(Device::slot)) {
    static std::atomic<std::uint64_t> last_id{0};
    pool_.id = ++last_id;
    slot_.memory.open_pool(pool_.id);
  }
  ~CudaMemoryPool() {
    slot_.memory.close_pool(pool_.id);
    for (auto& owner : pool_.owners) detail::gpu::release_when_idle(slot_.card, std::move(owner));
  }
  CudaMemoryPool(const CudaMemoryPool&) = delete;
  CudaMemoryPool& operator=(const CudaMemoryPool&) = delete;

 private:
  template <class>
  friend class CudaScope;
  friend class detail::gpu::GraphRecorder<Device>;

  detail::gpu::Slot& slot_;
  detail::gpu::PrivatePool pool_{};
  bool is_observed_ = false;  // by train::graphed
};

/// While it lives, this thread's ops on `Device` use another stream, or allocate from a private pool. Capture
/// graphs inside the scope of a pool: the library puts off its waits for the whole GPU, on all threads, until that
/// ends.
template <class Device>
class CudaScope {
 public:
  explicit CudaScope(const CudaStream<Device>& stream) { detail::gpu::current[Device::slot].stream = stream.get(); }
  explicit CudaScope(CudaMemoryPool<Device>& pool) : has_pool_(true) {
    if (!pool.is_observed_) detail::HostObserver::has_unseen_graphs = true;
    detail::gpu::current[Device::slot].pool = &pool.pool_;
    detail::gpu::CaptureGate::instance().enter();
  }
  ~CudaScope() {
    detail::gpu::current[Device::slot] = previous_;
    if (has_pool_) detail::gpu::CaptureGate::instance().leave();
  }
  CudaScope(const CudaScope&) = delete;
  CudaScope& operator=(const CudaScope&) = delete;

 private:
  detail::gpu::Current previous_ = detail::gpu::current[Device::slot];
  bool has_pool_ = false;
};

}  // namespace tensorlab
