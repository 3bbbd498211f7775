// Whether cuDNN's convolution algorithms are chosen by timing them.
#pragma once

#include <atomic>

#include "tensorlab/base/prebuilt.hpp"

namespace tensorlab {
namespace detail {
TENSORLAB_SHARED inline std::atomic<bool> times_convolutions{false};
}  // namespace detail

/// Whether a convolution on Cuda times cuDNN's algorithms once for each new shape, and takes the fastest deterministic
/// one, like `torch.backends.cudnn.benchmark`. It is off by default, since timing waits for the GPU, and since two runs
/// may then choose differently and differ in rounding.
inline void set_cudnn_benchmark(bool enabled) { detail::times_convolutions = enabled; }
/// What `set_cudnn_benchmark` has set.
inline bool cudnn_benchmark() { return detail::times_convolutions; }

}  // namespace tensorlab
