// The short-time Fourier transform: its tag, its framing, and what becomes of each coefficient.
#pragma once

#include <cstdint>

#include "tensorlab/ops/fft/op.hpp"
#include "tensorlab/ops/rearrange/remap.hpp"
#include "tensorlab/ops/window.hpp"

namespace tensorlab {
namespace op {

/// run(Out* out [batch, frames, frequencies], StftInput<T>, FftPass, finish), where Out is what finish(z) gives
struct Stft {
  static constexpr auto numbers = detail::Numbers::precise;
};

}  // namespace op

namespace detail {

/// Where the frames of a batch of signals lie. Positions count from a signal's first sample, so those in the padding
/// before it are negative.
struct Framing {
  std::int64_t size;  ///< n_fft
  std::int64_t hop;
  std::int64_t padding;
  Remap::Kind pad_mode;
  std::int64_t taps;  ///< The length of the window, which lies in the middle of each frame.
  Frames signal{};
  Frames frames{};

  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t first_tap() const { return (size - taps) / 2; }
  /// The position under the first tap of frame t.
  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t start(std::int64_t t) const {
    return t * hop - padding + first_tap();
  }

  /// The first frame whose window ends after `position`.
  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t first_frame(std::int64_t position) const {
    const std::int64_t past = position - start(0) - taps;
    return past < 0 ? 0 : past / hop + 1;
  }

  /// What row b has at `position`, with its padding.
  template <class T>
  [[nodiscard]] TENSORLAB_HOST_DEVICE T sample(const T* samples, std::int64_t b, std::int64_t position) const {
    const std::int64_t length = signal.length(b);
    if (position < 0 || position >= length) {
      if (pad_mode == Remap::Kind::constant) return 0;
      position = Remap{pad_mode}.source(position, length);
    }
    return samples[b * signal.time + position];
  }
};

template <class T>
struct StftInput {
  const T* samples;
  const T* window;
  Framing framing;
};

struct KeepComplex {
  template <class T>
  TENSORLAB_HOST_DEVICE Complex<T> operator()(Complex<T> z) const {
    return z;
  }
};

template <class T>
struct MagnitudePower {
  T power;

  TENSORLAB_ALSO_SIMD
  template <class V>
  [[nodiscard]] TENSORLAB_HOST_DEVICE V of_parts(V re, V im) const {
    const V squared = re * re + im * im;
    return power == 2 ? squared : power == 1 ? math::sqrt(squared) : math::pow(squared, V(power / 2));
  }
  TENSORLAB_HOST_DEVICE T operator()(Complex<T> z) const { return of_parts(z.re, z.im); }

  /// The gradient, which is 0 at z = 0.
  TENSORLAB_HOST_DEVICE Complex<T> operator()(T grad, Complex<T> z) const {
    const T squared = z.re * z.re + z.im * z.im;
    if (squared == 0) return {};
    const T slope = power == 2 ? 2 : power == 1 ? 1 / math::sqrt(squared) : power * ((*this)(z) / squared);
    return {grad * (slope * z.re), grad * (slope * z.im)};
  }
};

template <class T>
struct KernelCalls<op::Stft, T>
    : Calls<void(Complex<T>*, StftInput<T>, FftPass, KeepComplex), void(T*, StftInput<T>, FftPass, MagnitudePower<T>)> {
};

}  // namespace detail
}  // namespace tensorlab
