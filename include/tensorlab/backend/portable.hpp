// Ops that are written once, as functors for the loops that every back end of ours has. A built-in op that has no
// kernels of its own has these two:
//   run(f, View<Out> out, View<const In> in...)   out = f(in...), for operands of one shape
//   run(count, f)                                 f(i, fault) for each i below count
// On Cpu the first calls f with vectors where all operands have one floating dtype, unless the tag has `scalars_only`.
#pragma once

#include <cstdint>

#include "tensorlab/base/fault.hpp"
#include "tensorlab/base/registry.hpp"
#include "tensorlab/base/view.hpp"

namespace tensorlab {
namespace detail {

/// The two kinds of call below, for KernelCalls.
template <class F, class Out, class... In>
using MapCall = void(F, View<Out>, View<const In>...);
template <class F>
using IndexCall = void(std::int64_t, F);

template <class Op>
concept ScalarsOnly = Op::scalars_only;

template <class F>
struct WithFault {
  F f;
  Fault* fault;
  TENSORLAB_HOST_DEVICE void operator()(std::int64_t i) const { f(i, *fault); }
};

}  // namespace detail

template <detail::BuiltInOp Op, detail::BuiltInBackend Backend>
struct Kernel<Op, Backend> {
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
