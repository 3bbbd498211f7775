// Complex numbers in the lanes of vectors, and how they get there from rows in memory.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <numbers>

#include "tensorlab/backend/cpu/simd.hpp"
#include "tensorlab/base/convert.hpp"

namespace tensorlab::detail::cpu {
inline namespace TENSORLAB_ISA {

/// exp(-2 pi i k / n), for k from 0. Whole quarter turns are exact.
template <class T>
[[gnu::noinline]] Complex<T> unit_root(std::int64_t k, std::int64_t n) {
  const std::int64_t quarters = (4 * k + n / 2) / n;
  const double rest = -std::numbers::pi / 2 * static_cast<double>(4 * k - quarters * n) / static_cast<double>(n);
  Complex<T> root{static_cast<T>(std::cos(rest)), static_cast<T>(std::sin(rest))};
  for (int turn = 0; turn < quarters % 4; ++turn) root = {root.im, -root.re};
  return root;
}

/// A complex number in each lane of V, which may also be a scalar.
template <class V>
struct Point {
  V re, im;

  TENSORLAB_INLINE Point operator+(const Point& b) const { return {re + b.re, im + b.im}; }
  TENSORLAB_INLINE Point operator-(const Point& b) const { return {re - b.re, im - b.im}; }
  TENSORLAB_INLINE Point operator*(const Point& b) const { return {re * b.re - im * b.im, re * b.im + im * b.re}; }
  [[nodiscard]] TENSORLAB_INLINE Point scaled(V of_re, V of_im) const { return {re * of_re, im * of_im}; }
  [[nodiscard]] TENSORLAB_INLINE Point conjugate() const { return {re, -im}; }
  /// Times -i.
  [[nodiscard]] TENSORLAB_INLINE Point quarter_turn() const { return {im, -re}; }
};

/// The elements that a point takes in a buffer: a vector of real parts, and then one of imaginary parts.
template <class T>
inline constexpr std::int64_t point_size = 2 * lanes<T>;

template <class T>
TENSORLAB_INLINE Point<Vec<T>> in_each_lane(Complex<T> z) {
  return {Vec<T>(z.re), Vec<T>(z.im)};
}

template <class T>
TENSORLAB_INLINE Point<Vec<T>> load_point(const T* data) {
  return {load(data), load(data + lanes<T>)};
}

template <class T>
TENSORLAB_INLINE void store_point(T* data, const Point<Vec<T>>& point) {
  store(data, point.re);
  store(data + lanes<T>, point.im);
}

template <class T>
using ComplexVec = xsimd::batch<std::complex<T>, typename Vec<T>::arch_type>;

/// Adjacent complex numbers, one for each lane. The lanes from `count` on get zeros.
template <class T>
TENSORLAB_INLINE Point<Vec<T>> load_complex(const Complex<T>* data, std::int64_t count = lanes<T>) {
  std::array<Complex<T>, lanes<T>> padded;
  if (count < lanes<T>) {
    padded = {};
    std::copy_n(data, count, padded.data());
    data = padded.data();
  }
  const auto z = ComplexVec<T>::load_unaligned(reinterpret_cast<const std::complex<T>*>(data));
  return {z.real(), z.imag()};
}

template <class T>
TENSORLAB_INLINE void store_complex(Complex<T>* data, const Point<Vec<T>>& point, std::int64_t count = lanes<T>) {
  std::array<Complex<T>, lanes<T>> whole;
  Complex<T>* const to = count < lanes<T> ? whole.data() : data;
  ComplexVec<T>(point.re, point.im).store_unaligned(reinterpret_cast<std::complex<T>*>(to));
  if (count < lanes<T>) std::copy_n(whole.data(), count, data);
}

/// The lanes in reverse order.
template <class T>
TENSORLAB_INLINE Vec<T> reversed(Vec<T> x) {
#if defined(__AVX512F__)
  if constexpr (std::is_same_v<T, float>) {
    return _mm512_permutex2var_ps(x, _mm512_set_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15), x);
  } else {
    return _mm512_permutex2var_pd(x, _mm512_set_epi64(0, 1, 2, 3, 4, 5, 6, 7), x);
  }
#elif defined(__AVX2__)
  if constexpr (std::is_same_v<T, float>) {
    return _mm256_permutevar8x32_ps(x, _mm256_set_epi32(0, 1, 2, 3, 4, 5, 6, 7));
  } else {
    return _mm256_permute4x64_pd(x, 0b00011011);
  }
#else
  std::array<T, lanes<T>> values;
  store(values.data(), x);
  std::reverse(values.begin(), values.end());
  return load(values.data());
#endif
}

/// Transposes a square of `lanes` vectors. Each round interleaves its first half with its second.
template <class T>
TENSORLAB_INLINE void transpose_vectors(T* out, std::int64_t out_stride, const T* in, std::int64_t in_stride) {
  constexpr int size = lanes<T>;
  std::array<Vec<T>, size> rows;
  unroll<size>([&](int i) TENSORLAB_INLINE_LAMBDA { rows[i] = load(in + i * in_stride); });
  for (int done = 1; done < size; done *= 2) {
    const std::array<Vec<T>, size> before = rows;
    unroll<size / 2>([&](int i) TENSORLAB_INLINE_LAMBDA {
      std::array<T, 2 * size> pairs;
      ComplexVec<T>(before[i], before[i + size / 2]).store_unaligned(reinterpret_cast<std::complex<T>*>(pairs.data()));
      rows[2 * i] = load(pairs.data());
      rows[2 * i + 1] = load(pairs.data() + size);
    });
  }
  unroll<size>([&](int i) TENSORLAB_INLINE_LAMBDA { store(out + i * out_stride, rows[i]); });
}

/// out[column * out_stride + row] = in[row * in_stride + column]
template <class T>
[[gnu::noinline]] void transpose_block(T* out, std::int64_t out_stride, const T* in, std::int64_t in_stride,
                                       std::int64_t rows, std::int64_t columns) {
  constexpr std::int64_t size = lanes<T>;
  if (rows < size || columns < size) {
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::int64_t column = 0; column < columns; ++column)
        out[column * out_stride + row] = in[row * in_stride + column];
    }
    return;
  }
  // The last squares overlap those before them.
  for (std::int64_t top = 0; top < rows; top += size) {
    for (std::int64_t left = 0; left < columns; left += size) {
      const std::int64_t row = std::min(top, rows - size), column = std::min(left, columns - size);
      transpose_vectors(out + column * out_stride + row, out_stride, in + row * in_stride + column, in_stride);
    }
  }
}

}  // namespace TENSORLAB_ISA
}  // namespace tensorlab::detail::cpu
