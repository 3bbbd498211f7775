// Greedy CTC decoding on Cpu.
#pragma once

#include <algorithm>

#include "tensorlab/backend/cpu/runtime.hpp"
#include "tensorlab/backend/cpu/simd.hpp"
#include "tensorlab/base/registry.hpp"
#include "tensorlab/ops/ctc_decode/op.hpp"

namespace tensorlab {
namespace detail::cpu {
inline namespace TENSORLAB_ISA {

template <class T>
std::int64_t ctc_best_class(const T* logits, std::int64_t classes) {
  constexpr T lowest = -math::infinity<T>;
  Vec<T> top(lowest);
  for_each_vector<T>(classes, [&](std::int64_t c, auto extent) TENSORLAB_INLINE_LAMBDA {
    top = math::larger(load(logits + c, extent, lowest), top);
  });
  const T largest = fold_lanes<T>(top, [](T a, T b) { return math::larger(a, b); });
  if (largest == lowest) return 0;
  std::int64_t c = 0;
  while (c + lanes<T> <= classes && !xsimd::any(load(logits + c) == Vec<T>(largest))) c += lanes<T>;
  return std::find(logits + c, logits + classes, largest) - logits;
}

}  // namespace TENSORLAB_ISA
}  // namespace detail::cpu

template <>
struct Kernel<op::CtcGreedyDecode, backend::Cpu> {
  template <class T>
  static void run(CpuContext& /*context*/, std::int64_t* labels, std::int32_t* lengths, const T* logits,
                  const Frames& frames, std::int64_t blank) {
    using namespace detail;
    cpu::parallel_for(frames.rows(), frames.channels, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t row = begin; row < end; ++row) {
        if (row % frames.time >= frames.length(row / frames.time)) continue;
        labels[row] = cpu::ctc_best_class(logits + row * frames.channels, frames.channels);
      }
    });
    for (std::int64_t b = 0; b < frames.batch; ++b) {
      std::int64_t* const row = labels + b * frames.time;
      std::int32_t kept = 0;
      std::int64_t previous = blank;
      for (std::int64_t t = 0; t < frames.length(b); ++t) {
        const std::int64_t best = row[t];
        if (ctc::starts_label(best, previous, blank)) row[kept++] = best;
        previous = best;
      }
      std::fill(row + kept, row + frames.time, 0);
      lengths[b] = kept;
    }
  }
};

}  // namespace tensorlab
