// Elementwise loops over strided operands.
#pragma once

#include <utility>

#include "tensorlab/backend/cpu/runtime.hpp"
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

/// In vector_map.hpp, so that a loop over scalars needs no xsimd.
template <class T>
struct VectorMap;

template <bool Vectors, class F, int... K, class Out, class... In>
TENSORLAB_INLINE void map_run(const F f, std::int64_t length, const std::array<std::int64_t, sizeof...(K) + 1> step,
                              [[maybe_unused]] std::integer_sequence<int, K...> inputs, Out* to, const In*... from) {
  if constexpr (Vectors && std::is_floating_point_v<Out> && (std::is_same_v<In, Out> && ...)) {
    if (step[0] == 1 && ((step[K + 1] <= 1) && ...)) return VectorMap<Out>::run(f, length, step, inputs, to, from...);
  } else if (step[0] == 1 && ((step[K + 1] == 1) && ...)) {
    TENSORLAB_SIMD_LOOP
    for (std::int64_t i = 0; i < length; ++i) to[i] = convert<Out>(f(convert<Compute<In>>(from[i])...));
    return;
  }
  for (std::int64_t i = 0; i < length; ++i) {
    to[i * step[0]] = convert<Out>(f(convert<Compute<In>>(from[i * step[K + 1]])...));
  }
}

template <bool Vectors, class F, int... K, class Out, class... In>
void map_loop(const F& f, const Loop<sizeof...(K) + 1>& loop, std::integer_sequence<int, K...> inputs, Out* out,
              const In*... in) {
  for_each_run(loop, [&](const auto& offsets, std::int64_t length) {
    map_run<Vectors>(f, length, loop.strides[0], inputs, out + offsets[0], (in + offsets[K + 1])...);
  });
}

/// out = f(in...), for operands of one shape. With `Vectors`, and one floating dtype throughout, `f` also gets vectors.
template <bool Vectors, class F, class Out, class... In>
void map_elements(Context& /*context*/, std::bool_constant<Vectors> /*vectors*/, const F& f, const View<Out>& out,
                  const In&... in) {
  const Loop<sizeof...(In) + 1> loop(out.shape, {&out.strides, &in.strides...});
  map_loop<Vectors>(f, loop, std::make_integer_sequence<int, sizeof...(In)>{}, plain(out.data), plain(in.data)...);
}

}  // namespace TENSORLAB_ISA
}  // namespace tensorlab::detail::cpu
