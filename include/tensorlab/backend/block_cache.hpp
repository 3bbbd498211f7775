// Best-fit bookkeeping over large segments, shared by the host, pinned and device allocators.
#pragma once

#include <cstddef>
#include <iterator>
#include <map>
#include <set>
#include <utility>

namespace tensorlab::detail {

/// Splits segments into blocks and merges free neighbours, so that tensors of changing sizes reuse the same memory.
/// It never touches that memory. The caller rounds sizes to its alignment, and locks.
class BlockCache {
 public:
  /// A block of exactly `bytes`, or null if no free block is large enough.
  void* take(std::size_t bytes) {
    const auto fit = free_.lower_bound({bytes, nullptr});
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

  void give_back(void* pointer) {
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

  void add_segment(void* data, std::size_t bytes) {
    segments_[static_cast<std::byte*>(data)] = bytes;
    segment_bytes_ += bytes;
    add_free(static_cast<std::byte*>(data), bytes, static_cast<std::byte*>(data));
  }

  /// Forgets each segment that is wholly free, and calls `release(data, bytes)` for it.
  template <class F>
  void release_unused(F release) {
    std::erase_if(segments_, [&, this](const auto& segment) {
      const auto block = blocks_.find(segment.first);
      if (!block->second.is_free || block->second.size != segment.second) return false;
      remove(block);
      segment_bytes_ -= segment.second;
      release(segment.first, segment.second);
      return true;
    });
  }

  [[nodiscard]] std::size_t free_bytes() const { return free_bytes_; }
  [[nodiscard]] std::size_t segment_bytes() const { return segment_bytes_; }

 private:
  struct Block {
    std::size_t size;
    std::byte* segment;
    bool is_free;
  };
  using Blocks = std::map<std::byte*, Block>;

  void add_free(std::byte* data, std::size_t size, std::byte* segment) {
    blocks_[data] = {size, segment, true};
    free_.emplace(size, data);
    free_bytes_ += size;
  }

  Blocks::iterator remove(Blocks::iterator block) {
    if (block->second.is_free) {
      free_.erase({block->second.size, block->first});
      free_bytes_ -= block->second.size;
    }
    return blocks_.erase(block);
  }

  Blocks blocks_;
  std::set<std::pair<std::size_t, std::byte*>> free_;
  std::map<std::byte*, std::size_t> segments_;
  std::size_t free_bytes_ = 0;
  std::size_t segment_bytes_ = 0;
};

}  // namespace tensorlab::detail
