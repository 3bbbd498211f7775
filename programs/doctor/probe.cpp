// The part of tensorlab-doctor that computes. It is built like the other programs, once by each compiler.
#include <tensorlab/diagnostics/doctor.hpp>

extern "C" __attribute__((visibility("default"))) void tensorlab_examine(tensorlab::Diagnosis& found) {
#if defined(__CUDACC__)
  tensorlab::detail::gpu::examine_cuda(found);
#else
  found = tensorlab::diagnose();
#endif
}
