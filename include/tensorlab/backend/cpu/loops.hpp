// Helpers for inner loops that need no vector types.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "tensorlab/base/attributes.hpp"

namespace tensorlab::detail::cpu {
inline namespace TENSORLAB_ISA {

/// Calls `f(i)` for i below N, with i a constant: arrays that only it indexes stay in registers, at -O2 too.
template <int N, class F>
TENSORLAB_INLINE void unroll(const F& f) {
  [&]<int... I>(std::integer_sequence<int, I...>)
      TENSORLAB_INLINE_LAMBDA { (f(std::integral_constant<int, I>{}), ...); }(std::make_integer_sequence<int, N>{});
}

/// Combines a power of two of values with `f`, half with half. The halves have constant sizes, so they become vectors.
template <class T, std::size_t N, class F>
TENSORLAB_INLINE T fold_halves(const std::array<T, N>& values, const F& f) {
  if constexpr (N == 1) {
    return values[0];
  } else {
    std::array<T, N / 2> halves;
    TENSORLAB_SIMD_LOOP
    for (std::size_t i = 0; i < N / 2; ++i) halves[i] = f(values[i], values[i + N / 2]);
    return fold_halves(halves, f);
  }
}

/// Asks for the cache line of data[offset], which need not exist.
template <class T>
TENSORLAB_INLINE void prefetch(const T* data, std::int64_t offset) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer may not be moved past its array
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(data) + offset * sizeof(T)));
}

/// The same, but it leaves the first cache as it is.
TENSORLAB_INLINE void prefetch_to_second_cache(const void* data, std::int64_t offset) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): as above
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(data) + offset), 0, 2);
}

}  // namespace TENSORLAB_ISA
}  // namespace tensorlab::detail::cpu
