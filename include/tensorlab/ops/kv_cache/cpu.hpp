// Changing a key/value cache on Cpu.
#pragma once

#include <algorithm>

#include "tensorlab/backend/cpu/runtime.hpp"
#include "tensorlab/ops/kv_cache/op.hpp"

namespace tensorlab {

template <>
struct Kernel<op::KvCache, backend::Cpu> {
  template <class T, class Plan>
  static void run(CpuContext& context, std::int64_t batch, const Plan& plan) {
    for (std::int64_t b = 0; b < batch; ++b) plan(b, *context.fault());
  }

  template <class T>
  static void run(CpuContext& /*context*/, const detail::CopyFrames<T>& copy) {
    std::int64_t frames = 0;
    for (std::int64_t b = 0; b < copy.rows.batch; ++b) frames += copy.rows.changes[b].frames;
    const std::int64_t cost = 16 + frames * copy.depth / copy.rows.batch;
    detail::cpu::parallel_for(copy.lines(), cost, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t n = begin; n < end; ++n) {
        const auto line = copy.line(n);
        for (std::int64_t t = 0; t < line.frames; ++t) {
          if (line.from != nullptr) {
            std::copy_n(line.from + t * line.from_stride, copy.depth, line.to + t * line.to_stride);
          } else {
            std::fill_n(line.to + t * line.to_stride, copy.depth, T(0));
          }
        }
        copy.finish(n);
      }
    });
  }
};

}  // namespace tensorlab
