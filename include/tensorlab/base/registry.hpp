// The compile-time kernel registry, and the gate that every public op passes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <type_traits>
#include <utility>

#include "tensorlab/base/attributes.hpp"
#include "tensorlab/base/built_in_ops.hpp"
#include "tensorlab/base/device.hpp"
#include "tensorlab/base/dtype.hpp"
#include "tensorlab/base/instructions.hpp"
#include "tensorlab/base/trace.hpp"

namespace tensorlab {

inline namespace TENSORLAB_ISA {

/// Specialise this to register `Op` on a back end, with the members
///   using dtypes = Types<...>;
///   template <class T> static void run(Context&, ...);
template <class Op, class Backend>
struct Kernel {
  using dtypes = Types<>;
};

}  // namespace TENSORLAB_ISA

namespace detail {

template <class T, class Device, class U, class OtherDevice>
struct Operands {
  static constexpr bool same_device = std::is_same_v<Device, OtherDevice>;
  static constexpr bool dtypes_agree = !same_device || std::is_same_v<T, U>;
  static_assert(same_device, "tensorlab: the operands are on different devices; move one with to<Device>(x)");
  static_assert(dtypes_agree, "tensorlab: the operands have different dtypes; convert one with cast<T>(x)");
  static constexpr bool agree = same_device && dtypes_agree;
};

enum class Verdict : std::uint8_t { accepted, needs_nvcc, own_code_needs_nvcc, no_kernel, wrong_dtype, card_too_old };

template <class Op, class Backend>
struct Registration {
  using dtypes = typename Kernel<Op, Backend>::dtypes;
};
template <BuiltInOp Op, BuiltInBackend Backend>
struct Registration<Op, Backend> {
  static constexpr bool is_absent = std::is_same_v<Backend, backend::Cuda> && requires { Op::cpu_only; };
  using dtypes = std::conditional_t<is_absent, Types<>, DtypesFor<Op::numbers, Backend>>;
};

/// The prebuilt libraries define it for each of the op's KernelCalls.
template <class Op, class T, class Backend, class Context, class... Arguments>
TENSORLAB_SHARED void run_prebuilt(Context& context, const Arguments&... arguments);

// Each file has its own.
#if defined(TENSORLAB_PREBUILT)
static constexpr bool cpu_is_prebuilt = true;
#else
static constexpr bool cpu_is_prebuilt = false;
#endif
#if defined(TENSORLAB_PREBUILT_CUDA)
static constexpr bool cuda_is_prebuilt = true;
#else
static constexpr bool cuda_is_prebuilt = false;
#endif

template <class Backend>
concept PrebuiltBackend = (std::is_same_v<Backend, backend::Cpu> && cpu_is_prebuilt) ||
                          (std::is_same_v<Backend, backend::Cuda> && cuda_is_prebuilt);

inline namespace TENSORLAB_COMPILER {

#if defined(__CUDACC__)
inline constexpr bool compiled_by_nvcc = true;
#else
inline constexpr bool compiled_by_nvcc = false;
#endif
static constexpr bool has_cuda = compiled_by_nvcc || cuda_is_prebuilt;

#if defined(__CUDACC__) && defined(TENSORLAB_PREBUILT_CUDA)
static constexpr int oldest_architecture = std::min({__CUDA_ARCH_LIST__, TENSORLAB_PREBUILT_CUDA});
#elif defined(__CUDACC__)
static constexpr int oldest_architecture = std::min({__CUDA_ARCH_LIST__});
#elif defined(TENSORLAB_PREBUILT_CUDA)
static constexpr int oldest_architecture = TENSORLAB_PREBUILT_CUDA;
#else
static constexpr int oldest_architecture = 0;
#endif

// nvcc's device pass must not instantiate Cpu kernels: it refuses the vectors that they hand to host-and-device
// arithmetic.
#if defined(__CUDA_ARCH__)
template <class Backend>
inline constexpr bool built_in_this_pass = !std::is_same_v<Backend, backend::Cpu>;
#else
template <class Backend>
inline constexpr bool built_in_this_pass = true;
#endif

template <class Op, class T, class Backend, class Registered>
constexpr Verdict judge() {
  constexpr bool on_cuda = std::is_same_v<Backend, backend::Cuda>;
  constexpr bool only_stores = requires { Op::only_stores; };
  // A user's Cuda kernel is hidden from the host compiler, which therefore cannot tell it from one that is missing.
  constexpr bool is_unregistered = std::is_same_v<Registered, Types<>>;
  constexpr bool has_only_functors = TakesFunctors<Op> && std::is_same_v<typename KernelCalls<Op, T>::type, Calls<>>;
  constexpr bool cpu_only = requires { Op::cpu_only; };
  if (on_cuda && cpu_only) return Verdict::no_kernel;
  if (on_cuda && !has_cuda) return Verdict::needs_nvcc;
  if (on_cuda && !compiled_by_nvcc && (is_unregistered || has_only_functors)) return Verdict::own_code_needs_nvcc;
  if (is_unregistered) return Verdict::no_kernel;
  if (!Registered::template contains<T>) return Verdict::wrong_dtype;
  if (on_cuda && std::is_same_v<T, bf16> && !only_stores && oldest_architecture < 800) return Verdict::card_too_old;
  return Verdict::accepted;
}

// The compiler prints these template arguments, so a rejection names the op, the dtype, the device and what would do.
template <class Op, class T, class Device, class Registered>
struct Gate {
  static constexpr Verdict verdict = judge<Op, T, typename Device::backend, Registered>();
  static constexpr bool compiler_fits = verdict != Verdict::needs_nvcc;
  static constexpr bool is_compiled = verdict != Verdict::own_code_needs_nvcc;
  static constexpr bool has_kernel = verdict != Verdict::no_kernel;
  static constexpr bool has_dtype = verdict != Verdict::wrong_dtype;
  static constexpr bool card_fits = verdict != Verdict::card_too_old;
  static_assert(compiler_fits, "tensorlab: ops on Cuda tensors must be compiled by nvcc (nvcc -x cu)");
  static_assert(is_compiled, "tensorlab: this op has no prebuilt Cuda kernel; your own kernels and functors need nvcc");
  static_assert(has_kernel, "tensorlab: this op has no kernel on this device");
  static_assert(has_dtype, "tensorlab: this op has no kernel for this dtype on this device; see the registered Types");
  static_assert(card_fits, "tensorlab: computing in bf16 needs sm_80 or newer; raise -arch, or use half or float");
};

}  // namespace TENSORLAB_COMPILER

template <class Op, class Device>
using Registered = typename Registration<Op, typename Device::backend>::dtypes;

inline namespace TENSORLAB_COMPILER {

/// Takes the kernel from the prebuilt library where that has it, and otherwise compiles it.
template <class Op, class T, class Backend, class Context, class... Arguments>
TENSORLAB_INLINE void run_kernel(Context& context, Arguments&&... arguments) {
  if constexpr (BuiltInOp<Op> && PrebuiltBackend<Backend>) {
    constexpr bool is_listed = has_call<typename KernelCalls<Op, T>::type, void(std::decay_t<Arguments>...)>;
    static_assert(is_listed || TakesFunctors<Op>, "tensorlab: this launch is missing from the op's KernelCalls");
    if constexpr (is_listed) {
      run_prebuilt<Op, T, Backend, Context, std::decay_t<Arguments>...>(context, arguments...);
    } else if constexpr (TakesFunctors<Op>) {
      Kernel<Op, Backend>::template run<T>(context, std::forward<Arguments>(arguments)...);
    }
  } else {
    Kernel<Op, Backend>::template run<T>(context, std::forward<Arguments>(arguments)...);
  }
}

}  // namespace TENSORLAB_COMPILER

/// A kernel's first argument may say how many floating-point operations its products take.
template <class Pass>
concept CountsFlops = requires(const Pass& pass) { pass.flops(); };

template <class First, class... Rest>
double flops_of([[maybe_unused]] const First& first, const Rest&... /*rest*/) {
  if constexpr (CountsFlops<First>) return first.flops();
  return 0;
}
inline double flops_of() { return 0; }

template <class Backend>
constexpr const DeviceClock* clock_of() {
  if constexpr (requires { Runtime<Backend>::clock; }) return &Runtime<Backend>::clock;
  return nullptr;
}

template <class Op, class T, class Device>
inline KernelLabel kernel_label{&typeid(Op), dtype_name<T>(), &Device::name, clock_of<typename Device::backend>(),
                                Device::slot};

}  // namespace detail

inline namespace TENSORLAB_COMPILER {

/// Whether `Op` runs on dtype T on `Device`, in this file.
template <class Op, class T, class Device>
inline constexpr bool supports =
    detail::judge<Op, T, typename Device::backend, detail::Registered<Op, Device>>() == detail::Verdict::accepted;

/// Stops the build with one short error unless `Op` runs on T and `Device`, and every one of `Others` (tensor types)
/// has that dtype and device too. Put an op's body under `if constexpr (gate<...>())`, so that no second error follows.
template <class Op, class T, class Device, class... Others>
constexpr bool gate() {
  if constexpr ((detail::Operands<T, Device, typename Others::value_type, typename Others::device_type>::agree &&
                 ...)) {
    return detail::Gate<Op, T, Device, detail::Registered<Op, Device>>::verdict == detail::Verdict::accepted;
  } else {
    return false;
  }
}

/// Runs the kernel of `Op` with the device's context and `arguments`. On a Meta device it only passes the gate.
template <class Op, class T, class Device, class... Arguments>
void launch([[maybe_unused]] Arguments&&... arguments) {
  using Backend = typename Device::backend;
  if constexpr (gate<Op, T, Device>() && is_meta<Device>) {
    if constexpr ((detail::CountsFlops<Arguments> || ...)) detail::watch_state.flops += detail::flops_of(arguments...);
  } else if constexpr (gate<Op, T, Device>() && detail::built_in_this_pass<Backend>) {
    if constexpr (std::is_same_v<Device, Cpu> && !detail::cpu_is_prebuilt && (detail::CountsFlops<Arguments> || ...)) {
      detail::warn_once_of_unused_instructions(detail::compiled_instructions);
      if (!detail::compiled_with_optimisation) detail::warn_once_of_no_optimisation();
    }
    auto context = Runtime<Backend>::context(Device::slot);
    const detail::RunningKernel running(detail::kernel_label<Op, T, Device>, detail::flops_of(arguments...));
    detail::run_kernel<Op, T, Backend>(context, std::forward<Arguments>(arguments)...);
    context.finish();
  }
}

}  // namespace TENSORLAB_COMPILER
}  // namespace tensorlab
