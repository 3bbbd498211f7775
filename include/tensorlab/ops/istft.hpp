// The inverse of the short-time Fourier transform.
#pragma once

#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <tuple>

#include "tensorlab/ops/stft.hpp"

namespace tensorlab {
namespace detail {

/// For the spectra z [batch, frames, frequencies]. Without a `length`, a signal is as long as its frames span. The
/// `lengths` of the rows may be undefined.
template <Operand X>
StftPlan<DeviceOf<X>> plan_istft(const X& z, const Shape& window, const StftOptions& options,
                                 const OptionalInteger& length, const Lengths<DeviceOf<X>>& lengths) {
  using Device = DeviceOf<X>;
  Framing framing = checked_framing("istft", window, options);
  framing.pad_mode = Remap::Kind::constant;  // the padding is cut off
  const auto size = static_cast<double>(framing.size);
  StftPlan<Device> plan{
      framing, {framing.size, true, 1 / (options.normalized ? std::sqrt(size) : size)}, lengths, lengths_of(z)};
  if (z.dim() != 3 || z.size(2) != plan.pass.frequencies()) {
    fail<ShapeError>("istft: the spectra ", z.shape(), " are not [batch, frames, ", plan.pass.frequencies(),
                     "]; the n_fft / 2 + 1 frequencies come last");
  }
  if (framing.hop > framing.taps) {
    fail<ShapeError>("istft: hop_length (", framing.hop, ") leaves gaps between windows of ", framing.taps);
  }
  const SpannedLength span{framing.size, framing.hop, framing.padding};
  const std::int64_t time = length.value_or(span.places(z.size(1)));
  if (time < 0 || (PaddedOperand<X> && time > std::numeric_limits<std::int32_t>::max())) {
    fail<ShapeError>("istft: the length is ", time, PaddedOperand<X> ? ", but must be from 0 to below 2^31" : "");
  }
  if (PaddedOperand<X> && !lengths.defined()) {
    plan.signal_lengths = length ? filled<std::int32_t, Device>({z.size(0)}, static_cast<std::int32_t>(time))
                                 : mapped_lengths(plan.frame_lengths, span);
  }
  plan.lay_out(z.size(0), time, z.size(1));
  return plan;
}

/// The sums of the squared windows. Without lengths, one row stands for all.
template <class T, class Device>
Tensor<T, Device> window_envelope(const Tensor<T, Device>& window, Framing framing) {
  if (framing.signal.lengths == nullptr && framing.frames.lengths == nullptr) framing.signal.batch = 1;
  auto envelope = SignalFrames(window, window, framing).overlap_add();
  launch<op::StftMap, T, Device>(envelope.numel(), CheckedEnvelope<T>{envelope.data(), framing});
  return envelope;
}

template <Operand X>
RealLike<X> inverse_short_time_transform(const X& z, const TensorOf<X, RealOf<DtypeOf<X>>>& window,
                                         const StftOptions& options, const OptionalInteger& length,
                                         const Lengths<DeviceOf<X>>& lengths) {
  using Z = DtypeOf<X>;
  using T = RealOf<Z>;
  using Values = TensorOf<X, T>;
  if constexpr (!PaddedOperand<X>) {
    if (z.dim() == 2) return inverse_short_time_transform(z.unsqueeze(0), window, options, length, lengths).squeeze(0);
  }
  const auto plan = plan_istft(z, window.shape(), options, length, lengths);
  const Values envelope = window_envelope(window, plan.framing);
  Values result = SignalFrames(transformed<T>(values_of(z), 2, plan.pass), window, plan.framing).overlap_add();
  map_into<op::Div>(result, op::Div{}, result, envelope);

  const bool for_z = z.requires_grad(), for_window = window.requires_grad();
  const auto backward = [=, taps = Saved("istft", window), signal = Saved("istft", for_window ? result : Values()),
                         spectra = Saved("istft", for_window ? values_of(z) : TensorOf<X>())](const Values& grad) {
    const Values share = grad / envelope;
    std::tuple<TensorOf<X>, Values> gradients;
    auto& [grad_z, grad_window] = gradients;
    if (for_z) grad_z = short_time_spectra<Z>(share, *taps, plan.framing, plan.pass.adjoint(), KeepComplex{});
    if (for_window) {
      // The window weights the frames, and its square divides their sum.
      grad_window = SignalFrames(transformed<T>(*spectra, 2, plan.pass), *taps, plan.framing).window_gradient(share) -
                    2 * SignalFrames(*taps, *taps, plan.framing).window_gradient(share * *signal);
    }
    return gradients;
  };
  attach_gradient("istft", result, backward, values_of(z), window);
  return rewrap<X>(std::move(result), plan.signal_lengths);
}

template <Operand X, Operand W>
constexpr bool check_istft_operands() {
  if constexpr (check_is_complex<DtypeOf<X>>() && check_is_tensor<W>()) {
    return gate<op::OverlapAdd, RealOf<DtypeOf<X>>, DeviceOf<X>, W>();
  }
  return false;
}

}  // namespace detail

/// The inverse of `stft` with the same window and options: z [batch, frames, n_fft / 2 + 1] -> [batch, samples], or the
/// same for a Tensor without the batch. Each row is as long as its frames span, or else is cut or filled up with zeros
/// to `length`. Both z and the window get gradients. It is an error if the windows add up to zero at some sample,
/// which Cuda reports at its next wait.
template <Operand X, Operand W>
detail::RealLike<X> istft(const X& z, const W& window, const StftOptions& options, OptionalInteger length = {}) {
  if constexpr (detail::check_istft_operands<X, W>()) {
    return detail::inverse_short_time_transform(z, window, options, length, {});
  }
  return {};
}

/// The same with the time of `signal`, and with its lengths if both are Padded: `istft(stft(x, w, o) * mask, w, o, x)`.
template <Operand X, Operand W, Operand Signal>
detail::RealLike<X> istft(const X& z, const W& window, const StftOptions& options, const Signal& signal) {
  constexpr bool is_alike = PaddedOperand<X> == PaddedOperand<Signal> && std::is_same_v<DeviceOf<X>, DeviceOf<Signal>>;
  static_assert(is_alike, "tensorlab: the spectra and the signal must both be Padded or both not, and on one device");
  if constexpr (is_alike && detail::check_istft_operands<X, W>()) {
    if (signal.dim() < 1 || signal.dim() != z.dim() - 1 || (signal.dim() > 1 && signal.size(0) != z.size(0))) {
      detail::fail<ShapeError>("istft: ", z.shape(), " are not the spectra of a signal ", signal.shape());
    }
    return detail::inverse_short_time_transform(z, window, options, signal.size(-1), detail::lengths_of(signal));
  }
  return {};
}

/// The same with a window of ones.
template <Operand X>
detail::RealLike<X> istft(const X& z, const StftOptions& options, OptionalInteger length = {}) {
  return istft(z, detail::rectangular_window<X>("istft", options), options, length);
}

}  // namespace tensorlab
