// Resampling of one axis or two, with its checks, lengths and gradient.
#pragma once

#include <cstdint>
#include <limits>
#include <utility>

#include "tensorlab/core/operand.hpp"
#include "tensorlab/ops/resample/op.hpp"
#if defined(TENSORLAB_COMPILES_CPU_KERNELS)
#include "tensorlab/ops/resample/cpu.hpp"
#endif
#if defined(TENSORLAB_COMPILES_CUDA_KERNELS)
#include "tensorlab/ops/resample/cuda.cuh"
#endif

namespace tensorlab::detail {

template <Operand X>
ResampleGeometry resample_geometry(const char* op, const X& x, int axis, const Resampling& rule) {
  const bool by_utterance = PaddedOperand<X> && axis == 1;
  const std::int64_t places = rule.places(x.size(axis));
  if (by_utterance ? places > std::numeric_limits<std::int32_t>::max() : places == 0) {
    fail<ShapeError>(op, ": axis ", axis, " of input ", x.shape(), " would give ", places, " outputs");
  }
  return {along_axis(x.shape(), axis), places, by_utterance ? lengths_of(x).data() : nullptr, rule};
}

template <class T, class Device>
Tensor<T, Device> run_resample(const Tensor<T, Device>& x, int axis, const ResamplePass& geometry) {
  Shape shape = x.shape();
  shape[axis] = geometry.written();
  if (geometry.is_planar()) shape[axis + 1] = geometry.across().written();
  auto result = allocate<T, Device>(shape);
  if (result.numel() > 0) launch<op::Resample, T, Device>(result.data(), packed(x).input().data, geometry);
  return result;
}

/// With `next`, the axis after `axis` is resampled too.
template <Operand X>
Like<X> resample(const char* op, const X& x, int axis, const Resampling& rule, const Resampling* next = nullptr) {
  ResamplePass geometry{resample_geometry(op, x, axis, rule)};
  if (next != nullptr) geometry.next = resample_geometry(op, x, axis + 1, *next);
  const auto lengths = lengths_of(x);
  auto result = run_resample(values_of(x), axis, geometry);
  // `geometry` points into the lengths, so they are kept.
  const auto map = [geometry, axis, kept = lengths](const TensorOf<X>& values, Direction direction) {
    ResamplePass directed = geometry;
    directed.backward = direction == Direction::backward;
    return run_resample(values, axis, directed);
  };
  attach_gradient(op, result, LinearMap{map}, values_of(x));
  return rewrap<X>(std::move(result), axis == 1 ? mapped_lengths(lengths, rule) : lengths);
}

}  // namespace tensorlab::detail
