// Best-fit bookkeeping over large segments, shared by the host, pinned and device allocators.
#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <map>
#include <utility>
#include <vector>

#include "tensorlab/base/function_ref.hpp"
#include "tensorlab/base/prebuilt.hpp"

namespace tensorlab::detail {

/// Splits segments into blocks and merges free neighbours, so that tensors of changing sizes reuse the same memory.
/// It never touches that memory. The caller rounds sizes to its alignment, and locks.
class BlockCache {
 public:
  /// A block of exactly `bytes`, or null if no free block is large enough.
  void* take(std::size_t bytes);

  void give_back(void* pointer);

  void add_segment(void* data, std::size_t bytes);

  /// Forgets each segment that is wholly free, and calls `release(data, bytes)` for it.
  void release_unused(FunctionRef<void(void*, std::size_t)> release);

  /// The free blocks, as their bytes and their start.
  [[nodiscard]] const std::vector<std::pair<std::size_t, std::byte*>>& holes() const { return free_; }
  [[nodiscard]] bool holds(void* block) const;
  [[nodiscard]] std::size_t free_bytes() const { return free_bytes_; }
  [[nodiscard]] std::size_t segment_bytes() const { return segment_bytes_; }

 private:
  struct Block {
    std::size_t size;
    std::byte* segment;
    bool is_free;
  };
  using Blocks = std::map<std::byte*, Block>;
  using Hole = std::pair<std::size_t, std::byte*>;

  std::vector<Hole>::iterator first_free_from(const Hole& least);

  void add_free(std::byte* data, std::size_t size, std::byte* segment);

  Blocks::iterator remove(Blocks::iterator block);

  Blocks blocks_;
  std::vector<Hole> free_;  // sorted; they are few, since neighbours merge
  std::size_t free_bytes_ = 0;
  std::size_t segment_bytes_ = 0;
};

#if !defined(TENSORLAB_PREBUILT)
TENSORLAB_COMPILED void* BlockCache::take(std::size_t bytes) {
  const auto fit = first_free_from({bytes, nullptr});
  if (fit == free_.end()) return nullptr;
  const auto [size, data] = *fit;
  free_.erase(fit);
  free_bytes_ -= size;
  Block& block = blocks_.at(data);
  block.size = bytes;
  block.is_free = false;
  if (size > bytes) add_free(data + bytes, size - bytes, block.segment);
  return data;
}

TENSORLAB_COMPILED void BlockCache::give_back(void* pointer) {
  auto first = blocks_.find(static_cast<std::byte*>(pointer));
  std::byte* const segment = first->second.segment;
  auto last = std::next(first);
  const auto joins = [&](auto block) { return block->second.is_free && block->second.segment == segment; };
  if (first != blocks_.begin() && joins(std::prev(first))) --first;
  if (last != blocks_.end() && joins(last)) ++last;
  std::byte* const data = first->first;
  std::size_t size = 0;
  while (first != last) {
    size += first->second.size;
    first = remove(first);
  }
  add_free(data, size, segment);
}

TENSORLAB_COMPILED void BlockCache::add_segment(void* data, std::size_t bytes) {
  segment_bytes_ += bytes;
  add_free(static_cast<std::byte*>(data), bytes, static_cast<std::byte*>(data));
}

TENSORLAB_COMPILED void BlockCache::release_unused(FunctionRef<void(void*, std::size_t)> release) {
  for (auto block = blocks_.begin(); block != blocks_.end();) {
    const auto [data, state] = *block;
    const auto next = std::next(block);
    if (state.is_free && data == state.segment && (next == blocks_.end() || next->second.segment != data)) {
      remove(block);
      segment_bytes_ -= state.size;
      release(data, state.size);
    }
    block = next;
  }
}

TENSORLAB_COMPILED bool BlockCache::holds(void* block) const {
  return blocks_.contains(static_cast<std::byte*>(block));
}

TENSORLAB_COMPILED std::vector<BlockCache::Hole>::iterator BlockCache::first_free_from(const Hole& least) {
  return std::lower_bound(free_.begin(), free_.end(), least);
}

TENSORLAB_COMPILED void BlockCache::add_free(std::byte* data, std::size_t size, std::byte* segment) {
  blocks_[data] = {size, segment, true};
  free_.insert(first_free_from({size, data}), {size, data});
  free_bytes_ += size;
}

TENSORLAB_COMPILED BlockCache::Blocks::iterator BlockCache::remove(Blocks::iterator block) {
  if (block->second.is_free) {
    free_.erase(first_free_from({block->second.size, block->first}));
    free_bytes_ -= block->second.size;
  }
  return blocks_.erase(block);
}
#endif

}  // namespace tensorlab::detail
