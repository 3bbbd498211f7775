// How much audio a model can take at once on the host. A GPU reports a failed allocation, but a host kills the process.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tensorlab/core/placement.hpp"
#include "tensorlab/speech/acoustic_model.hpp"

namespace tensorlab::detail {

/// What tensors on Cpu can still take, the allocator's cache included.
inline std::int64_t free_host_bytes() {
  const MemoryStats stats = memory_stats<Cpu>();
  return std::min(stats.limit_bytes, stats.reserved_bytes + cpu::available_host_bytes() / job_place().local_size) -
         stats.allocated_bytes;
}

struct InferenceMemory {
  std::int64_t weights = 0;     ///< In bytes.
  std::int64_t per_sample = 1;  ///< The bytes of a forward pass, for each sample of its batch.

  void check_that_weights_fit() const {
    if (const std::int64_t free = free_host_bytes(); weights > free) {
      fail<OutOfMemory>("the model's weights take ", bytes_text(weights), ", but only ",
                        bytes_text(std::max<std::int64_t>(free, 0)), " of memory are free");
    }
  }

  [[nodiscard]] speech::SampleLimits limits(std::int64_t free = free_host_bytes()) const {
    // Past this, the activations alone keep the cores busy, and a larger batch is no faster.
    constexpr std::int64_t useful_bytes = 256'000'000;
    // The rest is for kernels' workspaces, decoded audio and gaps between blocks.
    const std::int64_t usable = std::max<std::int64_t>(free, 0) / 3 * 2;
    return {.clip = usable / per_sample, .batch = std::min(usable, useful_bytes) / per_sample};
  }
};

}  // namespace tensorlab::detail
