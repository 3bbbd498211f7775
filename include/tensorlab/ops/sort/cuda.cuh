// Sorting on Cuda. If only a line's first few are wanted, they are selected, and only they are sorted. Short lines are
// sorted by counting. Others all go through one radix sort, with the line's number above the key, so that few long
// lines and many shorter ones both fill the card, and every dtype shares one instance of CUB's kernels.
#pragma once

#include <bit>
#include <cub/device/device_radix_sort.cuh>

#include "tensorlab/ops/sort/select.cuh"

namespace tensorlab {
namespace detail::gpu {

/// Lines of up to so many keys are sorted by `place_of`.
inline constexpr std::int64_t few_to_sort = 256;

/// Writes keys [lines, size].
template <class T>
struct MakeSortKeys {
  SortKey<T>* keys;
  const T* in;
  AlongAxis axis;
  bool descending;

  __device__ void operator()(std::int64_t number) const {
    const std::int64_t line = quotient(number, axis.size);
    const std::int64_t o = quotient(line, axis.inner);
    const std::int64_t k = number - line * axis.size;
    keys[number] = sort_key(in[(o * axis.size + k) * axis.inner + line - o * axis.inner], descending);
  }
};

template <class T>
Scratch<SortKey<T>> sort_keys(Context& context, const T* in, const AlongAxis& axis, bool descending) {
  const std::int64_t count = axis.outer * axis.size * axis.inner;
  auto keys = context.scratch<SortKey<T>>(count);
  for_each_index(context, count, MakeSortKeys<T>{keys.data(), in, axis, descending});
  return keys;
}

/// Keys [lines, width] that are to be sorted, and where their order goes.
template <class Key>
struct KeyLines {
  const Key* keys;
  const std::int64_t* positions;  ///< Of each key in its whole line; null if all are here.
  std::int64_t width;
  SortGeometry geometry;
  std::int64_t* order;

  [[nodiscard]] __device__ std::int64_t length(std::int64_t line) const {
    return math::smaller(width, geometry.axis.length(quotient(line, geometry.axis.inner)));
  }

  /// Key `i` of `line` has this place.
  __device__ void write(std::int64_t line, std::int64_t place, std::int64_t i) const {
    const std::int64_t inner = geometry.axis.inner, o = quotient(line, inner);
    std::int64_t& out = order[(o * geometry.count + place) * inner + line - o * inner];
    out = place >= length(line) ? 0 : positions != nullptr ? positions[line * width + i] : i;
  }
};

template <class Key>
struct PlaceByCounting {
  KeyLines<Key> lines;

  __device__ void operator()(std::int64_t number) const {
    const std::int64_t line = quotient(number, lines.width);
    const auto i = static_cast<int>(number - line * lines.width), length = static_cast<int>(lines.length(line));
    const int place = i < length ? place_of(lines.keys + line * lines.width, length, i) : i;
    if (place < lines.geometry.count) lines.write(line, place, i);
  }
};

/// Elements are numbered line by line. Padding has the largest key and comes last in its line, so it stays there.
template <class Key>
struct JoinLineAndKey {
  std::uint64_t* joined;
  std::int64_t* numbers;
  KeyLines<Key> lines;
  int key_bits;
  bool with_line;

  __device__ void operator()(std::int64_t number) const {
    const std::int64_t line = quotient(number, lines.width);
    const bool is_real = number - line * lines.width < lines.length(line);
    joined[number] = (is_real ? lines.keys[number] : ~std::uint64_t{0} >> (64 - key_bits)) |
                     (with_line ? static_cast<std::uint64_t>(line) << key_bits : 0);
    numbers[number] = number;
  }
};

struct LineOfNumber {
  std::int64_t size;
  __device__ std::uint64_t operator()(std::int64_t number) const { return quotient(number, size); }
};

template <class Key>
struct WriteOrder {
  KeyLines<Key> lines;
  const std::int64_t* numbers;

  __device__ void operator()(std::int64_t at) const {
    const std::int64_t line = quotient(at, lines.geometry.count), place = at - line * lines.geometry.count;
    lines.write(line, place, numbers[line * lines.width + place] - line * lines.width);
  }
};

template <class Key>
void sort_lines(Context& context, const KeyLines<Key>& lines, int key_bits) {
  const std::int64_t line_count = lines.geometry.axis.outer * lines.geometry.axis.inner;
  const std::int64_t count = line_count * lines.width;
  if (lines.width <= few_to_sort) return for_each_index(context, count, PlaceByCounting<Key>{lines});
  using Joined = std::conditional_t<sizeof(Key) != 0, std::uint64_t, Key>;  // dependent, so that CUB is built on use
  const auto key_memory = context.scratch<Joined>(2 * count);
  const auto number_memory = context.scratch<std::int64_t>(2 * count);
  cub::DoubleBuffer<Joined> keys(key_memory.data(), key_memory.data() + count);
  cub::DoubleBuffer<std::int64_t> numbers(number_memory.data(), number_memory.data() + count);
  const auto sort_by = [&](int bits) {
    with_workspace(context, "cub::DeviceRadixSort", [&](void* workspace, std::size_t& bytes) {
      return cub::DeviceRadixSort::SortPairs(workspace, bytes, keys, numbers, count, 0, bits, context.stream());
    });
  };
  const auto line_bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(line_count - 1)));
  const bool at_once = key_bits + line_bits <= 64;
  for_each_index(context, count,
                 JoinLineAndKey<Key>{keys.Current(), numbers.Current(), lines, key_bits, at_once && line_bits > 0});
  sort_by(at_once ? key_bits + line_bits : key_bits);
  if (!at_once) {
    map_flat(context, count, LineOfNumber{lines.width}, keys.Current(), numbers.Current());
    sort_by(line_bits);
  }
  for_each_index(context, line_count * lines.geometry.count, WriteOrder<Key>{lines, numbers.Current()});
}

template <class Key>
void order_keys(Context& context, std::int64_t* order, const Key* keys, int key_bits, const SortGeometry& geometry) {
  const RaggedAxis& axis = geometry.axis;
  if (axis.size <= few_to_sort || 2 * geometry.count > axis.size) {
    return sort_lines(context, KeyLines<Key>{keys, nullptr, axis.size, geometry, order}, key_bits);
  }
  const auto kept = context.scratch<Key>(axis.outer * axis.inner * geometry.count);
  const auto positions = context.scratch<std::int64_t>(axis.outer * axis.inner * geometry.count);
  select_keys<Key>(context, kept.data(), positions.data(), keys, key_bits, axis,
                   {RankRule::Kind::at_most, geometry.count - 1}, 0);
  sort_lines(context, KeyLines<Key>{kept.data(), positions.data(), geometry.count, geometry, order}, key_bits);
}

}  // namespace detail::gpu

template <>
struct Kernel<op::Sort, backend::Cuda> {
  template <class T>
  static void run(CudaContext& context, std::int64_t* order, const T* in, const detail::SortGeometry& geometry) {
    const auto keys = detail::gpu::sort_keys(context, in, geometry.axis, geometry.descending);
    detail::gpu::order_keys(context, order, keys.data(), 8 * sizeof(T), geometry);
  }
};

template <>
struct Kernel<op::Kthvalue, backend::Cuda> {
  template <class T>
  static void run(CudaContext& context, std::int64_t* positions, const T* in, const detail::RaggedAxis& axis,
                  const detail::RankRule& rule) {
    using namespace detail;
    const auto keys = gpu::sort_keys(context, in, axis, false);
    gpu::select_keys<SortKey<T>>(context, nullptr, positions, keys.data(), 8 * sizeof(T), axis, rule,
                                 is_floating<T> && rule.counts_nan() ? largest_key<T> : 0);
  }
};

}  // namespace tensorlab
