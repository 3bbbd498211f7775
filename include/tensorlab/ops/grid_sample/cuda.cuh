// The Cuda kernel of op::GridSample. The input's gradient is added atomically, in any order.
#pragma once

#include "tensorlab/backend/cuda/elementwise.cuh"
#include "tensorlab/base/registry.hpp"
#include "tensorlab/ops/grid_sample/op.hpp"

namespace tensorlab {
namespace detail::gpu {

/// Calls `f(offset in the input, GridTap)` for each pixel that `point` reads. Every mode takes the code for 4 taps.
template <class R, class F>
__device__ void for_each_sampled(const GridGeometry& geometry, const R* grid, std::int64_t point, const F& f) {
  const std::int64_t b = quotient(point, geometry.points);
  const auto along = [&](int axis) {
    const GridAxisSampler<R, R> sampler(geometry.size(b, axis), geometry.options);
    return sampler.template taps<4>(grid[point * geometry.axes + axis]);
  };
  for_each_grid_tap<4, R, R>(geometry.axes, along, [&](const GridTap<R>& tap) {
    f((b * geometry.pixels() + pixel_at(geometry, tap.x, tap.y, tap.z)) * geometry.channels, tap);
  });
}

template <class T, class R = Precise<T>>
struct SampleElement {
  GridSampleForward<T> pass;

  __device__ void operator()(std::int64_t n) const {
    const std::int64_t point = quotient(n, pass.geometry.channels);
    const T* const channel = pass.input + (n - point * pass.geometry.channels);
    R total = 0;
    for_each_sampled(pass.geometry, pass.grid, point, [&](std::int64_t offset, const GridTap<R>& tap) {
      total += tap.weight * convert<R>(channel[offset]);
    });
    pass.output[n] = convert<T>(total);
  }
};

template <class T, class R = Precise<T>>
struct SampledInputGradient {
  GridSampleBackward<T> pass;

  __device__ void operator()(std::int64_t n) const {
    const std::int64_t point = quotient(n, pass.geometry.channels);
    R* const channel = pass.grad_input + (n - point * pass.geometry.channels);
    const R grad = convert<R>(pass.grad_output[n]);
    for_each_sampled(pass.geometry, pass.grid, point, [&](std::int64_t offset, const GridTap<R>& tap) {
      atomicAdd(channel + offset, tap.weight * grad);
    });
  }
};

template <class T, class R = Precise<T>>
struct GridGradient {
  GridSampleBackward<T> pass;

  __device__ void operator()(std::int64_t point) const {
    const std::int64_t channels = pass.geometry.channels;
    const T* const grad = pass.grad_output + point * channels;
    const T* const input = pass.input;
    R totals[3] = {};
    for_each_sampled(pass.geometry, pass.grid, point, [&](std::int64_t offset, const GridTap<R>& tap) {
      R product = 0;
#pragma unroll 1  // the loops over the taps are unrolled already
      for (std::int64_t c = 0; c < channels; ++c) product += convert<R>(input[offset + c]) * convert<R>(grad[c]);
      for (int axis = 0; axis < 3; ++axis) totals[axis] += tap.slopes[axis] * product;
    });
    for (int axis = 0; axis < 3; ++axis) {
      if (axis < pass.geometry.axes) pass.grad_grid[point * pass.geometry.axes + axis] = totals[axis];
    }
  }
};

}  // namespace detail::gpu

template <>
struct Kernel<op::GridSample, backend::Cuda> {
  template <class T>
  static void run(CudaContext& context, const detail::GridSampleForward<T>& pass) {
    const detail::GridGeometry& geometry = pass.geometry;
    for_each_index(context, geometry.batch * geometry.points * geometry.channels, detail::gpu::SampleElement<T>{pass});
  }

  template <class T>
  static void run(CudaContext& context, const detail::GridSampleBackward<T>& pass) {
    const std::int64_t points = pass.geometry.batch * pass.geometry.points;
    if (pass.grad_input != nullptr) {
      for_each_index(context, points * pass.geometry.channels, detail::gpu::SampledInputGradient<T>{pass});
    }
    if (pass.grad_grid != nullptr) for_each_index(context, points, detail::gpu::GridGradient<T>{pass});
  }
};

}  // namespace tensorlab
