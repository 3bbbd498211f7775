// The hash tables of an n-gram model. Each is one allocation, of a size that is known before it is filled.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensorlab/base/error.hpp"

namespace tensorlab::detail {

/// Open addressing over slots that start as zeros. Pages that are never touched cost nothing, so a file that promises
/// more than it holds cannot fill the memory.
template <class Slot>
class Slots {
 public:
  explicit Slots(std::size_t entries)
      : size_(entries + entries / 4 + 1), slots_(static_cast<Slot*>(std::calloc(size_, sizeof(Slot))), std::free) {
    if (!slots_) fail<OutOfMemory>("NgramModel: cannot allocate ", size_ * sizeof(Slot), " bytes");
  }

  /// The first slot from the hash's own on that `stops` at.
  template <class Stops>
  [[nodiscard]] Slot& probe(std::uint64_t hash, const Stops& stops) const {
    std::size_t at = (hash & 0xFFFFFFFF) * size_ >> 32;
    while (!stops(slots_.get()[at])) at = at + 1 < size_ ? at + 1 : 0;
    return slots_.get()[at];
  }

  [[nodiscard]] std::size_t bytes() const { return size_ * sizeof(Slot); }

 private:
  std::size_t size_;
  std::unique_ptr<Slot, void (*)(void*)> slots_;
};

/// The hash of an n-gram, from that of the one without its first word. Never 0.
inline std::uint64_t with_earlier_word(std::uint64_t hash, std::uint32_t word) {
  hash = (hash + word + 1) * 0x9E3779B97F4A7C15;
  hash = (hash ^ (hash >> 32)) * 0xD6E8FEB86659FD93;
  return (hash ^ (hash >> 32)) | (std::uint64_t{1} << 63);
}

struct Probability {
  float probability;
};
struct ProbabilityAndBackoff {
  float probability;
  float backoff;

  friend bool operator==(const ProbabilityAndBackoff&, const ProbabilityAndBackoff&) = default;
};

/// Holds hashes in place of the words. Two n-grams of 63 equal bits are far less likely than a fault of the machine.
template <class Value>
class NgramTable {
 public:
  explicit NgramTable(std::size_t entries = 0) : slots_(entries) {}

  /// False if the key is there already. Keys fall along each run of slots, so that a miss ends as soon as a hit does.
  bool insert(std::uint64_t key, Value value) {
    for (Slot carried{key, value}; carried.key != 0;) {
      Slot& slot = place_of(carried.key);
      if (slot.key == carried.key) return false;
      std::swap(slot, carried);
    }
    return true;
  }

  [[nodiscard]] std::optional<Value> find(std::uint64_t key) const {
    const Slot& slot = place_of(key);
    return slot.key == key ? std::optional(Value(slot.value)) : std::nullopt;
  }

  [[nodiscard]] std::size_t bytes() const { return slots_.bytes(); }

 private:
  struct [[gnu::packed]] Slot {
    std::uint64_t key;
    Value value;
  };

  [[nodiscard]] Slot& place_of(std::uint64_t key) const {
    return slots_.probe(key, [=](const Slot& slot) { return slot.key <= key; });
  }

  Slots<Slot> slots_;
};

/// Numbers words from 0.
class WordTable {
 public:
  explicit WordTable(std::size_t entries = 0) : slots_(entries) {}

  /// False if the word is there already.
  bool insert(std::string_view word) {
    std::uint32_t& slot = place_of(word);
    if (slot != 0) return false;
    ends_.push_back(letters_.append(word).size());
    slot = size();
    return true;
  }

  [[nodiscard]] std::optional<std::uint32_t> find(std::string_view word) const {
    const std::uint32_t slot = place_of(word);
    return slot == 0 ? std::nullopt : std::optional(slot - 1);
  }

  [[nodiscard]] std::string_view operator[](std::uint32_t id) const {
    return {letters_.data() + ends_[id], ends_[id + 1] - ends_[id]};
  }
  [[nodiscard]] std::uint32_t size() const { return static_cast<std::uint32_t>(ends_.size() - 1); }
  [[nodiscard]] std::size_t bytes() const { return slots_.bytes() + letters_.size() + ends_.size() * sizeof(ends_[0]); }

 private:
  [[nodiscard]] std::uint32_t& place_of(std::string_view word) const {
    return slots_.probe(std::hash<std::string_view>{}(word),
                        [&, this](std::uint32_t slot) { return slot == 0 || (*this)[slot - 1] == word; });
  }

  Slots<std::uint32_t> slots_;  // a word's number plus 1
  std::string letters_;
  std::vector<std::size_t> ends_{0};
};

}  // namespace tensorlab::detail
