// A float weight on Cpu in the form that its kernel reads, which takes the place of the plain elements.
//
// Whoever asks for a tensor's address gets the plain elements back. A float weight then stays plain. A quantised one
// keeps both forms, and rows that were written to are quantised again before the next multiplication.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/core/allocate.hpp"

namespace tensorlab::detail {

struct PackedProduct;

/// Contiguous [outputs, height, width, inputs]. A linear layer's has a height and a width of 1.
struct WeightLayout {
  std::int64_t outputs = 0;
  std::int64_t height = 1;
  std::int64_t width = 1;
  std::int64_t inputs = 0;  ///< Of one group.
  std::int64_t groups = 1;
  /// Whether it serves only a convolution over time with 3 taps and stride 2.
  bool halves_time = false;

  [[nodiscard]] std::int64_t taps() const { return height * width; }
  [[nodiscard]] std::int64_t row_size() const { return taps() * inputs; }
  [[nodiscard]] std::int64_t group_outputs() const { return outputs / groups; }
  [[nodiscard]] std::int64_t numel() const { return outputs * row_size(); }

  /// Rows are packed in runs of this many, from the start of each group. That is whole panels for any vector width.
  static constexpr std::int64_t run_rows = 32;
  [[nodiscard]] std::int64_t runs() const { return groups * ceil_div(group_outputs(), run_rows); }
  /// The first row of a run, and how many it has.
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> run(std::int64_t index) const {
    const std::int64_t in_group = ceil_div(group_outputs(), run_rows), first = index % in_group * run_rows;
    return {index / in_group * group_outputs() + first, std::min(run_rows, group_outputs() - first)};
  }
};

/// It carries the code that reads it, since each instruction set packs differently.
class PackedWeight {
 public:
  PackedWeight(const PackedWeight&) = delete;
  PackedWeight& operator=(const PackedWeight&) = delete;
  virtual ~PackedWeight() = default;

  /// Before `set_run`, and on one thread at a time, it must be shown the values, in pieces of any size.
  virtual void make_room_for(const float* /*values*/, std::int64_t /*count*/) {}
  /// Packs one of the layout's runs. With `scales`, one for each row, the values are whole numbers to be scaled.
  virtual void set_run(std::int64_t index, const float* values, const float* scales) = 0;
  /// With `scale`, a quantised weight gives its whole numbers, and the row's scale.
  virtual void get_row(std::int64_t row, float* values, float* scale) const = 0;
  virtual void multiply(const PackedProduct& product) const = 0;

  const WeightLayout layout;
  const bool is_quantized;
  /// False while the initial values are deferred.
  bool has_values = false;
  /// Cleared by a run that holds NaN or infinity.
  std::atomic<bool> is_finite{true};

 protected:
  PackedWeight(const WeightLayout& given, bool quantizes) : layout(given), is_quantized(quantizes) {}
};

/// Null unless the storage has one. It is up to date.
std::shared_ptr<PackedWeight> packed_weight_of(const std::shared_ptr<Storage>& storage);

/// Whether it is packed and has no plain elements, so that no write can go unnoticed.
inline bool is_only_packed(Storage& storage) {
  const std::scoped_lock lock(storage.list_mutex);
  return storage.packed && !storage.memory && !storage.deferred;
}

/// Packs all rows, on all threads.
void pack_rows(PackedWeight& weight, const float* values);

/// Writes all rows, on all threads.
void unpack_rows(const PackedWeight& weight, float* values);

/// For `Storage::unpack`.
void unpack_storage(Storage& storage, bool is_for_writing);

/// x itself, unless it is packed. Then it is a plain copy, and x stays as it is.
Handle unpacked(const Handle& x);

#if !defined(TENSORLAB_PREBUILT)
[[gnu::noinline]] TENSORLAB_COMPILED void pack_rows(PackedWeight& weight, const float* values) {
  const WeightLayout& layout = weight.layout;
  weight.is_finite = weight.has_values = true;
  weight.make_room_for(values, layout.numel());
  cpu::parallel_for(layout.runs(), WeightLayout::run_rows * layout.row_size(),
                    [&](std::int64_t begin, std::int64_t end) {
                      for (std::int64_t i = begin; i < end; ++i)
                        weight.set_run(i, values + layout.run(i).first * layout.row_size(), nullptr);
                    });
}

[[gnu::noinline]] TENSORLAB_COMPILED void unpack_rows(const PackedWeight& weight, float* values) {
  const std::int64_t size = weight.layout.row_size();
  cpu::parallel_for(weight.layout.outputs, size, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t row = begin; row < end; ++row) weight.get_row(row, values + row * size, nullptr);
  });
}

[[gnu::cold, gnu::noinline]] TENSORLAB_COMPILED void unpack_storage(Storage& storage, bool is_for_writing) {
  const std::scoped_lock lock(storage.list_mutex);
  if (!storage.packed) return;
  if (!storage.memory) {
    const Requesting requesting(MemoryUse::weights);
    Memory memory = allocate_bytes<Cpu>(0, storage.packed->layout.numel() * sizeof(float));
    if (storage.packed->has_values) unpack_rows(*storage.packed, static_cast<float*>(memory.get()));
    storage.memory = std::move(memory);
  }
  if (storage.packed->is_quantized) {
    storage.may_differ_from_packed |= is_for_writing;
    return;
  }
  storage.packed = nullptr;
  storage.is_packed = false;
}

/// Quantising twice is not exact, so it leaves the runs that are unchanged. The plain elements are not rounded, so that
/// small steps add up.
[[gnu::cold]] inline void quantize_changes(PackedWeight& weight, const float* plain) {
  if (!weight.has_values) return pack_rows(weight, plain);
  const std::int64_t size = weight.layout.row_size();
  const auto held = cpu::scratch<float>(WeightLayout::run_rows * size);
  weight.is_finite = true;  // a run that is not never equals its plain elements
  for (std::int64_t index = 0; index < weight.layout.runs(); ++index) {
    const auto [first, rows] = weight.layout.run(index);
    const float* const values = plain + first * size;
    for (std::int64_t i = 0; i < rows; ++i) weight.get_row(first + i, held.data() + i * size, nullptr);
    if (!std::equal(values, values + rows * size, held.data())) weight.set_run(index, values, nullptr);
  }
}

[[gnu::noinline]] TENSORLAB_COMPILED std::shared_ptr<PackedWeight> packed_weight_of(
    const std::shared_ptr<Storage>& storage) {
  if (!storage->is_packed) return nullptr;
  if (storage->deferred) run_deferred(storage);
  const std::scoped_lock lock(storage->list_mutex);
  // Another library may write to exported memory at any time.
  if (storage->packed && (std::exchange(storage->may_differ_from_packed, false) || storage->is_exported))
    quantize_changes(*storage->packed, static_cast<float*>(storage->memory.get()));
  return storage->packed;
}

[[gnu::noinline]] TENSORLAB_COMPILED Handle unpacked(const Handle& x) {
  const std::shared_ptr<const PackedWeight> weight = packed_weight_of(x->storage);
  if (!weight) return x;
  const Handle whole = new_tensor(&allocate_bytes<Cpu>, 0, {weight->layout.numel()}, {1}, "float", sizeof(float));
  unpack_rows(*weight, static_cast<float*>(whole->storage->memory.get()));
  return whole.alias(x->shape, x->strides, x->offset);
}
#endif

}  // namespace tensorlab::detail
