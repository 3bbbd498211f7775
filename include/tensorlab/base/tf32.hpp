// Whether Cuda may round float to TF32.
#pragma once

#include <atomic>

#include "tensorlab/base/prebuilt.hpp"

namespace tensorlab {
namespace detail {
TENSORLAB_SHARED inline std::atomic<bool> tf32_in_matmul{false};
TENSORLAB_SHARED inline std::atomic<bool> tf32_in_conv{true};
}  // namespace detail

/// Whether float matrix multiplications on Cuda may round their inputs to TF32 (10 bits of mantissa) to run on tensor
/// cores. That covers linear layers, attention and recurrent layers. It is off by default, as in PyTorch.
inline void set_allow_tf32_matmul(bool allow) { detail::tf32_in_matmul = allow; }
/// What `set_allow_tf32_matmul` has set.
inline bool allow_tf32_matmul() { return detail::tf32_in_matmul; }

/// Whether float convolutions on Cuda may round their inputs to TF32. It is on by default, as in PyTorch.
inline void set_allow_tf32_conv(bool allow) { detail::tf32_in_conv = allow; }
/// What `set_allow_tf32_conv` has set.
inline bool allow_tf32_conv() { return detail::tf32_in_conv; }

/// Allows or forbids TF32 for both matrix multiplications and convolutions.
inline void set_allow_tf32(bool allow) {
  set_allow_tf32_matmul(allow);
  set_allow_tf32_conv(allow);
}
/// Whether both matrix multiplications and convolutions may use TF32.
inline bool allow_tf32() { return allow_tf32_matmul() && allow_tf32_conv(); }

}  // namespace tensorlab
