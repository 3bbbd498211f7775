// The linear layer.
#pragma once

#include "tensorlab/nn/affine.hpp"
#include "tensorlab/ops/linear.hpp"

namespace tensorlab::nn {

struct LinearOptions {
  bool bias = true;
  Activation activation = Activation::none;
};

/// [..., inputs] -> [..., outputs]. Code that needs its matrix takes `effective_weight()`, which includes an adapter,
/// weight norm or spectral norm.
template <class T = float, class Device = Cpu>
struct Linear {
  Parameter<Precise<T>, Device> weight;  ///< [outputs, inputs]
  Parameter<Precise<T>, Device> bias;    ///< [outputs], or undefined
  Activation activation;
  TENSORLAB_WEIGHTED_LAYER()

  Linear(Integer inputs, Integer outputs, const LinearOptions& options = {})
      : weight(detail::default_initialised(empty<Precise<T>, Device>({outputs, inputs}), inputs)),
        activation(options.activation) {
    if (options.bias) bias = detail::default_initialised(empty<Precise<T>, Device>({outputs}), inputs);
  }

  template <Operand X>
  auto operator()(const X& x) const {
    if constexpr (gate<op::Linear, T, Device, X>()) {
      const detail::LayerCall call(hooks, x);
      if (parametrization.has_adapter()) return call.finish(parametrization.call(this, call.input()));
      return call.finish(detail::apply_linear(call.input(), effective_weight(), bias, activation));
    } else {
      return Like<X>();
    }
  }

  /// For `pack_weights` and `quantize`.
  template <class F>
  void for_each_matrix(const F& f) const {
    f(weight);
  }
};

}  // namespace tensorlab::nn
