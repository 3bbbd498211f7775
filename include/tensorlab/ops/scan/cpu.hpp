// Scans on Cpu. A thread takes a tile of adjacent lines down the axis together.
#pragma once

#include <algorithm>
#include <array>

#include "tensorlab/backend/cpu/loops.hpp"
#include "tensorlab/backend/cpu/runtime.hpp"
#include "tensorlab/ops/scan/op.hpp"

namespace tensorlab {
namespace detail::cpu {
inline namespace TENSORLAB_ISA {

inline constexpr std::int64_t scan_tile = 256;

/// Spelt out for each place, so that the compiler knows `first` and sees adjacent elements.
TENSORLAB_INLINE ScanPlace place_beside(const ScanPlace& row, std::int64_t i, bool first) {
  return {row.at + i, row.stride, first, row.last};
}

/// The line has at least one element.
template <class Pass>
TENSORLAB_INLINE void scan_line(const Pass& pass, const ScanLine& line) {
  auto state = pass.take(line.place(0));
  pass.put(line.place(0), state);
  for (std::int64_t step = 1; step < line.length; ++step) {
    const ScanPlace place = place_beside(line.place(step), 0, false);
    state = pass(state, pass.take(place));
    pass.put(place, state);
  }
}

/// The same for `width` adjacent lines, of which `line` is the first.
template <class Pass>
TENSORLAB_INLINE void scan_adjacent(const Pass& pass, const ScanLine& line, std::int64_t width) {
  std::array<typename Pass::State, scan_tile> states;
  TENSORLAB_SIMD_LOOP
  for (std::int64_t i = 0; i < width; ++i) {
    states[i] = pass.take(place_beside(line.place(0), i, true));
    pass.put(place_beside(line.place(0), i, true), states[i]);
  }
  for (std::int64_t step = 1; step < line.length; ++step) {
    const ScanPlace row = line.place(step);
    TENSORLAB_SIMD_LOOP
    for (std::int64_t i = 0; i < width; ++i) {
      states[i] = pass(states[i], pass.take(place_beside(row, i, false)));
      pass.put(place_beside(row, i, false), states[i]);
    }
  }
}

/// `cost` is about the number of simple operations for one element. Costly tiles are narrow, so that threads share
/// them.
template <class T, class Pass>
void scan_lines(const Pass& pass, const RaggedAxis& axis, bool reverse, std::int64_t cost) {
  const std::int64_t tile = scan_tile / cost;
  const std::int64_t tiles = ceil_div(axis.inner, tile);
  const std::int64_t task_cost = cost * axis.size * std::min(axis.inner, tile);
  parallel_for(axis.outer * tiles, task_cost, [&](std::int64_t begin, std::int64_t end) {
    const Pass own = pass;  // which no store can change
    for (std::int64_t task = begin; task < end; ++task) {
      const std::int64_t o = task / tiles;
      const std::int64_t column = task % tiles * tile;
      const std::int64_t width = std::min(tile, axis.inner - column);
      const ScanLine line{o * axis.size * axis.inner + column, axis.inner, axis.length(o), reverse};
      if (line.length > 0 && width == 1) scan_line(own, line);
      if (line.length > 0 && width > 1) scan_adjacent(own, line, width);
      for (std::int64_t k = line.length; k < axis.size; ++k) {
        std::fill_n(pass.out + line.start + k * axis.inner, width, T(0));
      }
    }
  });
}

/// For lines along the last axis that are all real, and a cheap operator. Four go side by side, since each step of a
/// line waits for the one before.
template <class Pass>
void scan_rows(const Pass& pass, const RaggedAxis& axis, bool reverse) {
  constexpr int together = 4;
  parallel_for(axis.outer, axis.size, [&](std::int64_t begin, std::int64_t end) {
    const Pass own = pass;  // which no store can change
    const std::int64_t size = axis.size;
    for (; begin + together <= end; begin += together) {
      const ScanLine line{begin * size, 1, size, reverse};
      std::array<typename Pass::State, together> states;
      unroll<together>([&](auto i) TENSORLAB_INLINE_LAMBDA {
        states[i] = own.take(place_beside(line.place(0), i * size, true));
        own.put(place_beside(line.place(0), i * size, true), states[i]);
      });
      for (std::int64_t step = 1; step < size; ++step) {
        unroll<together>([&](auto i) TENSORLAB_INLINE_LAMBDA {
          const ScanPlace place = place_beside(line.place(step), i * size, false);
          states[i] = own(states[i], own.take(place));
          own.put(place, states[i]);
        });
      }
    }
    for (; begin < end; ++begin) scan_line(own, {begin * size, 1, size, reverse});
  });
}

}  // namespace TENSORLAB_ISA
}  // namespace detail::cpu

template <>
struct Kernel<op::Scan, backend::Cpu> {
  template <class T, class Pass>
  static void run(CpuContext& /*context*/, const Pass& pass, const detail::RaggedAxis& axis, bool reverse) {
    detail::cpu::scan_lines<T>(pass, axis, reverse, 4);
  }
};

template <>
struct Kernel<op::Cumsum, backend::Cpu> {
  template <class T>
  static void run(CpuContext& /*context*/, T* out, const T* in, const detail::RaggedAxis& axis, CumsumOptions options) {
    const detail::RunningSum<T, double> pass{out, in, options.exclusive};
    if (axis.inner == 1 && axis.size > 0 && axis.lengths == nullptr)
      return detail::cpu::scan_rows(pass, axis, options.reverse);
    detail::cpu::scan_lines<T>(pass, axis, options.reverse, 1);
  }
};

}  // namespace tensorlab
