// What moves host memory between ranks. distributed/mpi.hpp has the one for several.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <type_traits>

#include "tensorlab/base/job.hpp"
#include "tensorlab/base/prebuilt.hpp"

namespace tensorlab {
namespace distributed {

/// How `all_reduce_` combines the ranks' elements.
enum class ReduceOp : std::uint8_t { sum, product, min, max };

/// The ranks disagree, or one does not answer.
struct RankError : Error {
  using Error::Error;
};

/// Another rank threw in `Group::together`. The message has its number and what it said.
struct PeerFailed : RankError {
  using RankError::RankError;
};

}  // namespace distributed

namespace detail {

/// How long a rank waits for the others.
inline double patience_seconds() {
  const char* const text = std::getenv("TENSORLAB_TIMEOUT_SECONDS");
  if (text == nullptr) return 1800;
  char* end = nullptr;
  const double seconds = std::strtod(text, &end);
  if (*end != '\0' || !(seconds > 0)) fail("TENSORLAB_TIMEOUT_SECONDS is '", text, "', but must be a number above 0");
  return seconds;
}

struct NumberKind {
  int bytes;
  bool is_floating, is_signed;
};

template <class T>
inline constexpr NumberKind number_kind{sizeof(T), std::is_floating_point_v<T>, std::is_signed_v<T>};

/// All calls work in place, so a rank that is alone has nothing to do: that is this class.
class Transport {
 public:
  Transport() = default;
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  virtual ~Transport() = default;

  virtual void start_reduce(void* /*data*/, std::int64_t /*count*/, NumberKind /*kind*/,
                            distributed::ReduceOp /*how*/) {}
  virtual void start_broadcast(void* /*data*/, std::int64_t /*bytes*/, int /*root*/) {}
  /// This rank's bytes are at their place in `all`.
  virtual void start_gather(void* /*all*/, std::int64_t /*bytes_each*/) {}
  /// Moves on what was started, without waiting.
  virtual void poll() {}
  /// Waits for all that was started.
  virtual void finish() {}
  /// For a rank that has fallen out of step. Every later call throws.
  virtual void give_up() {}

  JobPlace place;
};

/// Set by distributed/mpi.hpp, in whichever file of the program includes it.
TENSORLAB_SHARED inline Transport* (*connect_ranks)() = nullptr;

/// It is never destroyed, since it has work to do at exit.
TENSORLAB_SHARED inline Transport& transport() {
  static Transport* const instance = [] {
    if (const char* variable = job_place().stray_variable) {
      fail<distributed::RankError>(variable, " shows that this process is one of several, but its launcher is not one ",
                                   "that tensorlab can join; start it with mpirun or srun, or set TENSORLAB_ALONE=1 ",
                                   "for processes that each work by themselves");
    }
    if (job_place().size == 1) return new Transport;
    if (connect_ranks != nullptr) return connect_ranks();
    fail<distributed::RankError>("this process is one of ", job_place().size,
                                 " in a job, but the program was built without MPI; link tensorlab::mpi, or set "
                                 "TENSORLAB_ALONE=1 for processes that each work by themselves");
  }();
  return *instance;
}

}  // namespace detail
}  // namespace tensorlab
