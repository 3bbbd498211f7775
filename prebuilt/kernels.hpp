// Instantiates the kernels that ops list in their KernelCalls. Each file of kernels/ is compiled once for each
// instruction set, and once by nvcc.
#pragma once

#include <tensorlab/base/registry.hpp>

namespace tensorlab::detail {

template <class Op, class T, class Backend, class Context, class... Arguments>
void run_prebuilt(Context& context, const Arguments&... arguments) {
  Kernel<Op, Backend>::template run<T>(context, arguments...);
}

namespace prebuilt {

#if defined(__CUDACC__)
using Device = Cuda<0>;
#else
using Device = Cpu;
#endif
using Backend = Device::backend;

// None of these runs. Naming a function instantiates it, and a variable that is marked as used keeps it.

template <class Op, class T, class... Arguments>
void name_calls(std::type_identity<void(Arguments...)> /*call*/) {
  using Context = decltype(Runtime<Backend>::context(0));
  [[gnu::used]] static const auto kept = &run_prebuilt<Op, T, Backend, Context, Arguments...>;
}

template <class Op, class T, class... Entries>
void name_calls(std::type_identity<Calls<Entries...>> /*calls*/) {
  (name_calls<Op, T>(std::type_identity<Entries>{}), ...);
}

template <class Op>
void name_op() {
  Registered<Op, Device>::for_each([]<class T>(std::type_identity<T> /*dtype*/) {
    if constexpr (supports<Op, T, Device>) name_calls<Op, T>(std::type_identity<typename KernelCalls<Op, T>::type>{});
  });
}

/// Instantiate this with the ops that a file holds.
template <class... Ops>
void kernels() {
  (name_op<Ops>(), ...);
}

}  // namespace prebuilt
}  // namespace tensorlab::detail
