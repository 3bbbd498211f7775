// The short-time Fourier transform on Cuda: windowed frames, cuFFT, and a pass over the coefficients.
#pragma once

#include <bit>

#include "tensorlab/ops/fft/cuda.cuh"
#include "tensorlab/ops/stft/op.hpp"

namespace tensorlab {
namespace detail::gpu {

template <class T>
struct WindowedFrames {
  T* out;
  StftInput<T> input;
  std::int64_t first;

  __device__ void operator()(std::int64_t i) const {
    const Framing& framing = input.framing;
    const std::int64_t frame = quotient(i, framing.size), tap = i - frame * framing.size - framing.first_tap();
    const std::int64_t b = quotient(first + frame, framing.frames.time), t = first + frame - b * framing.frames.time;
    const bool is_real = b < framing.frames.batch && t < framing.frames.length(b) && tap >= 0 && tap < framing.taps;
    out[i] = is_real ? framing.sample(input.samples, b, framing.start(t) + tap) * input.window[tap] : T(0);
  }
};

template <class T, class Out, class Finish>
struct FinishedSpectra {
  Out* out;
  const Complex<T>* spectra;
  bool is_weighted;
  FftWeights<T> weights;
  Finish finish;

  __device__ void operator()(std::int64_t i) const {
    const Complex<T> z = load_pack<1>(spectra + i).values[0];
    out[i] = finish(is_weighted ? weights(z, i) : z);
  }
};

}  // namespace detail::gpu

template <>
struct Kernel<op::Stft, backend::Cuda> {
  template <class T, class Out, class Finish>
  static void run(CudaContext& context, Out* out, const detail::StftInput<T>& input, const detail::FftPass& pass,
                  const Finish& finish) {
    namespace gpu = detail::gpu;
    // A plan holds for one number of frames. Blocks of a power of two keep the plans few, and the buffers small.
    const std::int64_t total = input.framing.frames.rows(), frequencies = pass.frequencies();
    const auto block = static_cast<std::int64_t>(
        std::min(std::bit_ceil(static_cast<std::uint64_t>(total)),
                 std::bit_floor(static_cast<std::uint64_t>(gpu::most_fft_points / pass.size + 1))));
    const auto frames = context.scratch<T>(block * pass.size);
    const auto spectra = context.scratch<detail::Complex<T>>(block * frequencies);
    const bool is_weighted = pass.scale != 1 || pass.paired != 1;
    for (std::int64_t first = 0; first < total; first += block) {
      for_each_index(context, block * pass.size, gpu::WindowedFrames<T>{frames.data(), input, first});
      gpu::run_cufft<T>(context, spectra.data(), frames.data(), pass.size, block, false);
      for_each_index(
          context, std::min(block, total - first) * frequencies,
          gpu::FinishedSpectra<T, Out, Finish>{out + first * frequencies, spectra.data(), is_weighted, {pass}, finish});
    }
  }
};

}  // namespace tensorlab
