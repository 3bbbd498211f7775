// The two containers of the lexicon searches.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

namespace tensorlab::detail {

/// Lists that share their beginnings. A list is the number of its last item.
template <class Item>
class SharedLists {
 public:
  static constexpr std::int32_t empty = -1;

  std::int32_t append(std::int32_t list, const Item& item) {
    nodes_.push_back({list, item});
    return static_cast<std::int32_t>(nodes_.size()) - 1;
  }

  [[nodiscard]] const Item& last(std::int32_t list) const { return nodes_[list].item; }
  [[nodiscard]] std::int32_t without_last(std::int32_t list) const { return nodes_[list].before; }
  [[nodiscard]] std::size_t size() const { return nodes_.size(); }

  [[nodiscard]] std::vector<Item> items(std::int32_t list) const {
    std::vector<Item> result;
    for (; list != empty; list = without_last(list)) result.push_back(last(list));
    std::ranges::reverse(result);
    return result;
  }

  /// Frees the lists that are no longer used, once there are enough of them to pay for it. `for_each_used(f)` calls
  /// `f(std::int32_t&)` on each that is, which gets its new number.
  template <class ForEach>
  void collect(const ForEach& for_each_used) {
    constexpr std::size_t slack = 4096;
    if (nodes_.size() < 2 * kept_ + slack) return;
    std::vector<std::int32_t> numbers(nodes_.size(), empty);
    for_each_used([&, this](std::int32_t list) {
      for (; list != empty && numbers[list] == empty; list = without_last(list)) numbers[list] = 0;
    });
    const auto renumber = [&](std::int32_t& list) { list = list == empty ? empty : numbers[list]; };
    kept_ = 0;
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      if (numbers[i] == empty) continue;
      numbers[i] = static_cast<std::int32_t>(kept_);
      renumber(nodes_[i].before);
      nodes_[kept_++] = nodes_[i];
    }
    nodes_.resize(kept_);
    for_each_used(renumber);
  }

 private:
  struct Node {
    std::int32_t before;
    Item item;
  };
  std::vector<Node> nodes_;
  std::size_t kept_ = 0;
};

/// A number for each of some hashes. It is emptied at no cost, since a search does that in every frame.
class HashCounts {
 public:
  void clear() {
    ++round_;
    used_ = 0;
  }

  /// 0 for a new hash. The reference is valid until the next call.
  std::int32_t& operator[](std::uint64_t hash) {
    if (2 * used_ >= slots_.size()) {
      for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
        if (slot.round == round_) place_of(slot.hash) = slot;
      }
    }
    Slot& slot = place_of(hash);
    if (slot.round != round_) {
      slot = {hash, round_, 0};
      ++used_;
    }
    return slot.value;
  }

 private:
  struct Slot {
    std::uint64_t hash = 0;
    std::uint64_t round = 0;
    std::int32_t value = 0;
  };

  Slot& place_of(std::uint64_t hash) {
    for (std::size_t at = hash;; ++at) {
      Slot& slot = slots_[at & (slots_.size() - 1)];
      if (slot.round != round_ || slot.hash == hash) return slot;
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(256);
  std::uint64_t round_ = 1;
  std::size_t used_ = 0;
};

}  // namespace tensorlab::detail
