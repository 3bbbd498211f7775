// Device tags. A device names its back end, which kernels are registered for.
#pragma once

#include <string>
#include <type_traits>

namespace tensorlab {

namespace backend {
/// The back end of Cpu, for `Kernel<Op, Backend>`.
struct Cpu {};
/// The back end of every Cuda slot.
struct Cuda {};
}  // namespace backend

/// The host: SIMD kernels on several threads.
struct Cpu {
  using backend = tensorlab::backend::Cpu;
  static constexpr int slot = 0;
  static std::string name() { return "Cpu"; }
};

/// The most cards that one process can use.
inline constexpr int max_cuda_slots = 16;

/// An NVIDIA GPU. The index is a slot: it means card `Slot` unless `bind_cuda_slot` or `with_device` chose another.
/// Under mpirun or srun, slot 0 is the rank's own card.
template <int Slot>
struct Cuda {
  static_assert(Slot >= 0 && Slot < max_cuda_slots, "tensorlab: a Cuda slot is a number from 0 to 15");
  using backend = tensorlab::backend::Cuda;
  static constexpr int slot = Slot;
  static std::string name() { return "Cuda<" + std::to_string(Slot) + ">"; }
};

/// Accepts what `Device` accepts, but holds no data and runs no kernel: it gives shapes and bytes.
template <class Device>
struct Meta {
  using backend = typename Device::backend;
  static constexpr int slot = Device::slot;
  static std::string name() { return "Meta<" + Device::name() + ">"; }
};

/// Whether `Device` is a `Meta`, which holds no data.
template <class Device>
inline constexpr bool is_meta = false;
template <class Device>
inline constexpr bool is_meta<Meta<Device>> = true;

namespace detail {
template <class Device>
inline constexpr bool has_graphs = !is_meta<Device> && std::is_same_v<typename Device::backend, backend::Cuda>;
}

/// Internal: a back end's memory, transfers and kernel context. Specialise it to add one; see docs/extending.md.
template <class Backend>
struct Runtime;

}  // namespace tensorlab
