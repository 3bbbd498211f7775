// Radix sort and radix selection of unsigned keys on Cpu. Both take linear time for any input.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <utility>

#include "tensorlab/backend/cpu/runtime.hpp"
#include "tensorlab/ops/sort/op.hpp"

namespace tensorlab::detail::cpu {
inline namespace TENSORLAB_ISA {

/// Up to so many keys are sorted, or selected from, by `place_of`.
inline constexpr int few_to_sort = 64, few_to_select = 16;
/// The counters of such a digit fit the first cache.
inline constexpr int widest_digit = 11;
/// From so many keys on, the widest digit pays for its counters.
inline constexpr std::int64_t many_keys = 4096;
/// Keys that one vector comparison rules out together.
inline constexpr int key_block = 32;

template <class Key>
struct Entry {
  Key key;
  Key position;
};

/// Digits are taken from a key's distance to the lowest, so small integers of either sign have few.
template <class Key>
struct KeyRange {
  Key low;
  int bits;
};

template <class Key, class KeyAt>
KeyRange<Key> key_range(std::int64_t count, const KeyAt& key_at) {
  Key low = ~Key{0}, high = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    low = math::smaller(low, key_at(i));
    high = math::larger(high, key_at(i));
  }
  return {low, static_cast<int>(std::bit_width(high - low))};
}

/// A stable counting sort by one digit. Each thread counts, and then moves, its own share.
template <class Key>
void sort_by_digit(Entry<Key>* to, const Entry<Key>* from, std::int64_t count, Key low, int shift, int bits) {
  const int parts = parts_for(count, 1);
  const Key buckets = Key{1} << bits;
  std::array<Key, 1 << widest_digit> own;
  const auto shared = scratch<Key>(parts > 1 ? parts * buckets : 0);
  Key* const table = parts > 1 ? shared.data() : own.data();
  const auto for_each_entry = [&](const auto& f) {
    parallel_parts(parts, count, [&](int part, std::int64_t begin, std::int64_t end) {
      Key* const counters = table + part * buckets;
      const Key first = low, mask = buckets - 1;  // copies, which the counters cannot alias
      const int skipped = shift;
      for (std::int64_t i = begin; i < end; ++i) f(from[i], counters[(from[i].key - first) >> skipped & mask]);
    });
  };
  std::fill_n(table, parts * buckets, 0);
  for_each_entry([](Entry<Key> /*entry*/, Key& counter) { ++counter; });
  Key before = 0;
  for (Key digit = 0; digit < buckets; ++digit) {
    for (int part = 0; part < parts; ++part) before += std::exchange(table[part * buckets + digit], before);
  }
  for_each_entry([to](Entry<Key> entry, Key& next) { to[next++] = entry; });
}

/// Stable. `spare` has room for as many entries.
template <class Key>
void sort_entries(Entry<Key>* entries, Entry<Key>* spare, std::int64_t count) {
  if (count <= few_to_sort) {
    std::array<Key, few_to_sort> keys;
    const auto size = static_cast<int>(count);
    for (int i = 0; i < size; ++i) keys[i] = (spare[i] = entries[i]).key;
    for (int i = 0; i < size; ++i) entries[place_of(keys.data(), size, i)] = spare[i];
    return;
  }
  const auto [low, bits] = key_range<Key>(count, [&](std::int64_t i) { return entries[i].key; });
  if (bits == 0) return;
  // The highest 32 bits tell nearly all keys apart. The others are left for the runs in which those are equal.
  const int width = std::min(bits, 32), left = bits - width;
  const auto digit = static_cast<int>(ceil_div(width, ceil_div(width, count < many_keys ? 8 : widest_digit)));
  Entry<Key>* from = entries;
  Entry<Key>* to = spare;
  for (int shift = left; shift < bits; shift += digit) {
    sort_by_digit(to, from, count, low, shift, digit);
    std::swap(from, to);
  }
  if (from != entries) std::copy_n(from, count, entries);
  for (std::int64_t first = 0, last = 1; left > 0 && first < count; first = last++) {
    const Key high = (entries[first].key - low) >> left;
    while (last < count && (entries[last].key - low) >> left == high) ++last;
    if (last - first > 1) sort_entries(entries + first, spare, last - first);
  }
}

/// The key at place `rank`. `spare` has room for as many keys, and may be `keys`.
template <class Key>
Threshold<Key> select_key(const Key* keys, Key* spare, std::int64_t count, std::int64_t rank) {
  for (; count > few_to_select; keys = spare) {
    const auto [low, bits] = key_range<Key>(count, [&](std::int64_t i) { return keys[i]; });
    if (bits == 0) return {low, rank};
    const int width = std::min({bits, widest_digit, static_cast<int>(std::bit_width<std::uint64_t>(count))});
    const int shift = bits - width;
    std::array<Key, 1 << widest_digit> counters;
    std::fill_n(counters.begin(), 1 << width, 0);
    for (std::int64_t i = 0; i < count; ++i) ++counters[(keys[i] - low) >> shift];
    Key digit = 0;
    while (static_cast<Key>(rank) >= counters[digit]) rank -= counters[digit++];
    std::int64_t kept = 0;
    for (std::int64_t i = 0; i < count; ++i) {
      const Key key = keys[i];
      spare[kept] = key;
      kept += (key - low) >> shift == digit;
    }
    count = kept;
  }
  int at = 0;
  while (place_of(keys, static_cast<int>(count), at) != rank) ++at;
  return {keys[at], std::count(keys, keys + at, keys[at])};
}

/// Writes the keys up to and with `last` to `out` in their order, and gives their number. `out` has room for all.
template <class Key, class PositionAt>
std::int64_t collect_entries(Entry<Key>* out, const Key* keys, std::int64_t count, Threshold<Key> last,
                             const PositionAt& position_at) {
  std::int64_t found = 0;
  for (std::int64_t first = 0; first < count; first += key_block) {
    if (first + key_block <= count) {
      Key lowest = ~Key{0};
      for (int i = 0; i < key_block; ++i) lowest = math::smaller(lowest, keys[first + i]);
      if (lowest > last.key) continue;
    }
    for (std::int64_t i = first, end = std::min(count, first + key_block); i < end; ++i) {
      const Key key = keys[i];
      out[found] = {key, static_cast<Key>(position_at(i))};
      found += (key < last.key) | ((key == last.key) & (last.ties >= 0));
      last.ties -= key == last.key;
    }
  }
  return found;
}

/// A threshold that admits the `wanted` smallest keys, and as a rule few others. With the keys laid out in rows, the
/// `wanted` smallest of the columns' minima are that many keys. Finding those takes one vectorised pass.
template <class Key>
Threshold<Key> upper_threshold(const Key* keys, Key* spare, std::int64_t count, std::int64_t wanted) {
  const std::int64_t columns = round_up(2 * wanted + (count < many_keys ? 0 : 2 * key_block), few_to_select);
  if (count < 2 * columns) return select_key(keys, spare, count, wanted - 1);
  std::copy_n(keys, columns, spare);
  for (const Key* row = keys + columns; row + columns <= keys + count; row += columns) {
    TENSORLAB_SIMD_LOOP
    for (std::int64_t i = 0; i < columns; ++i) spare[i] = math::smaller(spare[i], row[i]);
  }
  return {select_key(spare, spare, columns, wanted - 1).key, wanted - 1};
}

/// Where the key of `threshold` is.
template <class Key>
std::int64_t position_of(const Key* keys, std::int64_t count, Threshold<Key> threshold) {
  std::int64_t at = 0;
  for (; at + key_block <= count; at += key_block) {
    int equal = 0;
    for (int i = 0; i < key_block; ++i) equal += keys[at + i] == threshold.key;
    if (equal > threshold.ties) break;
    threshold.ties -= equal;
  }
  while (keys[at] != threshold.key || threshold.ties-- > 0) ++at;
  return at;
}

}  // namespace TENSORLAB_ISA
}  // namespace tensorlab::detail::cpu
