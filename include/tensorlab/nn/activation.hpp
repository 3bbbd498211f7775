// Activation functions as layers, for nn::Sequential.
#pragma once

#include "tensorlab/nn/affine.hpp"
#include "tensorlab/ops/nonlinear.hpp"
#include "tensorlab/ops/softmax.hpp"

namespace tensorlab::nn {

#define TENSORLAB_APPLIES(...)                  \
  detail::HookSlot hooks{};                     \
  TENSORLAB_MEMBERS()                           \
  template <Operand X>                          \
  Like<X> operator()(const X& input) const {    \
    const detail::LayerCall call(hooks, input); \
    const Like<X>& x = call.input();            \
    return call.finish(__VA_ARGS__);            \
  }

/// Hands its input on.
struct Identity {
  TENSORLAB_APPLIES(x)
};
/// `relu` as a layer.
struct Relu {
  TENSORLAB_APPLIES(relu(x))
};
/// `tanh` as a layer.
struct Tanh {
  TENSORLAB_APPLIES(tanh(x))
};
/// `sigmoid` as a layer.
struct Sigmoid {
  TENSORLAB_APPLIES(sigmoid(x))
};
/// `silu` as a layer.
struct Silu {
  TENSORLAB_APPLIES(silu(x))
};
/// `mish` as a layer.
struct Mish {
  TENSORLAB_APPLIES(mish(x))
};
/// `hardswish` as a layer.
struct Hardswish {
  TENSORLAB_APPLIES(hardswish(x))
};
/// `gelu` as a layer.
struct Gelu {
  GeluApproximation approximate = GeluApproximation::none;
  TENSORLAB_APPLIES(gelu(x, approximate))
};
/// `leaky_relu` as a layer.
struct LeakyRelu {
  double negative_slope = 0.01;
  TENSORLAB_APPLIES(leaky_relu(x, negative_slope))
};
/// `elu` as a layer.
struct Elu {
  double alpha = 1;
  TENSORLAB_APPLIES(elu(x, alpha))
};
/// `softplus` as a layer.
struct Softplus {
  double beta = 1;
  TENSORLAB_APPLIES(softplus(x, beta))
};
/// `glu` as a layer.
struct Glu {
  Axis axis = -1;
  TENSORLAB_APPLIES(glu(x, axis))
};
/// `softmax` as a layer.
struct Softmax {
  Axis axis = -1;
  TENSORLAB_APPLIES(softmax(x, axis))
};
/// `log_softmax` as a layer.
struct LogSoftmax {
  Axis axis = -1;
  TENSORLAB_APPLIES(log_softmax(x, axis))
};
#undef TENSORLAB_APPLIES

/// A leaky ReLU that learns its slope: one for all channels, or one for each.
template <class T = float, class Device = Cpu>
struct Prelu {
  Parameter<Precise<T>, Device> weight;
  detail::HookSlot hooks;  ///< Internal.
  TENSORLAB_MEMBERS(weight)

  explicit Prelu(Integer channels = 1, Real slope = 0.25) : weight(full<Precise<T>, Device>({channels}, slope)) {}

  template <Operand X>
  auto operator()(const X& x) const {
    const detail::LayerCall call(hooks, x);
    return call.finish(prelu(call.input(), detail::in_dtype<T>(weight)));
  }
};

}  // namespace tensorlab::nn
