// Which tensors hold a device's memory, so that running out of it can be explained.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensorlab/base/memory.hpp"
#include "tensorlab/base/numbers.hpp"
#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/base/shape.hpp"

namespace tensorlab::detail {

enum class MemoryUse : std::uint8_t { activations, weights, gradients, optimizer };

inline const char* name_of(MemoryUse use) {
  constexpr std::array names{"activations", "weights", "gradients", "optimizer state"};
  return names[static_cast<std::size_t>(use)];
}

struct Holding {
  const void* allocator;
  std::int64_t bytes;
  Shape shape;
  std::string_view dtype;
  MemoryUse use;

  [[nodiscard]] std::string string() const { return message(dtype, ' ', shape); }
};

/// What this thread is allocating now. `tensor` is null for a kernel's workspace.
struct Request {
  MemoryUse use = MemoryUse::activations;
  const Holding* tensor = nullptr;
};
TENSORLAB_SHARED inline thread_local Request current_request;

/// While it lives, this thread's allocations are for that.
class Requesting {
 public:
  explicit Requesting(MemoryUse use, const Holding* tensor = nullptr)
      : previous_(std::exchange(current_request, {use, tensor})) {}
  Requesting(const Requesting&) = delete;
  Requesting& operator=(const Requesting&) = delete;
  ~Requesting() { current_request = previous_; }

 private:
  Request previous_;
};

/// Keeps a Holding in the process's list while it lives.
class LedgerEntry {
 public:
  /// Smaller activations are not worth a lock. They count as the rest.
  static constexpr std::int64_t smallest_listed = 1 << 15;

  explicit LedgerEntry(const Holding& holding) : holding_(holding) {
    const std::scoped_lock lock(mutex);
    next_ = std::exchange(first, this);
    if (next_ != nullptr) next_->previous_ = this;
  }
  LedgerEntry(const LedgerEntry&) = delete;
  LedgerEntry& operator=(const LedgerEntry&) = delete;
  ~LedgerEntry() {
    const std::scoped_lock lock(mutex);
    (previous_ != nullptr ? previous_->next_ : first) = next_;
    if (next_ != nullptr) next_->previous_ = previous_;
  }

  [[nodiscard]] MemoryUse use() const { return holding_.use; }

  /// The largest first.
  static std::vector<Holding> all_of(const void* allocator);

 private:
  TENSORLAB_SHARED static inline std::mutex mutex;
  TENSORLAB_SHARED static inline LedgerEntry* first = nullptr;

  Holding holding_;
  LedgerEntry* previous_ = nullptr;
  LedgerEntry* next_ = nullptr;
};

/// Indexed by MemoryUse. All that is in use and is none of the others counts as activations.
std::array<std::int64_t, 4> bytes_by_use(const std::vector<Holding>& held, std::int64_t allocated_bytes);

/// `capacity` is the most that the allocator could hold, with all its blocks packed.
[[noreturn]] void fail_out_of_memory(const std::string& device, const void* allocator, std::int64_t asked,
                                     const MemoryStats& stats, std::int64_t capacity);

#if !defined(TENSORLAB_PREBUILT)
[[gnu::cold]] TENSORLAB_COMPILED std::vector<Holding> LedgerEntry::all_of(const void* allocator) {
  std::vector<Holding> held;
  const std::scoped_lock lock(mutex);
  for (const LedgerEntry* entry = first; entry != nullptr; entry = entry->next_) {
    if (entry->holding_.allocator != allocator) continue;
    held.push_back(entry->holding_);
    for (std::size_t i = held.size() - 1; i > 0 && held[i - 1].bytes < held[i].bytes; --i)
      std::swap(held[i - 1], held[i]);
  }
  return held;
}

TENSORLAB_COMPILED std::array<std::int64_t, 4> bytes_by_use(const std::vector<Holding>& held,
                                                            std::int64_t allocated_bytes) {
  std::array<std::int64_t, 4> bytes{allocated_bytes};
  for (const Holding& holding : held) {
    bytes[static_cast<std::size_t>(holding.use)] += holding.bytes;
    bytes[0] -= holding.bytes;
  }
  return bytes;
}

/// What a step needs for gradients, allocated yet or not: one for each weight that is seen to be trained, and the
/// largest once more, since backward makes it before it is added up.
[[gnu::cold]] inline std::int64_t gradient_bytes_to_come(const std::vector<Holding>& held) {
  std::int64_t sum = 0, largest = 0;
  for (auto weight = held.begin(); weight != held.end(); ++weight) {
    if (weight->use != MemoryUse::weights) continue;
    const auto alike = [&](auto end, MemoryUse use) {
      return std::count_if(held.begin(), end,
                           [&](const Holding& other) { return other.use == use && other.shape == weight->shape; });
    };
    // Most optimizers keep two arrays for a weight.
    const auto trained =
        std::max(alike(held.end(), MemoryUse::gradients), (alike(held.end(), MemoryUse::optimizer) + 1) / 2);
    if (alike(weight, MemoryUse::weights) >= trained) continue;
    sum += weight->bytes;
    largest = std::max(largest, weight->bytes);
  }
  return sum + largest;
}

[[gnu::cold]] TENSORLAB_COMPILED void fail_out_of_memory(const std::string& device, const void* allocator,
                                                         std::int64_t asked, const MemoryStats& stats,
                                                         std::int64_t capacity) {
  const std::vector<Holding> held = LedgerEntry::all_of(allocator);
  const auto [activations, weights, gradients, optimizer] = bytes_by_use(held, stats.allocated_bytes);
  const auto [use, tensor] = current_request;
  std::string text = message(
      device, ": cannot allocate ", bytes_text(asked), " for ", tensor != nullptr ? tensor->string() : "a workspace",
      use != MemoryUse::activations ? message(" (", name_of(use), ')') : "", ", with ",
      bytes_text(stats.allocated_bytes), " in use and ", capacity == stats.limit_bytes ? "a limit of " : "room for ",
      bytes_text(capacity), ".\n  Held: weights ", bytes_text(weights), ", gradients ", bytes_text(gradients),
      ", optimizer state ", bytes_text(optimizer), ", activations and the rest ", bytes_text(activations), '.');
  for (std::size_t i = 0; i < std::min<std::size_t>(held.size(), 5); ++i) {
    text += message(i == 0 ? "\n  Largest: " : "; ", held[i].string(), ", ", bytes_text(held[i].bytes), " (",
                    name_of(held[i].use), ')');
  }

  // Backward makes a weight's gradient like any other tensor, so that is known by its size.
  const bool is_fixed = use != MemoryUse::activations ||
                        (watch_state.in_backward && std::any_of(held.begin(), held.end(), [=](const Holding& other) {
                           return other.use == MemoryUse::weights && other.bytes == asked;
                         }));
  const std::int64_t fixed_bytes =
      weights + optimizer + std::max(gradients + (is_fixed ? asked : 0), gradient_bytes_to_come(held));
  const bool may_help = fixed_bytes <= capacity;
  if (!may_help) {
    text +=
        message("\n  The batch size is not the problem: weights, gradients and optimizer state alone need at least ",
                bytes_text(fixed_bytes), ". Use a smaller model, freeze layers, or find more memory.");
  } else if (asked - activations > capacity - stats.allocated_bytes) {
    text += "\n  A smaller batch would help only if this allocation grows with the batch.";
  } else {
    text += "\n  A smaller batch would help, and so would nn::checkpoint.";
  }
  OutOfMemory error(text);
  error.smaller_batch_may_help = may_help;
  throw OutOfMemory(error);
}
#endif

}  // namespace tensorlab::detail
