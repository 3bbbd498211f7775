// The options of the short-time Fourier transform, and its values. Speech features need no more than this.
#pragma once

#include <cmath>
#include <cstdint>

#include "tensorlab/ops/rearrange.hpp"
#include "tensorlab/ops/stft/op.hpp"
#include "tensorlab/ops/stft/windows.hpp"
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
  bool center = true;                   ///< Pad n_fft / 2 samples at both ends, so that frame t is at t * hop_length.
  OptionalInteger win_length{};         ///< The length of the window; by default that of the one given, or n_fft.
  PadMode pad_mode = PadMode::reflect;  ///< What `center` pads with.
  bool normalized = false;              ///< Divide the coefficients by the square root of n_fft.
};

namespace detail {

/// The length that the options ask of a window.
inline std::int64_t checked_win_length(const char* op, const StftOptions& options) {
  constexpr std::int64_t largest = 1 << 24;
  if (options.n_fft < 2 || options.n_fft > largest || options.hop_length < 1 || options.hop_length > largest) {
    fail<ShapeError>(op, ": n_fft (", options.n_fft, ") must be from 2, and hop_length (", options.hop_length,
                     ") from 1, to ", largest);
  }
  const std::int64_t length = options.win_length.value_or(options.n_fft);
  if (length < 1 || length > options.n_fft) {
    fail<ShapeError>(op, ": win_length (", length, ") must be from 1 to n_fft (", options.n_fft, ")");
  }
  return length;
}

/// Without the layouts of the signal and of its frames.
inline Framing checked_framing(const char* op, const Shape& window, const StftOptions& options) {
  const std::int64_t length = checked_win_length(op, options), taps = window.numel();
  if (window.rank() != 1 || taps < 1 || taps > options.n_fft) {
    fail<ShapeError>(op, ": the window ", window, " must have one axis of 1 to n_fft (", options.n_fft, ")");
  }
  if (options.win_length && taps != length) {
    fail<ShapeError>(op, ": the window ", window, " does not have the win_length of ", length);
  }
  return {options.n_fft, options.hop_length, options.center ? options.n_fft / 2 : 0,
          static_cast<Remap::Kind>(options.pad_mode), taps};
}

/// A framing with the lengths that it points to, and the transform of each frame.
template <class Device>
struct StftPlan {
  Framing framing;
  FftPass pass;
  Lengths<Device> signal_lengths{};
  Lengths<Device> frame_lengths{};

  void lay_out(std::int64_t batch, std::int64_t samples, std::int64_t frames) {
    framing.signal = Frames{.batch = batch, .time = samples, .lengths = signal_lengths.data()};
    framing.frames = Frames{.batch = batch, .time = frames, .lengths = frame_lengths.data()};
  }
};

/// For the signals x [batch, time].
template <Operand X>
StftPlan<DeviceOf<X>> plan_stft(const char* op, const X& x, const Shape& window, const StftOptions& options) {
  if (x.dim() != 2) fail<ShapeError>(op, ": samples must be [batch, time] or a Tensor [time], not ", x.shape());
  const Framing framing = checked_framing(op, window, options);
  const Window places{framing.size, framing.hop, framing.padding};
  const double scale = options.normalized ? 1 / std::sqrt(static_cast<double>(framing.size)) : 1;
  StftPlan<DeviceOf<X>> plan{
      framing, {framing.size, false, scale}, lengths_of(x), windowed_lengths(lengths_of(x), places)};
  plan.lay_out(x.size(0), x.size(1), places.places(x.size(1)));
  return plan;
}

/// [batch, frames, frequencies], outside the graph.
template <class Out, class T, class Device, class Finish>
Tensor<Out, Device> short_time_spectra(const Tensor<T, Device>& samples, const Tensor<T, Device>& window,
                                       const Framing& framing, const FftPass& pass, const Finish& finish) {
  const auto signal = packed(samples), taps = packed(window);
  auto result = allocate<Out, Device>({framing.frames.batch, framing.frames.time, pass.frequencies()});
  if (result.numel() > 0) {
    launch<op::Stft, T, Device>(plain(result.data()), StftInput<T>{signal.data(), taps.data(), framing}, pass, finish);
  }
  return result;
}

/// `spectrogram` for a caller that has no gradient, and so need not compile one.
template <class T, class Device>
Padded<T, Device> fixed_spectrogram(const char* op, const Padded<T, Device>& x, const Tensor<T, Device>& window,
                                    const StftOptions& options, T power) {
  if (needs_gradient(x)) fail(op, ": it has no gradient, but the samples need one; detach() them");
  const auto plan = plan_stft(op, x, window.shape(), options);
  return {AlreadyMasked{},
          short_time_spectra<T>(values_of(x), window, plan.framing, plan.pass, MagnitudePower<T>{power}),
          plan.frame_lengths};
}

}  // namespace detail
}  // namespace tensorlab
