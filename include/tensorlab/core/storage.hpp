// What a Tensor handle points to. Nothing here depends on a dtype, a device or the compiler.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "tensorlab/base/memory.hpp"
#include "tensorlab/base/shape.hpp"

namespace tensorlab::detail {

class Node;

struct Storage {
  explicit Storage(Memory block) : memory(std::move(block)) {}

  Memory memory;
  /// Counts in-place writes, so that backward can tell that a saved tensor has changed.
  std::atomic<std::uint64_t> version{0};
  /// Its user can see this memory, and another Storage may cover it too.
  bool foreign = false;
};

struct TensorData {
  std::shared_ptr<Storage> storage;
  std::int64_t offset = 0;
  Shape shape;
  Shape strides;
  /// Where the gradient goes; null if none is wanted.
  std::shared_ptr<Node> node;
};

using Handle = std::shared_ptr<TensorData>;

/// Stands in for an allocator on Meta devices: it counts bytes and hands out none.
class MetaAllocator {
 public:
  Memory allocate(std::size_t bytes) {
    counter_.add(bytes);
    const auto release = [](void* owner, void* /*data*/, std::size_t size) {
      static_cast<MemoryCounter*>(owner)->remove(size);
    };
    // The pointer only has to be non-null for the deleter to run. Tensor::data never exposes it.
    return Memory(this, {release, &counter_, bytes});
  }
  void empty_cache() {}
  void reset_peak() { counter_.reset_peak(); }
  [[nodiscard]] MemoryStats stats() const { return counter_.stats(0); }

 private:
  MemoryCounter counter_;
};

template <class Device>
inline MetaAllocator meta_allocator;

}  // namespace tensorlab::detail
