// The half or bf16 copy of a float weight, which its storage keeps from call to call.
//
// A copy is stale once anyone has taken the weight's address for writing; see `Tensor::data`. Optimizers write it
// together with the weight, so a training step casts nothing. A CUDA graph brings it up to date before each replay.
#pragma once

#include <algorithm>
#include <memory>
#include <mutex>

#include "tensorlab/core/placement.hpp"

namespace tensorlab::detail {

/// Whether a copy of the storage could be kept right. Memory that others can see, and graphs that were captured by
/// hand, change without a trace.
inline bool may_prepare(const Storage& storage) {
  return storage.weight_count > 0 && !storage.foreign && !storage.is_exported && !HostObserver::has_unseen_graphs;
}

/// Makes the copy hold the weight's values for work that this thread queues from now on. Says whether that took a cast.
template <class T, class Device>
bool update_prepared(const Storage& storage) {
  PreparedCopy& copy = *storage.prepared;
  const std::scoped_lock lock(copy.mutex);
  const bool is_captured = is_being_captured<Device>();
  const bool is_stale = copy.is_stale || !may_prepare(storage);
  if (is_stale) {
    const Tensor<T, Device> values(copy.values);
    launch<op::Cast, float, Device>(values.data(), static_cast<const float*>(storage.memory.get()), values.numel());
    copy.values->storage->version = storage.version.load();
  }
  if (is_captured) return is_stale;  // nothing has run
  copy.is_stale = false;
  if constexpr (has_graphs<Device>) {
    const auto context = RuntimeOf<Device>::context(Device::slot);
    if (is_stale) {
      copy.written = context.mark();
      copy.streams = {context.stream()};
    } else if (std::ranges::count(copy.streams, context.stream()) == 0) {
      context.run_after(copy.written);
      copy.streams.push_back(context.stream());
    }
  }
  return is_stale;
}

/// Null if the storage cannot have a copy in dtype T.
template <class T, class Device>
PreparedCopy* prepared_copy(Storage& storage) {
  if (!may_prepare(storage)) return nullptr;
  // A graph's memory would not last.
  if (!storage.is_prepared && !is_being_captured<Device>()) {
    const Requesting requesting(MemoryUse::weights);
    auto made = std::make_shared<PreparedCopy>();
    made->values = allocate<T, Device>({storage.weight_count}).handle();
    made->is_half = std::is_same_v<T, half>;
    const std::scoped_lock lock(storage.list_mutex);
    if (!storage.prepared) storage.prepared = std::move(made);
    storage.is_prepared = true;
    HostObserver::note_layer_change();  // older graphs would change the weight without it
  }
  const bool fits = storage.is_prepared && storage.prepared->is_half == std::is_same_v<T, half>;
  return fits ? storage.prepared.get() : nullptr;
}

/// `weight` in dtype T, outside the graph and only for reading. It may be undefined, and need not be a parameter.
template <class T, class P, class Device>
Tensor<T, Device> prepared(const Tensor<P, Device>& weight) {
  if constexpr (std::is_same_v<T, P>) {
    return weight;
  } else {
    if (!weight.defined()) return {};
    if constexpr (std::is_same_v<P, float> && sizeof(T) == 2) {
      const TensorData& view = *weight.handle();
      std::int64_t end = view.offset + 1;
      for (int axis = 0; axis < weight.dim(); ++axis) end += (view.shape[axis] - 1) * view.strides[axis];
      const bool is_covered = weight.numel() > 0 && end <= view.storage->weight_count;
      if (const PreparedCopy* copy = is_covered ? prepared_copy<T, Device>(*view.storage) : nullptr) {
        (void)weight.input();  // writes initial values that were deferred
        // A graph either holds the cast, or needs the check before each replay.
        if (!update_prepared<T, Device>(*view.storage) && HostObserver::noted != nullptr) {
          HostObserver::noted->before_replay(
              view.storage, [](const void* held) { update_prepared<T, Device>(*static_cast<const Storage*>(held)); });
        }
        return Tensor<T, Device>(copy->values.alias(view.shape, view.strides, view.offset));
      }
    }
    return cast_values<T>(weight);
  }
}

/// `prepared` inside the graph. The gradient comes back in the weight's own dtype.
template <class T, class P, class Device>
Tensor<T, Device> in_dtype(const Tensor<P, Device>& weight) {
  Tensor<T, Device> result = prepared<T>(weight);
  if constexpr (!std::is_same_v<T, P>) {
    if (weight.defined()) attach_cast_gradient(result, weight);
  }
  return result;
}

}  // namespace tensorlab::detail
