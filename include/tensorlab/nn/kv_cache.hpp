// The key/value cache, for generating and streaming.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "tensorlab/base/host_observer.hpp"
#include "tensorlab/ops/gather/picks.hpp"
#include "tensorlab/ops/kv_cache.hpp"
#include "tensorlab/ops/positions.hpp"
#include "tensorlab/ops/ranges.hpp"

namespace tensorlab {
namespace detail {

[[noreturn]] inline void refuse_positions_in_memory(const char* op) {
  fail(op, ": queries have no position in a cache's memory, so this cross-attention can have no window or positions");
}

}  // namespace detail

namespace nn {

struct KvCacheOptions {
  std::int64_t layers = 1;
  std::int64_t memory_capacity = 0;  ///< Frames for cross-attention, in each row and layer.
};

/// The keys and values that attention layers have seen, for up to `capacity` frames in each row of a batch. Each row's
/// length is on the device, and no call waits for it, so a decoding step can be replayed by `train::graphed`.
/// Like a Tensor it is a shared handle. It keeps no gradients, and throws if it is given a tensor that needs one.
template <class T = float, class Device = Cpu>
class KvCache {
 public:
  /// `heads` and `depth` are those of the keys. Layers make a cache that fits them with `make_cache`.
  KvCache(Integer batch, Integer capacity, Integer heads, Integer depth, const KvCacheOptions& options = {})
      : all_(std::make_shared<std::vector<Layer>>()), count_(options.layers) {
    const auto check = [](const char* name, std::int64_t size, std::int64_t least) {
      if (size >= least && size <= std::numeric_limits<std::int32_t>::max()) return;
      detail::fail<ShapeError>("KvCache: ", name, " must be at least ", least, " and below 2^31, not ", size);
    };
    check("batch", batch, 0);
    check("capacity", capacity, 0);
    check("heads", heads, 1);
    check("depth", depth, 1);
    check("layers", options.layers, 1);
    check("memory_capacity", options.memory_capacity, 0);
    if constexpr (gate<op::KvCache, T, Device>()) {
      for (std::int64_t i = 0; i < count_; ++i) {
        all_->push_back({{batch, capacity, heads, depth}, {batch, options.memory_capacity, heads, depth}});
      }
    }
  }

  [[nodiscard]] std::int64_t layers() const { return count_; }
  [[nodiscard]] std::int64_t batch() const { return (*all_)[0].own.keys.size(0); }
  [[nodiscard]] std::int64_t capacity() const { return (*all_)[0].own.keys.size(1); }

  /// The part for one layer, which is what an attention layer takes.
  KvCache operator[](Integer layer) const {
    if (layer < 0 || layer >= count_) detail::fail("KvCache: there is no layer ", layer, " among ", count_);
    watch();
    KvCache part = *this;
    part.first_ += layer;
    part.count_ = 1;
    return part;
  }

  /// [batch]: a copy of the number of frames that each row of the first layer holds.
  [[nodiscard]] Tensor<std::int64_t, Device> lengths() const { return cast<std::int64_t>(used()[0].own.lengths()); }

  /// [batch, time]: the positions that the frames of x [batch, time, ...] get when they are appended next.
  template <Operand X>
  [[nodiscard]] Like<X, std::int64_t> positions(const X& x) const {
    if constexpr (gate<op::Copy, DtypeOf<X>, Device, X>()) {
      if (x.dim() < 2 || x.size(0) != batch()) {
        detail::fail<ShapeError>("KvCache: ", x.shape(), " is not [batch, time, ...] for a batch of ", batch());
      }
      const auto real = detail::lengths_of(x);
      return detail::rewrap<X>(
          detail::with_padding(lengths().unsqueeze(1) + arange<std::int64_t, Device>(x.size(1)), real), real);
    }
    return {};
  }

  /// Empties the rows where `rows` [batch] is true, or all of them. The memory of cross-attention stays.
  void reset(const Tensor<bool, Device>& rows = {}) const {
    if (rows.defined()) check_one_for_each_row("reset", rows.shape());
    const auto chosen = detail::packed(rows);
    for (const Layer& layer : used()) layer.own.reset(chosen);
  }

  /// Row b becomes what row `indices[b]` was, memory included, as a beam search needs. `indices` is [batch]. Only real
  /// frames are copied, and none into a row that is known to hold the same already.
  template <Operand Index>
  void reorder(const Index& indices) const {
    if constexpr (detail::check_is_index<Device, Index>()) {
      check_one_for_each_row("reorder", indices.shape());
      const auto sources = detail::packed(cast<std::int64_t>(detail::values_of(indices)));
      for (const Layer& layer : used()) {
        layer.own.reorder(sources);
        if (layer.memory.keys.size(1) > 0) layer.memory.reorder(sources);
      }
    }
  }

  // The rest is for attention layers, and needs a cache of one layer. Operands are [batch, time, heads, depth].

  /// Puts the real frames of `key` and `value` after those of each row. A row that has no room for them is an error,
  /// which on Cuda is thrown at the next wait for the device.
  template <Operand K, Operand V>
  void append(const K& key, const V& value) const {
    if constexpr (gate<op::KvCache, T, Device, K, V>()) {
      const Layer& layer = only();
      layer.own.append(detail::values_of(key), detail::values_of(value), checked_lengths(key, value),
                       "KvCache: row {} would have {} frames, but the capacity is {}");
    }
  }

  /// Attention of the queries of the frames that were appended last. They may have a multiple of the keys' heads. It
  /// is causal, unless the window has a `chunk` or a `right`. `bias` broadcasts to [batch, heads, queries, capacity].
  template <Operand Q>
  Like<Q> attend(const Q& query, const Tensor<T, Device>& bias = {}, AttentionOptions options = {}) const {
    options.window.causal |= !options.window.chunk && !options.window.right;
    return attend_to(only().own, query, bias, options);
  }

  /// Replaces the keys and values of cross-attention.
  template <Operand K, Operand V>
  void set_memory(const K& key, const V& value) const {
    if constexpr (gate<op::KvCache, T, Device, K, V>()) {
      Layer& layer = only();
      const auto real = checked_lengths(key, value);
      layer.memory.reset({});
      layer.memory.append(detail::values_of(key), detail::values_of(value), real,
                          "KvCache: the memory of row {} has {} frames, but memory_capacity is {}");
      layer.has_memory = true;
    }
  }

  /// Attention to all of each row's memory, so without a window. `bias` broadcasts to
  /// [batch, heads, queries, memory_capacity].
  template <Operand Q>
  Like<Q> attend_to_memory(const Q& query, const Tensor<T, Device>& bias = {},
                           const AttentionOptions& options = {}) const {
    const AttentionWindow& window = options.window;
    if (!only().has_memory) detail::fail("KvCache: it has no memory for cross-attention; call set_memory first");
    if (window.causal || window.left || window.right || window.chunk) detail::refuse_positions_in_memory("KvCache");
    return attend_to(only().memory, query, bias, options);
  }

  /// Views [batch, capacity, heads, depth] of what is held, which is zero past each row's length.
  [[nodiscard]] Tensor<T, Device> keys() const { return only().own.keys.detach(); }
  [[nodiscard]] Tensor<T, Device> values() const { return only().own.values.detach(); }

 private:
  struct Layer {
    detail::CachedFrames<T, Device> own, memory;
    bool has_memory = false;
  };

  /// A graph holds the addresses of the frames, so it is valid while they live and this handle refers to them.
  void watch() const {
    graph_watch_.read(*this);
    if (detail::HostObserver::noted != nullptr) detail::HostObserver::noted->read(all_, all_.get(), sizeof(*all_));
  }

  [[nodiscard]] std::span<Layer> used() const {
    watch();
    return std::span(*all_).subspan(first_, count_);
  }

  [[nodiscard]] Layer& only() const {
    if (count_ != 1) detail::fail("KvCache: one layer cannot use a cache for ", count_, "; give layer i cache[i]");
    return used()[0];
  }

  void check_one_for_each_row(const char* op, const Shape& shape) const {
    if (shape == Shape{batch()}) return;
    detail::fail<ShapeError>("KvCache: ", op, " takes one element for each of the ", batch(), " rows, not ", shape);
  }

  template <class... Inputs>
  static void refuse_gradients(const Inputs&... inputs) {
    if (needs_gradient(inputs...))
      detail::fail("KvCache: it keeps no gradients, but one is needed; use it under NoGrad");
  }

  template <Operand K, Operand V>
  detail::Lengths<Device> checked_lengths(const K& key, const V& value) const {
    refuse_gradients(key, value);
    const Shape& held = (*all_)[0].own.keys.shape();
    if (key.dim() != 4 || key.shape() != Shape{held[0], key.size(1), held[2], held[3]} ||
        value.shape() != key.shape()) {
      detail::fail<ShapeError>("KvCache: key ", key.shape(), " and value ", value.shape(), " are not both [", held[0],
                               ", time, ", held[2], ", ", held[3], "]");
    }
    if constexpr (PaddedOperand<K> && PaddedOperand<V>)
      detail::check_equal_lengths("KvCache", key.lengths(), value.lengths());
    return PaddedOperand<K> ? detail::lengths_of(key) : detail::lengths_of(value);
  }

  template <Operand Q>
  static Like<Q> attend_to(const detail::CachedFrames<T, Device>& frames, const Q& query, const Tensor<T, Device>& bias,
                           const AttentionOptions& options) {
    if constexpr (gate<op::Attention, T, Device, Q>()) {
      refuse_gradients(query, bias);
      const auto real = detail::lengths_of(query);
      return detail::rewrap<Q>(frames.attend(detail::values_of(query), real, bias, options), real);
    }
    return {};
  }

  std::shared_ptr<std::vector<Layer>> all_;
  std::int64_t first_ = 0, count_;
  detail::GraphWatch graph_watch_;
};

}  // namespace nn

namespace detail {

/// Gives the queries and keys of new frames the rotary positions that follow those in `cache`.
template <class T, class Device, Operand X>
void rotate_after(const nn::KvCache<T, Device>& cache, X& query, X& key, const RotaryOptions& options) {
  check_can_rotate(query.shape());
  const auto table = sinusoidal_positions<Precise<T>>(cache.positions(values_of(query)), query.size(-1),
                                                      {options.offset, 1, options.base});
  const Rotation<T, Device> rotation(table, options.interleaved);
  query = rotation(query);
  key = rotation(key);
}

}  // namespace detail
}  // namespace tensorlab
