// Conversion of one element between any two dtypes, with the same result on every device.
#pragma once

#include <limits>

#include "tensorlab/base/dtype.hpp"
#include "tensorlab/base/math.hpp"

namespace tensorlab::detail {

/// Stands in for std::complex in kernels, since device code cannot use that.
template <class R>
struct [[gnu::may_alias]] Complex {
  using Part = R;
  R re, im;

  friend TENSORLAB_HOST_DEVICE Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
  friend TENSORLAB_HOST_DEVICE Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
  friend TENSORLAB_HOST_DEVICE Complex operator-(Complex a) { return {-a.re, -a.im}; }
  friend TENSORLAB_HOST_DEVICE Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
  friend TENSORLAB_HOST_DEVICE Complex operator/(Complex a, Complex b) {
    // Scaling first keeps the squared magnitude in range.
    const R scale = (b.re < 0 ? -b.re : b.re) + (b.im < 0 ? -b.im : b.im);
    const Complex conjugate{b.re / scale, -b.im / scale};
    const Complex top = a * conjugate;
    const R bottom = (b * conjugate).re;
    return {top.re / bottom, top.im / bottom};
  }
};

template <class T>
struct PlainOf {
  using type = T;
};
template <class R>
struct PlainOf<std::complex<R>> {
  using type = Complex<R>;
};

/// T as kernels hold it in memory.
template <class T>
using Plain = typename PlainOf<T>::type;

template <class T>
Plain<T>* plain(T* data) {
  return reinterpret_cast<Plain<T>*>(data);
}
template <class T>
const Plain<T>* plain(const T* data) {
  return reinterpret_cast<const Plain<T>*>(data);
}

/// The type that kernels do T's arithmetic in.
template <class T>
using Compute = Plain<Precise<T>>;

/// Rounds to odd, so that rounding again to a 16-bit type equals rounding to it once.
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE float to_float_for_narrowing(double value) {
  const auto nearest = static_cast<float>(value);
  const double back = nearest;
  const bool overshoots = value < 0 ? back < value : back > value;
  const std::uint32_t truncated = bits_as<std::uint32_t>(nearest) - (overshoots ? 1U : 0U);
  return bits_as<float>(truncated | (back != value ? 1U : 0U));
}

/// C++'s conversions, made total: floats saturate to an integer's range with NaN as 0, and a complex number gives
/// its real part.
template <class To, class From>
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE To convert(From value) {
  constexpr bool from_complex = requires { typename From::Part; };
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (requires { typename To::Part; }) {
    using Part = typename To::Part;
    if constexpr (from_complex) {
      return To{static_cast<Part>(value.re), static_cast<Part>(value.im)};
    } else {
      return To{convert<Part>(value), Part{0}};
    }
  } else if constexpr (from_complex && std::is_same_v<To, bool>) {
    return value.re != 0 || value.im != 0;
  } else if constexpr (from_complex) {
    return convert<To>(value.re);
  } else if constexpr (!std::is_arithmetic_v<From>) {
    return convert<To>(static_cast<std::conditional_t<sizeof(From) <= 2, float, double>>(value));
  } else if constexpr (!std::is_arithmetic_v<To>) {
    if constexpr (std::is_same_v<From, float> || sizeof(From) <= 2) {
      return To(static_cast<float>(value));
    } else {
      return To(to_float_for_narrowing(static_cast<double>(value)));
    }
  } else if constexpr (std::is_same_v<To, bool>) {
    return value != 0;
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    constexpr To lowest = std::numeric_limits<To>::lowest();
    constexpr To highest = std::numeric_limits<To>::max();
    if (value >= static_cast<From>(highest)) return highest;
    if (value > static_cast<From>(lowest)) return static_cast<To>(value);
    return math::is_nan(value) ? To{0} : lowest;
  } else {
    return static_cast<To>(value);
  }
}

/// `convert` between dtypes as users hold them.
template <class To, class From>
To convert_on_host(const From& value) {
  return bits_as<To>(convert<Plain<To>>(bits_as<Plain<From>>(value)));
}

}  // namespace tensorlab::detail
