// The short-time Fourier transform on Cuda: windowed frames, cuFFT, and a pass over the coefficients.
#pragma once

#include <cufft.h>

#include <bit>
#include <map>
#include <tuple>

#include "tensorlab/backend/cuda/elementwise.cuh"
#include "tensorlab/backend/cuda/handles.cuh"
#include "tensorlab/ops/stft/op.hpp"

namespace tensorlab {
namespace detail::gpu {

inline void check(cufftResult status, const char* call) {
  if (status == CUFFT_ALLOC_FAILED) fail<OutOfMemory>(call, ": cuFFT ran out of device memory");
  if (status != CUFFT_SUCCESS) fail<DeviceError>(call, ": cuFFT's status is ", static_cast<int>(status));
}

/// One thread's plans. They own no workspace, and none is destroyed, since a captured graph may use it.
class FftPlans {
 public:
  using Handle = FftPlans*;
  struct Plan {
    cufftHandle handle = 0;
    std::size_t workspace = 0;
  };

  static Handle create() { return new FftPlans; }

  const Plan& get(cufftType type, int size, int count) {
    if (const auto found = plans_.find({type, size, count}); found != plans_.end()) return found->second;
    Plan plan;
    check(cufftCreate(&plan.handle), "cufftCreate");
    cufftResult status = cufftSetAutoAllocation(plan.handle, 0);
    if (status == CUFFT_SUCCESS) {
      status = cufftMakePlanMany(plan.handle, 1, &size, nullptr, 1, 0, nullptr, 1, 0, type, count, &plan.workspace);
    }
    if (status != CUFFT_SUCCESS) (void)cufftDestroy(plan.handle);
    check(status, "cufftMakePlanMany");
    return plans_[{type, size, count}] = plan;
  }

 private:
  std::map<std::tuple<cufftType, int, int>, Plan> plans_;
};

template <class T>
struct WindowedFrames {
  T* out;
  StftInput<T> input;
  std::int64_t frames;  ///< Of one row.
  std::int64_t first;

  __device__ void operator()(std::int64_t i) const {
    const std::int64_t frame = quotient(i, input.size());
    const std::int64_t b = quotient(first + frame, frames);
    out[i] = b < input.layout.batch ? input.windowed(b, first + frame - b * frames, i - frame * input.size()) : T(0);
  }
};

template <class T, class Out, class Finish>
struct FinishedSpectra {
  Out* out;
  const T* spectra;
  Finish finish;

  __device__ void operator()(std::int64_t i) const {
    const auto parts = load_pack<2>(spectra + 2 * i);
    out[i] = finish(parts.values[0], parts.values[1]);
  }
};

}  // namespace detail::gpu

template <>
struct Kernel<op::Stft, backend::Cuda> {
  template <class T, class Out, class Finish>
  static void run(CudaContext& context, Out* out, const detail::StftInput<T>& input, const Finish& finish) {
    namespace gpu = detail::gpu;
    constexpr bool is_float = std::is_same_v<T, float>;
    // A plan holds for one number of frames. Blocks of a power of two keep the plans few, and the buffers small.
    constexpr std::uint64_t most_points = 1 << 22;
    const std::int64_t total = input.layout.batch * input.frames(), frequencies = input.frequencies();
    const auto block = static_cast<std::int64_t>(
        std::min(std::bit_ceil(static_cast<std::uint64_t>(total)), std::bit_floor(most_points / input.size() + 1)));
    gpu::FftPlans& plans = *gpu::thread_handle<gpu::FftPlans>(context);
    const gpu::FftPlans::Plan plan = context.with_room([&] {
      return plans.get(is_float ? CUFFT_R2C : CUFFT_D2Z, static_cast<int>(input.size()), static_cast<int>(block));
    });
    const auto frames = context.scratch<T>(block * input.size());
    const auto spectra = context.scratch<T>(2 * block * frequencies);
    const auto workspace = context.scratch<char>(static_cast<std::int64_t>(plan.workspace) + 1);
    gpu::check(cufftSetStream(plan.handle, context.stream()), "cufftSetStream");
    gpu::check(cufftSetWorkArea(plan.handle, workspace.data()), "cufftSetWorkArea");
    for (std::int64_t first = 0; first < total; first += block) {
      for_each_index(context, block * input.size(),
                     gpu::WindowedFrames<T>{frames.data(), input, input.frames(), first});
      if constexpr (is_float) {
        gpu::check(cufftExecR2C(plan.handle, frames.data(), reinterpret_cast<cufftComplex*>(spectra.data())),
                   "cufftExecR2C");
      } else {
        gpu::check(cufftExecD2Z(plan.handle, frames.data(), reinterpret_cast<cufftDoubleComplex*>(spectra.data())),
                   "cufftExecD2Z");
      }
      for_each_index(context, std::min(block, total - first) * frequencies,
                     gpu::FinishedSpectra<T, Out, Finish>{out + first * frequencies, spectra.data(), finish});
    }
  }
};

}  // namespace tensorlab
