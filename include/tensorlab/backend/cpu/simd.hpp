// Vectors of the widest kind that this file is compiled for, on top of xsimd.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "tensorlab/backend/cpu/loops.hpp"
#include "tensorlab/backend/cpu/vector_math.hpp"
#include "tensorlab/base/convert.hpp"

namespace tensorlab::detail::cpu {
inline namespace TENSORLAB_ISA {

// xsimd 8's AVX-512BW code does not compile at -O0, and has nothing for floats.
#if defined(__AVX512BW__) && defined(__AVX512DQ__) && defined(__AVX512CD__)
template <class T>
using Vec = xsimd::batch<T, xsimd::avx512dq>;
#else
template <class T>
using Vec = xsimd::batch<T>;
#endif

template <class T>
inline constexpr std::int64_t lanes = Vec<T>::size;

#if defined(__AVX512F__) || defined(__aarch64__)
inline constexpr int vector_registers = 32;
#else
inline constexpr int vector_registers = 16;
#endif

/// Say how much of a vector a load or a store covers.
struct Whole {};
struct Partial {
  int count;
};

template <class T>
TENSORLAB_INLINE Vec<T> load(const T* data, Whole /*extent*/ = {}, std::type_identity_t<T> /*rest*/ = 0) {
  return Vec<T>::load_unaligned(data);
}

template <class T>
TENSORLAB_INLINE void store(T* data, Vec<T> value, Whole /*extent*/ = {}) {
  value.store_unaligned(data);
}

#if defined(__AVX2__) && !defined(__AVX512F__)
template <class T>
TENSORLAB_INLINE __m256i lane_mask(Partial extent) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32(extent.count * int{sizeof(T) / 4}),
                            _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}
#endif

/// The lanes past `extent` get `rest`, and their memory is not read.
template <class T>
TENSORLAB_INLINE Vec<T> load(const T* data, Partial extent, std::type_identity_t<T> rest = 0) {
#if defined(__AVX512F__)
  const unsigned mask = (1U << extent.count) - 1;
  if constexpr (std::is_same_v<T, float>) {
    return _mm512_mask_loadu_ps(Vec<T>(rest), mask, data);
  } else {
    return _mm512_mask_loadu_pd(Vec<T>(rest), mask, data);
  }
#elif defined(__AVX2__)
  const __m256i mask = lane_mask<T>(extent);
  if constexpr (std::is_same_v<T, float>) {
    return _mm256_blendv_ps(Vec<T>(rest), _mm256_maskload_ps(data, mask), _mm256_castsi256_ps(mask));
  } else {
    return _mm256_blendv_pd(Vec<T>(rest), _mm256_maskload_pd(data, mask), _mm256_castsi256_pd(mask));
  }
#else
  std::array<T, lanes<T>> values;
  for (int lane = 0; lane < lanes<T>; ++lane) values[lane] = lane < extent.count ? data[lane] : rest;
  return load(values.data());
#endif
}

template <class T>
TENSORLAB_INLINE void store(T* data, Vec<T> value, Partial extent) {
#if defined(__AVX512F__)
  const unsigned mask = (1U << extent.count) - 1;
  if constexpr (std::is_same_v<T, float>) {
    _mm512_mask_storeu_ps(data, mask, value);
  } else {
    _mm512_mask_storeu_pd(data, mask, value);
  }
#elif defined(__AVX2__)
  if constexpr (std::is_same_v<T, float>) {
    _mm256_maskstore_ps(data, lane_mask<T>(extent), value);
  } else {
    _mm256_maskstore_pd(data, lane_mask<T>(extent), value);
  }
#else
  std::array<T, lanes<T>> values;
  store(values.data(), value);
  std::copy_n(values.begin(), extent.count, data);
#endif
}

/// Keeps g++ from loading a vector again for each multiply-add that uses it.
template <class T>
TENSORLAB_INLINE Vec<T> in_register(Vec<T> value) {
#if defined(__AVX2__)
  asm("" : "+v"(value.data));
#endif
  return value;
}

/// Keeps g++ from reordering the steps of an unrolled loop, for which it would run out of registers.
template <class V>
TENSORLAB_INLINE void keep_in_order([[maybe_unused]] V& sum) {
#if defined(__AVX2__)
  asm volatile("" : "+v"(sum.data));
#endif
}

/// sum += a * b for an unrolled loop. Left to itself, g++ moves the sums from register to register, and spills some.
TENSORLAB_INLINE void add_product(Vec<float>& sum, Vec<float> a, Vec<float> b) {
#if defined(__AVX2__) && defined(__FMA__)
  asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum.data) : "v"(a.data), "v"(b.data));
#else
  sum = xsimd::fma(a, b, sum);
#endif
}

/// Whether a vector of floats can be loaded from half in one instruction.
#if defined(__AVX512F__) || defined(__F16C__) || defined(__aarch64__)
inline constexpr bool converts_half = true;
#else
inline constexpr bool converts_half = false;
#endif

TENSORLAB_INLINE Vec<float> load(const half* data, Whole /*extent*/ = {}) {
#if defined(__AVX512F__)
  return _mm512_maskz_cvtph_ps(0xffff, _mm256_loadu_si256(reinterpret_cast<const __m256i*>(data)));
#elif defined(__F16C__)
  return _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(data)));
#elif defined(__aarch64__)
  return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(reinterpret_cast<const std::uint16_t*>(data))));
#else
  std::array<float, lanes<float>> values;
  for (int lane = 0; lane < lanes<float>; ++lane) values[lane] = convert<float>(data[lane]);
  return load(values.data());
#endif
}

TENSORLAB_INLINE Vec<float> load(const half* data, Partial extent) {
  std::array<half, lanes<float>> values{};
  std::copy_n(data, extent.count, values.begin());
  return load(values.data());
}

/// It rounds to the nearest.
TENSORLAB_INLINE void store(half* data, Vec<float> value) {
#if defined(__AVX512F__)
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(data), _mm512_maskz_cvtps_ph(0xffff, value, 0));
#elif defined(__F16C__)
  _mm_storeu_si128(reinterpret_cast<__m128i*>(data), _mm256_cvtps_ph(value, 0));
#elif defined(__aarch64__)
  vst1_u16(reinterpret_cast<std::uint16_t*>(data), vreinterpret_u16_f16(vcvt_f16_f32(value)));
#else
  for (int lane = 0; lane < lanes<float>; ++lane) data[lane] = convert<half>(value.get(lane));
#endif
}

/// Calls `f(index, extent)` for each vector of `count` elements; the last may be Partial.
template <class T, class F>
TENSORLAB_INLINE void for_each_vector(std::int64_t count, const F& f) {
  std::int64_t i = 0;
  for (; i + lanes<T> <= count; i += lanes<T>) f(i, Whole{});
  if (i < count) f(i, Partial{static_cast<int>(count - i)});
}

/// Combines the lanes pairwise with `f`.
template <class T, class F>
TENSORLAB_INLINE T fold_lanes(Vec<T> vector, const F& f) {
  std::array<T, lanes<T>> values;
  store(values.data(), vector);
  return fold_halves(values, f);
}

template <class T>
TENSORLAB_INLINE T sum_lanes(Vec<T> vector) {
  return fold_lanes<T>(vector, [](T a, T b) { return a + b; });
}

/// out[i * out_stride + j] = in[j * in_stride + i], for i and j below 4.
template <class T>
TENSORLAB_INLINE void transpose_square(T* out, std::int64_t out_stride, const T* in, std::int64_t in_stride) {
#if defined(__SSE2__)
  if constexpr (sizeof(T) == sizeof(float)) {
    const auto* const from = reinterpret_cast<const float*>(in);
    auto* const to = reinterpret_cast<float*>(out);
    const __m128 a = _mm_loadu_ps(from), b = _mm_loadu_ps(from + in_stride);
    const __m128 c = _mm_loadu_ps(from + 2 * in_stride), d = _mm_loadu_ps(from + 3 * in_stride);
    const __m128 ab_low = _mm_unpacklo_ps(a, b), ab_high = _mm_unpackhi_ps(a, b);
    const __m128 cd_low = _mm_unpacklo_ps(c, d), cd_high = _mm_unpackhi_ps(c, d);
    _mm_storeu_ps(to, _mm_movelh_ps(ab_low, cd_low));
    _mm_storeu_ps(to + out_stride, _mm_movehl_ps(cd_low, ab_low));
    _mm_storeu_ps(to + 2 * out_stride, _mm_movelh_ps(ab_high, cd_high));
    _mm_storeu_ps(to + 3 * out_stride, _mm_movehl_ps(cd_high, ab_high));
  } else
#endif
  {
    for (int i = 0; i < 16; ++i) out[i / 4 * out_stride + i % 4] = in[i % 4 * in_stride + i / 4];
  }
}

#if defined(__AVX__)
template <class T>
inline constexpr int strip_width = sizeof(T) == sizeof(float) ? 8 : 4;
#else
template <class T>
inline constexpr int strip_width = 4;
#endif

/// The same for i below 4 and j below `strip_width`. The loads pair up rows, which leaves few shuffles.
template <class T>
TENSORLAB_INLINE void transpose_strip(T* out, std::int64_t out_stride, const T* in, std::int64_t in_stride) {
#if defined(__AVX__)
  if constexpr (std::is_same_v<T, float>) {
    const auto pair = [=](int j) TENSORLAB_INLINE_LAMBDA {
      return _mm256_loadu2_m128(in + (j + 4) * in_stride, in + j * in_stride);
    };
    const __m256 a = pair(0), b = pair(1), c = pair(2), d = pair(3);
    const __m256 ab_low = _mm256_unpacklo_ps(a, b), ab_high = _mm256_unpackhi_ps(a, b);
    const __m256 cd_low = _mm256_unpacklo_ps(c, d), cd_high = _mm256_unpackhi_ps(c, d);
    _mm256_storeu_ps(out, _mm256_shuffle_ps(ab_low, cd_low, 0x44));
    _mm256_storeu_ps(out + out_stride, _mm256_shuffle_ps(ab_low, cd_low, 0xee));
    _mm256_storeu_ps(out + 2 * out_stride, _mm256_shuffle_ps(ab_high, cd_high, 0x44));
    _mm256_storeu_ps(out + 3 * out_stride, _mm256_shuffle_ps(ab_high, cd_high, 0xee));
  } else
#endif
  {
    transpose_square(out, out_stride, in, in_stride);
  }
}

/// Treats subnormal numbers as zero on this thread while it lives. Gradients drift into that range, where some
/// processors are a hundred times slower.
class FlushSubnormals {
 public:
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;
#if defined(__SSE2__)
  FlushSubnormals() : saved_(_mm_getcsr()) { _mm_setcsr(saved_ | 0x8040U); }
  ~FlushSubnormals() { _mm_setcsr(saved_); }

 private:
  unsigned saved_;
#elif defined(__aarch64__)
  FlushSubnormals() {
    asm volatile("mrs %0, fpcr" : "=r"(saved_));
    set(saved_ | (std::uint64_t{1} << 24));
  }
  ~FlushSubnormals() { set(saved_); }

 private:
  static void set(std::uint64_t control) { asm volatile("msr fpcr, %0" : : "r"(control) : "memory"); }

  std::uint64_t saved_ = 0;
#else
  FlushSubnormals() {}
#endif
};

}  // namespace TENSORLAB_ISA
}  // namespace tensorlab::detail::cpu
