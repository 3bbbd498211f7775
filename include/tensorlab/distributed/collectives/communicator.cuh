// NCCL's communicator, and the thread that aborts it when an exchange fails or does not end.
#pragma once

#if !__has_include(<nccl.h>)
#error "tensorlab needs nccl: install NVIDIA's nccl package, or conda install nccl, and add it with -I and -L"
#endif

#include <nccl.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "tensorlab/backend/cuda/runtime.cuh"
#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/distributed/rendezvous.hpp"

namespace tensorlab::detail::nccl {

inline void check(ncclResult_t status, const char* call) {
  if (status != ncclSuccess) fail<DeviceError>(call, ": ", ncclGetErrorString(status), "; NCCL_DEBUG=WARN says more");
}

/// Each rank may see only its own card, as number 0, so this compares what identifies one everywhere.
inline void check_cards_differ(const cudaDeviceProp& card) {
  const std::vector<std::string> cards = gather_texts({card.uuid.bytes, sizeof(card.uuid.bytes)});
  for (auto later = cards.begin(); later != cards.end(); ++later) {
    const auto first = std::find(cards.begin(), later, *later);
    if (first == later) continue;
    fail<DeviceError>("cuda: ranks ", first - cards.begin(), " and ", later - cards.begin(),
                      " are on the same card. Start one rank for each card, and name the device without a number.");
  }
}

/// NCCL's kernels spin for ever when a peer or a link is lost, and so would whoever waits for the GPU. After an abort
/// they end with undefined results, so every later wait and collective on the slot throws.
class Communicator {
 public:
  /// Made by all ranks at their first collective on a slot. It is never destroyed, which would wait for every rank.
  TENSORLAB_SHARED static Communicator& of(const CudaContext& context) {
    static std::array<Communicator*, max_cuda_slots> made{};
    Communicator*& one = made[context.slot()];
    if (one == nullptr) one = new Communicator(context);
    return *one;
  }

  /// Calls `start(ncclComm_t)`, which queues one collective on `stream`.
  template <class Start>
  void queue(const char* call, cudaStream_t stream, const Start& start) {
    const std::scoped_lock lock(calling_);
    slot_.throw_if_aborted();
    last_call_ = Clock::now();
    is_calling_ = true;
    const ncclResult_t status = start(comm_);
    is_calling_ = false;
    slot_.throw_if_aborted();
    check(status, call);
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    TENSORLAB_CUDA_CALL(cudaStreamIsCapturing, stream, &capture);
    if (capture == cudaStreamCaptureStatusNone) TENSORLAB_CUDA_CALL(cudaEventRecord, last_done_, stream);
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds poll_interval{100};
  static constexpr std::chrono::seconds grace{1};

  /// Stops the polling before CUDA and NCCL are unloaded.
  struct Shutdown {
    std::timed_mutex polling;
    std::atomic<bool> has_begun{false};

    TENSORLAB_SHARED static Shutdown& instance() {
      static auto* const shutdown = new Shutdown;
      return *shutdown;
    }
    static void begin() {
      instance().has_begun = true;
      const std::unique_lock lock(instance().polling, grace);
    }
  };

  explicit Communicator(const CudaContext& context) : slot_(gpu::Slot::at(context.slot())) {
    check_cards_differ(context.properties());
    const JobPlace& place = transport().place;
    ncclUniqueId id{};
    if (place.rank == 0) check(ncclGetUniqueId(&id), "ncclGetUniqueId");
    transport().start_broadcast(&id, sizeof(id), 0);
    transport().finish();
    slot_.memory.empty_cache();  // one rank alone cannot try again if NCCL runs out of memory
    TENSORLAB_CUDA_CALL(cudaEventCreateWithFlags, &last_done_, cudaEventDisableTiming);
    check(ncclCommInitRank(&comm_, place.size, id, place.rank), "ncclCommInitRank");
    last_call_ = Clock::now();
    (void)std::atexit(&Shutdown::begin);
    std::thread([this] { watch(); }).detach();
  }

  void watch() {
    const gpu::OutsideCapture outside;
    gpu::ignore(cudaSetDevice(slot_.card));
    while (true) {
      std::this_thread::sleep_for(poll_interval);
      const std::scoped_lock lock(Shutdown::instance().polling);
      if (Shutdown::instance().has_begun) return;
      if (const std::string cause = failure(); !cause.empty()) return abort(cause);
    }
  }

  /// Empty while all is well. Collectives end in their order, so only the last one needs watching.
  [[nodiscard]] std::string failure() const {
    ncclResult_t state = ncclSuccess;
    if (const ncclResult_t status = ncclCommGetAsyncError(comm_, &state); status != ncclSuccess) state = status;
    if (state != ncclSuccess && state != ncclInProgress) {
      return message("rank ", rank_,
                     " aborted an exchange between GPUs, since NCCL reported: ", ncclGetErrorString(state),
                     "; NCCL_DEBUG=WARN says more");
    }
    const Clock::time_point since = last_call_;
    if (std::chrono::duration<double>(Clock::now() - since).count() <= patience_) return "";
    const cudaError_t status = cudaEventQuery(last_done_);
    gpu::ignore(status);
    const bool is_unfinished = is_calling_ || status == cudaErrorNotReady;
    if (!is_unfinished || last_call_.load() != since) return "";
    return message("rank ", rank_, " waited ", patience_,
                   " s for an exchange between GPUs; if a rank may take longer, raise TENSORLAB_TIMEOUT_SECONDS");
  }

  void abort(const std::string& cause) {
    slot_.aborted = new std::exception_ptr(std::make_exception_ptr(distributed::RankError(cause)));
    // A call that is under way may finish first. One that is stuck is ended by the abort.
    const std::unique_lock lock(calling_, grace);
    (void)ncclCommAbort(comm_);
  }

  gpu::Slot& slot_;
  int rank_ = transport().place.rank;
  double patience_ = patience_seconds();
  ncclComm_t comm_ = nullptr;
  cudaEvent_t last_done_ = nullptr;
  std::timed_mutex calling_;
  std::atomic<Clock::time_point> last_call_;
  std::atomic<bool> is_calling_{false};
};

}  // namespace tensorlab::detail::nccl
