// The Cuda kernel of op::Cdist: a thread for each result. Neighbours take neighbouring columns, so their reads
// coalesce. Where results are few and their sums long, as in the gradient of a few centres, several threads share each.
#pragma once

#include <algorithm>
#include <cmath>

#include "tensorlab/backend/cuda/elementwise.cuh"
#include "tensorlab/ops/cdist/op.hpp"

namespace tensorlab {
namespace detail::gpu {

struct LoadColumn {
  std::int64_t column;

  template <class T>
  __device__ T operator()(const T* row) const {
    return row[column];
  }
};

/// How many threads share the steps of one result. The root balances their time with that of adding up their totals.
inline std::int64_t threads_per_distance(const Context& context, std::int64_t results, std::int64_t steps) {
  constexpr std::int64_t few_steps = 256, busy_threads_per_processor = 1024;
  if (steps <= few_steps || results == 0) return 1;
  const std::int64_t busy = busy_threads_per_processor * context.properties().multiProcessorCount;
  return std::clamp<std::int64_t>(busy / results, 1, static_cast<std::int64_t>(std::sqrt(steps)));
}

template <Metric M, class T, class Pass>
struct DistanceThread {
  Pass pass;
  std::int64_t results, shares;
  T* totals;  ///< [shares, results], if there are several shares.

  __device__ void operator()(std::int64_t n) const {
    const std::int64_t share = quotient(n, results), i = n - share * results;
    if (pass.only_nan && !math::is_nan(pass.out[i])) return;
    const std::int64_t row = quotient(i, pass.columns), item = quotient(row, pass.rows);
    const LoadColumn load{i - row * pass.columns};
    T total = 0;
    for (std::int64_t k = share; k < pass.steps; k += shares) total = pass.template step<M>(total, item, row, k, load);
    if (shares > 1) {
      totals[n] = total;
    } else {
      pass.out[i] = pass.template finish<M>(total);
    }
  }
};

template <Metric M, class T, class Pass>
struct JoinShares {
  DistanceThread<M, T, Pass> work;

  __device__ void operator()(std::int64_t i) const {
    constexpr bool takes_largest = M == Metric::chebyshev && std::is_same_v<Pass, Distances<T>>;
    if (work.pass.only_nan && !math::is_nan(work.pass.out[i])) return;
    T total = 0;
    for (std::int64_t n = i; n < work.shares * work.results; n += work.results) {
      total = takes_largest ? op::Maximum{}(total, work.totals[n]) : total + work.totals[n];
    }
    work.pass.out[i] = work.pass.template finish<M>(total);
  }
};

}  // namespace detail::gpu

template <>
struct Kernel<op::Cdist, backend::Cuda> {
  template <class T, class Pass>
  static void run(detail::gpu::Context& context, const Pass& pass) {
    namespace gpu = detail::gpu;
    const std::int64_t results = pass.batch * pass.rows * pass.columns;
    const std::int64_t shares = gpu::threads_per_distance(context, results, pass.steps);
    const auto totals = context.scratch<T>(shares > 1 ? shares * results : 0);
    detail::with_metric(pass.p, [&]<detail::Metric M>() {
      const gpu::DistanceThread<M, T, Pass> work{pass, results, shares, totals.data()};
      for_each_index(context, shares * results, work);
      if (shares > 1) for_each_index(context, results, gpu::JoinShares<M, T, Pass>{work});
    });
  }
};

}  // namespace tensorlab
