// The tags and geometry of picking elements by index, and of writing them back.
#pragma once

#include <array>
#include <cstdint>

#include "tensorlab/ops/elementwise/op.hpp"

namespace tensorlab {
namespace detail {

using BlockStrides = std::array<std::int64_t, 3>;

TENSORLAB_HOST_DEVICE inline std::int64_t offset_in_block(const BlockStrides& strides, std::int64_t o, std::int64_t j,
                                                          std::int64_t i) {
  return o * strides[0] + j * strides[1] + i * strides[2];
}

/// Relates a strided [outer, size, inner] block to the [outer, count, inner] that is picked from it.
struct Indexing : AlongAxis {
  std::int64_t count = 0;
  const std::int64_t* index = nullptr;
  BlockStrides index_strides{};
  /// The fault for an index out of range, with the index and the size. If it is null, that is no fault.
  const char* problem = nullptr;
  BlockStrides strides{};

  /// Those of a contiguous picked block.
  [[nodiscard]] BlockStrides picked_strides() const { return {count * inner, inner, 1}; }

  /// Along the middle axis; -1 if it is out of range.
  TENSORLAB_HOST_DEVICE std::int64_t position(std::int64_t o, std::int64_t j, std::int64_t i, Fault& fault) const {
    const std::int64_t k = index[offset_in_block(index_strides, o, j, i)];
    if (k >= 0 && k < size) return k;
    if (problem != nullptr) fault.report(problem, k, size);
    return -1;
  }
};

/// What `scatter_reduce` does but for sums. An extreme keeps NaN.
struct Combine {
  enum class Kind : std::uint8_t { product, largest, smallest };
  Kind kind;

  template <class T>
  TENSORLAB_HOST_DEVICE T operator()(T old, T term) const {
    if (kind == Kind::product) return op::Mul{}(old, term);
    const T extreme = kind == Kind::largest ? (term > old ? term : old) : (term < old ? term : old);
    return term == term ? extreme : term;  // NOLINT(misc-redundant-expression)
  }
};

/// Finds the last of the indices that name one element, in three passes. `last` is laid out as `at.strides` says, and
/// only the elements that are named are touched, so it needs no initial values.
struct KeepLast {
  static constexpr auto numbers = Numbers::integer;
  enum class Pass : std::uint8_t { enter, compete, keep };
  std::int64_t* kept;  ///< The indices, with -1 for all but the last.
  std::int64_t* last;
  Indexing at;
  Pass pass;

  TENSORLAB_HOST_DEVICE void operator()(std::int64_t n, Fault& fault) const {
    const std::int64_t row = at.inner == 1 ? n : n / at.inner;
    const std::int64_t o = at.outer == 1 ? 0 : row / at.count;
    const std::int64_t j = row - o * at.count;
    const std::int64_t i = n - row * at.inner;
    const std::int64_t k = at.position(o, j, i, fault);
    std::int64_t* const slot = k < 0 ? nullptr : last + offset_in_block(at.strides, o, k, i);
    if (pass == Pass::keep) {
      kept[n] = k >= 0 && *slot == j ? k : -1;
    } else if (k >= 0) {
      // Any contender will do as the start. Where no index repeats, that settles it.
#if defined(__CUDA_ARCH__)
      if (pass == Pass::enter) *slot = j;
      if (pass == Pass::compete) atomicMax(reinterpret_cast<long long*>(slot), j);
#else
      if (pass == Pass::enter) __atomic_store_n(slot, j, __ATOMIC_RELAXED);
      std::int64_t seen = pass == Pass::enter ? j : __atomic_load_n(slot, __ATOMIC_RELAXED);
      while (seen < j && !__atomic_compare_exchange_n(slot, &seen, j, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
      }
#endif
    }
  }
};

/// Turns the indices of several axes into positions along their product, one axis at a time; -1 if one is out of range.
struct Locate {
  static constexpr auto numbers = Numbers::integer;
  std::int64_t* positions;
  const std::int64_t* earlier;  ///< The positions along the axes before. It may be null, or `positions`.
  const std::int64_t* index;
  std::int64_t size;
  bool counts_from_end;
  const char* problem;  ///< As in Indexing.

  TENSORLAB_HOST_DEVICE void operator()(std::int64_t n, Fault& fault) const {
    const std::int64_t k = index[n] + (counts_from_end && index[n] < 0 ? size : 0);
    const std::int64_t before = earlier != nullptr ? earlier[n] : 0;
    const bool is_inside = k >= 0 && k < size;
    if (!is_inside) fault.report(problem, index[n], size);
    positions[n] = is_inside && before >= 0 ? before * size + k : -1;
  }
};

/// The mean of integers, rounded down as in PyTorch.
struct FloorMean {
  static constexpr const char* name = "scatter_reduce";
  static constexpr auto numbers = Numbers::integer;

  TENSORLAB_HOST_DEVICE std::int64_t operator()(std::int64_t sum, std::int64_t count) const {
    return sum / count - (sum % count < 0 ? 1 : 0);
  }
};

}  // namespace detail

namespace op {

/// run(T* picked, const T* source, Indexing, T filler): `filler` stands for what is out of range
struct Gather {
  static constexpr auto numbers = detail::Numbers::all;
  static constexpr bool only_stores = true;
};

/// run(T* target, const T* picked, Indexing): adds, and skips what is out of range
struct ScatterAdd {
  static constexpr auto numbers = detail::Numbers::atomic;
};

/// run(T* target, const T* picked, Indexing, Combine): the same for products and extremes
struct ScatterReduce {
  static constexpr auto numbers = detail::Numbers::atomic;
};

/// run(T* target, const T* picked, Indexing, BlockStrides of picked): writes, and skips what is out of range. Where
/// indices repeat, the last counts on Cpu, and any on Cuda.
struct Scatter {
  static constexpr auto numbers = detail::Numbers::all;
  static constexpr bool only_stores = true;
};

/// run(std::int64_t* positions, const bool* mask, count): the positions of the true elements, in order
struct Nonzero {
  static constexpr auto numbers = detail::Numbers::logical;
};

}  // namespace op

namespace detail {

template <class T>
struct KernelCalls<op::Gather, T> : Calls<void(T*, const T*, Indexing, T)> {};
template <class T>
struct KernelCalls<op::ScatterAdd, T> : Calls<void(T*, const T*, Indexing)> {};
template <class T>
struct KernelCalls<op::ScatterReduce, T> : Calls<void(T*, const T*, Indexing, Combine)> {};
template <class T>
struct KernelCalls<op::Scatter, T> : Calls<void(T*, const T*, Indexing, BlockStrides)> {};
template <class T>
struct KernelCalls<KeepLast, T> : Calls<CallsIf<std::is_same_v<T, std::int64_t>, IndexCall<KeepLast>>> {};
template <class T>
struct KernelCalls<Locate, T> : Calls<CallsIf<std::is_same_v<T, std::int64_t>, IndexCall<Locate>>> {};
template <class T>
struct KernelCalls<FloorMean, T> : Calls<CallsIf<std::is_same_v<T, std::int64_t>, MapCall<FloorMean, T, T, T>>> {};
template <class T>
struct KernelCalls<op::Nonzero, T> : Calls<void(std::int64_t*, const T*, std::int64_t)> {};

}  // namespace detail
}  // namespace tensorlab
