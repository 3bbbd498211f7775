// The tags of sorting and selection, and keys whose order as unsigned numbers is that of any dtype.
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

/// Which place of a line's stable order is wanted, counted from 0.
struct RankRule {
  enum class Kind : std::uint8_t { exactly, at_most, median, nanmedian } kind;
  std::int64_t place = 0;  ///< For the first two kinds.
  /// In device memory: how many elements count, if the others are padding that holds the dtype's largest value.
  const std::int64_t* real = nullptr;

  [[nodiscard]] TENSORLAB_HOST_DEVICE bool counts_nan() const { return kind >= Kind::median; }

  /// -1 if the line has no such place. NaN comes last, so the first one follows the numbers.
  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t rank(std::int64_t length, std::int64_t nans) const {
    if (kind == Kind::exactly) return place < length ? place : -1;
    if (kind == Kind::at_most) return math::smaller(place, length - 1);
    const std::int64_t counted = real != nullptr ? *real : length;
    const std::int64_t numbers = math::smaller(counted, length - nans);
    if (counted == 0) return -1;
    return kind == Kind::median && numbers < counted ? numbers : (numbers - 1) / 2;
  }
};

}  // namespace detail

namespace op {

/// run(std::int64_t* order [outer, count, inner], const T* in, SortGeometry): stable; 0 where the axis is not real
struct Sort {
  static constexpr auto numbers = detail::Numbers::ordered;
};

/// run(std::int64_t* positions [outer, inner], const T* in, RaggedAxis, RankRule): 0 for a line without real elements,
/// and -1 for one with too few
struct Kthvalue {
  static constexpr auto numbers = detail::Numbers::ordered;
};

struct Searchsorted {
  static constexpr auto numbers = detail::Numbers::wide;
};

}  // namespace op

namespace detail {

template <class T>
using SortKey = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;

/// That of NaN, for a floating dtype.
template <class T>
inline constexpr SortKey<T> largest_key = ~SortKey<T>{0} >> 8 * (sizeof(SortKey<T>) - sizeof(T));

/// Has 8 * sizeof(T) bits. NaN is above all numbers, and the two zeros are equal.
template <class T>
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE SortKey<T> sort_key(T value, bool descending) {
  using Key = SortKey<T>;
  constexpr Key all = largest_key<T>;
  constexpr Key sign = all - all / 2;
  Key key = 0;
  if constexpr (is_floating<T>) {
    const Key bits = bits_as<std::conditional_t<sizeof(T) == 2, std::uint16_t, Key>>(value);
    key = (bits > sign ? ~bits & all : bits | sign) | (math::is_nan(convert<Compute<T>>(value)) ? all : 0);
  } else {
    key = (static_cast<Key>(value) & all) ^ (std::is_signed_v<T> ? sign : 0);
  }
  return key ^ (descending ? all : 0);
}

/// The place of keys[i] in the stable order. It has no branches, which makes it the fastest way to sort a few keys.
template <class Key>
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE int place_of(const Key* keys, int count, int i) {
  const Key own = keys[i];
  int place = 0;
  for (int j = 0; j < count; ++j) place += (keys[j] < own) | ((keys[j] == own) & (j < i));
  return place;
}

/// The key at some place of the stable order.
template <class Key>
struct Threshold {
  Key key;
  std::int64_t ties;  ///< How many equal keys come before that place.
};

template <class T>
struct SearchSorted {
  std::int64_t* out;
  const T* sorted;
  const T* values;
  std::int64_t size;
  std::int64_t values_per_row;  ///< 0 if one row serves all.
  bool right;

  TENSORLAB_HOST_DEVICE void operator()(std::int64_t i, Fault& /*fault*/) const {
    const T* const row = values_per_row > 0 ? sorted + i / values_per_row * size : sorted;
    using V = Compute<T>;
    const V wanted = convert<V>(values[i]);
    // NaN is the largest, as in sorting.
    if (math::is_nan(wanted)) {
      out[i] = right ? size : count_while(row, [](V value) { return !math::is_nan(value); });
    } else if (right) {
      out[i] = count_while(row, [wanted](V value) { return value <= wanted; });
    } else {
      out[i] = count_while(row, [wanted](V value) { return value < wanted; });
    }
  }

  /// A bisection whose steps depend on the size alone, so no branch is mispredicted and no warp diverges.
  template <class Holds>
  TENSORLAB_HOST_DEVICE std::int64_t count_while(const T* row, const Holds& holds) const {
    std::int64_t low = 0;
    for (std::int64_t rest = size; rest > 0; rest >>= 1) {
      const std::int64_t next = low + ((rest + 1) >> 1);
      low = holds(convert<Compute<T>>(row[next - 1])) ? next : low;
    }
    return low;
  }
};

template <class T>
struct KernelCalls<op::Sort, T> : Calls<void(std::int64_t*, const T*, SortGeometry)> {};
template <class T>
struct KernelCalls<op::Kthvalue, T> : Calls<void(std::int64_t*, const T*, RaggedAxis, RankRule)> {};
template <class T>
struct KernelCalls<op::Searchsorted, T> : Calls<IndexCall<SearchSorted<T>>> {};

}  // namespace detail
}  // namespace tensorlab
