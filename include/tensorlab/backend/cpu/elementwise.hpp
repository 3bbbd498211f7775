// Elementwise loops over strided operands.
#pragma once

#include <utility>

#include "tensorlab/backend/cpu/runtime.hpp"
#include "tensorlab/backend/cpu/simd.hpp"
#include "tensorlab/base/convert.hpp"
#include "tensorlab/base/view.hpp"

namespace tensorlab::detail::cpu {
inline namespace TENSORLAB_ISA {

/// Calls `f(offsets, length)` for each run along the loop's fastest axis, in parallel.
template <int N, class F>
void for_each_run(const Loop<N>& loop, const F& f) {
  parallel_for(loop.count, 1, [&](std::int64_t begin, std::int64_t end) {
    const std::int64_t run = loop.sizes[0];
    while (begin < end) {
      auto offsets = loop.offsets(begin);
      if (const std::int64_t done = begin % run; done > 0 || loop.rank == 1) {
        const std::int64_t length = std::min(run - done, end - begin);
        f(offsets, length);
        begin += length;
        continue;
      }
      // Stepping along the second axis spares short runs the divisions.
      for (std::int64_t row = begin / run % loop.sizes[1]; row < loop.sizes[1] && begin < end; ++row, begin += run) {
        f(offsets, std::min(run, end - begin));
        for (int k = 0; k < N; ++k) offsets[k] += loop.strides[1][k];
      }
    }
  });
}

template <class T, class F, int... K>
void map_loop(const F& f, const Loop<sizeof...(K) + 1>& loop, T* out, const std::array<const T*, sizeof...(K)>& in,
              std::integer_sequence<int, K...> /*inputs*/) {
  const auto step = loop.strides[0];
  const bool adjacent = step[0] == 1 && ((step[K + 1] <= 1) && ...);
  for_each_run(loop, [&](const auto& offsets, std::int64_t length) {
    T* const to = out + offsets[0];
    const std::array<const T*, sizeof...(K)> from{(in[K] + offsets[K + 1])...};
    if constexpr (std::is_floating_point_v<T>) {
      if (adjacent) {
        return for_each_vector<T>(length, [=](std::int64_t i, auto extent) TENSORLAB_INLINE_LAMBDA {
          store(to + i, f((step[K + 1] == 0 ? Vec<T>(*from[K]) : load(from[K] + i, extent))...), extent);
        });
      }
    } else if (adjacent && ((step[K + 1] == 1) && ...)) {
      TENSORLAB_SIMD_LOOP
      for (std::int64_t i = 0; i < length; ++i) to[i] = convert<T>(f(convert<Compute<T>>(from[K][i])...));
      return;
    }
    for (std::int64_t i = 0; i < length; ++i) {
      to[i * step[0]] = convert<T>(f(convert<Compute<T>>(from[K][i * step[K + 1]])...));
    }
  });
}

/// out = f(in...), for operands of one shape. For float and double, `f` is also called with vectors.
template <class F, class T, class... In>
void map_elements(Context& /*context*/, const F& f, const View<T>& out, const In&... in) {
  const Loop<sizeof...(In) + 1> loop(out.shape, {&out.strides, &in.strides...});
  map_loop<Plain<T>>(f, loop, plain(out.data), {plain(in.data)...}, std::make_integer_sequence<int, sizeof...(In)>{});
}

}  // namespace TENSORLAB_ISA
}  // namespace tensorlab::detail::cpu
