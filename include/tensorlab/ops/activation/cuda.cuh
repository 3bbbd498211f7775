// Bias and activation on Cuda: one pass after cuDNN or cuBLAS, which also restores the padding.
#pragma once

#include "tensorlab/backend/cuda/channel_pass.cuh"
#include "tensorlab/backend/cuda/core_kernels.cuh"
#include "tensorlab/ops/activation/op.hpp"

namespace tensorlab {
namespace detail::gpu {

template <int Biases>
struct BiasActivationPass {
  static constexpr int constants = Biases;
  static constexpr int sums = 0;
  static constexpr bool writes = true;
  bool relu;

  template <class V>
  __device__ V operator()(const std::array<V, Biases>& bias, std::array<V, 0>& /*sums*/, V x) const {
    if constexpr (Biases > 0) x += bias[0];
    return relu ? math::relu(x) : x;
  }
};

/// `bias` may be null.
template <class T>
void apply_bias_and_activation(Context& context, T* data, const Frames& frames, const T* bias, Activation activation) {
  if (frames.numel() == 0) return;
  const bool relu = activation == Activation::relu;
  if (bias == nullptr) {
    if (!relu) return fill_padding(context, data, frames);
    return channel_pass(context, frames, BiasActivationPass<0>{relu}, {}, NothingToFinish{}, data, data);
  }
  if constexpr (std::is_same_v<T, Precise<T>>) {
    channel_pass(context, frames, BiasActivationPass<1>{relu}, {bias}, NothingToFinish{}, data, data);
  } else {
    const auto widened = context.scratch<float>(frames.channels);
    map_flat(context, frames.channels, ConvertTo<float>{}, widened.data(), bias);
    channel_pass(context, frames, BiasActivationPass<1>{relu}, {widened.data()}, NothingToFinish{}, data, data);
  }
}

}  // namespace detail::gpu

template <>
struct Kernel<op::ActivationGradient, backend::Cuda> : detail::ActivationGradientKernel {};

}  // namespace tensorlab
