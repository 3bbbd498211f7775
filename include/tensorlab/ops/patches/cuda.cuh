// The Cuda kernel of op::Patches. Both directions gather, so it needs no atomics and is deterministic.
#pragma once

#include "tensorlab/base/registry.hpp"
#include "tensorlab/ops/patches/op.hpp"
#include "tensorlab/ops/pool/pixel.cuh"

namespace tensorlab {
namespace detail::gpu {

/// For N adjacent elements of the result, which lie in one run.
template <int N, class T>
struct PatchPack {
  T* out;
  const T* in;
  PatchGeometry geometry;

  __device__ void operator()(std::int64_t index) const {
    store_pack<N>(out + index * N, geometry.folds ? folded(index * N) : unfolded(index * N));
  }

  __device__ Pack<T, N> unfolded(std::int64_t element) const {
    Pixel pixel(geometry.output, element);
    const std::int64_t piece = quotient(pixel.channel, geometry.run);
    const std::int64_t group = quotient(piece, geometry.taps());
    const std::int64_t tap = piece - group * geometry.taps();
    const std::int64_t i = quotient(tap, geometry.across.kernel);
    const std::int64_t j = tap - i * geometry.across.kernel;
    const std::int64_t row = geometry.down.position(pixel.row, i);
    const std::int64_t column = geometry.across.position(pixel.column, j);
    const std::int64_t length = pixel.row < geometry.output.length(pixel.b) ? geometry.input.length(pixel.b) : 0;
    if (row < 0 || row >= length || column < 0 || column >= geometry.input.width) return {};
    pixel.channel -= (piece - group) * geometry.run;
    return load_pack<N>(in + pixel.in(geometry.input, row, column));
  }

  __device__ Pack<T, N> folded(std::int64_t element) const {
    Pixel pixel(geometry.input, element);
    pixel.channel += quotient(pixel.channel, geometry.run) * (geometry.taps() - 1) * geometry.run;
    const std::int64_t length = pixel.row < geometry.input.length(pixel.b) ? geometry.output.length(pixel.b) : 0;
    Compute<T> sums[N] = {};
    geometry.for_each_partner(geometry.down, pixel.row, length, [&, this](std::int64_t i, std::int64_t row) {
      const auto add = [&, this](std::int64_t j, std::int64_t column) {
        const std::int64_t feature = (i * geometry.across.kernel + j) * geometry.run;
        const Pack<T, N> terms = load_pack<N>(in + pixel.in(geometry.output, row, column) + feature);
#pragma unroll
        for (int lane = 0; lane < N; ++lane) sums[lane] += convert<Compute<T>>(terms.values[lane]);
      };
      geometry.for_each_partner(geometry.across, pixel.column, geometry.output.width, add);
    });
    Pack<T, N> result;
#pragma unroll
    for (int lane = 0; lane < N; ++lane) result.values[lane] = convert<T>(sums[lane]);
    return result;
  }
};

}  // namespace detail::gpu

template <>
struct Kernel<op::Patches, backend::Cuda> {
  template <class T>
  static void run(CudaContext& context, T* out, const T* in, const detail::PatchGeometry& geometry) {
    using namespace detail::gpu;
    const std::int64_t count = geometry.written().numel();
    if (geometry.run % pack_size<T> == 0 && aligned_for_packs(out, in)) {
      for_each_index(context, count / pack_size<T>, PatchPack<pack_size<T>, T>{out, in, geometry});
    } else {
      for_each_index(context, count, PatchPack<1, T>{out, in, geometry});
    }
  }
};

}  // namespace tensorlab
