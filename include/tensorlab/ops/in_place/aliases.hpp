// The other tensors over the memory that a write in place changes.
#pragma once

#include <cstdint>
#include <limits>
#include <mutex>
#include <vector>

#include "tensorlab/core/tensor.hpp"

namespace tensorlab::detail {

/// How far the last element of x lies behind its first, with each stride taken modulo `period`.
inline std::int64_t reach_of(const TensorData& x, std::int64_t period = std::numeric_limits<std::int64_t>::max()) {
  std::int64_t reach = 0;
  for (int axis = 0; axis < x.shape.rank(); ++axis) reach += (x.shape[axis] - 1) * (x.strides[axis] % period);
  return reach;
}

/// False only if two tensors over one storage have no element in common. Slices such as x[:, 0] and x[:, 1] interleave,
/// but lie apart modulo a stride.
inline bool may_overlap(const TensorData& a, const TensorData& b) {
  if (a.is_reinterpreted != b.is_reinterpreted) return true;
  const auto lie_apart = [&](std::int64_t period) {
    if (period <= 1) return false;
    const std::int64_t gap = (b.offset - a.offset) % period;
    const std::int64_t ahead = gap < 0 ? gap + period : gap;
    return reach_of(a, period) < ahead && reach_of(b, period) < period - ahead;
  };
  if (a.shape.numel() == 0 || b.shape.numel() == 0 || lie_apart(std::numeric_limits<std::int64_t>::max())) return false;
  for (const Shape* strides : {&a.strides, &b.strides}) {
    for (const std::int64_t stride : *strides) {
      if (lie_apart(stride)) return false;
    }
  }
  return true;
}

template <class T, class Device>
struct Aliases {
  /// All over the storage of x, but x itself.
  explicit Aliases(const Tensor<T, Device>& x) {
    Storage& storage = *x.handle()->storage;
    const std::scoped_lock lock(storage.list_mutex);
    // Room is made first, since dropping a tensor here would take the lock again.
    std::size_t count = 0;
    for (const TensorData* other = storage.first_tensor; other != nullptr; other = other->next) ++count;
    saved.reserve(count);
    views.reserve(count);
    for (TensorData* other = storage.first_tensor; other != nullptr; other = other->next) {
      const int bytes = other->saved_element_bytes;
      if (other == x.handle().get() || (bytes != 0 && bytes != sizeof(T))) continue;
      Handle held(other->weak_from_this().lock());
      if (held) (bytes != 0 ? saved : views).emplace_back(std::move(held));
    }
  }

  /// Lets the saved tensors outlast one write to `written`. Each gets a copy of just its own elements, after which no
  /// write concerns it again. One that the write misses, and that is much larger, such as the earlier rows of a cache,
  /// stays.
  void protect_saved(const TensorData& written) const {
    constexpr std::int64_t much_larger = 8;
    Tensor<T, Device> source;
    Tensor<T, Device> copy;
    for (const auto& tensor : saved) {
      TensorData& kept = *tensor.handle();
      if (kept.shape.numel() > much_larger * written.shape.numel() && !may_overlap(kept, written)) {
        ++kept.missed_writes;
        continue;
      }
      Shape distinct = kept.shape;
      for (int axis = 0; axis < distinct.rank(); ++axis) {
        if (kept.strides[axis] == 0 && distinct[axis] > 1) distinct[axis] = 1;
      }
      if (!source.defined() || source.data() != tensor.data() || source.shape() != distinct ||
          source.strides() != kept.strides) {
        source = alias(tensor, distinct, kept.strides);
        copy = copied(source, dense_strides(source));
        copy.handle()->storage->version = kept.storage->version.load();
      }
      kept.strides =
          distinct == kept.shape ? copy.strides() : broadcast_strides("copy", distinct, copy.strides(), kept.shape);
      kept.offset = 0;
      kept.is_reinterpreted = false;
      kept.set_storage(copy.handle()->storage);
    }
  }

  std::vector<Tensor<T, Device>> saved;  ///< Those that ops keep for backward.
  std::vector<Tensor<T, Device>> views;  ///< One is not of dtype T if it differs from x in `is_reinterpreted`.
};

}  // namespace tensorlab::detail
