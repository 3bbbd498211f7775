// Overlap-add on Cuda. A thread sums the frames over one sample, so the result needs no atomics and is reproducible.
#pragma once

#include "tensorlab/backend/cuda/elementwise.cuh"
#include "tensorlab/ops/overlap_add/op.hpp"

namespace tensorlab {
namespace detail::gpu {

template <class T>
struct OverlapSums {
  T* out;
  Overlaps<T> overlaps;

  __device__ void operator()(std::int64_t i) const {
    const Frames& signal = overlaps.framing.signal;
    const std::int64_t b = quotient(i, signal.time), position = i - b * signal.time;
    out[i] = position < signal.length(b) ? overlaps.at(b, position) : T(0);
  }
};

}  // namespace detail::gpu

template <>
struct Kernel<op::OverlapAdd, backend::Cuda> {
  template <class T>
  static void run(CudaContext& context, T* out, const detail::Overlaps<T>& overlaps) {
    for_each_index(context, overlaps.framing.signal.rows(), detail::gpu::OverlapSums<T>{out, overlaps});
  }
};

}  // namespace tensorlab
