// The bias and activation that end a convolution or a linear layer.
#pragma once

#include <array>
#include <cstdint>

#include "tensorlab/backend/channel_pass.hpp"
#include "tensorlab/base/built_in_ops.hpp"
#include "tensorlab/base/math.hpp"
#include "tensorlab/base/view.hpp"

namespace tensorlab {

/// What an op applies to its result before it writes it.
enum class Activation : std::uint8_t { none, relu };

namespace op {
struct ActivationGradient {
  static constexpr auto numbers = detail::Numbers::floating;
};
}  // namespace op

namespace detail {

/// The bias may be float where T is half or bf16.
template <class T, class Bias = T>
struct ActivationBackward {
  Frames frames;
  T* grad;          ///< Turned in place into the gradient before the activation; only read if there is none.
  const T* output;  ///< Null if there is no activation.
  Bias* grad_bias;  ///< May be null.
};

template <bool Relu>
struct BiasGradientPass {
  static constexpr int constants = 0;
  static constexpr int sums = 1;
  static constexpr bool writes = Relu;

  TENSORLAB_ALSO_SIMD
  template <class V, class... Output>
  TENSORLAB_HOST_DEVICE TENSORLAB_INLINE V operator()(const std::array<V, 0>& /*constants*/, std::array<V, 1>& total,
                                                      V grad, Output... output) const {
    if constexpr (Relu) grad = math::relu_gradient(grad, output...);
    total[0] += grad;
    return grad;
  }
};

template <class T>
struct StoreChannelTotal {
  T* out;

  TENSORLAB_HOST_DEVICE void operator()(std::int64_t channel, const std::array<double, 1>& total) const {
    if (out != nullptr) out[channel] = convert<T>(total[0]);
  }
};

struct ActivationGradientKernel {
  template <class T, class Context, class Bias>
  static void run(Context& context, const ActivationBackward<T, Bias>& pass) {
    const StoreChannelTotal<Bias> finish{pass.grad_bias};
    if (pass.output != nullptr) {
      channel_pass(context, pass.frames, BiasGradientPass<true>{}, {}, finish, pass.grad, pass.grad, pass.output);
    } else {
      channel_pass(context, pass.frames, BiasGradientPass<false>{}, {}, finish, pass.grad, pass.grad);
    }
  }
};

template <class T>
struct KernelCalls<op::ActivationGradient, T>
    : Calls<void(ActivationBackward<T>), CallsIf<sizeof(T) == 2, void(ActivationBackward<T, Precise<T>>)>> {};

}  // namespace detail
}  // namespace tensorlab
