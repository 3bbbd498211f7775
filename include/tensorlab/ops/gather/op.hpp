// The tags and geometry of picking elements by index, and of adding them back.
#pragma once

#include <array>
#include <cstdint>

#include "tensorlab/base/built_in_ops.hpp"
#include "tensorlab/base/convert.hpp"
#include "tensorlab/base/fault.hpp"
#include "tensorlab/base/view.hpp"

namespace tensorlab {
namespace detail {

/// Relates a contiguous [outer, size, inner] block to the contiguous [outer, count, inner] that is picked from it.
struct Indexing : AlongAxis {
  std::int64_t count = 0;
  const std::int64_t* index = nullptr;
  std::array<std::int64_t, 3> index_strides{};
  /// The fault for an index out of range, with the index and the size. If it is null, that is no fault.
  const char* problem = nullptr;

  /// Along the middle axis; -1 if it is out of range.
  TENSORLAB_HOST_DEVICE std::int64_t position(std::int64_t o, std::int64_t j, std::int64_t i, Fault& fault) const {
    const std::int64_t k = index[o * index_strides[0] + j * index_strides[1] + i * index_strides[2]];
    if (k >= 0 && k < size) return k;
    if (problem != nullptr) fault.report(problem, k, size);
    return -1;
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
struct KernelCalls<op::Nonzero, T> : Calls<void(std::int64_t*, const T*, std::int64_t)> {};

}  // namespace detail
}  // namespace tensorlab
