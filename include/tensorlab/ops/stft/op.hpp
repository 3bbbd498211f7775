// The short-time Fourier transform: its tag, its framing, and what becomes of each coefficient.
#pragma once

#include <cstdint>

#include "tensorlab/base/built_in_ops.hpp"
#include "tensorlab/base/convert.hpp"
#include "tensorlab/ops/window.hpp"

namespace tensorlab {
namespace op {

/// run(Out* out [batch, frames, frequencies], StftInput<T>, finish), where Out is what finish(re, im) gives
struct Stft {
  static constexpr auto numbers = detail::Numbers::precise;
};

}  // namespace op

namespace detail {

template <class T>
struct StftInput {
  const T* samples;
  const T* weights;  ///< [win_length], in the middle of each frame.
  std::int64_t win_length;
  Frames layout;   ///< Of the samples.
  Window framing;  ///< Its padding is reflected.

  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t size() const { return framing.kernel; }
  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t frequencies() const { return size() / 2 + 1; }
  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t frames() const { return framing.places(layout.time); }
  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t window_start() const { return (size() - win_length) / 2; }

  /// Element n of frame t of row b, after the window. A frame past the row's end is all zeros.
  [[nodiscard]] TENSORLAB_HOST_DEVICE T windowed(std::int64_t b, std::int64_t t, std::int64_t n) const {
    const std::int64_t length = layout.length(b);
    const std::int64_t tap = n - window_start();
    const bool is_real = length > 0 && t * framing.stride + size() <= length + 2 * framing.padding;
    if (!is_real || tap < 0 || tap >= win_length) return 0;
    std::int64_t index = framing.position(t, n);
    if (index < 0 || index >= length) {
      // A clip shorter than the padding is mirrored again and again.
      const std::int64_t period = length > 1 ? 2 * (length - 1) : 1;
      const std::int64_t phase = (index < 0 ? -index : index) % period;
      index = phase < length ? phase : period - phase;
    }
    return samples[b * layout.time + index] * weights[tap];
  }
};

struct KeepComplex {
  template <class T>
  TENSORLAB_HOST_DEVICE Complex<T> operator()(T re, T im) const {
    return {re, im};
  }
};

template <class T>
struct MagnitudePower {
  T power;

  TENSORLAB_HOST_DEVICE T operator()(T re, T im) const {
    const T squared = re * re + im * im;
    return power == 2 ? squared : power == 1 ? math::sqrt(squared) : math::pow(squared, power / 2);
  }
};

template <class T>
struct KernelCalls<op::Stft, T>
    : Calls<void(Complex<T>*, StftInput<T>, KeepComplex), void(T*, StftInput<T>, MagnitudePower<T>)> {};

}  // namespace detail
}  // namespace tensorlab
