// The tag of sorting, and keys whose order as unsigned numbers is that of any dtype.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tensorlab/backend/portable.hpp"
#include "tensorlab/base/convert.hpp"
#include "tensorlab/ops/reduce/ragged_axis.hpp"

namespace tensorlab {
namespace detail {

struct SortGeometry {
  RaggedAxis axis;
  std::int64_t count;  ///< How many of each line's first positions are wanted.
  bool descending;
};

}  // namespace detail

namespace op {

/// run(std::int64_t* order [outer, count, inner], const T* in, SortGeometry): stable; 0 where the axis is not real
struct Sort {
  static constexpr auto numbers = detail::Numbers::ordered;
};

struct Searchsorted {
  static constexpr auto numbers = detail::Numbers::wide;
};

}  // namespace op

namespace detail {

/// Has 8 * sizeof(T) bits. NaN is above all numbers, and the two zeros are equal.
template <class T>
TENSORLAB_HOST_DEVICE std::uint64_t sort_key(T value, bool descending) {
  constexpr std::uint64_t sign = std::uint64_t{1} << (8 * sizeof(T) - 1);
  constexpr std::uint64_t all = sign | (sign - 1);
  std::uint64_t key = 0;
  if constexpr (is_floating<T>) {
    using Bits = std::conditional_t<sizeof(T) == 8, std::uint64_t,
                                    std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint16_t>>;
    const std::uint64_t bits = bits_as<Bits>(value);
    key = math::is_nan(convert<Compute<T>>(value)) ? all : bits > sign ? ~bits & all : bits | sign;
  } else {
    key = (static_cast<std::uint64_t>(value) & all) ^ (std::is_signed_v<T> ? sign : 0);
  }
  return descending ? all - key : key;
}

template <class T>
struct SearchSorted {
  std::int64_t* out;
  const T* sorted;
  const T* values;
  std::int64_t size;
  std::int64_t values_per_row;
  bool right;

  TENSORLAB_HOST_DEVICE void operator()(std::int64_t i, Fault& /*fault*/) const {
    const T* const row = sorted + i / values_per_row * size;
    const std::uint64_t wanted = sort_key(values[i], false);
    std::int64_t low = 0;
    for (std::int64_t high = size; low < high;) {
      const std::int64_t middle = (low + high) / 2;
      const std::uint64_t key = sort_key(row[middle], false);
      if (key < wanted || (right && key == wanted)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    out[i] = low;
  }
};

template <class T>
struct KernelCalls<op::Sort, T> : Calls<void(std::int64_t*, const T*, SortGeometry)> {};
template <class T>
struct KernelCalls<op::Searchsorted, T> : Calls<IndexCall<SearchSorted<T>>> {};

}  // namespace detail
}  // namespace tensorlab
