// The short-time Fourier transform and spectrograms, with their gradients.
#pragma once

#include <complex>
#include <tuple>
#include <type_traits>

#include "tensorlab/ops/activation.hpp"
#include "tensorlab/ops/fft.hpp"
#include "tensorlab/ops/overlap_add/frames.hpp"
#include "tensorlab/ops/stft/forward.hpp"

namespace tensorlab {
namespace detail {

template <class Out, Operand X, class Finish>
Like<X, Out> short_time_transform(const char* op, const X& x, const TensorOf<X>& window, const StftOptions& options,
                                  const Finish& finish) {
  using T = DtypeOf<X>;
  using Z = std::complex<T>;
  using Values = TensorOf<X>;
  if constexpr (!PaddedOperand<X>) {
    if (x.dim() == 1) return short_time_transform<Out>(op, x.unsqueeze(0), window, options, finish).squeeze(0);
  }
  const auto plan = plan_stft(op, x, window.shape(), options);
  auto result = short_time_spectra<Out>(values_of(x), window, plan.framing, plan.pass, finish);
  // A spectrogram does not keep its coefficients: backward computes them again.
  const bool reads_samples = !is_complex<Out> || window.requires_grad();
  const auto backward = [=, samples = Saved(op, reads_samples ? values_of(x) : Values()), taps = Saved(op, window),
                         for_x = x.requires_grad(), for_window = window.requires_grad()](const TensorOf<X, Out>& grad) {
    TensorOf<X, Z> spectra;
    if constexpr (is_complex<Out>) {
      spectra = grad;
    } else {
      spectra = short_time_spectra<Z>(*samples, *taps, plan.framing, plan.pass, KeepComplex{});
      launch<op::StftMap, T, DeviceOf<X>>(finish, spectra.output(), grad.input(), spectra.input());
    }
    const SignalFrames frames(transformed<T>(spectra, 2, plan.pass.adjoint()), *taps, plan.framing);
    return std::tuple(for_x ? frames.overlap_add() : Values(),
                      for_window ? frames.window_gradient(*samples) : Values());
  };
  attach_gradient(op, result, backward, values_of(x), window);
  return rewrap<X>(std::move(result), plan.frame_lengths);
}

template <Operand X>
TensorOf<X, RealOf<DtypeOf<X>>> rectangular_window(const char* op, const StftOptions& options) {
  return ones<RealOf<DtypeOf<X>>, DeviceOf<X>>({checked_win_length(op, options)});
}

}  // namespace detail

/// x [batch, samples] -> [batch, frames, n_fft / 2 + 1], or a Tensor [samples] -> [frames, n_fft / 2 + 1]. Each row of
/// a Padded is padded at its own end. Both x and the window get gradients.
template <Operand X, Operand W>
detail::ComplexLike<X> stft(const X& x, const W& window, const StftOptions& options) {
  using T = DtypeOf<X>;
  if constexpr (detail::check_is_tensor<W>() && gate<op::Stft, T, DeviceOf<X>, W>()) {
    return detail::short_time_transform<std::complex<T>>("stft", x, window, options, detail::KeepComplex{});
  }
  return {};
}

/// The same with a window of ones.
template <Operand X>
detail::ComplexLike<X> stft(const X& x, const StftOptions& options) {
  return stft(x, detail::rectangular_window<X>("stft", options), options);
}

/// The magnitudes of `stft` to this power, without storing the complex numbers. The gradient at a magnitude of 0 is 0.
template <Operand X, Operand W>
Like<X> spectrogram(const X& x, const W& window, const StftOptions& options, Real power = 2) {
  using T = DtypeOf<X>;
  if constexpr (detail::check_is_tensor<W>() && gate<op::Stft, T, DeviceOf<X>, W>()) {
    if (!(power > 0)) detail::fail("spectrogram: the power must be above 0, not ", power);
    return detail::short_time_transform<T>("spectrogram", x, window, options,
                                           detail::MagnitudePower<T>{static_cast<T>(power)});
  }
  return {};
}

}  // namespace tensorlab
