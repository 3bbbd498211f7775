// Sorting on Cpu, one line at a time in each thread.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "tensorlab/backend/cpu/runtime.hpp"
#include "tensorlab/ops/sort/op.hpp"

namespace tensorlab {

template <>
struct Kernel<op::Sort, backend::Cpu> {
  template <class T>
  static void run(CpuContext& /*context*/, std::int64_t* order, const T* in, const detail::SortGeometry& geometry) {
    const detail::RaggedAxis& axis = geometry.axis;
    detail::cpu::parallel_for(axis.outer * axis.inner, 32 * axis.size, [&](std::int64_t begin, std::int64_t end) {
      std::vector<std::pair<std::uint64_t, std::int64_t>> keyed;
      for (std::int64_t line = begin; line < end; ++line) {
        const std::int64_t o = line / axis.inner;
        const std::int64_t i = line % axis.inner;
        keyed.resize(axis.length(o));
        for (std::int64_t k = 0; k < std::ssize(keyed); ++k) {
          keyed[k] = {detail::sort_key(in[(o * axis.size + k) * axis.inner + i], geometry.descending), k};
        }
        const std::int64_t wanted = std::min<std::int64_t>(geometry.count, std::ssize(keyed));
        std::nth_element(keyed.begin(), keyed.begin() + wanted, keyed.end());
        std::sort(keyed.begin(), keyed.begin() + wanted);
        for (std::int64_t k = 0; k < geometry.count; ++k) {
          order[(o * geometry.count + k) * axis.inner + i] = k < wanted ? keyed[k].second : 0;
        }
      }
    });
  }
};

}  // namespace tensorlab
