// What the library's own ops declare about their kernels, so that a file can call them without seeing them.
#pragma once

#include <complex>
#include <concepts>
#include <cstdint>
#include <type_traits>

#include "tensorlab/base/device.hpp"
#include "tensorlab/base/dtype.hpp"

namespace tensorlab::detail {

/// Sets of dtypes. "Floating" is float and double on Cpu, and half and bf16 besides on Cuda.
enum class Numbers : std::uint8_t {
  logical,  ///< bool
  key,      ///< uint64
  integer,  ///< All eight.
  single,   ///< float
  precise,  ///< float and double
  floating,
  differentiable,  ///< FloatingTypes, on Cpu too.
  atomic,          ///< int32, int64, float and double
  wide,            ///< int32, int64 and floating
  signed_real,     ///< Signed integers and floating.
  real,            ///< Integers and floating.
  ordered,         ///< bool, integers and floating
  divisible,       ///< Floating and complex.
  numeric,         ///< Integers, floating and complex.
  summable,        ///< bool, integers, floating and complex
  all,             ///< AllTypes, on Cpu too.
};

template <Numbers Kind, class... Floats>
constexpr auto set_of_dtypes() {
  using enum Numbers;
  using std::int32_t, std::int64_t;
  using ComplexFloat = std::complex<float>;
  using ComplexDouble = std::complex<double>;
  if constexpr (Kind == logical) return Types<bool>{};
  if constexpr (Kind == key) return Types<std::uint64_t>{};
  if constexpr (Kind == integer) return IntegerTypes{};
  if constexpr (Kind == single) return Types<float>{};
  if constexpr (Kind == precise) return Types<float, double>{};
  if constexpr (Kind == floating) return Types<Floats...>{};
  if constexpr (Kind == differentiable) return FloatingTypes{};
  if constexpr (Kind == atomic) return Types<int32_t, int64_t, float, double>{};
  if constexpr (Kind == wide) return Types<int32_t, int64_t, Floats...>{};
  if constexpr (Kind == signed_real) return Types<std::int8_t, std::int16_t, int32_t, int64_t, Floats...>{};
  if constexpr (Kind == real) return IntegerTypes::with<Floats...>{};
  if constexpr (Kind == ordered) return IntegerTypes::with<bool, Floats...>{};
  if constexpr (Kind == divisible) return Types<Floats..., ComplexFloat, ComplexDouble>{};
  if constexpr (Kind == numeric) return IntegerTypes::with<Floats..., ComplexFloat, ComplexDouble>{};
  if constexpr (Kind == summable) return IntegerTypes::with<bool, Floats..., ComplexFloat, ComplexDouble>{};
  if constexpr (Kind == all) return AllTypes{};
}

template <Numbers Kind, class Backend>
using DtypesFor =
    std::conditional_t<std::is_same_v<Backend, backend::Cpu>, decltype(set_of_dtypes<Kind, float, double>()),
                       decltype(set_of_dtypes<Kind, half, bf16, float, double>())>;

/// A tag with a member `static constexpr Numbers numbers` is registered on Cpu and Cuda for those dtypes.
template <class Op>
concept BuiltInOp = std::same_as<decltype(Op::numbers), const Numbers>;

template <class Backend>
concept BuiltInBackend = std::same_as<Backend, backend::Cpu> || std::same_as<Backend, backend::Cuda>;

/// An op that runs a user's functor. No list of calls can be complete for it.
template <class Op>
concept TakesFunctors = Op::takes_functors;

/// Each entry is the arguments of one kernel after its context, as `void(Arguments...)`, or another list.
template <class... Entries>
struct Calls {
  using type = Calls;
};

template <bool Condition, class... Entries>
using CallsIf = std::conditional_t<Condition, Calls<Entries...>, Calls<>>;

/// Every way in which the library launches `Op` for dtype T. These are the kernels that the prebuilt library holds.
template <class Op, class T>
struct KernelCalls : Calls<> {};

template <class Entry, class Call>
inline constexpr bool has_call = std::is_same_v<Entry, Call>;
template <class... Entries, class Call>
inline constexpr bool has_call<Calls<Entries...>, Call> = (has_call<Entries, Call> || ...);

}  // namespace tensorlab::detail
