// The short-time Fourier transform, spectrograms and their windows. None of them has a gradient.
#pragma once

#include <cmath>
#include <complex>
#include <cstdint>
#include <numbers>
#include <vector>

#include "tensorlab/ops/activation.hpp"
#include "tensorlab/ops/stft/op.hpp"
#if defined(TENSORLAB_COMPILES_CPU_KERNELS)
#include "tensorlab/ops/stft/cpu.hpp"
#endif
#if defined(TENSORLAB_COMPILES_CUDA_KERNELS)
#include "tensorlab/ops/stft/cuda.cuh"
#endif

namespace tensorlab {

struct StftOptions {
  std::int64_t n_fft;                   ///< The samples in a frame. A shorter window lies in its middle.
  std::int64_t hop_length = n_fft / 4;  ///< The samples from one frame to the next.
  bool center = true;  ///< Mirror n_fft / 2 samples at both ends, so that frame t is at t * hop_length.
};

namespace detail {

template <class T, class Device>
Tensor<T, Device> cosine_window(const char* name, std::int64_t length, bool periodic, double alpha) {
  if (length < 0) fail<ShapeError>(name, ": the length is ", length);
  const auto period = static_cast<double>(periodic ? length : length - 1);
  std::vector<T> values(length, T(1));
  for (std::int64_t n = 0; length > 1 && n < length; ++n) {
    values[n] = static_cast<T>(alpha - (1 - alpha) * std::cos(2 * std::numbers::pi * static_cast<double>(n) / period));
  }
  return tensor<T, Device>(values);
}

template <class Out, Operand X, class Finish>
Like<X, Out> short_time_spectra(const char* op, const X& x, const TensorOf<X>& window, const StftOptions& options,
                                const Finish& finish) {
  using T = DtypeOf<X>;
  using Device = DeviceOf<X>;
  constexpr std::int64_t largest = 1 << 24;
  if (x.dim() != 2) fail<ShapeError>(op, ": samples must be [batch, time], not ", x.shape());
  if (options.n_fft < 2 || options.n_fft > largest || options.hop_length < 1 || options.hop_length > largest) {
    fail<ShapeError>(op, ": n_fft (", options.n_fft, ") must be from 2, and hop_length (", options.hop_length,
                     ") from 1, to ", largest);
  }
  if (window.dim() != 1 || window.numel() < 1 || window.numel() > options.n_fft) {
    fail<ShapeError>(op, ": the window ", window.shape(), " must have one axis of 1 to n_fft (", options.n_fft, ")");
  }
  if (needs_gradient(x, window)) fail(op, ": it has no gradient, but an operand needs one; detach() it");

  const Window framing{options.n_fft, options.hop_length, options.center ? options.n_fft / 2 : 0};
  const auto samples = packed(values_of(x));
  const auto weights = packed(window);
  const auto lengths = lengths_of(x);
  const StftInput<T> input{samples.data(), weights.data(), window.numel(),
                           Frames{.batch = x.size(0), .time = x.size(1), .lengths = lengths.data()}, framing};
  auto result = allocate<Out, Device>({x.size(0), input.frames(), input.frequencies()});
  if (result.numel() > 0) launch<op::Stft, T, Device>(plain(result.data()), input, finish);
  return rewrap<X>(std::move(result), windowed_lengths(lengths, framing));
}

}  // namespace detail

/// [length]. A periodic window is the one for `stft`.
template <class T = float, class Device = Cpu>
Tensor<T, Device> hann_window(Integer length, bool periodic = true) {
  return detail::cosine_window<T, Device>("hann_window", length, periodic, 0.5);
}

/// [length], with the coefficients 0.54 and 0.46.
template <class T = float, class Device = Cpu>
Tensor<T, Device> hamming_window(Integer length, bool periodic = true) {
  return detail::cosine_window<T, Device>("hamming_window", length, periodic, 0.54);
}

/// x [batch, samples] -> [batch, frames, n_fft / 2 + 1]. Each row of a Padded is mirrored at its own end.
template <Operand X, Operand W>
Like<X, std::complex<Precise<DtypeOf<X>>>> stft(const X& x, const W& window, const StftOptions& options) {
  if constexpr (detail::check_is_tensor<W>() && gate<op::Stft, DtypeOf<X>, DeviceOf<X>, W>()) {
    return detail::short_time_spectra<std::complex<DtypeOf<X>>>("stft", x, window, options, detail::KeepComplex{});
  }
  return {};
}

/// The magnitudes of `stft` to this power, without storing the complex numbers.
template <Operand X, Operand W>
Like<X> spectrogram(const X& x, const W& window, const StftOptions& options, Real power = 2) {
  using T = DtypeOf<X>;
  if constexpr (detail::check_is_tensor<W>() && gate<op::Stft, T, DeviceOf<X>, W>()) {
    if (!(power > 0)) detail::fail("spectrogram: the power must be above 0, not ", power);
    return detail::short_time_spectra<T>("spectrogram", x, window, options,
                                         detail::MagnitudePower<T>{static_cast<T>(power)});
  }
  return {};
}

}  // namespace tensorlab
