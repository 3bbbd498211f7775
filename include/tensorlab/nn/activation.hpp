// Activation functions as layers, for nn::Sequential.
#pragma once

#include "tensorlab/nn/affine.hpp"
#include "tensorlab/ops/nonlinear.hpp"
#include "tensorlab/ops/softmax.hpp"

namespace tensorlab::nn {

#define TENSORLAB_APPLIES(...)           \
  TENSORLAB_MEMBERS()                    \
  template <Operand X>                   \
  Like<X> operator()(const X& x) const { \
    return __VA_ARGS__;                  \
  }

struct Identity {
  TENSORLAB_APPLIES(x)
};
struct Relu {
  TENSORLAB_APPLIES(relu(x))
};
struct Tanh {
  TENSORLAB_APPLIES(tanh(x))
};
struct Sigmoid {
  TENSORLAB_APPLIES(sigmoid(x))
};
struct Silu {
  TENSORLAB_APPLIES(silu(x))
};
struct Mish {
  TENSORLAB_APPLIES(mish(x))
};
struct Hardswish {
  TENSORLAB_APPLIES(hardswish(x))
};
struct Gelu {
  GeluApproximation approximate = GeluApproximation::none;
  TENSORLAB_APPLIES(gelu(x, approximate))
};
struct LeakyRelu {
  double negative_slope = 0.01;
  TENSORLAB_APPLIES(leaky_relu(x, negative_slope))
};
struct Elu {
  double alpha = 1;
  TENSORLAB_APPLIES(elu(x, alpha))
};
struct Softplus {
  double beta = 1;
  TENSORLAB_APPLIES(softplus(x, beta))
};
struct Glu {
  int axis = -1;
  TENSORLAB_APPLIES(glu(x, axis))
};
struct Softmax {
  int axis = -1;
  TENSORLAB_APPLIES(softmax(x, axis))
};
struct LogSoftmax {
  int axis = -1;
  TENSORLAB_APPLIES(log_softmax(x, axis))
};
#undef TENSORLAB_APPLIES

/// A leaky ReLU that learns its slope: one for all channels, or one for each.
template <class T = float, class Device = Cpu>
struct Prelu {
  Parameter<Precise<T>, Device> weight;
  TENSORLAB_MEMBERS(weight)

  explicit Prelu(std::int64_t channels = 1, Precise<T> slope = 0.25)
      : weight(full<Precise<T>, Device>({channels}, slope)) {}

  template <Operand X>
  auto operator()(const X& x) const {
    return prelu(x, detail::in_dtype<T>(weight));
  }
};

}  // namespace tensorlab::nn
