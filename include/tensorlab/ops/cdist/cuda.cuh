// The Cuda kernel of op::Cdist: a thread for each result. Neighbours take neighbouring columns, so their reads
// coalesce.
#pragma once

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

template <Metric M, class T, class Pass>
struct DistanceThread {
  Pass pass;

  __device__ void operator()(std::int64_t i) const {
    if (pass.only_nan && !math::is_nan(pass.out[i])) return;
    const std::int64_t row = quotient(i, pass.columns), item = quotient(row, pass.rows);
    const LoadColumn load{i - row * pass.columns};
    T total = 0;
    for (std::int64_t k = 0; k < pass.steps; ++k) total = pass.template step<M>(total, item, row, k, load);
    pass.out[i] = pass.template finish<M>(total);
  }
};

}  // namespace detail::gpu

template <>
struct Kernel<op::Cdist, backend::Cuda> {
  template <class T, class Pass>
  static void run(detail::gpu::Context& context, const Pass& pass) {
    detail::with_metric(pass.p, [&]<detail::Metric M>() {
      for_each_index(context, pass.batch * pass.rows * pass.columns, detail::gpu::DistanceThread<M, T, Pass>{pass});
    });
  }
};

}  // namespace tensorlab
