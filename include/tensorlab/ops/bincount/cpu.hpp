// Counting integers on Cpu.
#pragma once

#include <algorithm>

#include "tensorlab/backend/cpu/runtime.hpp"
#include "tensorlab/base/registry.hpp"
#include "tensorlab/ops/bincount/op.hpp"

namespace tensorlab {

template <>
struct Kernel<op::Bincount, backend::Cpu> {
  /// Each thread but the first counts into a table of its own, so there are no more threads than values for each bin.
  template <class T>
  static void run(CpuContext& context, std::int64_t* counts, std::int64_t bins, const std::int64_t* values,
                  std::int64_t count) {
    const auto parts = static_cast<int>(std::clamp<std::int64_t>(count / bins, 1, detail::cpu::parts_for(count, 1)));
    const auto tables = context.scratch<std::int64_t>((parts - 1) * bins);
    detail::cpu::parallel_parts(parts, count, [&](int part, std::int64_t begin, std::int64_t end) {
      std::int64_t* const own = part == 0 ? counts : tables.data() + (part - 1) * bins;
      if (part > 0) std::fill_n(own, bins, 0);
      for (std::int64_t i = begin; i < end; ++i) ++own[values[i]];
    });
    for (int part = 1; part < parts; ++part) {
      for (std::int64_t bin = 0; bin < bins; ++bin) counts[bin] += tables.data()[(part - 1) * bins + bin];
    }
  }
};

}  // namespace tensorlab
