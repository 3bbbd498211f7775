// Keeps a shuffle from moving items between the parts that a dataset is split into.
//
// A split tells the stages before it which of their places it reads. A shuffle then chooses the part's items with one
// fixed permutation, and draws only their order anew in each epoch.
#pragma once

#include <cstdint>
#include <functional>

#include "tensorlab/data/random.hpp"

namespace tensorlab::detail {

/// The places of a stage that a split reads, while it asks for one of them. It lives on the stack of that call.
struct Part {
  std::int64_t size;
  std::int64_t asked;  ///< Which of them, from 0 to below `size`.
  /// Of each. One that lies outside the stage, as in another half of a concatenation, is passed over.
  std::function<std::int64_t(std::int64_t)> place;

  /// The same part as an earlier stage sees it, if place p of this one, which has `stage_size`, is `moved(p)` there.
  template <class Moved>
  [[nodiscard]] Part through(std::int64_t stage_size, Moved moved) const {
    return {size, asked, [this, stage_size, moved](std::int64_t k) -> std::int64_t {
              const std::int64_t own = place(k);
              return own >= 0 && own < stage_size ? moved(own) : -1;
            }};
  }

  /// The same before a stage that makes groups of `group` items.
  [[nodiscard]] Part ungrouped(std::int64_t group, std::int64_t row) const {
    return {size * group, asked * group + row, [this, group](std::int64_t k) -> std::int64_t {
              const std::int64_t own = place(k / group);
              return own >= 0 ? own * group + k % group : -1;
            }};
  }

  /// The same before a shuffle of `stage_size` items. Its `place(asked)` is the item to give.
  [[nodiscard]] Part unshuffled(std::int64_t stage_size, std::uint64_t key) const {
    constexpr std::uint64_t key_of_splits = mixed_bits(0, 0);
    Part before = through(stage_size, [stage_size](std::int64_t p) { return permuted(p, stage_size, key_of_splits); });
    do {
      before.asked = permuted(before.asked, size, key);
    } while (before.place(before.asked) < 0);
    return before;
  }
};

}  // namespace tensorlab::detail
