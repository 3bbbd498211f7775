// A mixed-radix FFT with one transform in each lane of a vector. It needs no shuffles, so any size is vectorised.
#pragma once

#include <array>
#include <vector>

#include "tensorlab/ops/fft/points.hpp"

namespace tensorlab::detail::cpu {
inline namespace TENSORLAB_ISA {

/// The largest prime factor that gets a butterfly, whose cost is quadratic. Above it, Bluestein's algorithm is faster.
inline constexpr int largest_radix = 61;

inline bool has_small_factors(std::int64_t size, int largest = largest_radix) {
  for (int factor = 2; factor <= largest; ++factor) {
    while (size % factor == 0) size /= factor;
  }
  return size == 1;
}

/// Decimation in frequency, in place but for the last stage, which puts the results in order.
template <class T>
class LaneFft {
 public:
  LaneFft() = default;

  /// `size` has no prime factor above `largest_radix`.
  [[gnu::cold, gnu::noinline]] explicit LaneFft(std::int64_t size) : size_(size), roots_(size), places_(size) {
    for (std::int64_t k = 0; k < size; ++k) roots_[k] = unit_root<T>(k, size);
    // The digits of a block's number, in the radices of the stages before the last, are reversed in its place.
    for (std::int64_t blocks = 1, radix = 0; (radix = radix_of(size / blocks)) < size / blocks; blocks *= radix) {
      for (std::int64_t i = blocks * radix - 1; i >= 0; --i) places_[i] = places_[i / radix] + i % radix * blocks;
    }
  }

  [[nodiscard]] std::int64_t size() const { return size_; }

  /// Writes the forward transform of the `size` points of `data` to `out`, and overwrites `data`.
  [[gnu::noinline]] void operator()(T* out, T* data) const {
    if (size_ == 1) store_point(out, load_point(data));
    for (std::int64_t length = size_; length > 1;) {
      const int radix = radix_of(length);
      // clang-format off
      switch (radix) {
        case 2: stage<2>(out, data, length); break;
        case 3: stage<3>(out, data, length); break;
        case 4: stage<4>(out, data, length); break;
        case 5: stage<5>(out, data, length); break;
        case 8: stage<8>(out, data, length); break;
        default: stage<largest_radix>(out, data, length, radix);
      }
      // clang-format on
      length /= radix;
    }
  }

 private:
  using P = Point<Vec<T>>;

  static int radix_of(std::int64_t length) {
    if (length % 8 == 0 && length % 32 != 16) return 8;
    int radix = length % 4 == 0 ? 4 : 2;
    while (length % radix != 0 && radix < length) ++radix;
    return radix;
  }

  struct Butterfly {
    const T* in;
    std::int64_t in_step;
    T* out;
    std::int64_t out_step;
    const Complex<T>* roots;
    std::int64_t twiddle;

    [[nodiscard]] TENSORLAB_INLINE P get(int j) const { return load_point(in + j * in_step); }
    TENSORLAB_INLINE void put(int k, const P& value) const {
      store_point(out + k * out_step, k == 0 || twiddle == 0 ? value : value * in_each_lane(roots[k * twiddle]));
    }
    /// The transform of four points, as the results `first`, `first + step` and so on.
    TENSORLAB_INLINE void put_four(int first, int step, const P& a, const P& b, const P& c, const P& d) const {
      const P turned = (b - d).quarter_turn();
      put(first, (a + c) + (b + d));
      put(first + step, (a - c) + turned);
      put(first + 2 * step, (a + c) - (b + d));
      put(first + 3 * step, (a - c) - turned);
    }
  };

  /// Splits each block of `length` points into `radix` blocks. The last instance serves every other odd radix.
  template <int Most>
  [[gnu::noinline]] void stage(T* out, T* data, std::int64_t length, int other_radix = 0) const {
    const int radix = Most == largest_radix ? other_radix : Most;
    const std::int64_t span = length / radix, blocks = size_ / length, step = span * point_size<T>;
    const Complex<T>* const roots = roots_.data();
    for (std::int64_t block = 0; block < blocks; ++block) {
      T* const from = data + block * length * point_size<T>;
      T* const to = span > 1 ? from : out + places_[block] * point_size<T>;
      const std::int64_t out_step = span > 1 ? step : blocks * point_size<T>;
      for (std::int64_t j = 0; j < span; ++j) {
        const Butterfly butterfly{from + j * point_size<T>, step, to + j * point_size<T>, out_step, roots, j * blocks};
        if constexpr (Most % 2 == 0) {
          even<Most>(butterfly);
        } else {
          odd<Most>(butterfly, radix, span * blocks);
        }
      }
    }
  }

  template <int Radix>
  TENSORLAB_INLINE static void even(const Butterfly& x) {
    const P a = x.get(0), b = x.get(1);
    if constexpr (Radix == 2) {
      x.put(0, a + b);
      x.put(1, a - b);
    } else if constexpr (Radix == 4) {
      x.put_four(0, 1, a, b, x.get(2), x.get(3));
    } else {
      const P c = x.get(2), d = x.get(3), e = x.get(4), f = x.get(5), g = x.get(6), h = x.get(7);
      const Vec<T> cosine(std::numbers::sqrt2_v<T> / 2);
      const auto eighth_turn = [&](const P& z)
                                   TENSORLAB_INLINE_LAMBDA { return (z + z.quarter_turn()).scaled(cosine, cosine); };
      x.put_four(0, 2, a + e, b + f, c + g, d + h);
      x.put_four(1, 2, a - e, eighth_turn(b - f), (c - g).quarter_turn(), eighth_turn(d - h).quarter_turn());
    }
  }

  /// Points j and radix - j meet conjugate roots, so their sum takes the cosine, and their difference the sine.
  template <int Most>
  TENSORLAB_INLINE static void odd(const Butterfly& x, int radix, std::int64_t root_step) {
    std::array<P, Most / 2> sums, differences;
    const P first = x.get(0);
    P total = first;
    for (int j = 0; j < radix / 2; ++j) {
      const P a = x.get(j + 1), b = x.get(radix - 1 - j);
      sums[j] = a + b;
      differences[j] = a - b;
      total = total + sums[j];
    }
    x.put(0, total);
    for (int k = 1; k <= radix / 2; ++k) {
      P cosines = first, sines{Vec<T>(0), Vec<T>(0)};
      for (int j = 0, turn = k; j < radix / 2; ++j, turn += turn + k < radix ? k : k - radix) {
        const P root = in_each_lane(x.roots[turn * root_step]);
        cosines = cosines + sums[j].scaled(root.re, root.re);
        sines = sines + differences[j].scaled(root.im, root.im);
      }
      x.put(k, cosines - sines.quarter_turn());
      x.put(radix - k, cosines + sines.quarter_turn());
    }
  }

  std::int64_t size_ = 0;
  std::vector<Complex<T>> roots_;
  std::vector<std::int64_t> places_;  ///< Where each block of the last stage puts its first result.
};

}  // namespace TENSORLAB_ISA
}  // namespace tensorlab::detail::cpu
