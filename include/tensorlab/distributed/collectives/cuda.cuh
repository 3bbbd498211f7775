// The collectives on Cuda, through NCCL.
#pragma once

#include <array>

#include "tensorlab/backend/cuda/stream.cuh"
#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/base/registry.hpp"
#include "tensorlab/distributed/collectives/communicator.cuh"
#include "tensorlab/distributed/collectives/op.hpp"

namespace tensorlab {
namespace detail::nccl {

/// Calls one of NCCL's collectives, whose last two arguments are the communicator and the stream.
template <class Collective, class... Arguments>
void queue(const CudaContext& context, const char* name, Collective collective, Arguments... arguments) {
  Communicator::of(context).queue(name, context.stream(),
                                  [&](ncclComm_t comm) { return collective(arguments..., comm, context.stream()); });
}

template <class T>
constexpr ncclDataType_t datatype() {
  if (std::is_same_v<T, half>) return ncclFloat16;
  if (std::is_same_v<T, bf16>) return ncclBfloat16;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? ncclFloat32 : ncclFloat64;
  if (std::is_signed_v<T>) return sizeof(T) == 1 ? ncclInt8 : sizeof(T) == 4 ? ncclInt32 : ncclInt64;
  return sizeof(T) == 1 ? ncclUint8 : sizeof(T) == 4 ? ncclUint32 : ncclUint64;
}

}  // namespace detail::nccl

template <int Slot>
struct detail::SideLane<Cuda<Slot>> {
  /// After all that the current stream holds.
  template <class Start>
  static void run(const Start& start) {
    cudaStream_t main = current_stream<Cuda<Slot>>();
    const CudaScope<Cuda<Slot>> scope(stream());
    wait_for_stream<Cuda<Slot>>(main);
    start();
  }
  static void join() { wait_for_stream<Cuda<Slot>>(stream().get()); }

 private:
  TENSORLAB_SHARED static const CudaStream<Cuda<Slot>>& stream() {
    static const auto* const instance = new CudaStream<Cuda<Slot>>;
    return *instance;
  }
};

template <>
struct Kernel<op::AllReduce, backend::Cuda> {
  using dtypes = Types<std::int8_t, std::int32_t, std::int64_t, std::uint8_t, std::uint32_t, std::uint64_t, half, bf16,
                       float, double>;

  template <class T>
  static void run(CudaContext& context, T* data, std::int64_t count, distributed::ReduceOp how,
                  detail::Completion /*when*/) {
    constexpr std::array operations{ncclSum, ncclProd, ncclMin, ncclMax};
    detail::nccl::queue(context, "ncclAllReduce", &ncclAllReduce, data, data, count, detail::nccl::datatype<T>(),
                        operations.at(static_cast<int>(how)));
  }
};

template <>
struct Kernel<op::Broadcast, backend::Cuda> {
  using dtypes = AllTypes;

  template <class T>
  static void run(CudaContext& context, T* data, std::int64_t count, int root, detail::Completion /*when*/) {
    detail::nccl::queue(context, "ncclBroadcast", &ncclBroadcast, data, data, count * sizeof(T), ncclUint8, root);
  }
};

template <>
struct Kernel<op::AllGather, backend::Cuda> {
  using dtypes = AllTypes;

  template <class T>
  static void run(CudaContext& context, T* all, std::int64_t count) {
    detail::nccl::queue(context, "ncclAllGather", &ncclAllGather, all + detail::transport().place.rank * count, all,
                        count * sizeof(T), ncclUint8);
  }
};

}  // namespace tensorlab
