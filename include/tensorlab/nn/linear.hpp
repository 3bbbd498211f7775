// The linear layer.
#pragma once

#include "tensorlab/nn/affine.hpp"
#include "tensorlab/ops/linear.hpp"

namespace tensorlab::nn {

struct LinearOptions {
  bool bias = true;
  Activation activation = Activation::none;
};

/// [..., inputs] -> [..., outputs]
template <class T = float, class Device = Cpu>
struct Linear {
  Parameter<Precise<T>, Device> weight;  ///< [outputs, inputs]
  Parameter<Precise<T>, Device> bias;    ///< [outputs], or undefined
  Activation activation;
  TENSORLAB_MEMBERS(weight, bias)

  Linear(Integer inputs, Integer outputs, const LinearOptions& options = {})
      : weight(detail::default_initialised(empty<Precise<T>, Device>({outputs, inputs}), inputs)),
        activation(options.activation) {
    if (options.bias) bias = detail::default_initialised(empty<Precise<T>, Device>({outputs}), inputs);
  }

  template <Operand X>
  auto operator()(const X& x) const {
    if constexpr (gate<op::Linear, T, Device, X>()) {
      return linear(x, detail::in_dtype<T>(weight), detail::in_dtype<T>(bias), {activation});
    } else {
      return Like<X>();
    }
  }
};

}  // namespace tensorlab::nn
