// What base/math.hpp does for vectors where xsimd's functions are missing, slow or inexact. The polynomials are minimax
// fits of the relative error.
#pragma once

#if !__has_include(<xsimd/xsimd.hpp>)
#error "tensorlab needs xsimd: apt install libxsimd-dev, or conda install xsimd"
#endif

#include <cstdint>
#include <limits>
#include <numbers>

// g++ 12.2 warns about its own AVX-512 intrinsics wherever they are inlined (GCC bug 105593).
#pragma GCC diagnostic push
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif
#include <xsimd/xsimd.hpp>
#pragma GCC diagnostic pop

#include "tensorlab/base/attributes.hpp"
#include "tensorlab/base/math.hpp"

#if defined(__aarch64__) && XSIMD_VERSION_MAJOR == 8
// xsimd 8 estimates these two for floats, as 32-bit Arm must, and so gets infinities wrong.
namespace xsimd::kernel {
template <>
inline batch<float, neon64> sqrt<neon64>(const batch<float, neon64>& x, requires_arch<neon>) noexcept {
  return vsqrtq_f32(x);
}
template <>
inline batch<float, neon64> div<neon64>(const batch<float, neon64>& a, const batch<float, neon64>& b,
                                        requires_arch<neon>) noexcept {
  return vdivq_f32(a, b);
}
}  // namespace xsimd::kernel
#endif

namespace tensorlab::detail::math {

// xsimd::bitwise_cast changed its template argument between releases.
template <class To, class From>
TENSORLAB_INLINE To reinterpret(const From& from) {
  return __builtin_bit_cast(typename To::register_type, from.data);
}

template <class T, class Architecture>
struct ExponentBits<xsimd::batch<T, Architecture>> {
  using V = xsimd::batch<T, Architecture>;
  using Scalar = ExponentBits<T>;
  using Integers = xsimd::batch<typename Scalar::Integer, Architecture>;
  // Adding this moves a small whole number into the low bits, which spares conversions that AVX2 lacks for double.
  static constexpr T integer_window = T(std::int64_t{1} << Scalar::shift);

  TENSORLAB_INLINE static V power_of_two(V n) {
    const V biased = larger(n + V(Scalar::bias), V(0)) + V(integer_window);
    return reinterpret<V>(reinterpret<Integers>(biased) << Scalar::shift);
  }
  TENSORLAB_INLINE static V exponent(V x) {
    const Integers field = (reinterpret<Integers>(x) >> Scalar::shift) | reinterpret<Integers>(V(integer_window));
    return reinterpret<V>(field) - V(integer_window + Scalar::bias);
  }
};

template <class Architecture>
struct VectorFunctions<xsimd::batch<float, Architecture>> {
  using V = xsimd::batch<float, Architecture>;

  TENSORLAB_INLINE static V fma(V a, V b, V c) {
#if defined(__AVX512F__)
    // xsimd 8 multiplies and adds here, and leaves it to the optimiser to fuse the two.
    if constexpr (V::size == 16) return _mm512_fmadd_ps(a, b, c);
#endif
    return xsimd::fma(a, b, c);
  }

#if defined(__AVX2__)
  // These instructions treat NaN as `larger` and `smaller` must. Releases of xsimd differ in that.
  TENSORLAB_INLINE static V larger(V a, V b) {
    if constexpr (V::size == 16) return _mm512_maskz_max_ps(0xffff, a, b);
    if constexpr (V::size == 8) return _mm256_max_ps(a, b);
  }
  TENSORLAB_INLINE static V smaller(V a, V b) {
    if constexpr (V::size == 16) return _mm512_maskz_min_ps(0xffff, a, b);
    if constexpr (V::size == 8) return _mm256_min_ps(a, b);
  }
#endif

  /// Within 1.5 ulps, subnormal results included.
  TENSORLAB_INLINE static V exp(V x) {
    const Octave n(x);
    return saturated(x, n.times(exp_near_zero(fma(n.value, V(-ln2_low), fma(n.value, V(-ln2_high), x)))));
  }

#if defined(__FMA__) || defined(__AVX512F__) || defined(__aarch64__)
  /// The square's rounding error is put back, since in the tail it would grow to 50 ulps.
  TENSORLAB_INLINE static V normal_pdf(V x) {
    const V a = tail_distance(x), square = a * a;
    const Octave n(square, -0.5F);
    const V rest = fma(n.value, V(2 * std::numbers::ln2_v<float>), square) + fma(a, a, -square);
    return n.times(
        polynomial(rest, 0.39894232F, -0.19947116F, 0.0498664F, -0.00831081F, 0.0010457997F, -0.00010531658F));
  }

  /// The tail beyond |x| is the density times Mills' ratio, so it keeps its relative precision however small it is.
  /// The fit also makes up for the rounding of ln 2 in the density.
  TENSORLAB_INLINE static V normal_cdf(V x) {
    const V a = tail_distance(x);
    const V ratio = polynomial(a, 107.097084F, 97.046745F, 41.602314F, 9.498942F, 1.0F) /
                    polynomial(a, 85.45111F, 145.61226F, 106.649445F, 42.596516F, 9.499089F, 1.0F);
    const V tail = normal_pdf(x) * ratio;
    return where(x > V(0), V(1) - tail, tail);
  }

  /// Has the special values of std::pow.
  TENSORLAB_INLINE static V pow(V x, V y) {
    const auto is_ordinary = x >= V(Limits::min()) && x <= V(Limits::max()) && fabs(y) <= V(Limits::max());
    return xsimd::all(is_ordinary) ? positive_power(x, V(0), y) : any_power(x, y);
  }
#endif

 private:
  using Limits = std::numeric_limits<float>;
  using Integers = xsimd::batch<std::int32_t, Architecture>;
  /// ln 2 in two parts. The first has so few bits that its product with an exponent is exact.
  static constexpr float ln2_high = 0x1.62e4p-1F;
  static constexpr auto ln2_low = static_cast<float>(std::numbers::ln2 - ln2_high);
  /// Beyond these, exp rounds to 0 and to infinity.
  static constexpr float lowest_exponent = -104, highest_exponent = 89;
  /// Adding this rounds a small number of either sign to a whole one, which then lies in the low bits.
  static constexpr float integer_window = 0x1.8p23F;

  /// The coefficients go from the constant upwards.
  template <class... Higher>
  TENSORLAB_INLINE static V polynomial([[maybe_unused]] V x, float constant, Higher... higher) {
    if constexpr (sizeof...(Higher) == 0) {
      return V(constant);
    } else {
      return fma(polynomial(x, higher...), x, V(constant));
    }
  }

  /// The whole n for which 2^n is nearest to exp(factor x).
  struct Octave {
    static constexpr float offset = integer_window + 2 * ExponentBits<float>::bias;
    V biased, value;

    TENSORLAB_INLINE explicit Octave(V x, float factor = 1)
        : biased(fma(x, V(factor * std::numbers::log2e_v<float>), V(offset))), value(biased - V(offset)) {}

    /// 2^n power, for |n| up to 250.
    [[nodiscard]] TENSORLAB_INLINE V times(V power) const {
#if defined(__AVX512F__)
      if constexpr (V::size == 16) return _mm512_maskz_scalef_ps(0xffff, power, value);
#endif
      // In two factors, since 2^n need not be a normal number.
      const auto whole = reinterpret<Integers>(biased);
      const Integers half = whole >> 1;
      return power * reinterpret<V>(half << 23) * reinterpret<V>((whole - half) << 23);
    }
  };

  /// For |x| up to ln(2) / 2.
  TENSORLAB_INLINE static V exp_near_zero(V x) {
    return polynomial(x, 1.0F, 1.0F, 0.49999994F, 0.16666521F, 0.04166827F, 0.008368679F, 0.0013820404F);
  }

  /// |x|, but no more than a point at which the normal density has rounded to 0.
  TENSORLAB_INLINE static V tail_distance(V x) { return math::smaller(V(15), fabs(x)); }

  TENSORLAB_INLINE static V saturated(V exponent, V power) {
    return where(exponent < V(lowest_exponent), V(0), where(exponent > V(highest_exponent), V(infinity<float>), power));
  }

  /// (x 2^shift)^y for a normal x > 0 and a finite y. As y magnifies the logarithm's error, that is kept in two floats.
  TENSORLAB_INLINE static V positive_power(V x, V shift, V y) {
    // x = 2^e (1 + f), with 1 + f between the roots of 1/2 and 2.
    const auto bits = reinterpret<Integers>(x);
    const Integers field = (bits - reinterpret<Integers>(V(std::numbers::sqrt2_v<float> / 2))) >> 23;
    const V e = xsimd::to_float(field) + shift;
    const V f = reinterpret<V>(bits - (field << 23)) - V(1);

    // log(1 + f) = 2 atanh(s) = 2 s + 2 s^3 / 3 + ..., and `missed` makes up for the rounding of s.
    const V s = f / (f + V(2)), square = s * s, twice = s + s;
    const V missed = fma(-s, f, f - twice) * (V(1) - s + square);
    const V series = polynomial(square, 0.6666666F, 0.40000972F, 0.28498784F, 0.24279211F);
    const V octaves = e * V(ln2_high), large = octaves + twice;
    const V small = fma(s * square, series, fma(e, V(ln2_low), octaves - large + twice) + missed);
    const V log_high = large + small, log_low = large - log_high + small;

    const V exponent = y * log_high;
    const Octave n(exponent);
    const V rest = fma(y, log_high, n.value * V(-ln2_high)) + fma(y, log_low, n.value * V(-ln2_low));
    return saturated(exponent, n.times(exp_near_zero(rest)));
  }

  /// An ordinary lane gets the same bits as from `positive_power`, whatever its neighbours hold.
  [[gnu::noinline]] static V any_power(V x, V y) {
    const V size = fabs(x), huge(infinity<float>);
    const auto is_subnormal = size < V(Limits::min());
    V power = positive_power(where(is_subnormal, size * V(0x1p24F), size), where(is_subnormal, V(-24), V(0)),
                             math::smaller(V(Limits::max()), math::larger(V(-Limits::max()), y)));
    power = where(size == V(0), where(y < V(0), huge, V(0)), power);
    power = where(size == huge, where(y < V(0), V(0), huge), power);
    const V half = y * V(0.5F);
    const V signed_power = where(floor(half) == half, power, power | (x & V(-0.0F)));
    power = where(floor(y) == y, signed_power, where(x < V(0) && size < huge, V(Limits::quiet_NaN()), power));
    return where(x == V(1) || y == V(0), V(1), where(is_nan(x) || is_nan(y), x + y, power));
  }
};

}  // namespace tensorlab::detail::math
