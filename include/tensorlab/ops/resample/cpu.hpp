// Resampling on Cpu. A thread lists the terms of its positions once, and reuses the list while the length is the same.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "tensorlab/backend/cpu/runtime.hpp"
#include "tensorlab/backend/cpu/simd.hpp"
#include "tensorlab/ops/resample/op.hpp"

namespace tensorlab {
namespace detail::cpu {
inline namespace TENSORLAB_ISA {

template <class T>
class TermTable {
 public:
  struct Term {
    std::int64_t offset;
    T weight;
  };

  void cover(const ResampleGeometry& geometry, std::int64_t length, std::int64_t first, std::int64_t last) {
    if (std::exchange(covered_, {length, first, last}) == std::array{length, first, last}) return;
    terms_.clear();
    starts_.assign(1, 0);
    for (std::int64_t at = first; at < last; ++at) {
      geometry.for_each_term(at, length, [&, this](std::int64_t k, double weight) {
        terms_.push_back({k * geometry.inner, static_cast<T>(weight)});
      });
      starts_.push_back(terms_.size());
    }
  }

  [[nodiscard]] std::span<const Term> of(std::int64_t at) const {
    return {terms_.data() + starts_[at - covered_[1]], terms_.data() + starts_[at - covered_[1] + 1]};
  }

 private:
  std::array<std::int64_t, 3> covered_{-1};
  std::vector<Term> terms_;
  std::vector<std::size_t> starts_;
};

template <class T>
void resample(T* out, const T* in, const ResampleGeometry& geometry) {
  const std::int64_t inner = geometry.inner;
  const std::int64_t written = geometry.written();
  const std::int64_t cost = inner * (2 + geometry.read() / written);
  parallel_for(geometry.outer * written, cost, [&](std::int64_t begin, std::int64_t end) {
    TermTable<T> table;
    for (std::int64_t o = begin / written; o * written < end; ++o) {
      const std::int64_t first = std::max<std::int64_t>(begin - o * written, 0);
      const std::int64_t last = std::min(end - o * written, written);
      table.cover(geometry, geometry.length(o), first, last);
      const T* const block = in + o * geometry.read() * inner;
      for (std::int64_t at = first; at < last; ++at) {
        const auto terms = table.of(at);
        T* const row = out + (o * written + at) * inner;
        if (inner == 1) {
          T total = 0;
          for (const auto& term : terms) total += term.weight * block[term.offset];
          *row = total;
          continue;
        }
        for_each_vector<T>(inner, [=](std::int64_t i, auto extent) TENSORLAB_INLINE_LAMBDA {
          Vec<T> total(0);
          for (const auto& term : terms) total += Vec<T>(term.weight) * load(block + term.offset + i, extent);
          store(row + i, total, extent);
        });
      }
    }
  });
}

}  // namespace TENSORLAB_ISA
}  // namespace detail::cpu

template <>
struct Kernel<op::Resample, backend::Cpu> {
  template <class T>
  static void run(CpuContext& /*context*/, T* out, const T* in, const detail::ResampleGeometry& geometry) {
    detail::cpu::resample(out, in, geometry);
  }
};

}  // namespace tensorlab
