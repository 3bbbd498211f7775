// The three-dimensional convolution layer.
#pragma once

#include "tensorlab/nn/conv.hpp"
#include "tensorlab/ops/conv3d.hpp"

namespace tensorlab::nn {

struct Conv3dOptions {
  KernelSize<Size3> kernel;
  Size3 stride = 1;
  Padding3 padding = 0;
  Size3 dilation = 1;
  std::int64_t groups = 1;
  bool bias = true;
  Activation activation = Activation::none;
};

/// [batch, depth, height, width, inputs] -> [batch, depth', height', width', outputs]
template <class T = float, class Device = Cpu>
struct Conv3d {
  /// [outputs, inputs / groups, kernel depth, kernel height, kernel width], with the inputs adjacent in memory.
  Parameter<Precise<T>, Device> weight;
  Parameter<Precise<T>, Device> bias;  ///< [outputs], or undefined
  tensorlab::Conv3dOptions options;
  TENSORLAB_WEIGHTED_LAYER()

  Conv3d(Integer inputs, Integer outputs, const Conv3dOptions& given)
      : options{given.stride, given.padding, given.dilation, given.groups, given.activation} {
    detail::initialise_conv("Conv3d", weight, given.bias ? &bias : nullptr, inputs, outputs, given.groups,
                            {given.kernel.depth, given.kernel.height, given.kernel.width});
  }
  /// Internal: says that the options are missing.
  template <detail::Number... N>
  Conv3d(Integer /*inputs*/, Integer /*outputs*/, N... /*numbers*/) {
    detail::refuse_without_options<N...>();
  }

  template <Operand X>
  auto operator()(const X& x) const {
    if constexpr (gate<op::Conv, T, Device, X>()) {
      const detail::LayerCall call(hooks, x);
      return call.finish(
          conv3d(call.input(), detail::in_dtype<T>(effective_weight()), detail::in_dtype<T>(bias), options));
    } else {
      return Like<X>();
    }
  }
};

}  // namespace tensorlab::nn
