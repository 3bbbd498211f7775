// The processes of a job, and what they can do together.
#pragma once

#include <exception>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/core/tensor.hpp"
#include "tensorlab/distributed/collectives/cpu.hpp"
#if defined(TENSORLAB_HAS_CUDA) && defined(TENSORLAB_WITH_NCCL)
#include "tensorlab/distributed/collectives/cuda.cuh"
#endif

namespace tensorlab {
namespace detail {

/// The trainer has to build without NCCL, so for the library's own exchanges its absence shows only in a job.
template <class Op, class T, class Device, class... Arguments>
void exchange([[maybe_unused]] T* data, std::int64_t count, [[maybe_unused]] Arguments... arguments) {
  if (transport().place.size == 1 || count == 0) return;
  if constexpr (supports<Op, T, Device>) {
    launch<Op, T, Device>(data, count, arguments...);
  } else {
    fail<DeviceError>("this program was built without a way to exchange tensors on ", Device::name(),
                      "; for Cuda, install NCCL and link tensorlab::nccl");
  }
}

/// x is dense, and has the same strides on all ranks.
template <class T, class Device>
void broadcast_in_place(const Tensor<T, Device>& x, int root, Completion when = Completion::now) {
  ++x.handle()->storage->version;
  exchange<op::Broadcast, std::uint8_t, Device>(reinterpret_cast<std::uint8_t*>(x.data()),
                                                x.numel() * std::int64_t{sizeof(T)}, root, when);
}

}  // namespace detail

namespace distributed {

/// Every rank must make the same calls in the same order, from one thread at a time; if they differ, or their shapes
/// do, all throw a RankError. A call waits for the other processes. On Cuda the exchange itself is only queued on the
/// current stream. No gradient passes through one.
class Group {
 public:
  [[nodiscard]] int rank() const { return place_.rank; }
  [[nodiscard]] int size() const { return place_.size; }
  /// Among those on this machine.
  [[nodiscard]] int local_rank() const { return place_.local_rank; }
  [[nodiscard]] int local_size() const { return place_.local_size; }

  void barrier() const { detail::rendezvous("barrier"); }

  /// Each element becomes the sum, or the like, of that element on all ranks.
  template <class T, class Device>
  const Tensor<T, Device>& all_reduce_(const Tensor<T, Device>& x, ReduceOp how = ReduceOp::sum) const {
    if constexpr (gate<op::AllReduce, T, Device>()) change<op::AllReduce>("all_reduce_", x, name_of(how), how);
    return x;
  }

  /// x takes the values that it has on rank `root`.
  template <class T, class Device>
  const Tensor<T, Device>& broadcast_(const Tensor<T, Device>& x, int root = 0) const {
    if constexpr (gate<op::Broadcast, T, Device>()) change<op::Broadcast>("broadcast_", x, from(root), root);
    return x;
  }

  /// [ranks, ...]: x of each rank.
  template <class T, class Device>
  [[nodiscard]] Tensor<T, Device> all_gather(const Tensor<T, Device>& x) const {
    if constexpr (gate<op::AllGather, T, Device>()) {
      if (needs_gradient(x)) detail::fail("all_gather: the tensor needs a gradient, which would be lost; detach() it");
      detail::rendezvous("all_gather", {}, described(x));
      Shape shape = x.shape();
      shape.insert(0, size());
      const auto all = detail::allocate<T, Device>(shape);
      all.select(0, rank()).copy_(x);
      detail::exchange<op::AllGather, T, Device>(all.data(), x.numel());
      return all;
    }
    return {};
  }

  // The same for numbers and text, such as a count of errors. Texts may differ in length.

  template <class Number>
    requires std::is_arithmetic_v<Number>
  [[nodiscard]] Number all_reduce(Number number, ReduceOp how = ReduceOp::sum) const {
    return all_reduce_(detail::filled<Number, Cpu>({}, number), how).item();
  }

  [[nodiscard]] std::string broadcast(std::string_view text, int root = 0) const {
    detail::rendezvous("broadcast", {}, from(root));
    return detail::gather_texts(rank() == root ? text : "")[root];
  }

  [[nodiscard]] std::vector<std::string> all_gather(std::string_view text) const {
    detail::rendezvous("all_gather", {}, "text");
    return detail::gather_texts(text);
  }

  /// Throws on all ranks unless all give the same text. The message has `what`, and the first line that differs.
  void check_same(std::string_view what, std::string_view text) const { detail::rendezvous(what, {}, text); }

  /// Calls `f`, which makes no collective call. If it throws on any rank, it throws on all: PeerFailed on the others.
  template <class F>
  void together(const F& f) const {
    try {
      f();
    } catch (const std::exception& error) {
      (void)all_gather(detail::message("rank ", rank(), ": ", error.what()));
      throw;
    }
    for (const std::string& failure : all_gather("")) {
      if (!failure.empty()) throw PeerFailed(failure);
    }
  }

 private:
  friend const Group& world();
  Group() = default;

  static const char* name_of(ReduceOp how) {
    return std::array{"sum", "product", "min", "max"}.at(static_cast<int>(how));
  }

  [[nodiscard]] std::string from(int root) const {
    if (root < 0 || root >= size()) detail::fail("broadcast: there is no rank ", root, " among ", size());
    return detail::message("from rank ", root);
  }

  template <class T, class Device>
  static std::string described(const Tensor<T, Device>& x) {
    static_assert(!is_meta<Device>, "tensorlab: a Meta tensor has no data to exchange");
    return detail::message(dtype_name<T>(), ' ', x.shape(), " on ", Device::name());
  }

  template <class Op, class T, class Device, class Argument>
  static void change(const char* name, const Tensor<T, Device>& x, std::string_view manner, Argument argument) {
    detail::begin_write(name, x);
    detail::rendezvous(name, {}, detail::message(described(x), ", ", manner));
    const Tensor<T, Device> row = detail::packed(x);
    detail::exchange<Op, T, Device>(row.data(), row.numel(), argument, detail::Completion::now);
    if (row.data() != x.data()) x.copy_(row);
  }

  detail::JobPlace place_ = detail::transport().place;
};

/// All the processes that mpirun or srun started; without either, this one alone. The first call connects them.
TENSORLAB_SHARED inline const Group& world() {
  static const Group all;
  return all;
}

}  // namespace distributed
}  // namespace tensorlab
