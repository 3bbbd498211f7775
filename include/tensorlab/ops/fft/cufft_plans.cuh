// cuFFT's plans, in a bounded cache, with workspaces from our allocator.
#pragma once

#include <cufft.h>

#include <algorithm>
#include <memory>
#include <type_traits>
#include <vector>

#include "tensorlab/backend/cuda/handles.cuh"
#include "tensorlab/base/convert.hpp"

namespace tensorlab::detail::gpu {

inline void check(cufftResult status, const char* call) {
  if (status == CUFFT_ALLOC_FAILED) fail<OutOfMemory>(call, ": cuFFT ran out of device memory");
  if (status != CUFFT_SUCCESS) fail<DeviceError>(call, ": cuFFT's status is ", static_cast<int>(status));
}

/// The most points that one call transforms, unless rows are longer. It bounds the workspace and the buffers.
inline constexpr std::int64_t most_fft_points = 1 << 22;

/// One thread's plans. They own no workspace.
TENSORLAB_ON_DEMAND
class FftPlans {
 public:
  using Handle = FftPlans*;
  struct Plan {
    cufftType type;
    int size, count;
    cufftHandle handle = 0;
    std::size_t workspace = 0;
    bool is_in_graph = false;  ///< A captured graph may use its tables at any time, so it is never destroyed.
  };

  static Handle create() { return new FftPlans; }

  Plan get(const Context& context, cufftType type, int size, int count) {
    const auto found = std::find_if(plans_.rbegin(), plans_.rend(), [&](const Plan& plan) {
      return plan.type == type && plan.size == size && plan.count == count;
    });
    if (found != plans_.rend()) {
      std::rotate(found.base() - 1, found.base(), plans_.end());
    } else {
      drop_oldest(context);
      plans_.push_back(context.with_room([&] { return made({type, size, count}); }));
    }
    Plan& plan = plans_.back();
    plan.is_in_graph = plan.is_in_graph || stream_is_capturing(context);
    return plan;
  }

 private:
  static constexpr std::int64_t most_plans = 128;

  static Plan made(Plan plan) {
    check(cufftCreate(&plan.handle), "cufftCreate");
    cufftResult status = cufftSetAutoAllocation(plan.handle, 0);
    if (status == CUFFT_SUCCESS) {
      status = cufftMakePlanMany(plan.handle, 1, &plan.size, nullptr, 1, 0, nullptr, 1, 0, plan.type, plan.count,
                                 &plan.workspace);
    }
    if (status != CUFFT_SUCCESS) (void)cufftDestroy(plan.handle);
    check(status, "cufftMakePlanMany");
    return plan;
  }

  /// Destroying a plan waits for the GPU, so a full cache loses its older half at once.
  void drop_oldest(const Context& context) {
    const auto is_free = [](const Plan& plan) { return !plan.is_in_graph; };
    if (std::count_if(plans_.begin(), plans_.end(), is_free) < most_plans) return;
    struct Dropped {
      std::vector<cufftHandle> handles;
      ~Dropped() {
        for (const cufftHandle handle : handles) (void)cufftDestroy(handle);
      }
    };
    auto dropped = std::make_shared<Dropped>();
    for (auto plan = plans_.begin(); std::ssize(dropped->handles) < most_plans / 2;) {
      if (is_free(*plan)) dropped->handles.push_back(plan->handle);
      plan = is_free(*plan) ? plans_.erase(plan) : plan + 1;
    }
    release_when_idle(context.card(), std::move(dropped));
  }

  std::vector<Plan> plans_;  ///< The most recently used is last.
};

/// Transforms `count` contiguous rows, without a scale. Both pointers are aligned as complex numbers. A transform to
/// real rows overwrites `in`, and needs real values in the coefficients that are their own conjugates.
template <class T, class Out, class In>
void run_cufft(Context& context, Out* out, In* in, std::int64_t size, std::int64_t count, bool inverse) {
  constexpr bool is_float = std::is_same_v<T, float>, from_real = std::is_same_v<In, T>;
  constexpr bool to_real = std::is_same_v<Out, T>;
  constexpr cufftType type = from_real ? (is_float ? CUFFT_R2C : CUFFT_D2Z)
                             : to_real ? (is_float ? CUFFT_C2R : CUFFT_Z2D)
                                       : (is_float ? CUFFT_C2C : CUFFT_Z2Z);
  const auto plan =
      thread_handle<FftPlans<>>(context)->get(context, type, static_cast<int>(size), static_cast<int>(count));
  const auto workspace = context.scratch<char>(static_cast<std::int64_t>(plan.workspace) + 1);
  check(cufftSetStream(plan.handle, context.stream()), "cufftSetStream");
  check(cufftSetWorkArea(plan.handle, workspace.data()), "cufftSetWorkArea");
  using Z = std::conditional_t<is_float, cufftComplex, cufftDoubleComplex>;
  auto* const from = reinterpret_cast<std::conditional_t<from_real, T, Z>*>(in);
  auto* const to = reinterpret_cast<std::conditional_t<to_real, T, Z>*>(out);
  [[maybe_unused]] const int direction = inverse ? CUFFT_INVERSE : CUFFT_FORWARD;
  if constexpr (type == CUFFT_R2C) check(cufftExecR2C(plan.handle, from, to), "cufftExecR2C");
  if constexpr (type == CUFFT_D2Z) check(cufftExecD2Z(plan.handle, from, to), "cufftExecD2Z");
  if constexpr (type == CUFFT_C2R) check(cufftExecC2R(plan.handle, from, to), "cufftExecC2R");
  if constexpr (type == CUFFT_Z2D) check(cufftExecZ2D(plan.handle, from, to), "cufftExecZ2D");
  if constexpr (type == CUFFT_C2C) check(cufftExecC2C(plan.handle, from, to, direction), "cufftExecC2C");
  if constexpr (type == CUFFT_Z2Z) check(cufftExecZ2Z(plan.handle, from, to, direction), "cufftExecZ2Z");
}

}  // namespace tensorlab::detail::gpu
