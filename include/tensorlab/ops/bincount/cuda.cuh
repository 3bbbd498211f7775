// Counting integers on Cuda.
#pragma once

#include <cub/device/device_histogram.cuh>

#include "tensorlab/backend/cuda/launch.cuh"
#include "tensorlab/base/registry.hpp"
#include "tensorlab/ops/bincount/op.hpp"

namespace tensorlab {
namespace detail::gpu {

/// CUB keeps so many bins in shared memory. For more, it would take a whole table in global memory for each block,
/// while atomic additions to so many addresses rarely meet.
inline constexpr std::int64_t most_shared_bins = 256;

template <class Counter>
struct CountValue {
  Counter* counts;
  const std::int64_t* values;
  __device__ void operator()(std::int64_t i) const { atomicAdd(counts + values[i], Counter{1}); }
};

}  // namespace detail::gpu

template <>
struct Kernel<op::Bincount, backend::Cuda> {
  template <class T>
  static void run(CudaContext& context, std::int64_t* counts, std::int64_t bins, const std::int64_t* values,
                  std::int64_t count) {
    using namespace detail::gpu;
    using Counter =
        std::conditional_t<sizeof(T) != 0, unsigned long long, T>;  // dependent, so that CUB is built on use
    auto* const counters = reinterpret_cast<Counter*>(counts);
    if (bins > most_shared_bins) return for_each_index(context, count, CountValue<Counter>{counters, values});
    with_workspace(context, "cub::DeviceHistogram", [&](void* workspace, std::size_t& bytes) {
      return cub::DeviceHistogram::HistogramEven(workspace, bytes, values, counters, static_cast<int>(bins) + 1,
                                                 std::int64_t{0}, bins, count, context.stream());
    });
  }
};

}  // namespace tensorlab
