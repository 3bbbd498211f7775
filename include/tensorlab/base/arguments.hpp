// The types of numeric arguments. C++ converts between bool, integers and floating point without a word; these do not.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "tensorlab/base/convert.hpp"
#include "tensorlab/base/error.hpp"

namespace tensorlab {
namespace detail {

template <class N>
concept Atomic = requires { N::is_always_lock_free; };

/// It is passed by value, or a lambda would have to capture a constexpr local in order to use it as an argument.
template <class N>
concept Number = std::is_convertible_v<const N&, double> && !Atomic<N>;

/// Whether N is a whole number, or stands for one as an enumerator or std::integral_constant does.
template <class N>
inline constexpr bool is_whole = !std::is_same_v<N, bool> && requires(const N& n) { n % 1; };

}  // namespace detail

/// A size, count or index. It takes any integer type; a bool or a floating-point number is a build error.
class Integer {
 public:
  template <detail::Number N>
  constexpr Integer(N value) : value_(static_cast<std::int64_t>(value)) {
    static_assert(detail::is_whole<N>,
                  "tensorlab: a size, count or index must be an integer, not a bool or a floating-point number");
  }
  template <detail::Atomic N>
  Integer(const N& value) : Integer(value.load()) {}

  constexpr operator std::int64_t() const { return value_; }
  /// Internal.
  [[nodiscard]] std::string string() const { return detail::message(value_); }

 private:
  std::int64_t value_;
};

/// A std::optional that takes its value as Integer does.
struct OptionalInteger : std::optional<std::int64_t> {
  OptionalInteger() = default;
  constexpr OptionalInteger(std::nullopt_t /*nothing*/) {}
  template <detail::Number N>
  constexpr OptionalInteger(N value) : optional(std::in_place, Integer(value)) {}
  template <class N>
  constexpr OptionalInteger(const std::optional<N>& value)
      : OptionalInteger(value ? OptionalInteger(*value) : OptionalInteger()) {}
};

/// An axis, which counts from the end if it is below 0. It takes any integer type; a bool or a floating-point number
/// is a build error.
class Axis {
 public:
  template <detail::Number N>
  constexpr Axis(N value) : value_(static_cast<int>(value)) {
    static_assert(detail::is_whole<N>,
                  "tensorlab: an axis must be an integer, not a bool or a floating-point number; "
                  "to bound values, use clamp_min or clamp_max");
    // A huge number must stay out of range, not wrap into it.
    if constexpr (sizeof(N) > sizeof(int)) {
      if (static_cast<std::int64_t>(value) != value_) value_ = std::numeric_limits<int>::max();
    }
  }

  constexpr operator int() const { return value_; }
  /// Internal.
  [[nodiscard]] std::string string() const { return detail::message(value_); }

 private:
  int value_;
};

/// A real argument, such as a probability or a slope. It takes any integer or floating-point type; a bool is a build
/// error.
class Real {
 public:
  template <detail::Number N>
  constexpr Real(N value) : value_(static_cast<double>(value)) {
    constexpr bool is_number = !std::is_same_v<N, bool>;
    static_assert(is_number, "tensorlab: this argument must be a number, not a bool");
  }
  template <detail::Atomic N>
  Real(const N& value) : Real(value.load()) {}

  constexpr operator double() const { return value_; }
  /// Internal.
  [[nodiscard]] std::string string() const { return detail::message(value_); }

 private:
  double value_;
};

namespace detail {

/// Whether T holds `value`: exactly if T is an integer or bool, and without overflow if it is floating.
template <class T, class S>
bool holds(const S& value) {
  if constexpr (std::is_same_v<T, S> || std::is_same_v<S, bool> || is_complex<T>) {
    return true;
  } else if constexpr (is_floating<T>) {
    const auto wide = static_cast<double>(value);
    return !std::isfinite(wide) || std::isfinite(convert<double>(convert<T>(wide)));
  } else if constexpr (is_whole<S>) {
    return std::cmp_greater_equal(+value, +std::numeric_limits<T>::min()) &&
           std::cmp_less_equal(+value, +std::numeric_limits<T>::max());
  } else {
    const auto wide = static_cast<double>(value);
    return wide == std::trunc(wide) && wide >= static_cast<double>(std::numeric_limits<T>::min()) &&
           wide < std::ldexp(1.0, std::numeric_limits<T>::digits);
  }
}

template <class T, class S>
void check_holds(const char* op, const S& value) {
  if constexpr (!is_complex<T>) {
    if (!holds<T>(value)) fail(op, ": ", +value, " does not fit ", dtype_name<T>());
  }
}

}  // namespace detail

/// A value for an element of dtype T. It takes any number, and the op throws if T cannot hold it: a fraction or a
/// number out of range for an integer dtype, or a finite number that would overflow a floating one.
template <class T>
class Element {
 public:
  Element(T value) : value_(value) {}

  /// The parts of a complex number.
  Element(Real real, Real imaginary)
    requires is_complex<T>
      : value_(static_cast<T>(std::complex<double>(real, imaginary))) {}

  template <detail::Number N>
    requires(!is_complex<T>)
  Element(N value) : value_(rounded(value)), given_(static_cast<double>(value)), fits_(detail::holds<T>(value)) {}

  template <class N>
    requires(is_complex<T> && (detail::Number<N> || is_complex<N>))
  Element(N value) : value_(static_cast<T>(std::complex<double>(value))) {}

  /// Internal.
  [[nodiscard]] T checked(const char* op) const {
    if (!fits_) detail::fail(op, ": ", given_, " does not fit ", dtype_name<T>());
    return value_;
  }

 private:
  template <class N>
  static T rounded(const N& value) {
    if constexpr (detail::is_whole<N>) {
      return detail::convert<T>(+value);
    } else {
      return detail::convert<T>(static_cast<double>(value));
    }
  }

  T value_;
  double given_ = 0;
  bool fits_ = true;
};

}  // namespace tensorlab
