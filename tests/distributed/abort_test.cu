// An exchange between GPUs that fails or never ends. Each case has a slot of its own, since an abort is for good.
#include <dlfcn.h>

#include <tensorlab/core/with_device.hpp>
#include <tensorlab/distributed/group.hpp>

#include "support/files.hpp"
#include "support/tensors.hpp"

namespace abort_test {
std::atomic<bool> has_lost_link{false};
}

// It takes the place of NCCL's own, since a test cannot cut a cable.
extern "C" ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* state) {
  static const auto original = reinterpret_cast<decltype(&ncclCommGetAsyncError)>(::dlsym(RTLD_NEXT, __func__));
  if (!abort_test::has_lost_link) return original(comm, state);
  *state = ncclRemoteError;
  return ncclSuccess;
}

namespace abort_test {

using tl::distributed::RankError;
using tl::distributed::ReduceOp;
using tl::distributed::world;

/// After one good exchange, rank 0 alone queues another, which can never end. It then calls `meanwhile`.
template <class Device>
void check_abort(const char* cause, void (*meanwhile)()) {
  tl::bind_cuda_slot(Device::slot, world().local_rank());
  const auto x = tl::ones<float, Device>({1});
  CHECK(world().all_reduce_(x).item() == world().size());
  world().barrier();
  if (world().rank() == 0) {
    const auto exchange = [&] {
      tl::detail::exchange<tl::op::AllReduce, float, Device>(x.data(), 1, ReduceOp::sum, tl::detail::Completion::now);
    };
    exchange();
    meanwhile();
    CHECK_THROWS_SAYING(RankError, x.item(), cause);
    CHECK_THROWS_SAYING(RankError, exchange(), cause);
  }
  world().barrier();
}

TEST_CASE("abort: an exchange that a rank never joins ends with an error") {
  // Later communicators wait so long; MPI's connection has read its limit already.
  if (world().rank() == 0) ::setenv("TENSORLAB_TIMEOUT_SECONDS", "5", 1);
  check_abort<tl::Cuda<6>>("rank 0 waited 5 s for an exchange between GPUs", [] {});
  ::unsetenv("TENSORLAB_TIMEOUT_SECONDS");
}

TEST_CASE("abort: an asynchronous error of NCCL ends the wait for the GPU") {
  check_abort<tl::Cuda<7>>("rank 0 aborted an exchange between GPUs, since NCCL reported",
                           [] { has_lost_link = true; });
  has_lost_link = false;
}

}  // namespace abort_test
