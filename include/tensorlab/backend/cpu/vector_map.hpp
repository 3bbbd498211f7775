// The elementwise loop on vectors.
#pragma once

#include "tensorlab/backend/cpu/elementwise.hpp"
#include "tensorlab/backend/cpu/simd.hpp"

namespace tensorlab::detail::cpu {
inline namespace TENSORLAB_ISA {

template <class T>
struct VectorMap {
  /// An input's step is 1, or 0 if it is broadcast.
  template <class F, int... K, class... In>
  TENSORLAB_INLINE static void run(const F f, std::int64_t length,
                                   const std::array<std::int64_t, sizeof...(K) + 1> step,
                                   std::integer_sequence<int, K...> /*inputs*/, T* to, const In*... from) {
    for_each_vector<T>(length, [=](std::int64_t i, auto extent) TENSORLAB_INLINE_LAMBDA {
      store(to + i, f((step[K + 1] == 0 ? Vec<T>(*from) : load(from + i, extent))...), extent);
    });
  }
};

}  // namespace TENSORLAB_ISA
}  // namespace tensorlab::detail::cpu
