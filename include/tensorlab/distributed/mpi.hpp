// The transport on MPI. CMake's tensorlab::mpi brings it in; without CMake, include it in one file of the program.
#pragma once

#if !__has_include(<mpi.h>)
#error "tensorlab needs mpi: apt install libopenmpi-dev, and add the flags of mpicxx -show"
#endif

#if !defined(OMPI_SKIP_MPICXX)
#define OMPI_SKIP_MPICXX
#endif
#if !defined(MPICH_SKIP_MPICXX)
#define MPICH_SKIP_MPICXX
#endif
#include <mpi.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

#include "tensorlab/backend/cpu/threads.hpp"
#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/distributed/transport.hpp"

#define TENSORLAB_MPI_CALL(function, ...) ::tensorlab::detail::mpi::check(function(__VA_ARGS__), #function)

namespace tensorlab::detail::mpi {

inline void check(int status, const char* call) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  fail<distributed::RankError>(call, ": ", text.data());
}

inline MPI_Datatype datatype(NumberKind kind) {
  if (kind.is_floating) return kind.bytes == sizeof(float) ? MPI_FLOAT : MPI_DOUBLE;
  const int size = std::countr_zero(static_cast<unsigned>(kind.bytes));
  return kind.is_signed ? std::array{MPI_INT8_T, MPI_INT16_T, MPI_INT32_T, MPI_INT64_T}.at(size)
                        : std::array{MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T, MPI_UINT64_T}.at(size);
}

/// Asks until `is_done()`, or false after so many seconds. MPI's own waits cannot time out, and would keep a core from
/// the loader.
template <class IsDone>
bool wait_until(double seconds, const IsDone& is_done) {
  using namespace std::chrono_literals;
  for (const auto start = std::chrono::steady_clock::now(); !is_done();) {
    const std::chrono::duration<double> waited = std::chrono::steady_clock::now() - start;
    if (waited.count() > seconds) return false;
    waited < 50ms ? std::this_thread::yield() : std::this_thread::sleep_for(100us);
  }
  return true;
}

class Connection final : public Transport {
 public:
  Connection() {
    int was_started = 0, threading = 0;
    MPI_Initialized(&was_started);
    if (was_started == 0) TENSORLAB_MPI_CALL(MPI_Init_thread, nullptr, nullptr, MPI_THREAD_SERIALIZED, &threading);
    for (MPI_Comm* own : {&work_, &leaving_}) {
      TENSORLAB_MPI_CALL(MPI_Comm_dup, MPI_COMM_WORLD, own);
      TENSORLAB_MPI_CALL(MPI_Comm_set_errhandler, *own, MPI_ERRORS_RETURN);
    }
    MPI_Comm_rank(work_, &place.rank);
    MPI_Comm_size(work_, &place.size);
    if (place.size != job_place().size) {
      fail<distributed::RankError>("the launcher started ", job_place().size, " ranks, but MPI sees ", place.size,
                                   "; use the mpirun of the MPI that this was built with, or srun --mpi=pmix");
    }
    share_this_machine();
    // A program that starts MPI itself also ends it.
    if (was_started == 0)
      ::on_exit([](int status, void* self) { static_cast<Connection*>(self)->leave(status); }, this);
  }

  void start_reduce(void* data, std::int64_t count, NumberKind kind, distributed::ReduceOp how) override {
    const std::array operations{MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX};
    for (std::int64_t done = 0; done < count; done += piece / kind.bytes) {
      TENSORLAB_MPI_CALL(MPI_Iallreduce, MPI_IN_PLACE, static_cast<char*>(data) + done * kind.bytes,
                         static_cast<int>(std::min(count - done, piece / kind.bytes)), datatype(kind),
                         operations.at(static_cast<int>(how)), work_, new_request());
    }
  }

  void start_broadcast(void* data, std::int64_t bytes, int root) override {
    for (std::int64_t done = 0; done < bytes; done += piece) {
      TENSORLAB_MPI_CALL(MPI_Ibcast, static_cast<char*>(data) + done, static_cast<int>(std::min(bytes - done, piece)),
                         MPI_BYTE, root, work_, new_request());
    }
  }

  void start_gather(void* all, std::int64_t bytes_each) override {
    if (bytes_each > 0 && bytes_each * place.size <= piece) {
      return TENSORLAB_MPI_CALL(MPI_Iallgather, MPI_IN_PLACE, 0, MPI_BYTE, all, static_cast<int>(bytes_each), MPI_BYTE,
                                work_, new_request());
    }
    for (int root = 0; root < place.size; ++root)
      start_broadcast(static_cast<char*>(all) + root * bytes_each, bytes_each, root);
  }

  void poll() override { (void)is_idle(); }

  void finish() override try {
    if (wait_until(patience_, [this] { return is_idle(); })) return;
    fail<distributed::RankError>("rank ", place.rank, " waited ", patience_,
                                 " s for the others; if one may take longer, raise TENSORLAB_TIMEOUT_SECONDS");
  } catch (...) {
    give_up();
    throw;
  }

  void give_up() override { is_broken_ = true; }

 private:
  /// MPI counts in int.
  static constexpr std::int64_t piece = 1 << 30;

  /// Ranks divide the cores and the CPU quota that they share, unless the user has chosen a number of threads.
  void share_this_machine() {
    MPI_Comm machine{};
    TENSORLAB_MPI_CALL(MPI_Comm_split_type, work_, MPI_COMM_TYPE_SHARED, place.rank, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &place.local_rank);
    MPI_Comm_size(machine, &place.local_size);
    cpu_set_t own{};
    ::sched_getaffinity(0, sizeof(own), &own);
    // As bytes, since nvcc 13 crashes on a vector of that unnamed struct.
    using Cores = std::array<char, sizeof(own)>;
    std::vector<Cores> cores(place.local_size);
    TENSORLAB_MPI_CALL(MPI_Allgather, &own, sizeof(own), MPI_BYTE, cores.data(), sizeof(own), MPI_BYTE, machine);
    MPI_Comm_free(&machine);
    const auto sharers = std::ranges::count(cores, cores[place.local_rank]);
    const int quota = cpu::cpu_quota();
    if (std::getenv("OMP_NUM_THREADS") == nullptr && get_num_threads() == std::min(CPU_COUNT(&own), quota))
      set_num_threads(std::max(std::min(CPU_COUNT(&own) / static_cast<int>(sharers), quota / place.local_size), 1));
  }

  MPI_Request* new_request() {
    if (is_broken_) fail<distributed::RankError>("rank ", place.rank, " is out of step since an earlier error");
    ++started_;
    return &requests_.emplace_back(MPI_REQUEST_NULL);
  }

  bool is_idle() {
    int is_done = 0, has_news = 0;
    TENSORLAB_MPI_CALL(MPI_Testall, static_cast<int>(requests_.size()), requests_.data(), &is_done,
                       MPI_STATUSES_IGNORE);
    if (is_done != 0) return requests_.clear(), true;
    const int neighbour = (place.rank + place.size - 1) % place.size;
    TENSORLAB_MPI_CALL(MPI_Iprobe, neighbour, 0, leaving_, &has_news, MPI_STATUS_IGNORE);
    if (has_news != 0)
      TENSORLAB_MPI_CALL(MPI_Recv, &neighbours_last_, 1, MPI_INT64_T, neighbour, 0, leaving_, MPI_STATUS_IGNORE);
    if (started_ <= neighbours_last_) return false;
    fail<distributed::RankError>("rank ", neighbour, " has ended, but rank ", place.rank, " still waits for it");
  }

  /// MPI_Finalize waits for all ranks, for ever if they are waiting for this one.
  void leave(int status) {
    int has_ended = 0;
    if (::getpid() != process_ || MPI_Finalized(&has_ended) != MPI_SUCCESS || has_ended != 0) return;
    (void)std::fflush(nullptr);
    if (!is_broken_ && requests_.empty() && others_leave_too(status)) return (void)MPI_Finalize();
    std::array<char, 256> host{};
    ::gethostname(host.data(), host.size() - 1);
    std::fprintf(stderr, "tensorlab: rank %d of %d, on %s, has failed; ending the job\n", place.rank, place.size,
                 host.data());
    MPI_Abort(MPI_COMM_WORLD, status != 0 ? status : EXIT_FAILURE);
  }

  /// A rank that has done its part tells the next how many calls it made, and waits for as long as the others work.
  bool others_leave_too(int status) {
    constexpr double seconds_after_failure = 3;
    std::array<MPI_Request, 2> farewell{MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    if (status == 0) MPI_Isend(&started_, 1, MPI_INT64_T, (place.rank + 1) % place.size, 0, leaving_, &farewell[1]);
    MPI_Ibarrier(leaving_, farewell.data());
    return wait_until(status == 0 ? 1e18 : seconds_after_failure, [&] {
      int is_done = 0;
      return MPI_Testall(2, farewell.data(), &is_done, MPI_STATUSES_IGNORE) != MPI_SUCCESS || is_done != 0;
    });
  }

  double patience_ = patience_seconds();
  ::pid_t process_ = ::getpid();  // a forked child runs the exit handlers too
  MPI_Comm work_{}, leaving_{};
  std::vector<MPI_Request> requests_;
  std::int64_t started_ = 0, neighbours_last_ = INT64_MAX;
  bool is_broken_ = false;
};

TENSORLAB_SHARED inline const bool is_offered =
    (connect_ranks = []() -> Transport* { return new Connection; }) != nullptr;

}  // namespace tensorlab::detail::mpi
