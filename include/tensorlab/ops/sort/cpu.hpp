// Sorting and selection on Cpu. Threads take whole lines, or share one if there are no others. Only the reading of keys
// is compiled for each dtype.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tensorlab/base/function_ref.hpp"
#include "tensorlab/ops/sort/radix.hpp"

namespace tensorlab {
namespace detail::cpu {
inline namespace TENSORLAB_ISA {

/// A long line is selected from in pieces of at least so many keys, which stay in the second cache.
inline constexpr std::int64_t selection_piece = 1 << 15;

/// read(keys, line, first, count) gives the keys of a part of a line.
template <class Key>
using ReadKeys = FunctionRef<void(Key*, std::int64_t, std::int64_t, std::int64_t)>;

/// One thread's memory for up to `capacity` keys.
template <class Key>
class Selector {
 public:
  explicit Selector(std::int64_t capacity)
      : keys_(scratch<Key>(2 * capacity)), entries_(scratch<Entry<Key>>(2 * capacity)), capacity_(capacity) {}

  [[nodiscard]] Entry<Key>* entries() const { return entries_.data(); }

  /// Makes the entries from a part of a line, in its order. They include its `wanted` smallest. Gives their number.
  [[nodiscard]] std::int64_t find_candidates(ReadKeys<Key> read, std::int64_t line, std::int64_t first,
                                             std::int64_t count, std::int64_t wanted) const {
    Key* const keys = keys_.data();
    Entry<Key>* const out = entries();
    read(keys, line, first, count);
    if (is_worth_selecting(count, wanted)) {
      return collect_entries(out, keys, count, upper_threshold(keys, keys + capacity_, count, wanted),
                             [first](std::int64_t i) { return first + i; });
    }
    for (std::int64_t i = 0; i < count; ++i) out[i] = {keys[i], static_cast<Key>(first + i)};
    return count;
  }

  /// Leaves the `wanted` smallest of `count` entries, in their order. Gives their number.
  [[nodiscard]] std::int64_t keep_smallest(std::int64_t count, std::int64_t wanted) const {
    if (count <= wanted) return count;
    Key* const keys = keys_.data();
    Entry<Key>* const all = entries();
    for (std::int64_t i = 0; i < count; ++i) keys[i] = all[i].key;
    return collect_entries(all, keys, count, select_key(keys, keys + capacity_, count, wanted - 1),
                           [all](std::int64_t i) { return all[i].position; });
  }

  /// Puts the `wanted` smallest of `count` entries first, sorted.
  void sort_smallest(std::int64_t count, std::int64_t wanted) const {
    sort_entries(entries(), entries() + capacity_,
                 is_worth_selecting(count, wanted) ? keep_smallest(count, wanted) : count);
  }

 private:
  static bool is_worth_selecting(std::int64_t count, std::int64_t wanted) {
    return count > few_to_select && 2 * count > 3 * wanted;
  }

  Scratch<Key> keys_;
  Scratch<Entry<Key>> entries_;
  std::int64_t capacity_;
};

/// Writes the `wanted` smallest of each piece of a line to `out`, in the line's order. Gives their number.
template <class Key>
std::int64_t smallest_of_pieces(Entry<Key>* out, ReadKeys<Key> read, std::int64_t line, std::int64_t length,
                                std::int64_t piece, std::int64_t wanted) {
  parallel_for(ceil_div(length, piece), piece, [&](std::int64_t begin, std::int64_t end) {
    const Selector<Key> selector(piece);
    for (std::int64_t i = begin; i < end; ++i) {
      const std::int64_t count = std::min(piece, length - i * piece);
      const std::int64_t found = selector.find_candidates(read, line, i * piece, count, wanted);
      std::copy_n(selector.entries(), selector.keep_smallest(found, wanted), out + i * wanted);
    }
  });
  return length / piece * wanted + std::min(length % piece, wanted);
}

template <class Key>
void sort_lines(std::int64_t* order, ReadKeys<Key> read, const RaggedAxis& axis, std::int64_t count) {
  const std::int64_t piece = std::max(selection_piece, 32 * count);
  const bool in_pieces = axis.size > 2 * piece;
  parallel_for(axis.outer * axis.inner, axis.size + 16 * count + 64, [&](std::int64_t begin, std::int64_t end) {
    const Selector<Key> selector(in_pieces ? ceil_div(axis.size, piece) * count : axis.size);
    Entry<Key>* const entries = selector.entries();
    for (std::int64_t line = begin; line < end; ++line) {
      const std::int64_t inner = axis.inner, o = line / inner;
      const std::int64_t length = axis.length(o), wanted = std::min(count, length);
      selector.sort_smallest(in_pieces ? smallest_of_pieces(entries, read, line, length, piece, wanted)
                                       : selector.find_candidates(read, line, 0, length, wanted),
                             wanted);
      std::int64_t* const out = order + o * count * inner + line % inner;
      for (std::int64_t k = 0; k < wanted; ++k) out[k * inner] = static_cast<std::int64_t>(entries[k].position);
      for (std::int64_t k = wanted; k < count; ++k) out[k * inner] = 0;
    }
  });
}

/// `nan` is the key of NaN, or 0 for a dtype without it.
template <class Key>
void select_in_lines(std::int64_t* positions, ReadKeys<Key> read, const RaggedAxis& axis, const RankRule& rule,
                     Key nan) {
  parallel_for(axis.outer * axis.inner, 4 * axis.size + 64, [&](std::int64_t begin, std::int64_t end) {
    const auto memory = scratch<Key>(2 * axis.size);
    Key* const keys = memory.data();
    for (std::int64_t line = begin; line < end; ++line) {
      const std::int64_t length = axis.length(line / axis.inner);
      positions[line] = 0;
      if (length == 0) continue;
      read(keys, line, 0, length);
      const std::int64_t nans = nan != 0 && rule.counts_nan() ? std::count(keys, keys + length, nan) : 0;
      const std::int64_t rank = rule.rank(length, nans);
      positions[line] = rank < 0 ? -1 : position_of(keys, length, select_key(keys, keys + length, length, rank));
    }
  });
}

/// Calls `f(read)` with the narrowest keys that also hold a position.
template <class T, class F>
void with_keys(const T* in, const AlongAxis& axis, bool descending, const F& f) {
  const auto read = [=]<class Key>(Key* keys, std::int64_t line, std::int64_t first, std::int64_t count) {
    const std::int64_t step = axis.inner;
    const T* const from = in + (line / step * axis.size + first) * step + line % step;
    const bool reversed = descending;
    if (step == 1) {
      TENSORLAB_SIMD_LOOP
      for (std::int64_t i = 0; i < count; ++i) keys[i] = sort_key(from[i], reversed);
    } else {
      for (std::int64_t i = 0; i < count; ++i) keys[i] = sort_key(from[i * step], reversed);
    }
  };
  axis.size >> 32 == 0 ? f(ReadKeys<SortKey<T>>(read)) : f(ReadKeys<std::uint64_t>(read));
}

}  // namespace TENSORLAB_ISA
}  // namespace detail::cpu

template <>
struct Kernel<op::Sort, backend::Cpu> {
  template <class T>
  static void run(CpuContext& /*context*/, std::int64_t* order, const T* in, const detail::SortGeometry& geometry) {
    detail::cpu::with_keys(in, geometry.axis, geometry.descending,
                           [&](auto read) { detail::cpu::sort_lines(order, read, geometry.axis, geometry.count); });
  }
};

template <>
struct Kernel<op::Kthvalue, backend::Cpu> {
  template <class T>
  static void run(CpuContext& /*context*/, std::int64_t* positions, const T* in, const detail::RaggedAxis& axis,
                  const detail::RankRule& rule) {
    detail::cpu::with_keys(in, axis, false, [&]<class Key>(detail::cpu::ReadKeys<Key> read) {
      detail::cpu::select_in_lines<Key>(positions, read, axis, rule, is_floating<T> ? detail::largest_key<T> : 0);
    });
  }
};

}  // namespace tensorlab
