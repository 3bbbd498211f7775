// An op as a user would add it, with public names only. It also gives the core's tests something to differentiate.
#pragma once

#include <cstdint>
#include <tensorlab/core/placement.hpp>
#include <tuple>

namespace user {

namespace tl = tensorlab;

struct Times {};

/// a * b by elements, for tensors of one shape. A factor of 13 is a fault.
template <class T, class Device>
tl::Tensor<T, Device> times(const tl::Tensor<T, Device>& a, const tl::Tensor<T, Device>& b) {
  if constexpr (tl::gate<Times, T, Device>()) {
    auto result = tl::empty<T, Device>(a.shape());
    const auto left = a.detach().contiguous();
    const auto right = b.detach().contiguous();
    tl::launch<Times, T, Device>(result.data(), left.data(), right.data(), a.numel());
    const auto backward = [a = tl::Saved("times", a), b = tl::Saved("times", b)](const tl::Tensor<T, Device>& grad) {
      return std::tuple{times(grad, *b), times(grad, *a)};
    };
    tl::attach_gradient("times", result, backward, a, b);
    return result;
  }
  return {};
}

template <class T>
struct TimesElement {
  T* out;
  const T* a;
  const T* b;
  tl::Fault* fault;
  const char* problem = "times: element {} is unlucky";

  TENSORLAB_HOST_DEVICE void operator()(std::int64_t i) const {
    if (b[i] == 13) fault->report(problem, i);
    out[i] = a[i] * b[i];
  }
};

#if defined(__CUDACC__)
template <class T>
__global__ void times_kernel(TimesElement<T> element, std::int64_t count) {
  for (std::int64_t i = threadIdx.x; i < count; i += blockDim.x) element(i);
}
#endif

}  // namespace user

template <>
struct tensorlab::Kernel<user::Times, tensorlab::backend::Cpu> {
  using dtypes = Types<float, double>;
  template <class T>
  static void run(CpuContext& context, T* out, const T* a, const T* b, std::int64_t count) {
    const user::TimesElement<T> element{out, a, b, context.fault()};
    for (std::int64_t i = 0; i < count; ++i) element(i);
  }
};

#if defined(__CUDACC__)
template <>
struct tensorlab::Kernel<user::Times, tensorlab::backend::Cuda> {
  using dtypes = Types<float, double>;
  template <class T>
  static void run(CudaContext& context, T* out, const T* a, const T* b, std::int64_t count) {
    user::times_kernel<<<1, 64, 0, context.stream()>>>(user::TimesElement<T>{out, a, b, context.fault()}, count);
  }
};
#endif
