// The Cuda kernel of op::MaxPool. Backward gathers, so it needs no atomics and is deterministic.
#pragma once

#include "tensorlab/backend/cuda/elementwise.cuh"
#include "tensorlab/base/registry.hpp"
#include "tensorlab/ops/pool/op.hpp"
#include "tensorlab/ops/pool/pixel.cuh"

namespace tensorlab {
namespace detail::gpu {

/// For N channels of one output pixel.
template <int N, class T, class Tap>
struct MaxPoolPixel {
  MaxPoolForward<T, Tap> pass;

  __device__ void operator()(std::int64_t index) const {
    const auto& [input, output, down, across] = pass.geometry;
    const Pixel pixel(output, index * N);
    const bool real = pixel.row < output.length(pixel.b);
    const std::int64_t length = real ? input.length(pixel.b) : 0;
    Pack<T, N> best;
    Pack<Tap, N> winners{};
    for (T& value : best.values) value = real ? T(-math::infinity<float>) : T(0);
    bool first = true;
    for (int i = 0; i < down.kernel; ++i) {
      const std::int64_t row = down.position(pixel.row, i);
      for (int j = 0; row >= 0 && row < length && j < across.kernel; ++j) {
        const std::int64_t column = across.position(pixel.column, j);
        if (column < 0 || column >= input.width) continue;
        const Pack<T, N> values = load_pack<N>(pass.input + pixel.in(input, row, column));
#pragma unroll
        for (int lane = 0; lane < N; ++lane) {
          if (!first && !beats<Compute<T>>(values.values[lane], best.values[lane])) continue;
          best.values[lane] = values.values[lane];
          winners.values[lane] = static_cast<Tap>(i * across.kernel + j);
        }
        first = false;
      }
    }
    store_pack<N>(pass.output + index * N, best);
    if (pass.winners != nullptr) store_pack<N>(pass.winners + index * N, winners);
  }
};

/// For N channels of one input pixel.
template <int N, class T, class Tap>
struct MaxPoolPixelBackward {
  MaxPoolBackward<T, Tap> pass;

  __device__ void operator()(std::int64_t index) const {
    const auto& [input, output, down, across] = pass.geometry;
    const Pixel pixel(input, index * N);
    const std::int64_t length = pixel.row < input.length(pixel.b) ? output.length(pixel.b) : 0;
    Compute<T> sums[N] = {};
    for (int i = 0; i < down.kernel; ++i) {
      const std::int64_t row = down.place_of(pixel.row, i, length);
      for (int j = 0; row >= 0 && j < across.kernel; ++j) {
        const std::int64_t column = across.place_of(pixel.column, j, output.width);
        if (column < 0) continue;
        const Pack<T, N> grad = load_pack<N>(pass.grad_output + pixel.in(output, row, column));
        const Pack<Tap, N> winners = load_pack<N>(pass.winners + pixel.in(output, row, column));
#pragma unroll
        for (int lane = 0; lane < N; ++lane) {
          if (winners.values[lane] == static_cast<Tap>(i * across.kernel + j)) sums[lane] += grad.values[lane];
        }
      }
    }
    Pack<T, N> result;
#pragma unroll
    for (int lane = 0; lane < N; ++lane) result.values[lane] = T(sums[lane]);
    store_pack<N>(pass.grad_input + index * N, result);
  }
};

/// Calls a `Body` for each pack of `frames`, or for each element where packs do not fit.
template <template <int, class, class> class Body, class T, class Tap, class Pass>
void for_each_pool_pack(Context& context, const Pass& pass, const Frames& frames, const T* read) {
  if constexpr (sizeof(Tap) == 1) {  // wide windows are rare, and not worth a second kernel
    if (frames.channels % pack_size<T> == 0 && aligned_for_packs(read)) {
      return for_each_index(context, frames.numel() / pack_size<T>, Body<pack_size<T>, T, Tap>{pass});
    }
  }
  for_each_index(context, frames.numel(), Body<1, T, Tap>{pass});
}

}  // namespace detail::gpu

template <>
struct Kernel<op::MaxPool, backend::Cuda> {
  template <class T, class Tap>
  static void run(CudaContext& context, const detail::MaxPoolForward<T, Tap>& pass) {
    using namespace detail::gpu;
    for_each_pool_pack<MaxPoolPixel, T, Tap>(context, pass, pass.geometry.output, pass.input);
  }

  template <class T, class Tap>
  static void run(CudaContext& context, const detail::MaxPoolBackward<T, Tap>& pass) {
    using namespace detail::gpu;
    for_each_pool_pack<MaxPoolPixelBackward, T, Tap>(context, pass, pass.geometry.input, pass.grad_output);
  }
};

}  // namespace tensorlab
