// This process's place in a job that mpirun or srun started. It needs no MPI, so that cards are chosen before that.
#pragma once

#include <array>
#include <cstdlib>

#include "tensorlab/base/error.hpp"
#include "tensorlab/base/prebuilt.hpp"

namespace tensorlab::detail {

struct JobPlace {
  int rank = 0, size = 1;
  int local_rank = 0, local_size = 1;  ///< On this machine.
  /// A variable that shows a job of several processes, from a launcher that does not tell this one its place.
  const char* stray_variable = nullptr;
};

TENSORLAB_SHARED const JobPlace& job_place();

#if !defined(TENSORLAB_PREBUILT)
[[gnu::noinline]] inline JobPlace read_job_place() {
  // Open MPI, MPICH and its kin, and Slurm, whose variables are also there if one of the others runs under it.
  constexpr std::array<std::array<const char*, 4>, 3> launchers{{
      {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"},
      {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
      {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE"},
  }};
  if (is_switched_on("TENSORLAB_ALONE")) return {};
  const auto number = [](const char* variable) {
    const char* text = std::getenv(variable);
    return text != nullptr ? static_cast<int>(std::strtol(text, nullptr, 10)) : -1;
  };
  JobPlace alone;
  for (const auto& [rank, size, local_rank, local_size] : launchers) {
    const JobPlace place{number(rank), number(size), number(local_rank), number(local_size)};
    if (place.rank >= 0 && place.size > 0 && place.local_rank >= 0 && place.local_size > 0) {
      if (place.size > 1) return place;
      break;
    }
    if (place.rank > 0 || place.size > 1) alone.stray_variable = place.size > 1 ? size : rank;
  }
  // torchrun, MVAPICH, Cray's PALS, and launchers that give only a rank.
  for (const char* size : {"WORLD_SIZE", "MV2_COMM_WORLD_SIZE", "PALS_LOCAL_SIZE"}) {
    if (number(size) > 1) alone.stray_variable = size;
  }
  for (const char* rank : {"PMIX_RANK", "PALS_RANKID"}) {
    if (number(rank) > 0 && alone.stray_variable == nullptr) alone.stray_variable = rank;
  }
  return alone;
}

TENSORLAB_COMPILED const JobPlace& job_place() {
  static const JobPlace place = read_job_place();
  return place;
}
#endif

}  // namespace tensorlab::detail
