// Resampling on Cuda. Each thread sums the terms of one element, so the gradient needs no atomics.
#pragma once

#include "tensorlab/backend/cuda/elementwise.cuh"
#include "tensorlab/ops/resample/op.hpp"

namespace tensorlab {
namespace detail::gpu {

template <class T>
struct ResampleElement {
  T* out;
  const T* in;
  ResampleGeometry geometry;

  __device__ void operator()(std::int64_t n) const {
    using R = Compute<T>;
    const std::int64_t row = quotient(n, geometry.inner);
    const std::int64_t o = quotient(row, geometry.written());
    const T* const line = in + o * geometry.read() * geometry.inner + (n - row * geometry.inner);
    R total = 0;
    geometry.for_each_term(row - o * geometry.written(), geometry.length(o), [&](std::int64_t k, double weight) {
      total += static_cast<R>(weight) * convert<R>(line[k * geometry.inner]);
    });
    out[n] = convert<T>(total);
  }
};

}  // namespace detail::gpu

template <>
struct Kernel<op::Resample, backend::Cuda> {
  template <class T>
  static void run(CudaContext& context, T* out, const T* in, const detail::ResampleGeometry& geometry) {
    for_each_index(context, geometry.outer * geometry.written() * geometry.inner,
                   detail::gpu::ResampleElement<T>{out, in, geometry});
  }
};

}  // namespace tensorlab
