// Handles of NVIDIA's libraries, which are not safe to share between threads and are slow to make.
#pragma once

#include <array>
#include <mutex>
#include <vector>

#include "tensorlab/backend/cuda/launch.cuh"
#include "tensorlab/base/prebuilt.hpp"

namespace tensorlab::detail::gpu {

/// This thread's handle for the context's slot, made by `Library::create()`. A thread that ends passes its handles on
/// to later threads; none is destroyed, since the library may be gone by the time static destructors run.
template <class Library>
TENSORLAB_SHARED typename Library::Handle thread_handle(const Context& context) {
  using Handle = typename Library::Handle;
  struct Spare {
    std::mutex mutex;
    std::array<std::vector<Handle>, max_cuda_slots> handles;
  };
  static auto* const spare = new Spare;
  struct Held {
    std::array<Handle, max_cuda_slots> handles{};
    ~Held() {
      const std::scoped_lock lock(spare->mutex);
      for (int slot = 0; slot < max_cuda_slots; ++slot) {
        if (handles[slot] != nullptr) spare->handles[slot].push_back(handles[slot]);
      }
    }
  };
  static thread_local Held held;

  Handle& handle = held.handles[context.slot()];
  if (handle != nullptr) return handle;
  std::unique_lock lock(spare->mutex);
  auto& unused = spare->handles[context.slot()];
  if (unused.empty()) {
    lock.unlock();  // making room may wait for a thread that needs a handle too
    return handle = context.with_room(&Library::create);
  }
  handle = unused.back();
  unused.pop_back();
  return handle;
}

}  // namespace tensorlab::detail::gpu
