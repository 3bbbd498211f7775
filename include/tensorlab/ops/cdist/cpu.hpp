// The Cpu kernel of op::Cdist. Vectors run along the columns, and a thread keeps one strip of them in cache for many
// rows.
#pragma once

#include <algorithm>
#include <array>

#include "tensorlab/backend/cpu/runtime.hpp"
#include "tensorlab/backend/cpu/simd.hpp"
#include "tensorlab/ops/cdist/op.hpp"

namespace tensorlab {
namespace detail::cpu {
inline namespace TENSORLAB_ISA {

/// `Count` vectors of one row, from `column` on.
template <Metric M, int Count, class T, class Pass, class Extent>
void distance_vectors(const Pass& pass, std::int64_t item, std::int64_t row, std::int64_t column, Extent extent) {
  T* const out = pass.out + row * pass.columns + column;
  if (pass.only_nan) {
    Vec<T> sum(T(0));
    unroll<Count>([&](auto v) TENSORLAB_INLINE_LAMBDA { sum += load(out + v * lanes<T>, extent); });
    if (xsimd::all(sum == sum)) return;  // NOLINT(misc-redundant-expression)
  }
  std::array<Vec<T>, Count> totals;
  totals.fill(Vec<T>(T(0)));
  for (std::int64_t k = 0; k < pass.steps; ++k) {
    unroll<Count>([&](auto v) TENSORLAB_INLINE_LAMBDA {
      const auto columns = [&](const T* from)
                               TENSORLAB_INLINE_LAMBDA { return load(from + column + v * lanes<T>, extent); };
      totals[v] = pass.template step<M>(totals[v], item, row, k, columns);
    });
  }
  unroll<Count>([&](auto v)
                    TENSORLAB_INLINE_LAMBDA { store(out + v * lanes<T>, pass.template finish<M>(totals[v]), extent); });
}

template <Metric M, class T, class Pass>
void run_distance_pass(const Pass& pass) {
  constexpr int vectors = 4;
  constexpr std::int64_t strip = vectors * lanes<T>, block_rows = 32;
  const std::int64_t strips = ceil_div(pass.columns, strip), rows = pass.batch * pass.rows;
  const std::int64_t cost = std::min(rows, block_rows) * vectors * (pass.steps + 1);
  parallel_for(ceil_div(rows, block_rows) * strips, cost, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t task = begin; task < end; ++task) {
      const std::int64_t first = task / strips * block_rows, column = task % strips * strip;
      for (std::int64_t row = first; row < std::min(first + block_rows, rows); ++row) {
        const std::int64_t item = row / pass.rows;
        if (column + strip <= pass.columns) {
          distance_vectors<M, vectors, T>(pass, item, row, column, Whole{});
          continue;
        }
        for (std::int64_t j = column; j < pass.columns; j += lanes<T>) {
          const Partial extent{static_cast<int>(std::min(lanes<T>, pass.columns - j))};
          distance_vectors<M, 1, T>(pass, item, row, j, extent);
        }
      }
    }
  });
}

}  // namespace TENSORLAB_ISA
}  // namespace detail::cpu

template <>
struct Kernel<op::Cdist, backend::Cpu> {
  template <class T, class Pass>
  static void run(CpuContext& /*context*/, const Pass& pass) {
    detail::with_metric(pass.p, [&]<detail::Metric M>() { detail::cpu::run_distance_pass<M, T>(pass); });
  }
};

}  // namespace tensorlab
