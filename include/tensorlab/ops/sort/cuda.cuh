// Sorting on Cuda. All lines go through one radix sort, with the line's number above the key, so that few long lines
// and many short ones both fill the card, and every dtype shares one instance of CUB's kernels.
#pragma once

#include <bit>
#include <cub/device/device_radix_sort.cuh>

#include "tensorlab/backend/cuda/elementwise.cuh"
#include "tensorlab/ops/sort/op.hpp"

namespace tensorlab {
namespace detail::gpu {

/// Elements are numbered line by line. Padding has the largest key and comes last in its line, so it stays there.
template <class T>
struct MakeSortKeys {
  std::uint64_t* keys;
  std::int64_t* numbers;
  const T* in;
  SortGeometry geometry;
  bool with_line;

  __device__ void operator()(std::int64_t number) const {
    constexpr int spare_bits = 64 - 8 * sizeof(T);
    const RaggedAxis& axis = geometry.axis;
    const std::int64_t line = quotient(number, axis.size);
    const std::int64_t o = quotient(line, axis.inner);
    const std::int64_t k = number - line * axis.size;
    const T value = in[(o * axis.size + k) * axis.inner + line - o * axis.inner];
    std::uint64_t key = k < axis.length(o) ? sort_key(value, geometry.descending) : ~std::uint64_t{0} >> spare_bits;
    if constexpr (spare_bits > 0) key |= with_line ? static_cast<std::uint64_t>(line) << 8 * sizeof(T) : 0;
    keys[number] = key;
    numbers[number] = number;
  }
};

struct LineOfNumber {
  std::int64_t size;
  __device__ std::uint64_t operator()(std::int64_t number) const { return quotient(number, size); }
};

struct WriteOrder {
  std::int64_t* order;
  const std::int64_t* numbers;
  SortGeometry geometry;

  __device__ void operator()(std::int64_t at) const {
    const RaggedAxis& axis = geometry.axis;
    const std::int64_t row = quotient(at, axis.inner);
    const std::int64_t o = quotient(row, geometry.count);
    const std::int64_t k = row - o * geometry.count;
    const std::int64_t first = (o * axis.inner + at - row * axis.inner) * axis.size;
    order[at] = k < axis.length(o) ? numbers[first + k] - first : 0;
  }
};

}  // namespace detail::gpu

template <>
struct Kernel<op::Sort, backend::Cuda> {
  template <class T>
  static void run(CudaContext& context, std::int64_t* order, const T* in, const detail::SortGeometry& geometry) {
    using namespace detail::gpu;
    using Key = std::conditional_t<sizeof(T) != 0, std::uint64_t, T>;  // depends on T, so that CUB is built on use
    const detail::RaggedAxis& axis = geometry.axis;
    const std::int64_t count = axis.outer * axis.size * axis.inner;
    const auto key_memory = context.scratch<Key>(2 * count);
    const auto number_memory = context.scratch<std::int64_t>(2 * count);
    cub::DoubleBuffer<Key> keys(key_memory.data(), key_memory.data() + count);
    cub::DoubleBuffer<std::int64_t> numbers(number_memory.data(), number_memory.data() + count);
    const auto sort_by = [&](int bits) {
      with_workspace(context, "cub::DeviceRadixSort", [&](void* workspace, std::size_t& bytes) {
        return cub::DeviceRadixSort::SortPairs(workspace, bytes, keys, numbers, count, 0, bits, context.stream());
      });
    };
    constexpr int key_bits = 8 * sizeof(T);
    const auto line_bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(axis.outer * axis.inner - 1)));
    const bool at_once = key_bits + line_bits <= 64;
    for_each_index(context, count, MakeSortKeys<T>{keys.Current(), numbers.Current(), in, geometry, at_once});
    sort_by(at_once ? key_bits + line_bits : key_bits);
    if (!at_once) {
      map_flat(context, count, LineOfNumber{axis.size}, keys.Current(), numbers.Current());
      sort_by(line_bits);
    }
    for_each_index(context, axis.outer * geometry.count * axis.inner, WriteOrder{order, numbers.Current(), geometry});
  }
};

}  // namespace tensorlab
