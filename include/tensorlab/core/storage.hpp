// What a Tensor handle points to. Nothing here depends on a dtype, a device or the compiler.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "tensorlab/base/function_ref.hpp"
#include "tensorlab/base/host_observer.hpp"
#include "tensorlab/base/ledger.hpp"
#include "tensorlab/base/prebuilt.hpp"

namespace tensorlab::detail {

class Node;
class PackedWeight;
class Recipe;
struct PreparedCopy;
struct Storage;
struct TensorData;

/// Initial values that have not been written yet, since a load may overwrite them; see nn/deferred_init.hpp.
class DeferredWrite {
 public:
  DeferredWrite() = default;
  DeferredWrite(const DeferredWrite&) = delete;
  DeferredWrite& operator=(const DeferredWrite&) = delete;
  virtual ~DeferredWrite() = default;
  virtual void run(const std::shared_ptr<Storage>& storage) const = 0;
  /// How many elements it writes.
  [[nodiscard]] virtual std::int64_t count() const = 0;
};

struct PaddingKeeper {
  /// Guards `Storage::padding_keeper`.
  TENSORLAB_SHARED static inline std::mutex mutex;

  std::weak_ptr<TensorData> values;  ///< Once the Padded is gone, they are a plain tensor.
  std::weak_ptr<TensorData> lengths;
  void (*mask)(const TensorData& values, const TensorData& lengths);
};

struct Storage {
  explicit Storage(Memory block) : memory(std::move(block)) {}

  /// Puts it into the ledger, as a tensor of that shape and dtype.
  void list_as(MemoryUse use, const Shape& shape, std::string_view dtype);

  Memory memory;
  std::unique_ptr<LedgerEntry> entry;
  /// Counts in-place writes, so that backward can tell that a saved tensor has changed.
  std::atomic<std::uint64_t> version{0};
  /// Gives the contents of version 0 again, as long as the op that made them is in a graph.
  std::weak_ptr<Recipe> recipe;
  /// Its user can see this memory, and another Storage may cover it too.
  bool foreign = false;
  /// A Padded has given it out as its lengths, on which the zeros of its padding depend.
  std::atomic<bool> holds_lengths{false};
  /// Set by `Padded::values()`. It makes the padding zero again after a write in place.
  std::shared_ptr<const PaddingKeeper> padding_keeper;
  /// The list of the tensors over it, whose gradients a write in place has to keep right.
  TensorData* first_tensor = nullptr;
  std::mutex list_mutex;
  /// Must run before `memory` is used.
  std::shared_ptr<const DeferredWrite> deferred;
  /// If it is a module's parameter or buffer, how many elements that has. They are what `prepared` is a copy of.
  std::int64_t weight_count = 0;
  std::shared_ptr<PreparedCopy> prepared;  ///< It is set once, before `is_prepared`.
  std::atomic<bool> is_prepared{false};
  /// Another library has its address.
  bool is_exported = false;
  /// See core/packed_weight.hpp. While it is set, `memory` may be null, and `list_mutex` guards all three.
  std::shared_ptr<PackedWeight> packed;
  bool may_differ_from_packed = false;
  std::atomic<bool> is_packed{false};
  /// Gives it plain elements again. It is a pointer, so that only programs which pack weights compile it.
  void (*unpack)(Storage& storage, bool is_for_writing) = nullptr;
};

/// Makes a packed or quantised weight a plain one with the same values.
inline void make_plain(Storage& storage) {
  if (!storage.is_packed) return;
  storage.unpack(storage, true);
  storage.packed = nullptr;
  storage.is_packed = false;
}

/// Makes the prepared copy stale, now and after each replay of the step that is being captured.
void outdate_prepared(const std::shared_ptr<Storage>& storage);

/// Counts an optimizer's write, which the prepared copy has had too.
void count_update(Storage& storage);

/// Takes the deferred write away, and hands it to `write`. If that throws, the storage waits for it again.
void instead_of_deferred(Storage& storage, FunctionRef<void(const DeferredWrite&)> write);

void run_deferred(const std::shared_ptr<Storage>& storage);

struct TensorData : std::enable_shared_from_this<TensorData> {
  TensorData() = default;
  TensorData(const TensorData&) = delete;
  TensorData& operator=(const TensorData&) = delete;
  ~TensorData() { set_storage(nullptr); }

  /// Moves it from the list of its storage to that of `other`. Either may be null.
  void set_storage(std::shared_ptr<Storage> other);

  std::shared_ptr<Storage> storage;  ///< Changed only by `set_storage`.
  std::int64_t offset = 0;
  Shape shape;
  Shape strides;
  /// Where the gradient goes; null if none is wanted.
  std::shared_ptr<Node> node;
  bool is_state = false;                 ///< Whether it is a module's parameter or buffer.
  std::uint8_t saved_element_bytes = 0;  ///< 0 unless only a Saved has it.
  /// Whether it shows real memory as complex numbers, or the reverse. Its offset and strides then count in other units.
  bool is_reinterpreted = false;
  /// For a Saved: the writes to its storage that are known to have left its elements alone.
  std::uint64_t missed_writes = 0;
  TensorData* previous = nullptr;
  TensorData* next = nullptr;
  /// Counts how often its layer has got other parameters, which an optimizer that is older knows nothing of.
  std::uint32_t revision = 0;
};

/// Its counting is out of line: inlined wherever a tensor is copied or dropped, it is much of what an op compiles to.
class Handle : public std::shared_ptr<TensorData> {
 public:
  Handle() = default;
  Handle(std::nullptr_t) {}
  explicit Handle(std::shared_ptr<TensorData> data) : shared_ptr(std::move(data)) {}
  Handle(std::shared_ptr<Storage> storage, std::int64_t offset, const Shape& shape, const Shape& strides);
  [[gnu::noinline]] Handle(const Handle&) = default;
  [[gnu::noinline]] Handle(Handle&&) noexcept = default;
  [[gnu::noinline]] Handle& operator=(const Handle&) = default;
  [[gnu::noinline]] Handle& operator=(Handle&&) noexcept = default;
  [[gnu::noinline]] ~Handle() = default;

  /// Other sizes and strides over the same storage, outside the graph.
  [[nodiscard]] Handle alias(const Shape& shape, const Shape& strides, std::int64_t skip) const;
};

/// See core/prepared.hpp.
struct PreparedCopy {
  Handle values;
  bool is_half = false;  ///< Or else bf16.
  std::atomic<bool> is_stale{true};
  std::mutex mutex;
  std::shared_ptr<void> written;     ///< An event after the last cast.
  std::vector<const void*> streams;  ///< Those that run after it.
};

/// It is no template, which keeps it out of every op's code.
Handle new_tensor(Memory (*allocate)(int slot, std::size_t bytes), int slot, const Shape& shape, const Shape& strides,
                  std::string_view dtype, std::int64_t element_bytes);

/// Stands in for an allocator on Meta devices: it counts bytes and hands out none.
class MetaAllocator {
 public:
  Memory allocate(std::size_t bytes) {
    counter_.add(bytes);
    const auto release = [](void* owner, void* /*data*/, std::size_t size) {
      static_cast<MetaAllocator*>(owner)->counter_.remove(size);
    };
    // The pointer only has to be non-null for the deleter to run. Tensor::data never exposes it.
    return Memory(this, {release, this, bytes});
  }
  void empty_cache() {}
  void reset_peak() { counter_.reset_peak(); }
  [[nodiscard]] MemoryStats stats() const { return counter_.stats(0); }

 private:
  MemoryCounter counter_;
};

template <class Device>
TENSORLAB_SHARED inline MetaAllocator meta_allocator;

#if !defined(TENSORLAB_PREBUILT)
[[gnu::noinline]] TENSORLAB_COMPILED void Storage::list_as(MemoryUse use, const Shape& shape, std::string_view dtype) {
  const MemoryDeleter& block = memory.get_deleter();
  entry =
      std::make_unique<LedgerEntry>(Holding{block.owner, static_cast<std::int64_t>(block.bytes), shape, dtype, use});
}

[[gnu::noinline]] TENSORLAB_COMPILED void TensorData::set_storage(std::shared_ptr<Storage> other) {
  if (storage) {
    const std::scoped_lock lock(storage->list_mutex);
    (previous != nullptr ? previous->next : storage->first_tensor) = next;
    if (next != nullptr) next->previous = previous;
  }
  storage = std::move(other);
  if (!storage) return;
  const std::scoped_lock lock(storage->list_mutex);
  previous = nullptr;
  next = std::exchange(storage->first_tensor, this);
  if (next != nullptr) next->previous = this;
}

[[gnu::cold, gnu::noinline]] TENSORLAB_COMPILED void instead_of_deferred(
    Storage& storage, FunctionRef<void(const DeferredWrite&)> write) {
  std::shared_ptr<const DeferredWrite> deferred = std::move(storage.deferred);
  try {
    write(*deferred);
  } catch (...) {
    storage.deferred = std::move(deferred);
    throw;
  }
}

[[gnu::cold, gnu::noinline]] TENSORLAB_COMPILED void run_deferred(const std::shared_ptr<Storage>& storage) {
  instead_of_deferred(*storage, [&](const DeferredWrite& deferred) { deferred.run(storage); });
}

[[gnu::noinline]] TENSORLAB_COMPILED void outdate_prepared(const std::shared_ptr<Storage>& storage) {
  const auto outdate = [](const void* held) { static_cast<const Storage*>(held)->prepared->is_stale = true; };
  outdate(storage.get());
  if (HostObserver::noted != nullptr) HostObserver::noted->on_replay(storage, outdate);
}

[[gnu::noinline]] TENSORLAB_COMPILED void count_update(Storage& storage) {
  ++storage.version;
  if (storage.is_prepared) ++storage.prepared->values->storage->version;
}

[[gnu::noinline]] TENSORLAB_COMPILED Handle::Handle(std::shared_ptr<Storage> storage, std::int64_t offset,
                                                    const Shape& shape, const Shape& strides)
    : shared_ptr(std::make_shared<TensorData>()) {
  get()->offset = offset;
  get()->shape = shape;
  get()->strides = strides;
  get()->set_storage(std::move(storage));
}

[[gnu::noinline]] TENSORLAB_COMPILED Handle Handle::alias(const Shape& shape, const Shape& strides,
                                                          std::int64_t skip) const {
  Handle result(get()->storage, get()->offset + skip, shape, strides);
  result->is_reinterpreted = get()->is_reinterpreted;
  return result;
}

[[gnu::noinline]] TENSORLAB_COMPILED Handle new_tensor(Memory (*allocate)(int slot, std::size_t bytes), int slot,
                                                       const Shape& shape, const Shape& strides, std::string_view dtype,
                                                       std::int64_t element_bytes) {
  const Holding wanted{nullptr, shape.numel() * element_bytes, shape, dtype, current_request.use};
  const Requesting requesting(wanted.use, &wanted);
  auto storage = std::make_shared<Storage>(allocate(slot, wanted.bytes));
  if (wanted.use != MemoryUse::activations || wanted.bytes >= LedgerEntry::smallest_listed)
    storage->list_as(wanted.use, shape, dtype);
  return {std::move(storage), 0, shape, strides};
}
#endif

}  // namespace tensorlab::detail
