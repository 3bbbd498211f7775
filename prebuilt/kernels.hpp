// Instantiates the kernels that ops list in their KernelCalls. Each file of kernels/ is compiled once for each
// instruction set, and once by nvcc.
#pragma once

#include <tensorlab/base/registry.hpp>

#include "calls.hpp"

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

/// Instantiate this with the ops that a file holds.
template <class... Ops>
void kernels() {
  (name_op<Ops, Device>(), ...);
}

}  // namespace prebuilt
}  // namespace tensorlab::detail
