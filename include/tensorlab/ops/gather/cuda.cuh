// Gather, scatter and selection on Cuda.
#pragma once

#include <thrust/iterator/counting_iterator.h>

#include <cub/device/device_select.cuh>

#include "tensorlab/backend/cuda/elementwise.cuh"
#include "tensorlab/base/registry.hpp"
#include "tensorlab/ops/gather/op.hpp"

namespace tensorlab {
namespace detail::gpu {

/// The coordinates of element n of the picked block.
struct PickedElement {
  std::int64_t o, j, i;

  __device__ PickedElement(const Indexing& at, std::int64_t n) {
    const std::int64_t row = quotient(n, at.inner);
    o = quotient(row, at.count);
    j = row - o * at.count;
    i = n - row * at.inner;
  }

  /// Where it lies in the other block; -1 if it is out of range.
  __device__ std::int64_t indexed_offset(const Indexing& at, Fault& fault) const {
    const std::int64_t k = at.position(o, j, i, fault);
    return k < 0 ? -1 : offset_in_block(at.strides, o, k, i);
  }
};

template <class W>
struct GatherElement {
  W* picked;
  const W* source;
  Indexing at;
  W filler;
  Fault* fault;

  __device__ void operator()(std::int64_t n) const {
    const std::int64_t offset = PickedElement(at, n).indexed_offset(at, *fault);
    picked[n] = offset < 0 ? filler : source[offset];
  }
};

template <class T>
struct AddElement {
  T* target;
  const T* picked;
  Indexing at;
  Fault* fault;

  __device__ void operator()(std::int64_t n) const {
    using Atomic = std::conditional_t<std::is_same_v<T, std::int64_t>, unsigned long long, T>;
    const std::int64_t offset = PickedElement(at, n).indexed_offset(at, *fault);
    if (offset >= 0) atomicAdd(reinterpret_cast<Atomic*>(target + offset), static_cast<Atomic>(picked[n]));
  }
};

template <class T>
struct CombineElement {
  T* target;
  const T* picked;
  Indexing at;
  Combine f;
  Fault* fault;

  __device__ void operator()(std::int64_t n) const {
    using Bits = std::conditional_t<sizeof(T) == 4, unsigned, unsigned long long>;
    const std::int64_t offset = PickedElement(at, n).indexed_offset(at, *fault);
    if (offset < 0) return;
    Bits* const place = reinterpret_cast<Bits*>(target + offset);
    const T term = picked[n];
    // An extreme only ever grows, so a term that loses to a stale value loses to the present one too.
    for (Bits seen = *place;;) {
      const auto wanted = bits_as<Bits>(f(bits_as<T>(seen), term));
      if (wanted == seen && f.kind != Combine::Kind::product) return;
      const Bits found = atomicCAS(place, seen, wanted);
      if (found == seen) return;
      seen = found;
    }
  }
};

template <class W>
struct WriteElement {
  W* target;
  const W* picked;
  Indexing at;
  BlockStrides picked_strides;
  Fault* fault;

  __device__ void operator()(std::int64_t n) const {
    const PickedElement element(at, n);
    const std::int64_t offset = element.indexed_offset(at, *fault);
    if (offset >= 0) target[offset] = picked[offset_in_block(picked_strides, element.o, element.j, element.i)];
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
                   detail::gpu::AddElement<T>{target, picked, at, context.fault()});
  }
};

template <>
struct Kernel<op::ScatterReduce, backend::Cuda> {
  template <class T>
  static void run(CudaContext& context, T* target, const T* picked, const detail::Indexing& at, detail::Combine f) {
    for_each_index(context, at.outer * at.count * at.inner,
                   detail::gpu::CombineElement<T>{target, picked, at, f, context.fault()});
  }
};

template <>
struct Kernel<op::Scatter, backend::Cuda> {
  template <class T>
  static void run(CudaContext& context, T* target, const T* picked, const detail::Indexing& at,
                  const detail::BlockStrides& picked_strides) {
    using namespace detail;
    for_each_index(
        context, at.outer * at.count * at.inner,
        gpu::WriteElement<Word<sizeof(T)>>{as_words(target), as_words(picked), at, picked_strides, context.fault()});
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
