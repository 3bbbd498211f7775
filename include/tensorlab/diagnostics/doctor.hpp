// Finds out whether this program can use this machine, and what to do if it cannot.
#pragma once

#include "tensorlab/backend/cards.hpp"
#include "tensorlab/diagnostics/diagnosis.hpp"
#include "tensorlab/diagnostics/trial.hpp"
#if defined(TENSORLAB_HAS_CUDA)
#include "tensorlab/diagnostics/cards.cuh"
#endif

namespace tensorlab {
namespace detail {
inline namespace TENSORLAB_COMPILER {

inline void examine_cpu(Diagnosis& found) {
#if defined(TENSORLAB_PREBUILT)
  const Instructions built = prebuilt_instructions();
#else
  const Instructions built = compiled_instructions;
#endif
  found.cpu_instructions = instruction_names(present_instructions());
  found.built_instructions = instruction_names(built);
  found.cpu_threads = get_num_threads();
  if (const Instructions unused = unused_instructions(built, present_instructions()); unused != 0) {
    found.warnings.push_back(unused_instructions_problem(unused));
  }
  const auto failure = failure_of_trial<backend::Cpu>(0);
  found.cpu_works = !failure;
  if (failure)
    found.problems.push_back({message("A small convolution fails on the CPU (", *failure, ")."),
                              "Rebuild without -ffast-math and the like, or with another compiler."});
}

}  // namespace TENSORLAB_COMPILER
}  // namespace detail

inline namespace TENSORLAB_COMPILER {

/// Describes the code that is built into this program, and tries it on the CPU and on each card. Only a file that can
/// use Cuda sees the cards. It takes the highest Cuda slots for them.
inline Diagnosis diagnose() {
  Diagnosis found;
  detail::examine_cpu(found);
#if defined(TENSORLAB_HAS_CUDA)
  detail::gpu::examine_cuda(found);
#else
  if (detail::machine_has_nvidia_card()) found.problems.push_back(detail::card_problem::built_without_cuda(true));
#endif
  return found;
}

}  // namespace TENSORLAB_COMPILER
}  // namespace tensorlab
