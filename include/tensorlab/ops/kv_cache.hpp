// The keys and values of one attention, kept from call to call. nn/kv_cache.hpp has the public form.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <utility>

#include "tensorlab/base/host_observer.hpp"
#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/ops/attention.hpp"
#include "tensorlab/ops/kv_cache/op.hpp"
#if defined(TENSORLAB_COMPILES_CPU_KERNELS)
#include "tensorlab/ops/kv_cache/cpu.hpp"
#endif
#if defined(TENSORLAB_COMPILES_CUDA_KERNELS)
#include "tensorlab/ops/kv_cache/cuda.cuh"
#endif

namespace tensorlab::detail {

/// What the host can tell of a cache's lengths without asking the device. Matrix products take their sizes from the
/// host, so this keeps a prompt from costing as much as the whole capacity.
struct LengthBound {
  static constexpr std::int64_t unknown = std::int64_t{1} << 31;
  std::int64_t length = 0;     ///< No row is longer.
  std::int64_t start = 0;      ///< Nor was one before the last frames were appended.
  bool has_own_graph = false;  ///< A graph that a user captured by hand may run at any time.

  static void forget(const void* bound) {
    auto& known = *static_cast<LengthBound*>(const_cast<void*>(bound));
    known.length = known.start = unknown;
  }
};

/// Its memory never moves, and its lengths are on the device, so every call can be part of a CUDA graph. Frames past a
/// row's length are zero, because matrix products weigh them with zero.
template <class T, class Device>
class CachedFrames {
  using Value = Tensor<T, Device>;

 public:
  CachedFrames(std::int64_t batch, std::int64_t capacity, std::int64_t heads, std::int64_t depth)
      : keys(filled<T, Device>({batch, heads, capacity, depth}, T(0)).transpose(1, 2)),
        values(filled<T, Device>({batch, heads, capacity, depth}, T(0)).transpose(1, 2)),
        state_(filled<std::int32_t, Device>({3, batch}, 0)),
        starts_(state_.select(0, 1)),
        lengths_(state_.select(0, 0)) {}

  /// `problem` words the row, the frames that it would have, and the capacity.
  void append(const Value& key, const Value& value, const Lengths<Device>& lengths, const char* problem) const {
    const Change change = begin_change();
    bound_->start = std::exchange(bound_->length, std::min(bound_->length + key.size(1), LengthBound::unknown));
    launch<op::KvCache, float, Device>(keys.size(0),
                                       PlanAppend{change.rows, lengths.data(), key.size(1), keys.size(1), problem});
    const Value dense_key = with_dense_rows(key), dense_value = with_dense_rows(value);
    copy(FrameCopy::append, change, key.size(1), rows_of<T>(keys, values), rows_of<const T>(dense_key, dense_value));
  }

  /// `indices` is contiguous.
  void reorder(const Tensor<std::int64_t, Device>& indices) const {
    const Change change = begin_change();
    launch<op::KvCache, float, Device>(keys.size(0), PlanReorder{change.rows, indices.data()});
    const Value moved_keys = allocate<T, Device>(keys.shape(), keys.strides());
    const Value moved_values = allocate<T, Device>(keys.shape(), keys.strides());
    copy(FrameCopy::gather, change, keys.size(1), rows_of<T>(moved_keys, moved_values), rows_of<const T>(keys, values));
    copy(FrameCopy::overwrite, change, keys.size(1), rows_of<T>(keys, values),
         rows_of<const T>(moved_keys, moved_values));
  }

  /// `chosen` is contiguous, or undefined for all rows.
  void reset(const Tensor<bool, Device>& chosen) const {
    const Change change = begin_change();
    launch<op::KvCache, float, Device>(keys.size(0), PlanReset{change.rows, chosen.data()});
    copy(FrameCopy::overwrite, change, keys.size(1), rows_of<T>(keys, values), {});
    if (!chosen.defined()) bound_->length = bound_->start = 0;
    allow_for_graphs();
  }

  /// The queries stand where the frames of the last `append` do.
  [[nodiscard]] Value attend(const Value& query, const Lengths<Device>& query_lengths, const Value& bias,
                             const AttentionOptions& options) const {
    check_attention_shapes("KvCache", query.shape(), keys.shape(), values.shape(), true);
    const Shape scores{query.size(0), query.size(2), query.size(1), keys.size(1)};
    allow_for_graphs();
    const std::int64_t frames = std::min(bound_->length, keys.size(1));
    if (bias.defined()) broadcast_strides("KvCache", bias.shape(), bias.strides(), scores);
    const bool has_keys = bias.defined() && bias.dim() > 0 && bias.size(-1) > 1;
    return detail::attend<T, Device>(
        "KvCache",
        {query, keys.slice(1, 0, frames), values.slice(1, 0, frames), has_keys ? bias.slice(-1, 0, frames) : bias,
         query_lengths, lengths_, bound_->start > 0 ? starts_ : Lengths<Device>()},
        options);
  }

  [[nodiscard]] const Lengths<Device>& lengths() const { return lengths_; }

  Value keys, values;  ///< [batch, capacity, heads, depth], with each head's frames together in memory.

 private:
  struct Change {
    Lengths<Device> memory;
    CacheRows rows;
  };

  /// Replays run no host code, so the bound is lost if this call is part of a graph.
  void allow_for_graphs() const {
    HostObserver* const graphed = HostObserver::noted;
    if (graphed != nullptr) graphed->on_replay(bound_, &LengthBound::forget);
    if (graphed == nullptr && is_being_captured<Device>()) bound_->has_own_graph = true;
    if (graphed != nullptr || bound_->has_own_graph) LengthBound::forget(bound_.get());
  }

  [[nodiscard]] Change begin_change() const {
    allow_for_graphs();
    ++keys.handle()->storage->version;
    ++values.handle()->storage->version;
    const auto memory = allocate<std::int32_t, Device>({keys.size(0), sizeof(RowChange) / sizeof(std::int32_t)});
    return {memory, {state_.data(), reinterpret_cast<RowChange*>(memory.data()), keys.size(0)}};
  }

  template <class U>
  static std::array<HeadRows<U>, 2> rows_of(const Value& key, const Value& value) {
    return {head_rows<U>(key), head_rows<U>(value)};
  }

  void copy(FrameCopy kind, const Change& change, std::int64_t most_frames, const std::array<HeadRows<T>, 2>& to,
            const std::array<HeadRows<const T>, 2>& from) const {
    if (keys.size(0) == 0) return;
    launch<op::KvCache, T, Device>(CopyFrames<T>{kind, change.rows, keys.size(2), most_frames, keys.size(3), to, from});
  }

  Lengths<Device> state_, starts_, lengths_;
  std::shared_ptr<LengthBound> bound_ = std::make_shared<LengthBound>();
};

}  // namespace tensorlab::detail
