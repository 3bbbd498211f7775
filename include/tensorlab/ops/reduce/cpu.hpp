// Cpu reductions. Long axes are cut into chunks of a fixed size, so results do not depend on the number of threads.
#pragma once

#include <algorithm>
#include <array>
#include <complex>

#include "tensorlab/backend/cpu/runtime.hpp"
#include "tensorlab/backend/cpu/simd.hpp"
#include "tensorlab/base/registry.hpp"
#include "tensorlab/ops/reduce/op.hpp"

namespace tensorlab {
namespace detail::cpu {
inline namespace TENSORLAB_ISA {

/// The first position from `begin` on that holds `wanted` or NaN. There must be one before `end`.
template <class T>
std::int64_t position_of(T wanted, const T* row, std::int64_t begin, std::int64_t end) {
  constexpr int width = 64;
  const auto matches = [=](T value) { return (value == wanted) | math::is_nan(value); };
  for (; begin + width <= end; begin += width) {
    int found = 0;
    for (int i = 0; i < width; ++i) found += matches(row[begin + i]);
    if (found > 0) break;
  }
  while (!matches(row[begin])) ++begin;
  return begin;
}

template <class Reducer, class State, std::size_t Width, class T>
TENSORLAB_INLINE void take_each(std::array<State, Width>& states, const T* values) {
#if defined(__AVX512F__)
  // g++ would load whole vectors of floats and split them, which is slower than the last cache.
  if constexpr (std::is_same_v<T, float> && std::is_same_v<State, double> && requires { Reducer::sums; }) {
    unroll<Width / 8>([&](auto i) TENSORLAB_INLINE_LAMBDA {
      const Vec<double> widened = _mm512_maskz_cvtps_pd(0xff, _mm256_loadu_ps(values + 8 * i));
      store(&states[8 * i], load(&states[8 * i]) + widened);
    });
    return;
  }
#endif
  TENSORLAB_SIMD_LOOP
  for (std::size_t i = 0; i < Width; ++i) states[i] = Reducer{}(states[i], Reducer::take(values[i], 0));
}

/// Reduces row[begin:end].
template <class Reducer, class T>
TENSORLAB_INLINE typename Reducer::State reduce_row(const T* row, std::int64_t begin, std::int64_t end) {
  if constexpr (requires { typename Reducer::Extreme; }) {
    // Finding the value first lets the long pass use vectors.
    if (begin >= end) return Reducer::identity();
    const T best = reduce_row<typename Reducer::Extreme>(row, begin, end);
    return {best, position_of(best, row, begin, end)};
  } else {
    constexpr int width = 32;  // several vectors, to hide the latency of each step
    const Reducer combine;
    auto result = Reducer::identity();
    if (end - begin >= width) {
      std::array<typename Reducer::State, width> states;
      states.fill(result);
      for (; begin + width <= end; begin += width) {
        // The processor's own prefetching stops at each page.
        prefetch(row, begin + 16 * width);
        prefetch(row, begin + 16 * width + width / 2);
        take_each<Reducer>(states, row + begin);
      }
      result = fold_halves(states, combine);
    }
    for (; begin < end; ++begin) result = combine(result, Reducer::take(row[begin], 0));
    return result;
  }
}

/// Reduces rows `begin` to `end` into one row of `width` states. Row k starts at in[first + k * stride].
template <class Reducer, class T>
void reduce_columns(typename Reducer::State* states, std::int64_t width, const T* in, std::int64_t stride,
                    std::int64_t first, std::int64_t begin, std::int64_t end) {
  const Reducer combine;
  std::fill_n(states, width, Reducer::identity());
  // Four rows at a time keep more reads in flight, and the states in registers for longer.
  for (; begin + 4 <= end; begin += 4) {
    const T* const row = in + first + begin * stride;
    TENSORLAB_SIMD_LOOP
    for (std::int64_t i = 0; i < width; ++i) {
      auto state = combine(states[i], Reducer::take(row[i], begin));
      state = combine(state, Reducer::take(row[stride + i], begin + 1));
      state = combine(state, Reducer::take(row[2 * stride + i], begin + 2));
      states[i] = combine(state, Reducer::take(row[3 * stride + i], begin + 3));
    }
  }
  for (std::int64_t k = begin; k < end; ++k) {
    const T* const row = in + first + k * stride;
    TENSORLAB_SIMD_LOOP
    for (std::int64_t i = 0; i < width; ++i) states[i] = combine(states[i], Reducer::take(row[i], k));
  }
}

template <class Reducer, class T>
void reduce_axis(typename Reducer::Out* out, const T* in, const ReduceGeometry& geometry) {
  using State = typename Reducer::State;
  constexpr std::int64_t tile = 1024;
  const RaggedAxis& axis = geometry.axis;
  const std::int64_t inner = axis.inner;
  const std::int64_t chunk = inner == 1 ? 16384 : 512;
  const std::int64_t chunks = std::max<std::int64_t>(1, ceil_div(axis.size, chunk));
  const std::int64_t tiles = ceil_div(inner, tile);
  const auto partials = scratch<State>(chunks > 1 ? axis.outer * chunks * inner : 0);  // [outer, chunks, inner]

  const std::int64_t task_cost = std::min(axis.size, chunk) * std::min(inner, tile);
  parallel_for(axis.outer * chunks * tiles, task_cost, [&](std::int64_t first_task, std::int64_t last_task) {
    std::array<State, tile> states;
    for (std::int64_t task = first_task; task < last_task; ++task) {
      const std::int64_t part = tiles > 1 ? task / tiles : task;
      const std::int64_t o = chunks > 1 ? part / chunks : part;
      const std::int64_t column = (task - part * tiles) * tile;
      const std::int64_t width = std::min(tile, inner - column);
      const std::int64_t begin = (part - o * chunks) * chunk;
      const std::int64_t end = std::min(begin + chunk, axis.length(o));
      if (inner == 1) {
        states[0] = reduce_row<Reducer>(in + o * axis.size, begin, end);
      } else {
        reduce_columns<Reducer>(states.data(), width, in, inner, o * axis.size * inner + column, begin, end);
      }
      if (chunks > 1) {
        std::copy_n(states.data(), width, partials.data() + part * inner + column);
      } else {
        const std::int64_t count = geometry.count(o);
        for (std::int64_t i = 0; i < width; ++i) out[o * inner + column + i] = reduced_value<Reducer>(states[i], count);
      }
    }
  });
  if (chunks == 1) return;

  parallel_for(axis.outer * inner, chunks, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) {
      const std::int64_t o = i / inner;
      const State* const column = partials.data() + o * chunks * inner + i % inner;
      State state = column[0];
      for (std::int64_t k = 1; k < chunks; ++k) state = Reducer{}(state, column[k * inner]);
      out[i] = reduced_value<Reducer>(state, geometry.count(o));
    }
  });
}

template <class Op>
struct ReduceKernel {
  template <class T, class Out>
  static void run(Context& /*context*/, Out* out, const T* in, const ReduceGeometry& geometry) {
    // In double, a float sum of any length is as good as rounded once.
    using Float = std::conditional_t<is_complex<T>, Complex<double>, double>;
    reduce_axis<typename Op::template Reducer<T, Float>>(plain(out), plain(in), geometry);
  }
};

}  // namespace TENSORLAB_ISA
}  // namespace detail::cpu

template <>
struct Kernel<op::Sum, backend::Cpu> : detail::cpu::ReduceKernel<op::Sum> {};
template <>
struct Kernel<op::Mean, backend::Cpu> : detail::cpu::ReduceKernel<op::Mean> {};
template <>
struct Kernel<op::Amax, backend::Cpu> : detail::cpu::ReduceKernel<op::Amax> {};
template <>
struct Kernel<op::Amin, backend::Cpu> : detail::cpu::ReduceKernel<op::Amin> {};
template <>
struct Kernel<op::Argmax, backend::Cpu> : detail::cpu::ReduceKernel<op::Argmax> {};
template <>
struct Kernel<op::Argmin, backend::Cpu> : detail::cpu::ReduceKernel<op::Argmin> {};

}  // namespace tensorlab
