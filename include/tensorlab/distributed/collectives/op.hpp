// The collectives as ops. Each works in place, on `count` elements that lie side by side.
#pragma once

#include <cstdint>

#include "tensorlab/distributed/rendezvous.hpp"

namespace tensorlab {
namespace op {

/// run(T* data, count, ReduceOp, Completion)
struct AllReduce {};

/// run(T* data, count, root, Completion)
struct Broadcast {
  static constexpr bool only_stores = true;
};

/// run(T* all, count): `all` is [ranks, count], and this rank's row is filled
struct AllGather {
  static constexpr bool only_stores = true;
};

}  // namespace op

namespace detail {

/// On Cpu, `later` means by the next `transport().finish()`. On Cuda, all is in the order of its stream.
enum class Completion : bool { now, later };

/// Where exchanges go on beside a device's other work. That takes a stream on Cuda, and nothing on Cpu.
template <class Device>
struct SideLane {
  template <class Start>
  static void run(const Start& start) {
    start();
  }
  static void join() {}
};

}  // namespace detail
}  // namespace tensorlab
