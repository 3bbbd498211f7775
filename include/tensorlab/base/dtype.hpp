// The element types, and lists of them.
#pragma once

#include <array>
#include <complex>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "tensorlab/base/half.hpp"

namespace tensorlab {

/// A list of types, such as the dtypes that a kernel is registered for.
template <class... Ts>
struct Types {
  template <class T>
  static constexpr bool contains = (std::is_same_v<T, Ts> || ...);

  template <class... More>
  using with = Types<Ts..., More...>;

  /// Calls `f(std::type_identity<T>{})` for each type.
  template <class F>
  static constexpr void for_each([[maybe_unused]] F&& f) {
    (f(std::type_identity<Ts>{}), ...);
  }
};

/// Signed and unsigned, of 8 to 64 bits.
using IntegerTypes = Types<std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t, std::uint16_t,
                           std::uint32_t, std::uint64_t>;
/// The real dtypes that can have gradients.
using FloatingTypes = Types<half, bf16, float, double>;
/// Every dtype.
using AllTypes = IntegerTypes::with<bool, half, bf16, float, double, std::complex<float>, std::complex<double>>;

/// Whether a Tensor can hold T.
template <class T>
inline constexpr bool is_dtype = AllTypes::contains<T>;
/// Whether T is among IntegerTypes, which bool is not.
template <class T>
inline constexpr bool is_integer = IntegerTypes::contains<T>;
/// Whether T is among FloatingTypes.
template <class T>
inline constexpr bool is_floating = FloatingTypes::contains<T>;
/// Whether T is one of the two complex dtypes.
template <class T>
inline constexpr bool is_complex = Types<std::complex<float>, std::complex<double>>::contains<T>;

/// The dtype of the parameters, statistics and losses that go with activations of dtype T: float for half and bf16.
template <class T>
using Precise = std::conditional_t<Types<half, bf16>::contains<T>, float, T>;

namespace detail {

/// In the order of AllTypes, then the name of any other type.
inline constexpr std::array<std::string_view, 16> dtype_names{
    "int8", "int16", "int32", "int64", "uint8",  "uint16",         "uint32",          "uint64",
    "bool", "half",  "bf16",  "float", "double", "complex<float>", "complex<double>", ""};

template <class T, class... Ts>
constexpr std::size_t place_among(Types<Ts...> /*types*/) {
  std::size_t place = 0;
  (void)((std::is_same_v<T, Ts> || (++place, false)) || ...);
  return place;
}

}  // namespace detail

/// "float", "int64", "bf16" and so on.
template <class T>
constexpr std::string_view dtype_name() {
  constexpr std::string_view name = detail::dtype_names[detail::place_among<T>(AllTypes{})];
  return name;
}

}  // namespace tensorlab
