// The short-time Fourier transform on Cpu. Each lane of a vector holds one frame, so the transform needs no shuffles,
// and any size is vectorised.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "tensorlab/backend/cpu/runtime.hpp"
#include "tensorlab/backend/cpu/simd.hpp"
#include "tensorlab/ops/stft/op.hpp"

namespace tensorlab {
namespace detail::cpu {
inline namespace TENSORLAB_ISA {

/// Stockham's mixed-radix FFT. A point is a vector of real parts followed by one of imaginary parts.
template <class T>
class LaneFft {
 public:
  static constexpr std::int64_t point = 2 * lanes<T>;

  explicit LaneFft(std::int64_t size) : size_(size) {
    for (std::int64_t k = 0; k < size; ++k) {
      const double angle = -2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(size);
      roots_.push_back({static_cast<T>(std::cos(angle)), static_cast<T>(std::sin(angle))});
    }
  }

  /// Overwrites both buffers, and returns the one that holds the transform of `from`.
  const T* operator()(T* from, T* to) const {
    for (std::int64_t done = 1; done < size_; std::swap(from, to)) {
      const std::int64_t rest = size_ / done;
      std::int64_t radix = rest % 4 == 0 ? 4 : 2;
      while (rest % radix != 0) ++radix;
      for (std::int64_t p = 0; p < rest / radix; ++p) {
        for (std::int64_t q = 0; q < done; ++q) {
          const Butterfly butterfly{from + (q + done * p) * point, size_ / radix * point,
                                    to + (q + done * radix * p) * point, done * point, p * done};
          radix == 4 ? of_four(butterfly) : of_any(butterfly, radix);
        }
      }
      done *= radix;
    }
    return from;
  }

 private:
  struct Point {
    Vec<T> re, im;

    TENSORLAB_INLINE Point operator+(const Point& b) const { return {re + b.re, im + b.im}; }
    TENSORLAB_INLINE Point operator-(const Point& b) const { return {re - b.re, im - b.im}; }
    TENSORLAB_INLINE Point operator*(Complex<T> w) const {
      return {re * Vec<T>(w.re) - im * Vec<T>(w.im), re * Vec<T>(w.im) + im * Vec<T>(w.re)};
    }
  };

  struct Butterfly {
    const T* in;
    std::int64_t in_step;
    T* out;
    std::int64_t out_step;
    std::int64_t twiddle;

    [[nodiscard]] TENSORLAB_INLINE Point get(std::int64_t j) const {
      return {load(in + j * in_step), load(in + j * in_step + lanes<T>)};
    }
  };

  TENSORLAB_INLINE void put(const Butterfly& butterfly, std::int64_t k, const Point& value) const {
    const Point turned = k == 0 ? value : value * roots_[k * butterfly.twiddle];
    store(butterfly.out + k * butterfly.out_step, turned.re);
    store(butterfly.out + k * butterfly.out_step + lanes<T>, turned.im);
  }

  TENSORLAB_INLINE void of_four(const Butterfly& butterfly) const {
    const Point a = butterfly.get(0), b = butterfly.get(1), c = butterfly.get(2), d = butterfly.get(3);
    const Point quarter_turn{b.im - d.im, d.re - b.re};
    put(butterfly, 0, (a + c) + (b + d));
    put(butterfly, 1, (a - c) + quarter_turn);
    put(butterfly, 2, (a + c) - (b + d));
    put(butterfly, 3, (a - c) - quarter_turn);
  }

  TENSORLAB_INLINE void of_any(const Butterfly& butterfly, std::int64_t radix) const {
    const std::int64_t turn = butterfly.in_step / point;
    for (std::int64_t k = 0; k < radix; ++k) {
      Point total = butterfly.get(0);
      for (std::int64_t j = 1, root = 0; j < radix; ++j) {
        root += k * turn;
        root -= root >= size_ ? size_ : 0;
        total = total + butterfly.get(j) * roots_[root];
      }
      put(butterfly, k, total);
    }
  }

  std::int64_t size_;
  std::vector<Complex<T>> roots_;
};

/// Puts `count` frames of row b, from `first` on, into the lanes of `points`.
template <class T>
void gather_frames(T* points, const StftInput<T>& input, std::int64_t b, std::int64_t first, std::int64_t count) {
  constexpr std::int64_t point = LaneFft<T>::point;
  std::fill_n(points, input.size() * point, T(0));
  for (std::int64_t lane = 0; lane < count; ++lane) {
    const std::int64_t start = input.framing.position(first + lane, input.window_start());
    T* const to = points + input.window_start() * point + lane;
    if (start >= 0 && start + input.win_length <= input.layout.length(b)) {
      const T* const from = input.samples + b * input.layout.time + start;
      for (std::int64_t n = 0; n < input.win_length; ++n) to[n * point] = from[n] * input.weights[n];
    } else {
      for (std::int64_t n = 0; n < input.win_length; ++n) {
        to[n * point] = input.windowed(b, first + lane, input.window_start() + n);
      }
    }
  }
}

}  // namespace TENSORLAB_ISA
}  // namespace detail::cpu

template <>
struct Kernel<op::Stft, backend::Cpu> {
  template <class T, class Out, class Finish>
  static void run(CpuContext& /*context*/, Out* out, const detail::StftInput<T>& input, const Finish& finish) {
    namespace cpu = detail::cpu;
    constexpr std::int64_t lanes = cpu::lanes<T>, point = cpu::LaneFft<T>::point;
    const cpu::LaneFft<T> fft(input.size());
    const std::int64_t frames = input.frames(), frequencies = input.frequencies();
    const std::int64_t blocks = detail::ceil_div(frames, lanes);
    cpu::parallel_for(input.layout.batch * blocks, 64 * input.size(), [&](std::int64_t begin, std::int64_t end) {
      const auto buffers = cpu::scratch<T>(2 * input.size() * point);
      for (std::int64_t block = begin; block < end; ++block) {
        const std::int64_t b = block / blocks, first = block % blocks * lanes;
        const std::int64_t rows = std::min(lanes, frames - first);
        const auto real = std::clamp<std::int64_t>(input.framing.places(input.layout.length(b)) - first, 0, rows);
        Out* const target = out + (b * frames + first) * frequencies;
        std::fill(target + real * frequencies, target + rows * frequencies, Out{});
        if (real == 0) continue;
        cpu::gather_frames(buffers.data(), input, b, first, real);
        const T* const spectra = fft(buffers.data(), buffers.data() + input.size() * point);
        for (std::int64_t lane = 0; lane < real; ++lane) {
          for (std::int64_t k = 0; k < frequencies; ++k) {
            target[lane * frequencies + k] = finish(spectra[k * point + lane], spectra[k * point + lanes + lane]);
          }
        }
      }
    });
  }
};

}  // namespace tensorlab
