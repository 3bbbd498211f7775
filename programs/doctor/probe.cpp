// The part of tensorlab-doctor that computes. It is built like the other programs, once without CUDA and once with it.
#include <tensorlab/diagnostics/doctor.hpp>

extern "C" __attribute__((visibility("default"))) void tensorlab_examine(tensorlab::Diagnosis& found) {
#if defined(TENSORLAB_HAS_CUDA)
  tensorlab::detail::gpu::examine_cuda(found);
#else
  found = tensorlab::diagnose();
#endif
}
