// Fourier transforms on Cuda: cuFFT, and a pass for the scale.
#pragma once

#include <algorithm>
#include <bit>

#include "tensorlab/backend/cuda/elementwise.cuh"
#include "tensorlab/base/registry.hpp"
#include "tensorlab/ops/fft/cufft_plans.cuh"
#include "tensorlab/ops/fft/op.hpp"

namespace tensorlab {
namespace detail::gpu {

/// The factors of a pass, in the dtype of its data.
template <class T>
struct FftWeights {
  FftPass pass;
  T scale = static_cast<T>(pass.scale);
  T paired = static_cast<T>(pass.scale * pass.paired);

  /// Element i of the coefficients of real rows.
  __device__ Complex<T> operator()(Complex<T> z, std::int64_t i) const {
    const bool is_real = pass.is_real(i - quotient(i, pass.frequencies()) * pass.frequencies());
    return is_real ? Complex<T>{z.re * scale, 0} : Complex<T>{z.re * paired, z.im * paired};
  }
};

template <class T>
struct WeightedSpectra {
  Complex<T>* out;
  const Complex<T>* in;
  FftWeights<T> weights;

  __device__ void operator()(std::int64_t i) const { out[i] = weights(in[i], i); }
};

template <class T>
struct Times {
  T factor;

  __device__ T operator()(T x) const { return x * factor; }
};

/// A plan holds for one number of rows. Numbers with three significant bits keep the plans few, and the launches too.
/// All blocks but the last have an even number, so that real rows of odd size stay aligned.
inline std::int64_t fft_block(std::int64_t rows, std::int64_t size) {
  rows = std::min(rows, std::max<std::int64_t>(most_fft_points / size / 2, 1) * 2);
  const int dropped = std::max(static_cast<int>(std::bit_width(static_cast<std::uint64_t>(rows))) - 3, 0);
  return rows >> dropped << dropped;
}

}  // namespace detail::gpu

template <>
struct Kernel<op::Fft, backend::Cuda> {
  template <class T, class Out, class In>
  static void run(CudaContext& context, Out* out, const In* in, std::int64_t rows, const detail::FftPass& pass) {
    namespace gpu = detail::gpu;
    constexpr bool from_real = std::is_same_v<In, T>, to_real = std::is_same_v<Out, T>;
    const std::int64_t out_size = from_real ? pass.frequencies() : pass.size;
    const std::int64_t in_size = to_real ? pass.frequencies() : pass.size;
    const bool copies = to_real || reinterpret_cast<std::uintptr_t>(in) % (2 * sizeof(T)) != 0;
    const auto copy = context.scratch<In>(copies ? gpu::fft_block(rows, pass.size) * in_size : 1);
    for (std::int64_t first = 0, count = 0; first < rows; first += count) {
      count = gpu::fft_block(rows - first, pass.size);
      const In* const from = in + first * in_size;
      if constexpr (to_real) {
        for_each_index(context, count * in_size, gpu::WeightedSpectra<T>{copy.data(), from, {pass}});
      } else if (copies) {
        TENSORLAB_CUDA_CALL(cudaMemcpyAsync, copy.data(), from, count * in_size * sizeof(In), cudaMemcpyDeviceToDevice,
                            context.stream());
      }
      gpu::run_cufft<T>(context, out + first * out_size, copies ? copy.data() : const_cast<In*>(from), pass.size, count,
                        pass.inverse);
    }
    if constexpr (from_real) {
      if (pass.scale == 1 && pass.paired == 1) return;
      for_each_index(context, rows * out_size, gpu::WeightedSpectra<T>{out, out, {pass}});
    } else if constexpr (!to_real) {
      if (pass.scale == 1) return;
      gpu::map_flat(context, 2 * rows * out_size, gpu::Times<T>{static_cast<T>(pass.scale)}, &out->re, &out->re);
    }
  }
};

}  // namespace tensorlab
