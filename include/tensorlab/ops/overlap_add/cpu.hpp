// Overlap-add on Cpu. A thread owns a stretch of the signal, and adds the frames to it in order.
#pragma once

#include <algorithm>

#include "tensorlab/backend/cpu/runtime.hpp"
#include "tensorlab/backend/cpu/simd.hpp"
#include "tensorlab/ops/overlap_add/op.hpp"

namespace tensorlab {

template <>
struct Kernel<op::OverlapAdd, backend::Cpu> {
  template <class T>
  static void run(CpuContext& /*context*/, T* out, const detail::Overlaps<T>& overlaps) {
    namespace cpu = detail::cpu;
    constexpr std::int64_t stretch = 4096;
    const detail::Framing& framing = overlaps.framing;
    const std::int64_t time = framing.signal.time, stretches = detail::ceil_div(time, stretch);
    const std::int64_t cost = std::min(stretch, time) * detail::ceil_div(framing.taps, framing.hop);
    cpu::parallel_for(framing.signal.batch * stretches, cost, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t item = begin; item < end; ++item) {
        const std::int64_t b = item / stretches, first = item % stretches * stretch;
        const std::int64_t stop = std::min(first + stretch, framing.signal.length(b));
        T* const row = out + b * time;
        std::fill(row + first, row + std::min(first + stretch, time), T(0));
        for (std::int64_t t = framing.first_frame(first); t < framing.frames.length(b); ++t) {
          const std::int64_t start = framing.start(t), from = std::max(start, first);
          if (from >= stop) break;
          T* const sums = row + from;
          const T* const taps = overlaps.frame(b, t) + (from - start);
          const T* const window = overlaps.window + (from - start);
          const std::int64_t count = std::min(start + framing.taps, stop) - from;
          cpu::for_each_vector<T>(count, [=](std::int64_t n, auto extent) TENSORLAB_INLINE_LAMBDA {
            const auto term = cpu::load(taps + n, extent) * cpu::load(window + n, extent);
            cpu::store(sums + n, cpu::load(sums + n, extent) + term, extent);
          });
        }
      }
    });
  }
};

}  // namespace tensorlab
