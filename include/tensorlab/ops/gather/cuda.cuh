// Gather, scatter-add and selection on Cuda.
#pragma once

#include <thrust/iterator/counting_iterator.h>

#include <cub/device/device_select.cuh>

#include "tensorlab/backend/cuda/elementwise.cuh"
#include "tensorlab/base/registry.hpp"
#include "tensorlab/ops/gather/op.hpp"

namespace tensorlab {
namespace detail::gpu {

/// Where element n of the picked block lies in the other; -1 if it is out of range.
__device__ inline std::int64_t indexed_offset(const Indexing& at, std::int64_t n, Fault& fault) {
  const std::int64_t row = quotient(n, at.inner);
  const std::int64_t o = quotient(row, at.count);
  const std::int64_t i = n - row * at.inner;
  const std::int64_t k = at.position(o, row - o * at.count, i, fault);
  return k < 0 ? -1 : (o * at.size + k) * at.inner + i;
}

template <class W>
struct GatherElement {
  W* picked;
  const W* source;
  Indexing at;
  W filler;
  Fault* fault;

  __device__ void operator()(std::int64_t n) const {
    const std::int64_t offset = indexed_offset(at, n, *fault);
    picked[n] = offset < 0 ? filler : source[offset];
  }
};

template <class T>
struct ScatterElement {
  T* target;
  const T* picked;
  Indexing at;
  Fault* fault;

  __device__ void operator()(std::int64_t n) const {
    using Atomic = std::conditional_t<std::is_same_v<T, std::int64_t>, unsigned long long, T>;
    const std::int64_t offset = indexed_offset(at, n, *fault);
    if (offset >= 0) atomicAdd(reinterpret_cast<Atomic*>(target + offset), static_cast<Atomic>(picked[n]));
  }
};

}  // namespace detail::gpu

template <>
struct Kernel<op::Gather, backend::Cuda> {
  template <class T>
  static void run(CudaContext& context, T* picked, const T* source, const detail::Indexing& at, T filler) {
    using namespace detail;
    using W = Word<sizeof(T)>;
    for_each_index(context, at.outer * at.count * at.inner,
                   gpu::GatherElement<W>{as_words(picked), as_words(source), at, bits_as<W>(filler), context.fault()});
  }
};

template <>
struct Kernel<op::ScatterAdd, backend::Cuda> {
  template <class T>
  static void run(CudaContext& context, T* target, const T* picked, const detail::Indexing& at) {
    for_each_index(context, at.outer * at.count * at.inner,
                   detail::gpu::ScatterElement<T>{target, picked, at, context.fault()});
  }
};

template <>
struct Kernel<op::Nonzero, backend::Cuda> {
  template <class T>
  static void run(CudaContext& context, std::int64_t* positions, const T* mask, std::int64_t count) {
    const auto found = context.scratch<std::int64_t>(1);
    detail::gpu::with_workspace(context, "cub::DeviceSelect", [&](void* workspace, std::size_t& bytes) {
      return cub::DeviceSelect::Flagged(workspace, bytes, thrust::counting_iterator<std::int64_t>(0), mask, positions,
                                        found.data(), count, context.stream());
    });
  }
};

}  // namespace tensorlab
