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

template <class T>
void resample(Context& context, T* out, const T* in, const ResampleGeometry& geometry) {
  for_each_index(context, geometry.outer * geometry.written() * geometry.inner, ResampleElement<T>{out, in, geometry});
}

}  // namespace detail::gpu

template <>
struct Kernel<op::Resample, backend::Cuda> {
  template <class T>
  static void run(CudaContext& context, T* out, const T* in, const detail::ResamplePass& pass) {
    using detail::gpu::resample;
    if (!pass.is_planar()) return resample(context, out, in, pass);
    const bool across_first = pass.grows();
    detail::ResampleGeometry down = pass;
    detail::ResampleGeometry across = pass.across();
    down.inner = (across_first ? across.written() : across.read()) * across.inner;
    across.outer = down.outer * (across_first ? down.read() : down.written());
    const auto between = context.scratch<T>(across.outer * down.inner);
    resample<T>(context, between.data(), in, across_first ? across : down);
    resample<T>(context, out, between.data(), across_first ? down : across);
  }
};

}  // namespace tensorlab
