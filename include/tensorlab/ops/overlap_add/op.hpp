// Adding windowed frames up to a signal, which both the inverse and the gradient of the short-time transform do.
#pragma once

#include <complex>
#include <cstdint>

#include "tensorlab/ops/stft/op.hpp"

namespace tensorlab {
namespace op {

/// run(T* out [batch, time], Overlaps<T>). It leaves out what falls outside each row's length.
struct OverlapAdd {
  static constexpr auto numbers = detail::Numbers::precise;
};

/// The loops with the functors below, and the gradient of MagnitudePower.
struct StftMap {
  static constexpr auto numbers = detail::Numbers::precise;
  static constexpr bool scalars_only = true;
};

}  // namespace op

namespace detail {

template <class T>
struct Overlaps {
  const T* taps;      ///< What lies under the window in the first frame.
  std::int64_t step;  ///< From one frame to the next; 0 if all are the same.
  const T* window;
  Framing framing;

  [[nodiscard]] TENSORLAB_HOST_DEVICE const T* frame(std::int64_t b, std::int64_t t) const {
    return taps + (b * framing.frames.time + t) * step;
  }

  /// The sum over the frames of row b at `position`.
  [[nodiscard]] TENSORLAB_HOST_DEVICE T at(std::int64_t b, std::int64_t position) const {
    const std::int64_t count = framing.frames.length(b);
    T sum = 0;
    for (std::int64_t t = framing.first_frame(position); t < count && framing.start(t) <= position; ++t) {
      const std::int64_t tap = position - framing.start(t);
      sum += frame(b, t)[tap] * window[tap];
    }
    return sum;
  }
};

/// Adds what falls into the padding to the samples that it repeats. Those are the first and last padding + 1 of a row.
template <class T>
struct FoldPadding {
  T* signal;
  Overlaps<T> overlaps;

  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t edge() const { return overlaps.framing.padding + 1; }

  TENSORLAB_HOST_DEVICE void operator()(std::int64_t index, Fault& /*fault*/) const {
    const Framing& framing = overlaps.framing;
    const std::int64_t b = index / (2 * edge()), length = framing.signal.length(b), slot = index % (2 * edge());
    const std::int64_t i = slot < edge() ? slot : length - 1 - (slot - edge());
    if (slot < edge() ? i >= length : i < edge()) return;
    T sum = 0;
    if (framing.pad_mode == Remap::Kind::circular || length == 1) {
      sum = every(b, i, length);
    } else if (framing.pad_mode == Remap::Kind::reflect) {
      sum = every(b, i, 2 * (length - 1)) + (i > 0 && i < length - 1 ? every(b, -i, 2 * (length - 1)) : T(0));
    } else if (i == 0 || i == length - 1) {
      for (std::int64_t away = 1; away <= framing.padding; ++away) sum += overlaps.at(b, i == 0 ? -away : i + away);
    }
    signal[b * framing.signal.time + i] += sum;
  }

 private:
  /// The sum over those positions in the padding that lie whole periods from `position`.
  [[nodiscard]] TENSORLAB_HOST_DEVICE T every(std::int64_t b, std::int64_t position, std::int64_t period) const {
    const std::int64_t length = overlaps.framing.signal.length(b), padding = overlaps.framing.padding;
    T sum = 0;
    for (position = (position + padding + period) % period - padding; position < length + padding; position += period) {
      if (position < 0 || position >= length) sum += overlaps.at(b, position);
    }
    return sum;
  }
};

/// Each tap of each frame times the sample under it. Summed over the frames, that is a window's gradient.
template <class T>
struct TapProducts {
  T* out;  ///< [batch, frames, taps]
  const T* samples;
  Overlaps<T> overlaps;

  TENSORLAB_HOST_DEVICE void operator()(std::int64_t i, Fault& /*fault*/) const {
    const Framing& framing = overlaps.framing;
    const std::int64_t tap = i % framing.taps, frame = i / framing.taps;
    const std::int64_t b = frame / framing.frames.time, t = frame % framing.frames.time;
    const bool is_real = t < framing.frames.length(b);
    out[i] = is_real ? overlaps.frame(b, t)[tap] * framing.sample(samples, b, framing.start(t) + tap) : T(0);
  }
};

/// The length of the signal that some frames span.
struct SpannedLength {
  std::int64_t size, hop, padding;

  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t places(std::int64_t frames) const {
    return frames == 0 ? 0 : size + hop * (frames - 1) - 2 * padding;
  }
};

/// Makes the sums of the squared windows safe to divide by: 1 where a row has ended, and a fault where one is 0.
template <class T>
struct CheckedEnvelope {
  T* envelope;
  Framing framing;
  const char* problem =
      "istft: the windows add up to zero at sample {}, which cannot be recovered; use a smaller hop_length, center, or "
      "a window whose ends are not zero";

  TENSORLAB_HOST_DEVICE void operator()(std::int64_t index, Fault& fault) const {
    if (math::fabs(envelope[index]) >= T(1e-11)) return;
    const std::int64_t b = index / framing.signal.time, i = index % framing.signal.time;
    const std::int64_t end = SpannedLength{framing.size, framing.hop, 0}.places(framing.frames.length(b));
    if (i < framing.signal.length(b) && i + framing.padding < end) fault.report(problem, i);
    envelope[index] = 1;
  }
};

template <class T>
struct KernelCalls<op::OverlapAdd, T> : Calls<void(T*, Overlaps<T>)> {};
template <class T>
struct KernelCalls<op::StftMap, T>
    : Calls<IndexCall<FoldPadding<T>>, IndexCall<TapProducts<T>>, IndexCall<CheckedEnvelope<T>>,
            MapCall<MagnitudePower<T>, std::complex<T>, T, std::complex<T>>> {};

}  // namespace detail
}  // namespace tensorlab
