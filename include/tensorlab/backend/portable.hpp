// Ops that are written once, as functors for the loops that every back end of ours has. A tag with a member
// `static constexpr detail::Numbers numbers` is registered on both back ends for those dtypes, with two kernels:
//   run(f, View<Out> out, View<const In> in...)   out = f(in...), for operands of one shape
//   run(count, f)                                 f(i, fault) for each i below count
// On Cpu the first calls f with vectors where all operands have one floating dtype, unless the tag has `scalars_only`.
#pragma once

#include <complex>
#include <concepts>
#include <cstdint>
#include <tuple>

#include "tensorlab/base/fault.hpp"
#include "tensorlab/base/registry.hpp"
#include "tensorlab/base/view.hpp"

namespace tensorlab {
namespace detail {

/// "Floating" is float and double on Cpu, and half and bf16 besides on Cuda.
enum class Numbers : std::uint8_t {
  logical,  ///< bool
  integer,  ///< All eight.
  precise,  ///< float and double
  floating,
  wide,         ///< int32, int64 and floating
  signed_real,  ///< Signed integers and floating.
  real,         ///< Integers and floating.
  ordered,      ///< bool, integers and floating
  divisible,    ///< Floating and complex.
  numeric,      ///< Integers, floating and complex.
};

template <class... Floats>
using NumberSets =
    std::tuple<Types<bool>, IntegerTypes, Types<float, double>, Types<Floats...>,
               Types<std::int32_t, std::int64_t, Floats...>,
               Types<std::int8_t, std::int16_t, std::int32_t, std::int64_t, Floats...>, IntegerTypes::with<Floats...>,
               IntegerTypes::with<bool, Floats...>, Types<Floats..., std::complex<float>, std::complex<double>>,
               IntegerTypes::with<Floats..., std::complex<float>, std::complex<double>>>;

template <Numbers Kind, class Backend>
using DtypesFor =
    std::tuple_element_t<static_cast<std::size_t>(Kind),
                         std::conditional_t<std::is_same_v<Backend, backend::Cpu>, NumberSets<float, double>,
                                            NumberSets<half, bf16, float, double>>>;

template <class Op>
concept PortableOp = std::same_as<decltype(Op::numbers), const Numbers>;

template <class Backend>
concept BuiltInBackend = std::same_as<Backend, backend::Cpu> || std::same_as<Backend, backend::Cuda>;

template <class Op>
concept ScalarsOnly = Op::scalars_only;

template <class F>
struct WithFault {
  F f;
  Fault* fault;
  TENSORLAB_HOST_DEVICE void operator()(std::int64_t i) const { f(i, *fault); }
};

}  // namespace detail

template <detail::PortableOp Op, detail::BuiltInBackend Backend>
struct Kernel<Op, Backend> {
  using dtypes = detail::DtypesFor<Op::numbers, Backend>;

  template <class T, class Context, class F, class Out, class... In>
  static void run(Context& context, const F& f, const View<Out>& out, const In&... in) {
    map_elements(context, std::bool_constant<!detail::ScalarsOnly<Op>>{}, f, out, in...);
  }

  template <class T, class Context, class F>
  static void run(Context& context, std::int64_t count, const F& f) {
    for_each_index(context, count, detail::WithFault<F>{f, context.fault()});
  }
};

}  // namespace tensorlab
